"""Readiness, pre-warm at start, metrics and draining."""

import signal
from subprocess import TimeoutExpired
from urllib.error import HTTPError

import pytest
from pyarrow import flight

from clients.calls import METRICS, channel, fails_with, health, http, metrics, start_get, ticket_for
from harness import wait_until


def test_health_follows_readiness_and_the_pool_warms_itself_once_ready(tenant, start_sidecar):
    credentials = tenant.ionapi.read_text()
    tenant.ionapi.unlink()
    sidecar = start_sidecar(tenant, "--prewarm", 3, *METRICS)
    assert (health(sidecar), health(sidecar, "liveness")) == ("NOT_SERVING", "SERVING")
    assert metrics(sidecar)["ready"] == 0
    http(sidecar, "/healthz")
    with pytest.raises(HTTPError, match="503"):
        http(sidecar, "/readyz")

    tenant.ionapi.write_text(credentials)
    sidecar.wait_for("pre-warmed 3 sessions")
    assert health(sidecar) == "SERVING"
    http(sidecar, "/readyz")
    assert len(tenant.open_sessions()) == 3
    assert not tenant.collisions


def test_metrics_count_what_happened(tenant, start_sidecar, landfall):
    tenant.seed("ln_a", rows=70)
    tenant.seed("ln_b", rows=5)
    tenant.fault("login", "refuse")
    sidecar = start_sidecar(tenant, "--max-sessions", 1, "--memory", "64MiB", *METRICS)
    landfall.run(sidecar, "ln_a").ok()
    with flight.connect(sidecar.url) as client:
        client.do_get(ticket_for("ln_b")).read_all()
        with pytest.raises(flight.FlightUnauthorizedError):
            client.do_get(ticket_for("ln_b", _4="1 = 1; COMMIT")).read_all()
    expected = {
        "ready": 1,
        "attached": 0,
        "sessions{state=idle}": 1,
        "logins_total{outcome=ok}": 1,
        "logins_total{outcome=failed}": 1,
        "login_seconds_count": 2,
        "wait_seconds_count{caller=client}": 1,
        "streams_total{caller=run,outcome=ok}": 1,
        "streams_total{caller=client,outcome=ok}": 1,
        "streams_total{caller=client,outcome=denied}": 1,
        "rows_total{caller=run}": 70,
        "rows_total{caller=client}": 5,
        "refusals_total{reason=denied}": 1,
        "memory_limit_bytes": 64 * 2**20,
    }
    wait_until(lambda: not metrics(sidecar)["streams_active{caller=client}"], "the streams to end")
    found = metrics(sidecar)
    assert {name: found[name] for name in expected} == expected
    assert "jvm_memory_used_bytes" in http(sidecar, "/metrics")


def test_after_sigterm_open_streams_finish_and_new_ones_are_refused(tenant, start_sidecar):
    tenant.seed("ln_a", rows=100)
    tenant.seed("ln_big", rows=2000, columns=60)
    sidecar = start_sidecar(tenant, "--shutdown-grace", "1h", "--prewarm", 2)
    sidecar.wait_for("pre-warmed")
    held = tenant.fault("row", "hold", row=50)
    with flight.connect(sidecar.url) as client, channel(sidecar) as opened:
        stream = client.do_get(ticket_for("ln_a"))
        held.wait()
        unread = start_get(opened, ticket_for("ln_big"))
        tenant.wait_for("query_end", table="ln_big")
        sidecar.signal(signal.SIGTERM)
        wait_until(lambda: health(sidecar) == "NOT_SERVING", "the drain to start")
        with fails_with("UNAVAILABLE", "stopping"):
            list(start_get(opened, ticket_for("ln_a")))
        held.release()
        assert stream.read_all().num_rows == 100
        with pytest.raises(TimeoutExpired):
            sidecar.wait(1.5)
        assert sum(map(len, unread)) > 2**19
    assert sidecar.wait() == 0
    assert not tenant.open_sessions()


def test_a_stream_that_outlasts_the_grace_fails_and_is_not_cut_short_quietly(tenant, start_sidecar):
    tenant.seed("ln_a", rows=100)
    sidecar = start_sidecar(tenant, "--shutdown-grace", "100ms")
    held = tenant.fault("row", "hold", row=50)
    with channel(sidecar) as opened:
        stream = start_get(opened, ticket_for("ln_a"))
        held.wait()
        sidecar.signal(signal.SIGTERM)
        with fails_with("UNAVAILABLE"):
            list(stream)
    assert sidecar.wait() == 0
    assert not tenant.open_queries()
