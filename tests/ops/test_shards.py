"""Shards at once, each with its own sidecar, land every table exactly once."""

import json
from collections import Counter

import pytest

from harness import wait_until
from lake.flaky import FlakyProxy
from lake.stores import Azurite

NAMES = [f"t{number}" for number in range(24)]


def start_shards(landfall, source, *flags, indexes=range(3)):
    landfall.env |= {"LANDFALL_TO": landfall.to, **source.sidecar_env}
    started = []
    for index in indexes:
        report = landfall.folder / f"shard-{index}.json"
        shard = ["--shard", f"{index}/3", "--sessions=2", "--report", report]
        started.append(landfall.spawn("run", *shard, *source.sidecar_flags, *flags))
        started[-1].report_file = report
    return started


def status(landfall, *flags):
    return json.loads(landfall.command("status", "--json", "--to", landfall.to, *flags).stdout)


def test_three_shards_work_at_once_and_are_shown_together(database, landfall, serve, source):
    for name in NAMES:
        database.execute(f"CREATE TABLE {name} AS SELECT 1 id")
    database.execute("CREATE VIEW broken AS SELECT 1 / (SELECT count(*) - 1 FROM t0) id")
    with database.connect() as blocker, blocker.transaction():
        blocker.execute(f"LOCK TABLE {', '.join(NAMES)}")
        shards = start_shards(landfall, database)
        blocked = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        wait_until(lambda: database.execute(blocked) == [(6,)], "all three to be reading")
        assert [shard["status"] for shard in status(landfall)["shards"]] == ["running"] * 3
    results = [shard.finish() for shard in shards]

    assert sorted(result.code for result in results) == [0, 0, 1]
    assert Counter(name for r in results for name in r.tables) == Counter([*NAMES, "broken"])
    assert all(len(list((landfall.to / name / "_commits").iterdir())) == 1 for name in NAMES)
    whole = status(landfall)
    assert (whole["status"], whole["totals"]["landed"], len(whole["tables"])) == ("failed", 24, 25)
    assert Counter(t["state"] for t in status(landfall, "--tables")) == {"ok": 24, "failing": 1}
    assert "shard 2: " in landfall.command("status", "--to", landfall.to).stdout
    served = serve("--sidecar", source[1].url)
    shown = wait_until(
        lambda: (run := served.status()["run"]) and len(run["tables"]) == 25 and run, "all"
    )
    assert len(shown["shards"]) == 3

    database.execute("INSERT INTO t0 VALUES (2)")
    retried = landfall.command("run", "--retry-failed", *database.sidecar_flags).ok()
    assert "Landed 1 of 1 table" in retried.stdout
    assert status(landfall)["troubled_tables"] == []


def test_a_shard_that_has_not_run_is_missed(database, landfall):
    database.execute("CREATE TABLE t AS SELECT 1 id")
    for shard in start_shards(landfall, database, indexes=[0, 2]):
        shard.finish().ok()
    whole = status(landfall)
    assert whole["status"] == "incomplete" and "shard 1 of 3 has not run" in whole["warnings"][0]


def test_on_compass_shards_take_turns_though_their_sidecars_know_nothing_of_each_other(
    tenant, landfall, start_sidecar
):
    tenant.set(login_ms=200, query_ms=100)
    names = tenant.seed_many(12, rows=20)
    sidecars = [start_sidecar(tenant) for _ in range(3)]
    shards = [
        landfall.start(s, f"--shard={index}/3", "--sessions=2") for index, s in enumerate(sidecars)
    ]
    landed = [name for shard in shards for name in shard.finish().ok().tables]
    assert sorted(landed) == names and tenant.collisions == []


@pytest.mark.parametrize("typed", ["3/3", "1", "0/0", "-1/2", "0/65"])
def test_a_shard_that_cannot_be_is_refused(landfall, typed):
    result = landfall.command("run", f"--shard={typed}", "--to", landfall.to)
    assert result.code == 2 and "counted from 0" in result.stderr


@pytest.mark.parametrize("outage", ["for both", "for the holder"])
def test_an_outage_of_the_store_lets_no_second_shard_on_the_account(
    tenant, landfall, start_sidecar, cleanup, outage
):
    server = Azurite()
    cleanup.enter_context(server.process)
    server.files.create_dir("shards")
    landfall.to = server.url("shards")
    proxies = [cleanup.enter_context(FlakyProxy(server.port)) for _ in range(2)]
    names, sidecars = tenant.seed_many(6, rows=20), [start_sidecar(tenant) for _ in range(2)]
    hold = tenant.fault("row", "hold", row=10)

    def start(index):
        env = server.env(proxies[index].url)
        return landfall.start(sidecars[index], f"--shard={index}/2", "--sessions=1", env=env)

    holder = start(0)
    hold.wait()
    waiter = start(1)
    waiter.wait_for("waiting for another shard")
    for proxy in proxies[: 2 if outage == "for both" else 1]:
        proxy.go_down(15, "drop")
    holder.wait_for("pauses until it can")
    holder.wait_for("attached to .* again")
    hold.release()
    landed = [name for shard in (holder, waiter) for name in shard.finish().ok().tables]
    assert sorted(landed) == names and tenant.collisions == []
    assert tenant.most_queries_at_once() == 1
