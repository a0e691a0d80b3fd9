"""One sidecar on PostgreSQL and one on the simulator, shared. Each test names its own tables."""

import pytest

from harness import Sidecar, Tenant


@pytest.fixture(scope="package")
def database(postgres):
    with postgres.database() as created:
        yield created


@pytest.fixture(scope="package")
def on_postgres(database):
    with Sidecar(database) as sidecar:
        yield sidecar


@pytest.fixture(scope="package")
def tenant(tmp_path_factory):
    return Tenant(tmp_path_factory.mktemp("speed") / "tenant")


@pytest.fixture(scope="package")
def on_compass(tenant):
    with Sidecar(tenant) as sidecar:
        yield sidecar
