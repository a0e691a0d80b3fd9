"""Several sidecars, and several runs, on one account."""

import pytest

from harness import Landfall, assert_landed, free_port

# A lost sidecar's holds are presumed held until these have run out.
SIDECAR = ("--attached-only", "--cancel-timeout", "1s")
SILENCE = ("--silence-limit", "5s")


@pytest.fixture
def pair(tenant, start_sidecar):
    return [start_sidecar(tenant, *SIDECAR, wait=False) for _ in range(2)]


def test_tables_spread_over_the_sidecars_and_their_logins_never_overlap(tenant, pair, landfall):
    tenant.set(login_ms=200)
    tables = tenant.seed_many(12)
    hold = tenant.fault("row", "hold", times=0, sql="ln_t")
    run = landfall.start(pair, "--sessions", 6)
    streams = [hit["pid"] for hit in hold.wait(6)]
    hold.release()

    assert run.finish().ok().totals["logins"] == 6
    assert [streams.count(sidecar.pid) for sidecar in pair] == [3, 3]
    assert tenant.collisions == []
    assert_landed(landfall, tenant, tables)


def test_two_runs_started_together_take_turns_and_one_says_for_whom_it_waits(
    tenant, pair, landfall, tmp_path
):
    tables = tenant.seed_many(4)
    hold = tenant.fault("row", "hold", times=0, sql="ln_t")
    with Landfall(tmp_path / "other") as other:
        urls = [sidecar.url for sidecar in pair]
        runs = [landfall.start(urls, "--sessions", 4), other.start(urls[::-1], "--sessions", 4)]
        hold.wait(4)
        first, second = sorted(runs, key=lambda run: "is attached" not in run.stderr)
        run_id = first.wait_for(r"run (\S+) is attached")[1]
        second.wait_for(rf"waiting for run {run_id} \(process {first.pid} on")
        assert len(hold.hits) == 4
        hold.release()
        for run in runs:
            run.finish().ok()
        assert tenant.collisions == []
        assert_landed(landfall, tenant, tables)
        assert_landed(other, tenant, tables)


def test_a_sidecar_that_is_down_at_the_start_is_left_out(tenant, start_sidecar, landfall):
    tables = tenant.seed_many(4)
    down = f"grpc://127.0.0.1:{free_port()}"
    sidecars = [start_sidecar(tenant, *SIDECAR), down]
    result = landfall.run(sidecars, "--sessions", 4, "--sidecar-wait", "1s", *SILENCE).ok()

    assert down in result.stderr
    assert tenant.collisions == []
    assert_landed(landfall, tenant, tables)


def test_a_sidecar_that_comes_late_does_not_hold_the_run_up_behind_a_long_table(
    tenant, pair, start_proxy, landfall
):
    tables = tenant.seed_many(4)
    long, short = (tenant.fault("row", "hold", table=table, row=50) for table in tables[:2])
    late = start_proxy(free_port())
    waits = ("--sidecar-wait", "1s", "--drain-timeout", "1s", *SILENCE)
    late_port = pair[1].port
    run = landfall.start([pair[0], late], "--sessions", 2, *waits)
    long.wait()
    short.wait()
    late.target_port = late_port
    run.wait_for("pre-warm: .* too long to drain")
    short.release()
    for table in tables[1:]:
        run.wait_for(f"{table}: landed")
    long.release()

    assert run.finish().ok().totals["logins"] == 2
    assert tenant.collisions == []
    assert_landed(landfall, tenant, tables)


def test_the_tables_of_a_sidecar_that_dies_go_to_the_other(tenant, pair, landfall):
    tables = tenant.seed_many(10)
    hold = tenant.fault("row", "hold", times=4, sql="ln_t", row=50)
    run = landfall.start(pair, "--sessions", 4, *SILENCE)
    hold.wait(4)
    pair[0].kill()
    hold.release()
    result = run.finish().ok()

    assert result.totals["retries"] >= 2
    assert result.totals["fallbacks"] == 0
    assert tenant.collisions == []
    assert_landed(landfall, tenant, tables)


@pytest.mark.parametrize("harm", ["cut", "freeze"])
def test_a_lease_link_that_drops_mid_login_keeps_the_other_sidecar_out(
    harm, tenant, pair, start_proxy, landfall
):
    tables = tenant.seed_many(4)
    proxies = {sidecar.pid: start_proxy(sidecar.port) for sidecar in pair}
    hold = tenant.fault("login", "hold", skip=1)
    run = landfall.start(list(proxies.values()), "--sessions", 4, *SILENCE)
    proxy = proxies[hold.wait()[0]["pid"]]
    getattr(proxy, harm)()
    run.wait_for("trying to attach again")
    proxy.thaw()
    run.wait_for("attached to .* again")
    assert len(tenant.events("login_start")) == 2
    hold.release()

    run.finish().ok()
    assert tenant.collisions == []
    assert_landed(landfall, tenant, tables)


def test_a_login_slower_than_the_silence_limit_overlaps_nothing(tenant, pair, landfall):
    tables = tenant.seed_many(4)
    tenant.fault("login", "delay", ms=6000, skip=1)
    result = landfall.run(pair, "--sessions", 4, *SILENCE).ok()

    assert (result.totals["logins"], result.totals["login_retries"]) == (4, 0)
    assert tenant.collisions == []
    assert_landed(landfall, tenant, tables)
