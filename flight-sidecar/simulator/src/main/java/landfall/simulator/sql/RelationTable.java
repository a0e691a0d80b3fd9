package landfall.simulator.sql;

import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import landfall.simulator.lake.Field;
import landfall.simulator.lake.Relation;
import org.h2.command.query.AllColumnsForPlan;
import org.h2.engine.SessionLocal;
import org.h2.index.Cursor;
import org.h2.index.Index;
import org.h2.index.VirtualTableIndex;
import org.h2.result.Row;
import org.h2.result.SearchRow;
import org.h2.result.SortOrder;
import org.h2.table.Column;
import org.h2.table.IndexColumn;
import org.h2.table.TableFilter;
import org.h2.table.VirtualTable;
import org.h2.value.TypeInfo;
import org.h2.value.Value;

/** Shows a relation to H2, which then makes only the cells that a query asks for. */
final class RelationTable extends VirtualTable {
  private static final long ROW_ESTIMATE = 1000;

  private final Relation relation;

  RelationTable(SessionLocal session, String name, Relation relation) {
    super(session.getDatabase().getMainSchema(), 0, name);
    this.relation = relation;
    List<Field> fields = relation.fields();
    var all = new Column[fields.size() + 1];
    for (int i = 0; i < fields.size(); i++) {
      all[i] = new Column(fields.get(i).name(), fields.get(i).typeInfo());
    }
    all[fields.size()] = new Column(Translation.LAST_MODIFIED, TypeInfo.TYPE_TIMESTAMP_TZ);
    all[fields.size()].setVisible(false);
    setColumns(all);
    setTemporary(true);
  }

  @Override
  public Index getScanIndex(SessionLocal session) {
    return new Scan();
  }

  @Override
  public long getMaxDataModificationId() {
    return 0;
  }

  @Override
  public boolean isDeterministic() {
    return true;
  }

  @Override
  public boolean canGetRowCount(SessionLocal session) {
    return false;
  }

  @Override
  public long getRowCount(SessionLocal session) {
    throw new UnsupportedOperationException();
  }

  @Override
  public long getRowCountApproximation(SessionLocal session) {
    return ROW_ESTIMATE;
  }

  @Override
  public void removeChildrenAndResources(SessionLocal session) {}

  private final class Scan extends VirtualTableIndex {
    Scan() {
      super(RelationTable.this, "scan", new IndexColumn[0]);
    }

    @Override
    public Cursor find(SessionLocal session, SearchRow first, SearchRow last, boolean reverse) {
      return new LazyCursor(relation);
    }

    @Override
    public double getCost(
        SessionLocal session,
        int[] masks,
        TableFilter[] filters,
        int filter,
        SortOrder order,
        AllColumnsForPlan used) {
      return ROW_ESTIMATE;
    }

    @Override
    public String getPlanSQL() {
      return "scan";
    }
  }

  private static final class LazyCursor implements Cursor {
    private final Iterator<Relation.Cells> rows;
    private final int width;
    private Row row;

    LazyCursor(Relation relation) {
      rows = relation.rows().iterator();
      width = relation.fields().size() + 1;
    }

    @Override
    public boolean next() {
      row = rows.hasNext() ? new LazyRow(rows.next(), width) : null;
      return row != null;
    }

    @Override
    public Row get() {
      return row;
    }

    @Override
    public SearchRow getSearchRow() {
      return row;
    }

    @Override
    public boolean previous() {
      throw new UnsupportedOperationException();
    }
  }

  private static final class LazyRow extends Row {
    private final Relation.Cells cells;
    private final int width;

    LazyRow(Relation.Cells cells, int width) {
      this.cells = cells;
      this.width = width;
    }

    @Override
    public Value getValue(int index) {
      return cells.get(index);
    }

    @Override
    public Value[] getValueList() {
      return IntStream.range(0, width).mapToObj(cells::get).toArray(Value[]::new);
    }

    @Override
    public int getColumnCount() {
      return width;
    }

    @Override
    public int getMemory() {
      return 0;
    }

    @Override
    public void setValue(int index, Value value) {
      throw new UnsupportedOperationException();
    }

    @Override
    public void copyFrom(SearchRow source) {
      throw new UnsupportedOperationException();
    }
  }
}
