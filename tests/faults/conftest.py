import pytest

from harness import Sidecar, Tenant


@pytest.fixture(scope="session")
def shared_source(tmp_path_factory):
    tenant = Tenant(tmp_path_factory.mktemp("shared") / "tenant")
    with Sidecar(tenant, "--cancel-timeout", "2s") as sidecar:
        yield tenant, sidecar


@pytest.fixture
def source(shared_source):
    """An empty tenant that outlives the test, as its `sidecar` does."""
    shared_source[0].reset()
    return shared_source[0]


@pytest.fixture
def sidecar(shared_source, source):
    return shared_source[1]
