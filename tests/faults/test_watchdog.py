"""The watchdog tells slow from dead."""

from harness import assert_landed

STALL = ("--stall-timeout", "4s")


def test_slow_rows_and_a_slow_first_row_are_left_alone(source, sidecar, landfall):
    source.set(rows_per_second=20)
    tables = [source.seed("ln_trickle", rows=140), source.seed("ln_late", rows=1)]
    source.fault("query", "delay", table="ln_late", ms=6000)
    result = landfall.run(sidecar, *STALL, "--progress-interval", "500ms").ok()

    assert result.totals["retries"] == 0
    assert source.events("cancel") == []
    assert "rows/s" in result.stderr
    assert_landed(landfall, source, tables)


def test_a_stalled_table_is_cancelled_at_the_source_and_retried(source, sidecar, landfall):
    stalled, silent = tables = source.seed_many(2)
    source.fault("row", "hold", table=stalled, row=50)
    source.fault("query", "hold", table=silent)
    result = landfall.run(sidecar, *STALL, "--first-row-timeout", "6s").ok()

    for table in tables:
        assert source.events("cancel", table=table)
        assert result.tables[table]["retries"] >= 1
        assert result.tables[table]["path"] == "arrow"
    assert "stalled after 50 rows" in result.stderr
    assert "no first row within 6s" in result.stderr
    assert source.collisions == []
    assert_landed(landfall, source, tables)


def test_a_query_that_ignores_cancel_is_abandoned_with_its_session(source, sidecar, landfall):
    tables = source.seed_many(1)
    source.fault("cancel", "ignore", times=0)
    hold = source.fault("row", "hold", table=tables[0], row=50)
    landfall.run(sidecar, *STALL).ok()

    abandoned = hold.hits[0]["session"]
    source.wait_for("close", session=abandoned)
    assert source.events("query", table=tables[0])[-1]["session"] != abandoned
    assert source.collisions == []
    assert_landed(landfall, source, tables)


def test_a_table_that_stalls_every_time_times_out(source, sidecar, landfall):
    (table,) = source.seed_many(1)
    source.fault("row", "hold", table=table, row=50, times=0)
    result = landfall.run(sidecar, "--stall-timeout", "1s", "--retries", 1)

    assert (result.code, result.tables[table]["status"]) == (1, "timed_out")
    assert len(source.events("query", table=table)) == 2


def test_the_limit_on_a_table_says_whether_it_was_moving(source, sidecar, landfall):
    source.set(rows_per_second=200)
    source.seed("ln_moving", rows=10**6)
    source.fault("row", "hold", table=source.seed("ln_stuck"), row=5)
    result = landfall.run(sidecar, "--table-timeout", "8s")

    assert result.code == 1
    assert {table["status"] for table in result.tables.values()} == {"timed_out"}
    assert "still moving" in result.tables["ln_moving"]["error"]
    assert "not moving" in result.tables["ln_stuck"]["error"]
