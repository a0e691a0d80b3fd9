"""Pins, earlier states, and going back to one."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from lake.damage import commits
from lake.staff import unordered

everywhere = pytest.mark.parametrize("staff", ["disk", "azure", "s3"], indirect=True)


def run(job):
    return job.start().finish().ok().report["run_id"]


@everywhere
def test_a_pin_outlives_compaction_pruning_drift_and_a_refresh(staff):
    staff.land()
    staff.change(3, salary=3000)
    staff.land()
    close = [staff.rows(lake) for lake in staff.lakes]
    assert "DELTA VERSION" in staff.command("pin", "Close-2026-01").ok().stdout

    # Past two checkpoints, so that the log's own history is pruned too.
    for round in range(22):
        if round == 5:
            staff.sql("ALTER TABLE t ALTER id TYPE bigint, ADD grade int")
        staff.change(round + 1, salary=round)
        staff.land(*["--full-refresh"][: round == 9])
        if round % 7 == 0:
            staff.tidy()

    assert staff.pinned("close-2026-01") == close
    staff.command("verify", "--deep").ok()
    assert "unpin close-2026-01" in staff.command("drop", "--yes", "t").stderr
    assert staff.traces("Person 50")

    staff.command("unpin", "CLOSE-2026-01").ok()
    staff.tidy()
    for lake in staff.lakes:
        files = staff.landfall.command("files", "--to", lake, "t").stdout.splitlines()
        kept = [
            path
            for path in staff.traces("PAR1")
            if "/part-" in path and f"/{str(lake).rsplit('/')[-1]}/t/" in path
        ]
        assert len(kept) == len(files)
    assert staff.pins() == {}
    staff.assert_equals_source()


def test_a_state_is_found_by_run_or_time_until_it_is_pruned(staff):
    before = datetime.now(UTC).isoformat()
    first, idle = run(staff), run(staff)
    states = [staff.rows(lake) for lake in staff.lakes]
    between = datetime.now(UTC).isoformat()
    staff.change(3, salary=3000)
    staff.land("--full-refresh")

    for at in (first, idle, idle.lower(), between):
        assert [staff.rows(lake, at) for lake in staff.lakes] == states, at
    assert staff.rows(staff.landfall.to, "2999-01-01") != states[0]

    def refusal(at):
        result = staff.command("files", "--at", at, "t")
        assert (result.code, result.stdout) == (1, "")
        return result.stderr

    assert "had not landed yet" in refusal(before)
    assert "no pin" in refusal("last week")
    assert "no run" in refusal("20200101T000000.000Z-abcd")
    staff.tidy()
    assert all("has been pruned" in refusal(at) for at in (first, idle, between))


def test_a_verified_pin_is_made_only_if_every_cell_is_equal(staff):
    staff.land()
    staff.sql("UPDATE t SET name = 'Changed silently' WHERE id = 40")
    refused = staff.command("pin", "close", "--verify")
    assert refused.code == 1 and '{"id":40}' in refused.stdout
    assert staff.pins() == {} and staff.command("files", "--at", "close", "t").code == 1

    staff.check("--cells", "--repair")
    staff.command("pin", "close", "--verify").ok()
    (entry,) = staff.pins()["close"]["verified"]["tables"]
    assert (entry["status"], entry["depth"], entry["records"]) == ("equal", "cells", 50)


def test_a_verified_pin_tells_of_changes_that_had_not_landed(staff):
    staff.land()
    staff.change(3, salary=1)
    staff.command("pin", "close", "--verify").ok()
    assert "but for 1 changed record" in staff.command("pin", "--list").ok().stdout


@pytest.mark.parametrize("change", ["ADD grade int DEFAULT 7", "RENAME salary TO grade"])
def test_a_new_columns_value_in_the_window_is_a_difference_and_is_repaired(staff, change):
    staff.settings |= {"lookback": "3650d", "repair": False}
    staff.land()
    staff.sql(f"ALTER TABLE t {change}")
    staff.change(3, grade=1)
    assert "differs" in staff.fail()
    staff.change(4, grade=2)
    assert staff.check()["status"] == "differs"
    found = staff.check("--cells")
    assert (found["unequal"], found["pending"]) == (48, 1)
    assert staff.command("pin", "close", "--verify").code == 1

    assert staff.check("--repair")["status"] == "repaired"
    staff.land()
    assert staff.records("id", "grade") == staff.sql("SELECT id, grade FROM t ORDER BY id")
    assert [staff.check(*how)["pending"] for how in (["--totals"], [])] == [0, 0]


def test_a_pin_catches_a_lagging_current_table_up(staff):
    staff.land()
    staff.change(3, salary=3000)
    staff.land("--current-to=")
    staff.command("pin", "close").ok()
    assert Decimal(3000) in [row["salary"] for row in staff.pinned("close")[1]]


def test_slips_with_pins_are_refused(staff):
    staff.land()
    staff.command("pin", "close").ok()
    for words in (
        ["pin", "close"],
        ["pin", "../x"],
        ["pin", "x", "nope"],
        ["unpin", "other"],
        ["pin"],
    ):
        assert staff.command(*words).code == 2, words
    assert list(staff.pins()) == ["close"]


def test_each_commit_has_format_4_and_names_its_kind(staff):
    staff.land()
    staff.change(3, salary=3000)
    staff.land()
    for words in "compact", "pin close", "restore --yes --at close t", "unpin close":
        staff.command(*words.split()).ok()
    made = [json.loads(file.read_text()) for file in commits(staff.folder)]
    assert [commit["kind"] for commit in made] == [
        "load",
        "load",
        "compaction",
        "pin",
        "restore",
        "unpin",
    ]
    assert {commit["format_version"] for commit in made} == {4}


def test_verify_finds_a_pinned_file_that_is_lost(staff):
    staff.land()
    (file,) = staff.files()
    staff.command("pin", "close").ok()
    staff.land("--full-refresh")
    (staff.folder / file).unlink()
    result = staff.command("verify")
    assert result.code == 1 and "in the pin `close`" in result.stdout


@everywhere
def test_a_restore_undoes_a_bad_load_and_the_next_run_catches_up(staff):
    good = run(staff)
    states = [staff.rows(lake) for lake in staff.lakes]
    staff.change(3, salary=3000)
    staff.sql("UPDATE t SET name = 'Silent' WHERE id = 30; DELETE FROM t WHERE id = 31")
    staff.land()
    staff.check("--cells", "--repair")
    staff.sql("ALTER TABLE t ADD grade int")
    staff.land("--full-refresh")

    asked = staff.command("restore", "--at", good, "t")
    assert asked.code == 2 and "--yes" in asked.stderr
    assert "now:  49 rows" in asked.stdout and "then: 50 rows" in asked.stdout
    assert "watermark 2020-01-01T01:00:00Z" in asked.stdout and "`grade`" in asked.stdout
    assert len(staff.rows(staff.landfall.to)) == 49

    staff.command("restore", "--yes", "--at", good, "t").ok()
    staff.tidy()
    for lake, state in zip(staff.lakes, states, strict=True):
        assert unordered(staff.rows(lake)) == unordered(staff.delta_rows(lake)) == unordered(state)

    assert staff.land()["increment"]
    staff.assert_equals_source()
    assert staff.check("--cells", "--deep")["status"] == "equal"
    assert staff.land()["check"] is None


def test_no_table_is_restored_unless_every_one_can_be(pg, sql):
    sql("CREATE TABLE t AS SELECT 1 id")
    pg.land()
    pg.command("pin", "close").ok()
    sql("CREATE TABLE u AS SELECT 1 id; UPDATE t SET id = 2")
    pg.start("t", "u").finish().ok()
    result = pg.command("restore", "--yes", "--at", "close", "*")
    assert result.code == 1 and "does not have this table" in result.stderr
    assert pg.values("id") == [2]


def test_a_run_that_a_restore_overtakes_starts_the_table_again(compass):
    tenant = compass.source
    tenant.create("t", {"id": "integer"}, [(1,)], key=["id"])
    compass.keep_current()
    first = run(compass)
    tenant.append("t", [{"id": 2}])
    compass.land()
    tenant.append("t", [{"id": 3}])
    hold = tenant.fault("row", "hold", table="t", row=1)
    running = compass.start()
    hold.wait()
    compass.command("restore", "--yes", "--at", first, "t").ok()
    hold.release()
    running.finish().ok()
    assert compass.values("id") == compass.records("id") == [1, 2, 3]
