"""What `prune` keeps under wrong clocks, and that a table's records do not pile up."""

import os
import time
from datetime import timedelta

import pytest
from deltalake import DeltaTable

from harness import wait_until
from harness.clock import WrongClock
from lake.damage import commits, snapshot
from lake.jobs import assert_delta_shows


def under(clock, job, call):
    """Calls with that clock in every command of the job."""
    before, job.landfall.env = job.landfall.env, job.landfall.env | clock.env
    try:
        return call()
    finally:
        job.landfall.env = before


def age(folder, period):
    """Dates every file back, as the store would have had it been written then."""
    then = time.time() - period.total_seconds()
    for path in snapshot(folder):
        os.utime(path, (then, then))


@pytest.mark.parametrize("wrong", ["the pruner's is fast", "the run's is slow"])
def test_one_wrong_clock_does_not_make_a_live_run_dead(compass, tmp_path, wrong):
    compass.source.seed("t", rows=2_000)
    compass.incremental(split_by="infor.lastmodified()")
    compass.land()
    before = set(compass.stored())
    clock = WrongClock(tmp_path, timedelta(minutes=-11 if "slow" in wrong else 0))
    hold = compass.source.fault("row", "hold", table="t", row=100)
    with under(clock, compass, lambda: compass.start("--full-refresh")) as run:
        hold.wait()
        wait_until(lambda: set(map(str, compass.folder.glob("*/*.parquet"))) - before, "a range")
        (tmp_path / "pruner").mkdir()
        clock = WrongClock(tmp_path / "pruner", timedelta(minutes=11 if "fast" in wrong else 0))
        assert "Deleted 0 files" in under(clock, compass, lambda: compass.command("prune")).stdout
        hold.release()
        run.finish().ok()
    assert compass.read().num_rows == 2_000


def test_a_superseded_file_goes_only_when_every_clock_says_so(ledger, tmp_path):
    week = timedelta(days=8)
    clock = WrongClock(tmp_path, -week)
    ledger.grow(2)
    ledger.command("compact").ok()

    def stored_after_prune(ahead=timedelta()):
        clock.set(ahead)
        under(clock, ledger, lambda: ledger.command("prune").ok())
        return len(ledger.stored())

    # The pruner's clock alone, then the store's, then a writer's.
    assert stored_after_prune(week) == 3
    age(ledger.folder, week)
    assert stored_after_prune() == 3
    clock.set(-week)
    under(clock, ledger, lambda: ledger.land("--full-refresh"))
    assert stored_after_prune() == 4

    age(ledger.folder, week)
    assert stored_after_prune() == 1
    ledger.assert_whole()


def test_old_commits_and_delta_versions_go_and_those_within_the_retention_stay(ledger, tmp_path):
    ledger.delta = True
    week = timedelta(days=8)
    under(WrongClock(tmp_path, -week), ledger, lambda: ledger.grow(13))
    age(ledger.folder, week)
    then = ledger.read()
    ledger.grow(9)
    ledger.command("prune").ok()

    def numbers(pattern):
        return sorted(int(path.name[:20]) for path in ledger.folder.glob(pattern))

    assert numbers("_commits/*") == list(range(13, 23))
    assert numbers("_delta_log/*.json") == list(range(9, 22))
    assert_delta_shows(DeltaTable(ledger.folder, version=12), then)

    ledger.command("compact").ok()
    ledger.prune_all().ok()
    assert numbers("_delta_log/*.parquet") == [20]
    assert len(commits(ledger.folder)) == 1 and len(snapshot(ledger.folder)) == 12
    (ledger.folder / "_delta_log/_last_checkpoint").unlink()
    ledger.grow()
    assert DeltaTable(ledger.folder).version() == 23
    ledger.assert_whole()


def test_a_delta_log_is_kept_up_without_the_setting_and_an_idle_run_leaves_it_alone(ledger):
    ledger.delta = True
    ledger.grow()
    ledger.delta = False
    ledger.grow()
    assert_delta_shows(DeltaTable(ledger.folder), ledger.read())

    # As the first release wrote it, with no commit's id.
    entry = ledger.folder / f"_delta_log/{1:020}.json"
    for text in entry.read_text(), entry.read_text().replace('"userMetadata"', '"unknown"'):
        entry.write_text(text)
        before = snapshot(ledger.folder / "_delta_log")
        assert ledger.land()["warnings"] == []
        assert snapshot(ledger.folder / "_delta_log") == before
    ledger.grow()
    assert_delta_shows(DeltaTable(ledger.folder), ledger.read())
