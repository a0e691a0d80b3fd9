import pytest

from harness import Sidecar, Tenant
from ops.tools import Served

# A schedule that does not tick while a test runs.
NEVER = "0 0 0 1 1 * 2099"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    tenant = Tenant(tmp_path_factory.mktemp("ops") / "tenant")
    with Sidecar(tenant) as sidecar:
        yield tenant, sidecar


@pytest.fixture
def source(shared):
    """A tenant with no tables, and its sidecar."""
    shared[0].reset()
    return shared


@pytest.fixture
def serve(landfall):
    def start(*flags, schedule=NEVER, **options):
        settings = ["--to", landfall.to, "--schedule", schedule, "--http-listen", "127.0.0.1:0"]
        return Served(landfall.spawn("serve", *settings, *flags, **options))

    return start
