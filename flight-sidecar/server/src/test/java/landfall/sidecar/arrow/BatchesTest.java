package landfall.sidecar.arrow;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Types;
import java.util.List;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import landfall.proto.v1.Read;
import landfall.sidecar.columns.BatchReader;
import landfall.sidecar.columns.ResultColumns;
import landfall.sidecar.columns.RowPacer;
import landfall.sidecar.columns.ValueRules;
import landfall.sidecar.dialect.Dialects;
import landfall.sidecar.fake.FakeResult;
import landfall.sidecar.fake.FakeResult.FakeType;
import landfall.sidecar.fake.ReadPath;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.VectorLoader;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.VectorUnloader;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Every allocator here is closed, which fails if a byte is still allocated. */
class BatchesTest {
  private static final ValueRules RULES = Dialects.choose("generic", null).valueRules();
  private static final Read ALL = Read.getDefaultInstance();
  private static final FakeType TEXT = FakeType.of(Types.VARCHAR);
  private static final int MIB = 1 << 20;

  @ParameterizedTest
  @EnumSource
  void aNullFollowsAValueInBatchesOfOneRow(ReadPath path) throws SQLException {
    ReadPath.Landed landed = path.read(FakeResult.of(TEXT, "abc", null, ""), RULES, ALL, 1);
    assertThat(landed.batchRows()).containsExactly(1, 1, 1);
    assertThat(landed.firstColumn()).containsExactly("abc", null, "");
    assertThat(landed.summary().getRows()).isEqualTo(3);
  }

  @ParameterizedTest
  @EnumSource
  void anEmptyResultHasASchemaAndNoBatch(ReadPath path) throws SQLException {
    try (BufferAllocator allocator = new RootAllocator();
        BatchReader reader = path.open(FakeResult.of(TEXT).open(), RULES, ALL, allocator, MIB)) {
      assertThat(reader.root().getSchema().findField("c").isNullable()).isTrue();
      assertThat(reader.next()).isFalse();
      assertThat(reader.next()).isFalse();
    }
  }

  @ParameterizedTest
  @EnumSource
  void memoryStaysFlatWhenRowsTurnHuge(ReadPath path) throws SQLException {
    String huge = "x".repeat(MIB);
    FakeResult result = new FakeResult().generated("c", TEXT, 2060, row -> row < 2000 ? "" : huge);
    try (BufferAllocator allocator = new RootAllocator(20 * MIB);
        BatchReader reader = path.open(result.open(), RULES, ALL, allocator, 4 * MIB)) {
      long bytes = 0;
      while (reader.next()) {
        long batchBytes = reader.root().getVector(0).getBufferSize();
        assertThat(batchBytes).isLessThanOrEqualTo(5 * MIB);
        bytes += batchBytes;
      }
      assertThat(bytes).isBetween(60L * MIB, 61L * MIB);
    }
  }

  @ParameterizedTest
  @EnumSource
  void textsOfWildlyChangingLengthsSurviveAnyBatchSize(ReadPath path) throws SQLException {
    Random random = new Random(3);
    Object[] texts =
        IntStream.range(0, 3000)
            .mapToObj(row -> (row % 3 == 0 ? "é" : "e").repeat(random.nextInt(1 << row / 50 % 11)))
            .map(text -> text.length() % 7 == 3 ? null : text)
            .toArray();
    FakeResult result = FakeResult.of(TEXT, texts).column("neighbour", TEXT, texts);
    for (long batchBytes : List.of(300, 5000, MIB)) {
      assertThat(path.read(result, RULES, ALL, batchBytes).firstColumn()).containsExactly(texts);
    }
  }

  @ParameterizedTest
  @EnumSource
  void aBatchOnItsWayToAClientIsNotOverwritten(ReadPath path) throws SQLException {
    ResultSet result = FakeResult.of(TEXT, "first", "second").open();
    try (BufferAllocator allocator = new RootAllocator();
        BatchReader reader = path.open(result, RULES, ALL, allocator, 1);
        VectorSchemaRoot client = VectorSchemaRoot.create(reader.root().getSchema(), allocator)) {
      reader.next();
      try (ArrowRecordBatch sent = new VectorUnloader(reader.root()).getRecordBatch()) {
        reader.next();
        new VectorLoader(client).load(sent);
      }
      assertThat(ReadPath.values(client.getVector(0))).containsExactly("first");
    }
  }

  @ParameterizedTest
  @EnumSource
  void aLackOfMemoryIsReportedAsThatAndLeaksNothing(ReadPath path) throws SQLException {
    ResultSet result = FakeResult.of(TEXT, "x".repeat(MIB / 4), "x".repeat(2 * MIB)).open();
    try (BufferAllocator allocator = new RootAllocator(MIB);
        BatchReader reader = path.open(result, RULES, ALL, allocator, MIB)) {
      assertThatThrownBy(reader::next).isInstanceOf(OutOfMemoryException.class);
    }
  }

  @Test
  void aWideBatchIsOneAllocationWithinItsBytes() throws SQLException {
    FakeResult result = new FakeResult();
    for (int column = 0; column < 50; column++) {
      result.generated("t" + column, TEXT, 5000, row -> "EUR");
      result.generated("n" + column, FakeType.of(Types.INTEGER), 5000, row -> row);
    }
    try (BufferAllocator allocator = new RootAllocator(MIB);
        BatchReader reader = ReadPath.ARROW.open(result.open(), RULES, ALL, allocator, MIB)) {
      reader.next();
      reader.next();
      int bytes = reader.root().getFieldVectors().stream().mapToInt(v -> v.getBufferSize()).sum();
      assertThat(bytes).isBetween(MIB * 9 / 10, MIB);
    }
  }

  @Test
  void aSlowSourceStillSendsABatchEverySecond() throws SQLException {
    AtomicLong clock = new AtomicLong();
    FakeResult slow =
        new FakeResult()
            .generated(
                "c", TEXT, 100, row -> "" + clock.addAndGet(TimeUnit.MILLISECONDS.toNanos(300)));
    ResultSet result = slow.open();
    ResultColumns columns = ResultColumns.plan(result.getMetaData(), RULES, ALL);
    try (BufferAllocator allocator = new RootAllocator();
        BatchReader reader =
            new ArrowBatchReader(
                "t", new ResultRows(result, columns), allocator, MIB, clock::get)) {
      reader.next();
      assertThat(reader.root().getRowCount()).isEqualTo(5);
      assertThat(reader.rows()).isEqualTo(5);
    }
  }

  @Test
  void timeIsSplitBetweenSourceAndConversion() throws SQLException {
    AtomicLong clock = new AtomicLong();
    ResultSet result = new FakeResult().generated("c", TEXT, 1280, row -> "").open();
    RowPacer pacer = new RowPacer(most -> result.next() ? 1 : 0, 1, clock::get);
    pacer.openBatch();
    while (pacer.fetch(1) > 0) {
      clock.addAndGet(1000);
      pacer.endRowsOverdue();
      clock.addAndGet(pacer.rows() % 500 == 0 ? 7_000_000 : 0);
    }
    pacer.closeBatch();
    assertThat(pacer.summary().getConversionMicros()).isEqualTo(1280);
    assertThat(pacer.summary().getSourceMicros()).isEqualTo(14_000);
  }
}
