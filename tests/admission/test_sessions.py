"""Sessions die, and their replacements log in without a collision."""

import itertools

from harness import assert_landed, wait_until


def test_a_table_whose_session_dies_restarts_on_another(tenant, start_sidecar, landfall):
    tables = tenant.seed_many(4, rows=3000)
    tenant.fault("row", "kill", table=tables[1], row=2500)
    result = landfall.run(start_sidecar(tenant), "--sessions", 4).ok()

    first, second = tenant.events("query", table=tables[1])
    assert first["session"] != second["session"]
    assert (result.tables[tables[1]]["retries"], result.totals["fallbacks"]) == (1, 0)
    assert len(tenant.events("login_start")) == 4
    assert_landed(landfall, tenant, tables)


def test_with_too_few_left_streams_drain_and_the_missing_logins_happen_together(
    tenant, start_sidecar, landfall
):
    tables = tenant.seed_many(12)
    hold = tenant.fault("row", "hold", times=0, sql="ln_t", row=50)
    run = landfall.start(start_sidecar(tenant), "--sessions", 4)
    tenant.kill(*[hit["session"] for hit in hold.wait(4)[:2]])
    run.wait_for("streams will drain")
    assert len(tenant.events("login_start")) == 4
    hold.release()
    result = run.finish().ok()

    assert (result.totals["logins"], result.totals["login_retries"]) == (6, 0)
    assert logins_in_a_row(tenant) == [1, 3, 2]
    assert tenant.collisions == []
    assert_landed(landfall, tenant, tables)


def test_when_all_sessions_die_at_once_the_run_goes_on(tenant, start_sidecar, landfall):
    tables = tenant.seed_many(12)
    hold = tenant.fault("row", "hold", times=4, sql="ln_t", row=50)
    sidecar = start_sidecar(tenant)
    run = landfall.start(sidecar, "--sessions", 4)
    hold.wait(4)
    tenant.kill()
    result = run.finish().ok()

    assert result.totals["logins"] > 4
    assert (result.totals["login_retries"], result.totals["fallbacks"]) == (0, 0)
    assert tenant.collisions == []
    assert_landed(landfall, tenant, tables)

    # Sessions that die between runs show it only when they are used.
    tenant.kill()
    assert landfall.run(sidecar, "--sessions", 4).ok().totals["fallbacks"] == 0
    assert tenant.collisions == []
    assert_landed(landfall, tenant, tables)


def test_when_the_drain_takes_too_long_the_run_carries_on_with_the_sessions_it_has(
    tenant, start_sidecar, landfall
):
    tables = tenant.seed_many(10)
    slow = tenant.fault("row", "hold", table=tables[0], row=50)
    others = [tenant.fault("row", "hold", table=table, row=50) for table in tables[1:4]]
    run = landfall.start(start_sidecar(tenant), "--sessions", 4, "--drain-timeout", "1s")
    sessions = [hold.wait()[0]["session"] for hold in (slow, *others)]
    tenant.kill(*sessions[1:3])
    run.wait_for("streams will drain")
    others[2].release()

    def landed_rest():
        ends = tenant.events("query_end", rows=100)
        return {table for end in ends for table in end["tables"]} == set(tables[1:])

    wait_until(landed_rest, "the other tables")
    assert len(tenant.events("login_start")) == 4
    slow.release()
    run.finish().ok()
    assert tenant.collisions == []
    assert_landed(landfall, tenant, tables)


def logins_in_a_row(tenant):
    story = itertools.groupby(tenant.story("login_start", "query"))
    return [len(list(events)) for kind, events in story if kind == "login_start"]
