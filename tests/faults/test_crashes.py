"""Whatever is killed, frozen or full, what was current stays current and whole."""

import json
import resource
import signal
from pathlib import Path

import pytest

from harness import assert_landed, assert_same_rows, wait_until

SILENCE = ("--silence-limit", "5s")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_streams_keeps_finished_tables_and_writes_the_report(
    number, source, sidecar, landfall
):
    source.seed("ln_a_done")
    hold = source.fault("row", "hold", table=source.seed("ln_b_cut", rows=50_000), row=40_000)
    source.seed("ln_c_queued")
    run = landfall.start(sidecar, "--sessions", 1)
    hold.wait()
    run.wait_for("ln_a_done: landed")
    run.signal(number)
    result = run.finish()

    assert result.code == 1
    statuses = {name: table["status"] for name, table in result.tables.items()}
    assert statuses == {"ln_a_done": "ok", "ln_b_cut": "cancelled", "ln_c_queued": "cancelled"}
    stored = Path(landfall.to, "_runs", result.report["run_id"] + ".json")
    assert json.loads(stored.read_text()) == result.report
    source.wait_for("query_end", table="ln_b_cut")
    assert [path for path in Path(landfall.to, "ln_b_cut").rglob("*") if path.is_file()] == []
    assert_landed(landfall, source, ["ln_a_done"])

    assert sorted(landfall.run(sidecar, "--retry-failed").ok().tables) == [
        "ln_b_cut",
        "ln_c_queued",
    ]


def test_the_coordinator_can_be_killed_at_each_step_of_a_run(source, sidecar, landfall):
    tables = source.seed_many(4)
    landfall.run(sidecar).ok()
    old = {table: landfall.read(table) for table in tables}
    source.seed_many(4, rows=5000)
    new = source.expected_all(tables)

    def hold(on, **where):
        fault = source.fault(on, "hold", **where)
        return fault, lambda run: fault.wait()

    steps = [
        lambda: (source.kill(), hold("login"))[1],
        lambda: hold("query", sql="information_schema"),
        lambda: hold("query", table=tables[0]),
        lambda: hold("row", table=tables[1], row=4500),
        lambda: hold("close", table=tables[2]),
        lambda: (None, lambda run: run.wait_for(": landed")),
    ]
    for step in steps:
        fault, reach = step()
        run = landfall.start(sidecar, "--sessions", 2)
        reach(run)
        run.kill()
        if fault:
            fault.release()
        for table in tables:
            current = landfall.read(table)
            assert_same_rows(current, old[table] if current.num_rows == 100 else new[table])

    landfall.run(sidecar).ok()
    assert source.collisions == []
    assert_landed(landfall, source, tables)


def test_a_full_disk_fails_the_table_and_keeps_what_was_current(source, sidecar, landfall):
    big, small = source.seed_many(2)
    landfall.run(sidecar).ok()
    before = landfall.read(big)
    source.seed(big, rows=20_000, columns=60)
    source.seed(small, rows=101)

    # Writes past the limit fail as they do on a full disk, and setting it needs no privilege.
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    for path in "arrow", "rows":
        result = landfall.run(sidecar, "--path", path, preexec_fn=limit_files)
        assert result.code == 1
        assert (result.tables[big]["status"], result.tables[small]["status"]) == ("failed", "ok")
        assert "File too large" in result.tables[big]["error"]
        assert landfall.read(big) == before
        assert list(map(str, Path(landfall.to, big).rglob("part-*"))) == landfall.files(big)

    landfall.run(sidecar).ok()
    assert_landed(landfall, source, [big, small])


def test_a_killed_sidecar_that_comes_back_is_attached_and_warmed_again(
    tenant, start_sidecar, start_proxy, landfall
):
    tables = tenant.seed_many(6)
    first, second = (start_sidecar(tenant, wait=False) for _ in range(2))
    address = start_proxy(first.port)
    hold = tenant.fault("row", "hold", times=2, sql="ln_t", row=50, skip=2)
    run = landfall.start(address, "--sessions", 2)
    hold.wait(2)
    first.kill()
    run.wait_for("trying to attach again")
    address.target_port = second.port
    result = run.finish().ok()

    assert len(tenant.events("login", pid=second.pid)) == 2
    assert (result.totals["logins"], result.totals["fallbacks"]) == (4, 0)
    assert tenant.collisions == []
    assert_landed(landfall, tenant, tables)


def test_a_frozen_sidecar_ends_the_run_and_the_next_needs_no_cleanup(
    tenant, start_sidecar, landfall
):
    tables = tenant.seed_many(3)
    sidecar = start_sidecar(tenant)
    landfall.run(sidecar, "--sessions", 2).ok()
    before = [landfall.read(table) for table in tables]
    tenant.seed_many(3, rows=200)
    hold = tenant.fault("row", "hold", times=2, sql="ln_t", row=50)
    run = landfall.start(sidecar, "--sessions", 2, *SILENCE, "--reattach-wait", "1s")
    hold.wait(2)
    sidecar.signal(signal.SIGSTOP)
    result = run.finish()

    assert (result.code, result.totals["failed"]) == (1, 3)
    assert "lost every sidecar" in result.stdout
    assert [landfall.read(table) for table in tables] == before

    sidecar.signal(signal.SIGCONT)
    landfall.run(sidecar, "--sessions", 2, "--retry-failed").ok()
    assert tenant.collisions == []
    assert_landed(landfall, tenant, tables)


@pytest.mark.parametrize("frozen", ["sidecar", "coordinator"])
def test_a_run_carries_on_when_a_frozen_process_wakes(frozen, source, sidecar, landfall):
    tables = source.seed_many(4)
    hold = source.fault("row", "hold", times=2, sql="ln_t", row=50)
    run = landfall.start(sidecar, "--sessions", 2, *SILENCE)
    hold.wait(2)
    process = sidecar if frozen == "sidecar" else run
    process.signal(signal.SIGSTOP)
    try:
        if process is sidecar:
            run.wait_for("trying to attach again")
        else:
            wait_until(lambda: not source.open_queries(), "the sidecar to stop the run's work")
    finally:
        process.signal(signal.SIGCONT)

    assert run.finish().ok().totals["fallbacks"] == 0
    assert source.collisions == []
    assert_landed(landfall, source, tables)
