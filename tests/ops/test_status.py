import json
import re
from pathlib import Path

from harness import wait_until
from ops.reports import StoredRun


def ask(landfall, *args):
    return landfall.command(*args, "--to", landfall.to)


def ask_json(landfall, *args):
    return json.loads(ask(landfall, *args, "--json").ok().stdout)


def states(landfall, *args):
    return {
        table["name"]: table["state"] for table in ask_json(landfall, "status", *args)["tables"]
    }


def test_a_run_is_shown_while_it_lasts_and_after(source, landfall):
    tenant, sidecar = source
    tenant.seed("done", rows=1234)
    tenant.seed("held")
    held = tenant.fault("query", "hold", table="held")
    running = landfall.start(sidecar)
    held.wait()
    wait_until(lambda: states(landfall) == {"done": "ok", "held": "waiting"}, "the report")
    assert [run["status"] for run in ask_json(landfall, "runs")] == ["running"]
    assert re.search(r"^done +ok +arrow +1,234", ask(landfall, "status").stdout, re.M)

    held.release()
    run_id = running.finish().ok().report["run_id"]
    assert states(landfall, run_id.lower()) == {"done": "ok", "held": "ok"}
    assert re.search(rf"^{run_id} +ok .* 2/2 +0 +1,334", ask(landfall, "runs").stdout, re.M)


def test_slow_stuck_and_waiting_tables_are_told_apart(landfall):
    StoredRun(age=-600).at_every_pace().write(landfall.to)
    expected = {"t_fast": "running", "t_slow": "slow", "t_stuck": "stuck", "t_waiting": "waiting"}
    assert states(landfall) == expected
    assert re.search(r"CAUSE\nt_stuck +stuck .* 45s", ask(landfall, "status").stdout)


def test_a_killed_run_is_lost_once_its_report_has_gone_still(landfall):
    StoredRun(age=100).at_every_pace().write(landfall.to)
    assert [run["status"] for run in ask_json(landfall, "runs")] == ["lost"]
    assert ask_json(landfall, "status")["status"] == "lost"
    assert set(states(landfall).values()) == {"lost"}
    assert "it was killed" in ask(landfall, "status").stdout


def test_a_working_run_is_shown_before_a_later_one_that_gave_up(landfall):
    working = StoredRun(age=-600, length=900).at_every_pace().write(landfall.to)
    gave_up = StoredRun("not_started", age=-700, error="no turn").write(landfall.to)
    assert ask_json(landfall, "status")["run_id"] == working.id
    assert [run["run_id"] for run in ask_json(landfall, "runs")] == [gave_up.id, working.id]
    assert [run["run_id"] for run in ask_json(landfall, "runs", "-n", 1)] == [gave_up.id]


def test_of_many_tables_only_those_that_need_a_look_are_listed(landfall):
    run = StoredRun("failed")
    for number in range(349):
        run.table(f"t{number}", "ok", rows=10, started=9, finished=8)
    run.table("bad", "failed", started=9, finished=8, error="one\n\x1b[2Jtwo").write(landfall.to)
    shown = ask(landfall, "status").ok().stdout
    assert re.search(r"^bad +failed .* one  \[2Jtwo$", shown, re.M)
    assert "349 more tables" in shown
    assert "t348" not in shown
    assert "t348" in ask(landfall, "status", "--all").stdout


def test_missing_and_damaged_runs_are_explained(landfall):
    assert ask_json(landfall, "runs") == []
    empty = ask(landfall, "status")
    assert (empty.code, "holds no runs" in empty.stderr) == (2, True)

    good = StoredRun("ok").write(landfall.to)
    Path(landfall.to, "_runs/30000101T000000.000Z-dead.json").write_text("{")
    assert ask_json(landfall, "status")["run_id"] == good.id
    assert "is damaged" in ask(landfall, "status", "30000101T000000.000Z-dead").stderr
    unknown = ask(landfall, "status", "nope")
    assert (unknown.code, "`landfall runs` lists them" in unknown.stderr) == (2, True)
