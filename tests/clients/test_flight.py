"""Plain Flight from pyarrow, with no generated code."""

import pyarrow as pa
import pytest
from pyarrow import flight

from clients.calls import channel, command, fails_with, fetch, listing, start_get, ticket_for
from harness import Sidecar, assert_same_rows

path = flight.FlightDescriptor.for_path


@pytest.fixture(scope="module")
def sidecar(lake):
    with Sidecar(lake) as started:
        yield started


@pytest.fixture
def client(lake, sidecar):
    lake.reset()
    with flight.connect(sidecar.url) as connected:
        yield connected


@pytest.mark.parametrize("bare", [False, True])
def test_a_table_is_read_by_its_path_with_the_schema_that_was_announced(lake, client, bare):
    lake.set(bare=bare)
    table = lake.seed("ln_orders", rows=3000, columns=120)
    rows = fetch(client, path(table))
    assert_same_rows(rows, lake.expected(table))
    assert client.get_flight_info(path(table)).schema == rows.schema
    assert client.get_schema(path("default", table)).schema == rows.schema


def test_an_empty_table_has_one_endpoint_and_its_columns(lake, client):
    rows = fetch(client, path(lake.seed("ln_empty", rows=0, columns=20)))
    assert rows.shape == (0, 20)


def test_listing_1500_tables_costs_one_query_and_their_columns_two(lake, client):
    tables = lake.seed_many(1500, rows=2, columns=12)
    flights = list(client.list_flights())
    assert sorted(info.descriptor.path[0].decode() for info in flights) == sorted(tables)
    assert len(lake.events("query")) == 1

    described = listing(client, "CommandGetTables", _5=1)
    assert len(lake.events("query")) == 3
    schemas = {
        row["table_name"]: pa.ipc.read_schema(pa.py_buffer(row["table_schema"]))
        for row in described
    }
    assert schemas.keys() == set(tables)
    rows = client.do_get(flights[7].endpoints[0].ticket).read_all()
    assert rows.num_rows == 2
    assert rows.schema == schemas[flights[7].descriptor.path[0].decode()]


def test_actions_are_listed_with_descriptions(client):
    actions = {action.type: action.description for action in client.list_actions()}
    assert {"info", "prewarm", "catalog", "CreatePreparedStatement"} <= actions.keys()
    assert all(actions.values())


@pytest.mark.parametrize(
    ("descriptor", "words"),
    [
        (path("a", "b", "c"), "a path is a table's name"),
        (flight.FlightDescriptor.for_command("SELECT 1"), "use a Flight SQL client"),
        (path("ln_absent"), "ln_absent"),
    ],
)
def test_a_descriptor_that_names_nothing_is_explained(client, descriptor, words):
    with pytest.raises(pa.ArrowException, match=words):
        client.get_flight_info(descriptor)


@pytest.mark.parametrize(
    ("ticket", "code", "words"),
    [
        (b"", "INVALID_ARGUMENT", "names no table"),
        (b"ln_orders", "INVALID_ARGUMENT", "GetFlightInfo"),
        (b"\n\xff", "INVALID_ARGUMENT", "GetFlightInfo"),
        (command("CommandStatementIngest"), "INVALID_ARGUMENT", "no Flight SQL command"),
        (command("TicketStatementQuery"), "INVALID_ARGUMENT", "handle"),
        (ticket_for("t", _4="1" * 300_000).ticket, "INVALID_ARGUMENT", "at most 262144"),
        (ticket_for("t" * 2**21).ticket, "RESOURCE_EXHAUSTED", "1048576"),
    ],
    ids=["empty", "a name", "cut short", "unknown", "no handle", "long SQL", "oversized"],
)
def test_a_bad_ticket_is_refused_without_a_query(lake, sidecar, client, ticket, code, words):
    with channel(sidecar) as opened, fails_with(code, words):
        list(start_get(opened, flight.Ticket(ticket)))
    assert not lake.events("query")
