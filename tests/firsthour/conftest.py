"""One simulated tenant and one PostgreSQL database, each with a sidecar that the tests share."""

import pytest

from harness import Sidecar, Tenant
from harness.sidecar import JAVA_OPTS


@pytest.fixture(autouse=True)
def quick_private_sidecars(landfall):
    landfall.env["JAVA_OPTS"] = JAVA_OPTS


@pytest.fixture(scope="package")
def shared(tmp_path_factory):
    tenant = Tenant(tmp_path_factory.mktemp("firsthour") / "tenant")
    with Sidecar(tenant, "--allow-login-experiments", "--max-sessions", 3) as sidecar:
        yield tenant, sidecar


@pytest.fixture
def tenant(shared, landfall):
    """The shared tenant, emptied. Each command finds its sidecar through the variable."""
    tenant, sidecar = shared
    tenant.reset()
    landfall.env["LANDFALL_SIDECAR"] = sidecar.url
    return tenant


@pytest.fixture
def sidecar(shared, tenant):
    return shared[1]


@pytest.fixture(scope="package")
def shared_database(postgres):
    with postgres.database() as database:
        database.execute(
            """
            CREATE TYPE private_mood AS ENUM ('private_calm');
            CREATE TABLE orders (
                id int PRIMARY KEY, amount numeric(12, 2), note text, due time,
                placed timestamptz, mood private_mood, nothing int);
            INSERT INTO orders
                SELECT n, n * 1.25, 'private_note', '08:30', now(), 'private_calm'
                FROM generate_series(1, 300) n;
            ANALYZE orders;
            CREATE SCHEMA a;
            CREATE TABLE a.b AS SELECT 1 AS in_schema;
            CREATE TABLE "a.b" AS SELECT 2 AS dotted;
            CREATE TABLE "Twin" AS SELECT 3 AS upper_twin;
            CREATE TABLE twin AS SELECT 4 AS lower_twin;
            CREATE TABLE "it's ""odd"" \\ # 表" AS SELECT 5 AS odd;
            CREATE TABLE U&"two\\000Alines\\007F" AS SELECT 6 AS lines;
            CREATE TABLE "star*" AS SELECT 7 AS star;
            """
        )
        with Sidecar(database, "--allow-login-experiments", "--max-sessions", 3) as sidecar:
            yield database, sidecar


@pytest.fixture
def erp(shared_database, landfall):
    """The shared database, which tests leave as it is."""
    database, sidecar = shared_database
    landfall.env["LANDFALL_SIDECAR"] = sidecar.url
    return database
