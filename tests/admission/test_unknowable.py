"""Retries absorb the collisions that the gate cannot know of, and the report counts them."""

from admission.outside import open_stream
from harness import assert_landed

PATIENT = ("--login-attempts", 1000)


def test_a_login_that_hangs_past_its_timeout(tenant, start_sidecar, landfall):
    tables = tenant.seed_many(2)
    hang = tenant.fault("login", "hold")
    run = landfall.start(start_sidecar(tenant, "--login-timeout", "2s", *PATIENT), "--sessions", 2)
    collision = tenant.wait_for("collision")[0]
    hung = hang.hits[0]["session"]
    hang.release()
    result = run.finish().ok()

    assert (collision["finding"], collision["against"]) == ("B", hung)
    assert result.totals["login_retries"] >= len(tenant.collisions) + 1
    tenant.wait_for("close", session=hung)
    assert not tenant.events("query", session=hung)
    assert_landed(landfall, tenant, tables)


def test_a_killed_sidecars_query_that_goes_on_at_the_source(tenant, start_sidecar, landfall):
    tenant.set(linger_ms=600_000)
    tables = tenant.seed_many(2)
    hold = tenant.fault("row", "hold", table=tables[0])
    doomed, successor = start_sidecar(tenant), start_sidecar(tenant, *PATIENT, wait=False)
    run = landfall.start(doomed, "--sessions", 1)
    orphan = hold.wait()[0]["work"]
    doomed.kill()
    run.kill()

    run = landfall.start(successor, "--sessions", 2)
    tenant.wait_for("collision", 2)
    tenant.set(linger_ms=0)
    result = run.finish().ok()

    assert {(c["finding"], c["against"]) for c in tenant.collisions} == {("C", orphan)}
    assert result.totals["login_retries"] == len(tenant.collisions)
    assert f"login retries: {len(tenant.collisions)}" in result.stdout
    assert_landed(landfall, tenant, tables)


def test_another_program_on_the_account(tenant, start_sidecar, landfall):
    tables = tenant.seed_many(2)
    ours, theirs = start_sidecar(tenant, *PATIENT, wait=False), start_sidecar(tenant)
    reader = open_stream(theirs, tenant.seed("endless", rows=10**9))
    reader.read_chunk()
    run = landfall.start(ours, "--sessions", 2, *tables)
    tenant.wait_for("collision")
    reader.cancel()
    result = run.finish().ok()

    assert result.totals["login_retries"] == len(tenant.collisions)
    assert_landed(landfall, tenant, tables)
