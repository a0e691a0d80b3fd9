"""Each module shares one source and its sidecar, and each test a table of its own, named `t`."""

import pytest

from harness import Sidecar, Tenant
from lake.jobs import Job, Ledger
from lake.staff import Staff
from lake.stores import S3, Azurite


@pytest.fixture(scope="module")
def shared_tenant(tmp_path_factory):
    tenant = Tenant(tmp_path_factory.mktemp("lake") / "tenant")
    with Sidecar(tenant) as sidecar:
        yield tenant, sidecar


@pytest.fixture(scope="module")
def shared_gateway(tmp_path_factory):
    tenant = Tenant(tmp_path_factory.mktemp("gateway") / "tenant")
    with tenant.serve_gateway(), Sidecar(tenant) as sidecar:
        yield tenant, sidecar


@pytest.fixture(scope="module")
def shared_database(postgres):
    with postgres.database() as database, Sidecar(database) as sidecar:
        yield database, sidecar


@pytest.fixture
def compass(shared_tenant, landfall):
    tenant, sidecar = shared_tenant
    tenant.reset()
    return Job(landfall, tenant, sidecar)


@pytest.fixture
def with_gateway(shared_gateway, landfall):
    tenant, sidecar = shared_gateway
    tenant.reset()
    landfall.env["LANDFALL_GATEWAY"] = "true"
    return Job(landfall, tenant, sidecar)


@pytest.fixture
def pg(shared_database, landfall):
    database, sidecar = shared_database
    database.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return Job(landfall, database, sidecar)


@pytest.fixture
def ledger(pg):
    return Ledger(pg)


@pytest.fixture
def sql(pg):
    return pg.source.execute


@pytest.fixture
def books(pg, sql):
    """300 records, an hour apart, so that only the last lies in the next run's window."""
    sql("""
        CREATE TABLE t (id int PRIMARY KEY, amount numeric(19, 2), note text, changed timestamptz);
        INSERT INTO t
        SELECT id, id * 1.25, 'n' || id, timestamptz '2020-01-01Z' + id * interval '1 hour'
        FROM generate_series(1, 300) id""")
    pg.keep_current(cursor="changed")
    return pg


@pytest.fixture(scope="module")
def azure():
    server = Azurite()
    with server.process:
        yield server


@pytest.fixture(scope="module")
def s3():
    server = S3()
    with server.process:
        yield server


@pytest.fixture
def staff(request, pg):
    """On disk, unless it is given "azure" or "s3"."""
    kind = getattr(request, "param", "disk")
    return Staff(pg, None if kind == "disk" else request.getfixturevalue(kind))
