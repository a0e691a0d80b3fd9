"""The longest tables start first, and the report says where the time went."""

from datetime import datetime

import pytest

STAGES = ["admission", "source", "conversion", "encoding", "upload"]

moment = datetime.fromisoformat


def test_tables_start_in_order_of_how_long_they_last_took(tenant, on_compass, landfall):
    for name, rows in [("ln_order_a", 300), ("ln_order_b", 10), ("ln_order_c", 100)]:
        tenant.seed(name, rows)
    tenant.fault("query", "delay", table="ln_order_b", ms=1500)
    first = landfall.run(on_compass, "--sessions", 1, "ln_order_*").ok()
    seen = len(tenant.events("query"))

    landfall.run(on_compass, "--sessions", 1, "ln_order_*").ok()

    def took(name):
        [stream] = first.tables[name]["streams"]
        return moment(stream["finished_at"]) - moment(stream["started_at"])

    queried = [name for event in tenant.events("query")[seen:] for name in event["tables"]]
    started = [name for name in queried if name in first.tables]
    assert started == sorted(first.tables, key=took, reverse=True)


def test_with_no_earlier_run_the_catalogs_largest_starts_first(database, on_postgres, landfall):
    for name, rows in [("sized_a", 10), ("sized_b", 9000), ("sized_c", 900)]:
        database.execute(f"CREATE TABLE {name} AS SELECT generate_series(1, {rows}) AS id")
        database.execute(f"ANALYZE {name}")

    tables = landfall.run(on_postgres, "--sessions", 1, "sized_*").ok().tables

    started = sorted(tables, key=lambda name: moment(tables[name]["streams"][0]["started_at"]))
    assert started == ["sized_b", "sized_c", "sized_a"]


def test_the_report_splits_the_time_and_the_summary_names_the_largest_part(
    tenant, on_compass, landfall
):
    tenant.seed("ln_slow", rows=2000)
    tenant.fault("row", "delay", table="ln_slow", row=1500, ms=1000)

    result = landfall.run(on_compass, "--sessions", 1, "ln_slow").ok()

    seconds = result.tables["ln_slow"]["seconds"]
    assert list(seconds) == STAGES
    assert all(seconds[stage] > 0 for stage in STAGES)
    assert seconds["source"] >= 1
    assert result.totals["seconds"] == pytest.approx(seconds)
    assert result.report["bottleneck"] == max(STAGES, key=seconds.get)
    assert f"Bottleneck: {result.report['bottleneck']} " in result.stdout
