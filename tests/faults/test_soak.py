"""A longer soak: SOAK_FAULTS=200 SOAK_SEED=7 scripts/test pytest tests/faults/test_soak.py"""

import os
import re
import signal
import urllib.request

import pytest

from faults.chaos import Chaos
from harness import wait_until

FAULTS = int(os.environ.get("SOAK_FAULTS", 12))
SEED = int(os.environ.get("SOAK_SEED", 1))


@pytest.mark.timeout(200 + 20 * FAULTS)
def test_no_fault_loses_a_row_causes_a_collision_or_leaks(
    tenant, landfall, start_sidecar, start_proxy
):
    chaos = Chaos(SEED, tenant, landfall, start_sidecar, start_proxy)
    chaos.round(faults=0).ok()
    while chaos.fired.total() < FAULTS:
        chaos.round(faults=4)
        print(f"{chaos.fired.total()} faults so far")
    chaos.round(faults=0).ok()
    print(f"seed {SEED}: {chaos.fired.total()} faults: {dict(chaos.fired)}")

    for sidecar in chaos.sidecars:
        assert_no_leak(tenant, sidecar, chaos.metrics_ports[sidecar.pid])


def assert_no_leak(tenant, sidecar, metrics_port):
    def metric(name):
        with urllib.request.urlopen(f"http://127.0.0.1:{metrics_port}/metrics") as page:
            values = re.findall(rf"(?m)^landfall_sidecar_{name}\b\S* (\S+)$", page.read().decode())
        assert values, f"there is no metric {name}"
        return sum(map(float, values))

    # A session that the source killed must be closed too, or still be in the pool.
    def unclosed_sessions():
        opened, closed = (tenant.events(kind, pid=sidecar.pid) for kind in ("login", "close"))
        return len(opened) - len(closed)

    wait_until(lambda: unclosed_sessions() == metric("sessions"), "lost sessions to close", 30)
    wait_until(lambda: metric("memory_bytes") == 0, "Arrow memory to be freed", 30)
    wait_until(lambda: not busy_threads(sidecar), "threads to end", 30)
    assert [query for query in tenant.open_queries() if query["pid"] == sidecar.pid] == []


def busy_threads(sidecar):
    """The stacks, other than the main thread's, that are in the sidecar or the driver."""
    seen = len(sidecar.stdout)
    sidecar.signal(signal.SIGQUIT)
    wait_until(lambda: "JNI global refs" in sidecar.stdout[seen:], "a thread dump")
    stacks = sidecar.stdout[seen:].split("\n\n")
    return [s for s in stacks if "\tat landfall." in s and not s.startswith('"main"')]
