"""`after_run`, and a config that `serve` reads again."""

import json
import signal
from pathlib import Path

import pytest

from harness import DIST, driver_dir, wait_until
from ops.tools import Served

NEVER = "0 0 0 1 1 * 2099"


@pytest.fixture
def hook(landfall):
    """Writes the script beside the configs, and gives the line that names it."""

    def write(body, *words):
        script = landfall.folder / "refresh.sh"
        script.write_text(f"#!/bin/sh\n{body}\n")
        script.chmod(0o755)
        return f"after_run = {json.dumps(['./refresh.sh', *words])}\n"

    return write


def is_alive(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and ") Z " not in stat.read_text()


def test_the_program_gets_the_report_and_its_words_as_they_are(source, landfall, hook, tmp_path):
    tenant, sidecar = source
    tenant.seed("t")
    config = hook('cat >seen.json; printf %s "$1" >word; echo noise', "$(touch ran); *")
    result = landfall.run(sidecar, config=config, cwd=tmp_path).ok()
    seen = json.loads((landfall.folder / "seen.json").read_text())
    assert (seen["status"], seen["tables"][0]["changed"], seen["tables"][0]["total_rows"]) == (
        "ok",
        True,
        100,
    )
    assert (landfall.folder / "word").read_text() == "$(touch ran); *"
    assert "noise" in result.stderr and "noise" not in result.stdout
    assert result.report["after_run"]["exit_code"] == 0


def test_its_failure_is_exit_code_4_unless_a_table_failed_too(source, landfall, hook):
    tenant, sidecar = source
    tenant.seed("t")
    config = hook("echo >>ran; exit 7")
    result = landfall.run(sidecar, config=config)
    assert (result.code, result.report["status"], result.report["after_run"]["exit_code"]) == (
        4,
        "ok",
        7,
    )
    assert "after_run failed" in landfall.command("status", "--to", landfall.to).stdout
    assert landfall.run(sidecar, "t", "nope", config=config).code == 1
    assert landfall.run(sidecar, "nope", config=config).code == 2
    landfall.run(sidecar, "--dry-run", config=config).ok()
    assert (landfall.folder / "ran").read_text() == "\n\n"

    missing = landfall.run(sidecar, config='after_run = ["./refresh.sh --now"]')
    assert missing.code == 4 and "each argument a member of the list" in missing.stderr


@pytest.mark.parametrize("how", ["limit", "signal"])
def test_a_program_that_goes_on_is_ended_with_its_children(source, landfall, hook, how):
    source[0].seed("t")
    config = hook("sleep 1000 & echo $! >child; mv child pid; wait")
    running = landfall.start(
        source[1], config=config + 'after_run_timeout = "2s"' * (how == "limit")
    )
    pid = wait_until(
        lambda: [file.read_text() for file in landfall.folder.glob("pid")], "its child"
    )
    if how == "signal":
        running.signal(signal.SIGTERM)
    result = running.finish()
    assert result.code == 4 and result.report["after_run"]["exit_code"] is None
    wait_until(lambda: not is_alive(pid[0].strip()), "its child to end")


def test_the_program_may_use_the_account_itself(database, landfall, hook):
    database.execute("CREATE TABLE t AS SELECT 1 id")
    source = f'jdbc_url = "{database.jdbc_url}"\ndriver_dir = "{driver_dir("postgresql")}"\n'
    check = hook(f"exec {DIST}/landfall verify --source --turn-wait=30s")
    (landfall.folder / "landfall.toml").write_text(f'to = "lake"\n{source}{check}')
    assert "equal to the source" in landfall.command("run").ok().stderr


def test_serve_takes_a_new_config_between_runs_and_keeps_the_old_for_a_broken_one(
    source, landfall, hook
):
    tenant, sidecar = source
    tenant.seed("old"), tenant.seed("new")
    held = tenant.fault("query", "hold", table="old")
    top = f'to = "lake"\nsidecars = ["{sidecar.url}"]\nhttp_listen = "127.0.0.1:0"\n'
    config = landfall.folder / "landfall.toml"
    config.write_text(f'{top}schedule = "{NEVER}"\n[[tables]]\nmatch = "old"')
    served = Served(landfall.spawn("serve", "--run-at-start"))
    held.wait()

    config.write_text(f'{top}schedule = "{NEVER}"\n[[tables]]\nmatch = "new"\nmod = "full"')
    served.process.signal(signal.SIGHUP)
    assert served.metric("config_ok") == 1
    held.release()
    assert "did you mean `mode`" in wait_until(
        lambda: served.status()["config_problem"], "a problem"
    )
    assert (served.runs("ok"), served.metric("config_ok")) == (1, 0)
    assert "the old one stays" in served.process.stderr
    wait_until(lambda: served.get("/readyz")[0] == 200, "it to be ready all the same")

    no_cursor = '[[tables]]\nname = "q"\nquery = "SELECT 1"\nmode = "incremental"'
    for slip, said in [(no_cursor, "has no cursor"), ('after_run = ["./no.sh"]', "is not there")]:
        config.write_text(f'{top}schedule = "{NEVER}"\n{slip}')
        served.process.signal(signal.SIGHUP)
        wait_until(lambda said=said: said in served.status()["config_problem"], said)

    config.write_text(
        f'{top}{hook("exit 1")}schedule = "* * * * * *"\n[[tables]]\nmatch = "new"\nevery = "1h"'
    )
    served.process.signal(signal.SIGHUP)
    wait_until(lambda: served.metric("after_run_failures_total") >= 2, "runs on the new schedule")
    assert served.status()["config_problem"] is None and landfall.files("new")
    assert served.metric("table_age_seconds", table="old") is None
    assert served.metric("table_every_seconds", table="new") == 3600


def test_serve_replaces_its_private_sidecar_at_a_new_config(tenant, landfall):
    tenant.seed("t")
    config = landfall.folder / "landfall.toml"
    config.write_text(f'to = "lake"\nschedule = "{NEVER}"')
    landfall.env |= tenant.sidecar_env
    served = Served(
        landfall.spawn(
            "serve", "--http-listen=127.0.0.1:0", "--run-at-start", *tenant.sidecar_flags
        )
    )
    wait_until(lambda: served.runs("ok"), "a run")
    before = set(tenant.open_sessions())

    config.write_text('to = "elsewhere"\nschedule = "* * * * * *"')
    served.process.signal(signal.SIGHUP)
    wait_until(lambda: (landfall.folder / "elsewhere/t/_commits").exists(), "a run")
    wait_until(lambda: not before & set(tenant.open_sessions()), "the old sessions to close")
    assert before and tenant.collisions == []
