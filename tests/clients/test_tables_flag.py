"""--tables limits what is served, and turns off every way of sending SQL text."""

import pyarrow as pa
import pytest
from pyarrow import flight

from clients.calls import act, command, fetch, listing, message, query, read_of, ticket_for
from harness import Sidecar

path = flight.FlightDescriptor.for_path
SECRET = "SELECT id FROM orders_old.salaries"


@pytest.fixture(scope="module")
def sidecar(erp):
    # The flag replaces the variable.
    with Sidecar(erp, "--tables", "ORDERS*, p*", env={"LANDFALL_TABLES": "*"}) as started:
        yield started


@pytest.fixture(scope="module")
def client(sidecar):
    with flight.connect(sidecar.url) as connected:
        yield connected


def denied(words):
    """From get_schema alone, pyarrow raises it as an OSError."""
    return pytest.raises((flight.FlightUnauthorizedError, OSError), match=words)


def test_only_the_chosen_tables_are_listed(client):
    assert [info.descriptor.path for info in client.list_flights()] == [[b"orders"]]
    assert [row["table_name"] for row in listing(client, "CommandGetTables")] == ["orders"]
    assert [row["db_schema_name"] for row in listing(client, "CommandGetDbSchemas")] == ["public"]
    assert listing(client, "CommandGetExportedKeys", _3="orders") == []
    assert b"order_lines" not in act(client, "catalog")[0]
    assert fetch(client, path("orders")).num_rows == 1000


@pytest.mark.parametrize(
    ("schema", "table"), [("", "order_lines"), ("orders_old", "salaries"), ("", "pg_authid")]
)
def test_no_call_reaches_another_table(client, schema, table):
    read = read_of(table, schema)
    for call in (
        lambda: client.do_get(ticket_for(table, schema)).read_all(),
        lambda: client.get_schema(path(schema, table)),
        lambda: client.get_flight_info(path(schema, table)),
        lambda: listing(client, "CommandGetPrimaryKeys", _2=schema, _3=table),
        lambda: act(client, "describe", read),
        lambda: act(client, "explain", read),
        lambda: act(client, "probe", read),
        lambda: act(client, "count", message(_1=read)),
        lambda: act(client, "split", message(_1=read, _2=2)),
    ):
        with denied("does not serve"):
            call()


def test_flight_sql_statements_are_off(client):
    with denied("no SQL text"):
        query(client, "SELECT * FROM orders")
    with denied("no SQL text"):
        prepare = command("ActionCreatePreparedStatementRequest", _1="SELECT 1")
        act(client, "CreatePreparedStatement", prepare)
    with denied("no SQL text"):
        handle = b"".join(message(_1=message(_3=part)) for part in ("landfall.sql.1", "", SECRET))
        client.do_get(flight.Ticket(command("TicketStatementQuery", _1=handle))).read_all()


@pytest.mark.parametrize("text", [f"({SECRET})", SECRET, "current_user", "id + 1"])
def test_a_read_takes_no_expression_anywhere(client, text):
    in_range = message(_1=text, _3=message(_1=1))
    for fields in {"_4": text}, {"_7": message(_1=text)}, {"_9": in_range}:
        with denied("no SQL text"):
            client.do_get(ticket_for("orders", **fields)).read_all()
        with denied("no SQL text"):
            act(client, "count", message(_1=read_of("orders", **fields)))
    with denied("no SQL text"):
        act(client, "split", message(_1=read_of("orders"), _2=2, _3=text))


def test_names_and_snapshots_stay_text(client):
    with pytest.raises(pa.ArrowException, match="no column named"):
        client.do_get(ticket_for("orders", _2=f'id", ({SECRET}) AS "x')).read_all()
    with pytest.raises(pa.ArrowInvalid, match="did not come from a split"):
        client.do_get(ticket_for("orders", _9=message(_5=f"0'; {SECRET}; --"))).read_all()


def test_a_run_can_still_use_a_column_as_its_cursor_and_split(sidecar, landfall):
    config = '[[tables]]\nmatch = "*"\nmode = "incremental"\ncursor = "PLACED"\nsplit = true\n'
    result = landfall.run(sidecar, "--sessions", 4, config=config).ok()
    assert {name: table["rows"] for name, table in result.tables.items()} == {"orders": 1000}


def test_on_compass_only_the_lakes_own_cursor_is_an_expression(tenant, start_sidecar, landfall):
    tenant.seed("ln_orders", rows=10)
    tenant.seed("hr_salaries")
    sidecar = start_sidecar(tenant, "--tables", "ln_*")
    result = landfall.run(sidecar, config='[[tables]]\nmatch = "*"\nmode = "incremental"\n').ok()
    assert list(result.tables) == ["ln_orders"]
    with flight.connect(sidecar.url) as client:
        with denied("no SQL text"):
            cursor = message(_1="(SELECT MAX(amnt) FROM hr_salaries)")
            client.do_get(ticket_for("ln_orders", _7=cursor)).read_all()
        with pytest.raises(pa.ArrowException, match="Invalid property name"):
            cursor = message(_1="SELECT amnt FROM hr_salaries")
            client.do_get(ticket_for("ln_orders", _7=cursor)).read_all()
    assert not tenant.events("query", table="hr_salaries")
