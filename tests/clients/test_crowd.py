"""Many outside clients at once, and a run among them."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from pyarrow import flight

from clients.calls import (
    METRICS,
    channel,
    fails_with,
    fetch,
    metrics,
    query,
    start_get,
    statement,
    ticket_for,
)
from harness import Sidecar, assert_landed, assert_same_rows, wait_until

ENDLESS = 10**9


def wait_for_queue(sidecar, length):
    wait_until(lambda: metrics(sidecar)["clients_waiting"] == length, f"{length} calls to wait")


def test_64_clients_beside_a_run_collide_with_nothing_and_leak_nothing(
    tenant, start_sidecar, landfall
):
    landed = tenant.seed_many(12, rows=500, columns=40)
    tenant.seed("endless", rows=ENDLESS)
    expected = tenant.expected_all(landed)
    # Only "endless" is larger than a batch, so a client that is merely slow is never cut off.
    flags = "--reader-timeout", "2s", "--batch-bytes", "1MiB", "--max-sessions", 8
    sidecar = start_sidecar(tenant, *flags, *METRICS)
    last_table = tenant.fault("row", "hold", table=landed[0], row=100)
    run = landfall.start(sidecar, "--sessions", 8, "ln_*")
    last_table.wait()
    everyone = threading.Barrier(64)
    others_done = threading.Event()

    def reads(client, number):
        table = landed[number % 12]
        descriptor = flight.FlightDescriptor.for_path(table)
        rows = fetch(client, statement(f"SELECT * FROM {table}") if number % 2 else descriptor)
        assert_same_rows(rows, expected[table])

    def cancels(client, number):
        stream = client.do_get(ticket_for("endless"))
        assert stream.schema.names
        stream.cancel()

    def stalls(client, number):
        stream = client.do_get(ticket_for("endless"))
        assert others_done.wait(120)
        with pytest.raises(pa.ArrowException, match="read nothing"):
            stream.read_all()

    def visit(number):
        with flight.connect(sidecar.url) as client:
            everyone.wait()
            (stalls if number < 4 else cancels if number < 16 else reads)(client, number)

    with ThreadPoolExecutor(64) as threads:
        visits = [threads.submit(visit, number) for number in range(64)]
        wait_until(lambda: sum(visit.done() for visit in visits) >= 32, "half of the clients")
        assert metrics(sidecar)["attached"] == 1
        last_table.release()
        result = run.finish().ok()
        stopped = "streams_total{caller=client,outcome=cancelled}"
        wait_until(lambda: metrics(sidecar).get(stopped) == 16, "the cancels and cut-offs")
        others_done.set()
        for finished in visits:
            finished.result()

    assert_landed(landfall, tenant, landed)
    assert (result.totals["fallbacks"], result.totals["login_retries"]) == (0, 0)
    assert not tenant.collisions
    at_rest = "sessions{state=busy}", "streams_active{caller=client}", "clients_waiting"
    wait_until(
        lambda: not any(metrics(sidecar)[name] for name in (*at_rest, "memory_bytes")),
        "everything to be given back",
    )
    assert not tenant.open_queries()
    assert len(tenant.events("login")) == metrics(sidecar)["sessions{state=idle}"] == 8


@pytest.fixture(scope="module")
def narrow(lake):
    """One session, room for four to wait, and no cut-off for a client that stalls."""
    flags = "--max-sessions", 1, "--max-waiting", 4, "--reader-timeout", "1h"
    with Sidecar(lake, *flags, "--drain-timeout", "500ms", *METRICS) as started:
        yield started


@pytest.fixture
def occupied(lake, narrow, cleanup):
    """Holds the one session until it is released."""
    lake.reset()
    lake.seed_many(3, rows=10)
    held = lake.fault("row", "hold", table="ln_t000", row=5)
    held.stream = start_get(cleanup.enter_context(channel(narrow)), ticket_for("ln_t000"))
    held.wait()
    return held


def test_clients_take_turns_and_a_full_queue_turns_away_the_greediest(lake, narrow, occupied):
    with channel(narrow) as greedy, channel(narrow) as modest:
        many = []
        for waiting in range(1, 5):
            many.append(start_get(greedy, ticket_for("ln_t001")))
            wait_for_queue(narrow, waiting)
        with fails_with("RESOURCE_EXHAUSTED", "--max-waiting"):
            list(start_get(greedy, ticket_for("ln_t001")))
        one = start_get(modest, ticket_for("ln_t002"))
        with fails_with("RESOURCE_EXHAUSTED", "--max-waiting"):
            list(many.pop())
        occupied.release()
        assert all(list(stream) for stream in [*many, one])
    served = [event["tables"][0] for event in lake.events("query")]
    assert served == ["ln_t000", "ln_t001", "ln_t002", "ln_t001", "ln_t001"]


def test_a_client_that_gives_up_leaves_the_queue(lake, narrow, occupied):
    with channel(narrow) as opened:
        stream = start_get(opened, ticket_for("ln_t001"))
        wait_for_queue(narrow, 1)
        stream.cancel()
        wait_for_queue(narrow, 0)
    assert not lake.events("query", table="ln_t001")


def test_a_run_gets_its_session_back_from_a_client_that_never_ends(narrow, occupied, landfall):
    assert landfall.run(narrow, "ln_t001", "--drain-timeout", "1s").ok().totals["rows"] == 10
    with fails_with("ABORTED", "try it again"):
        list(occupied.stream)


def test_a_wait_is_bounded(tenant, start_sidecar):
    tenant.seed("ln_a")
    flags = "--max-sessions", 1, "--prewarm", 1, "--wait-timeout", "2s"
    sidecar = start_sidecar(tenant, *flags)
    sidecar.wait_for("pre-warmed 1 session")
    held = tenant.fault("row", "hold", row=5)
    with channel(sidecar) as opened:
        first = start_get(opened, ticket_for("ln_a"))
        held.wait()
        with fails_with("RESOURCE_EXHAUSTED", "--wait-timeout"):
            list(start_get(opened, ticket_for("ln_a")))
        held.release()
        assert list(first)


def test_beside_a_run_clients_get_a_quarter_of_the_sessions_and_cause_no_login(
    tenant, start_sidecar, landfall
):
    tenant.seed_many(8, rows=10)
    tenant.seed("wanted")
    sidecar = start_sidecar(tenant, "--max-sessions", 8, *METRICS)
    in_run = tenant.fault("row", "hold", table="ln_t000", row=5)
    in_client = tenant.fault("row", "hold", table="wanted", row=5, times=0)
    run = landfall.start(sidecar, "--sessions", 4, "ln_*")
    in_run.wait()
    with flight.connect(sidecar.url) as client, ThreadPoolExecutor(6) as threads:
        reads = [threads.submit(query, client, "SELECT * FROM wanted") for _ in range(6)]
        in_client.wait()
        wait_for_queue(sidecar, 5)
        assert len(in_client.hits) == 1
        in_client.release()
        assert [len(read.result()) for read in reads] == [100] * 6
    in_run.release()
    assert run.finish().ok().totals["logins"] == len(tenant.events("login")) == 4
