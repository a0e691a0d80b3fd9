"""The programs that tests/ops/install provides, and asking over HTTP."""

import json
import shutil
import subprocess
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from prometheus_client.openmetrics.parser import text_string_to_metric_families

from harness import CACHE, ROOT
from harness.process import PATIENCE, clean_environment

COMPOSE = ROOT / "compose"


def tool(name, *args, **options):
    """Its standard output."""
    program = shutil.which(name, path=CACHE / "ops/bin") or shutil.which(name)
    assert program, f"{name} is missing; run tests/ops/install"
    done = subprocess.run(
        [program, *map(str, args)],
        capture_output=True,
        text=True,
        env=clean_environment(),
        **options,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def fetch(url, **request):
    """The status and the body."""
    try:
        with build_opener(ProxyHandler({})).open(Request(url, **request), timeout=PATIENCE) as got:
            return got.status, got.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


class Served:
    """A running `landfall serve`."""

    def __init__(self, process):
        self.process = process
        self.url = process.wait_for(r"listening on (http://\S+)\n")[1]

    def get(self, path, **request):
        return fetch(self.url + path, **request)

    def status(self):
        return json.loads(self.get("/api/status")[1])

    def samples(self):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        """None if there is no such series."""
        found = [s for s in self.samples() if (s.name, s.labels) == (f"landfall_{name}", labels)]
        return found[0].value if found else None

    def runs(self, status):
        return self.metric("runs_total", status=status)
