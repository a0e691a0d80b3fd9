"""What other programs make of a table's folder, and what they do to it."""

import json
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from lake.damage import commits, snapshot
from lake.staff import HER, unordered


def at_time(staff, time):
    """`None` if the reader fails."""
    try:
        table = DeltaTable(staff.folder)
        table.load_as_version(time)
        return unordered(table.to_pyarrow_dataset().to_table().to_pylist())
    except (DeltaError, OSError):
        return None


def grow(staff, states, runs):
    for _ in range(runs):
        staff.change(staff.hour % 16 + 1, salary=staff.hour)
        staff.land()
        states[datetime.now(UTC)] = unordered(staff.rows(staff.landfall.to))


def test_a_time_gives_its_own_state_or_an_error(staff):
    states = {}
    grow(staff, states, 12)
    staff.command("pin", "close").ok()
    grow(staff, states, 21)
    staff.command("prune", "--retention=0s").ok()
    shown = [at_time(staff, time) for time in states]
    assert shown == [None] * 10 + list(states.values())[10:]

    staff.command("erase", "t", "--yes", "--match", "id=17").ok()
    assert [at_time(staff, time) for time in states] == [None] * len(states)
    assert at_time(staff, datetime.now(UTC)) == unordered(staff.rows(staff.landfall.to))


def test_an_erasure_only_appends_to_the_log_and_cuts_a_prefix(staff):
    grow(staff, {}, 3)
    staff.command("pin", "close").ok()
    before = snapshot(staff.folder / "_delta_log")

    told = staff.command("erase", "t", "--yes", "--match", "id=17").ok().stdout

    after = snapshot(staff.folder / "_delta_log")
    assert before.keys().isdisjoint(after) and staff.traces(HER["name"]) == []
    versions = sorted(int(path.stem) for path in after if path.suffix == ".json")
    assert versions == list(range(len(before), len(before) + 3))
    assert "lose their Delta version, and are read with `files --at`: close" in told
    held = staff.pins()["close"]["tables"][0]["history"]
    assert (held["delta_version"], held["delta_version_lost"]) == (None, True)
    assert "lost" in staff.command("pin", "--list").ok().stdout


def test_a_vacuum_spares_manifests_and_pins(ledger):
    ledger.delta, ledger.settings["lookback"] = True, 0
    ledger.grow(130)
    ledger.command("pin", "close").ok()
    assert json.loads(commits(ledger.folder)[-1].read_text())["manifests"]
    vacuum = {"dry_run": False, "enforce_retention_duration": False, "full": True}
    assert DeltaTable(ledger.folder).vacuum(0, **vacuum)
    ledger.grow()
    ledger.prune_all().ok()
    ledger.assert_whole()
    assert ledger.read_at("close").num_rows == 1300


@pytest.mark.parametrize("then", ["erase at once", "run", "run and prune"])
def test_an_optimize_is_undone_with_a_word_and_an_erasure_removes_its_file(staff, then):
    grow(staff, {}, 3)
    assert DeltaTable(staff.folder).optimize.compact()["numFilesAdded"] == 1
    assert staff.command("verify").code == 1
    if then != "erase at once":
        (warning,) = staff.land()["warnings"]
        assert "OPTIMIZE" in warning and staff.land()["warnings"] == []
    if then == "run and prune":
        grow(staff, {}, 10)
        staff.tidy()
    erased = staff.command("erase", "t", "--yes", "--json", "--match", "id=17").ok()
    assert staff.traces(HER["name"]) == []
    assert json.loads(erased.stdout)["history"]["foreign_files"] == 0
    staff.assert_equals_source(but=[17])


def test_a_folder_with_superseded_files_cannot_be_read_whole(pg, sql):
    sql("CREATE TABLE t AS SELECT 100 amount FROM generate_series(1, 3)")
    for _ in range(3):
        assert pg.land()["rows"] == 3
    assert len(commits(pg.folder)) == 1
    assert sum(pq.read_table(pg.folder)["amount"].to_pylist()) == 300

    sql("UPDATE t SET amount = 101")
    pg.land()
    with pytest.raises(pa.ArrowInvalid, match="read-as-delta-or-with-landfall-files"):
        pq.read_table(pg.folder)
    for glob in "**/*.parquet", "*/*.parquet":
        with pytest.raises(duckdb.Error, match="read-as-delta-or-with-landfall-files"):
            duckdb.execute("SELECT sum(amount) FROM read_parquet(?)", [f"{pg.folder}/{glob}"])
    assert pg.values("amount") == [101] * 3


@pytest.mark.parametrize("lake", [0, 1])
def test_an_idle_run_puts_back_the_signposts_that_a_vacuum_took(staff, lake):
    grow(staff, {}, 3)
    staff.command("compact").ok()
    folder = Path(staff.lakes[lake]) / "t"
    for signpost in folder.glob("**/read-as-delta-*"):
        signpost.unlink()
    assert pq.read_table(folder).num_rows > len(staff.rows(staff.lakes[lake]))
    assert not staff.land()["changed"]
    with pytest.raises(pa.ArrowInvalid, match="read-as-delta-or-with-landfall-files"):
        pq.read_table(folder)


def test_the_file_of_a_killed_run_is_not_counted_after_the_next(staff):
    grow(staff, {}, 2)
    assert pq.read_table(staff.folder).num_rows == 51
    file = max(staff.folder.glob("*/part-*"))
    orphan = staff.folder / f"{file.parent.name}-killed" / file.name
    orphan.parent.mkdir()
    orphan.write_bytes(file.read_bytes())
    grow(staff, {}, 1)
    with pytest.raises(pa.ArrowInvalid, match="read-as-delta-or-with-landfall-files"):
        pq.read_table(staff.folder)


def test_an_erasure_names_the_files_that_it_cannot_answer_for(staff):
    staff.land()
    (staff.folder / "copy.csv").write_text(HER["name"])
    told = staff.command("erase", "t", "--yes", "--match", "id=17").ok().stdout
    assert str(staff.folder / "copy.csv") in told


def test_verify_names_the_cure_for_a_pinned_file_that_a_vacuum_took(staff):
    staff.land()
    staff.command("pin", "close").ok()
    staff.land("--full-refresh")
    DeltaTable(staff.folder).vacuum(0, dry_run=False, enforce_retention_duration=False)
    failed = staff.command("verify")
    assert failed.code == 1 and "`unpin`" in failed.stdout + failed.stderr
    staff.command("unpin", "close").ok()
    staff.command("verify").ok()


def test_a_whole_load_of_the_same_rows_replaces_a_damaged_file(pg, sql):
    sql("CREATE TABLE t AS SELECT md5('a') AS note")
    pg.land()
    (file,) = pg.folder.glob("*/part-*")
    file.write_bytes(file.read_bytes().replace(b"0cc175", b"0cc176"))
    assert pg.land()["changed"]
    pg.command("verify", "--deep").ok()
