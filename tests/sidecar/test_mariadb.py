"""What the MariaDB dialect does beyond reading values."""

import pytest

from harness import Sidecar
from values.mariadb import MariaDb
from values.sources import MariaDbSource


@pytest.fixture(scope="module")
def server():
    with MariaDb() as started:
        yield started


@pytest.fixture(scope="module")
def sidecar(server):
    flags = MariaDbSource(server).sidecar_flags
    with Sidecar(None, *flags, "--max-sessions", 2, "--cancel-timeout", "1h") as started:
        yield started


@pytest.mark.parametrize("kind", ["timestamp(6) NULL", "datetime(6)"])
def test_increments_land_each_row_once(server, sidecar, landfall, kind):
    server.execute(f"CREATE OR REPLACE TABLE moves (id int, changed {kind})")
    server.execute(
        "INSERT INTO moves SELECT seq, '2020-01-01' + INTERVAL seq HOUR FROM seq_1_to_50"
    )
    config = '[[tables]]\nmatch = "moves"\nmode = "incremental"\ncursor = "CHANGED"\n'
    landfall.run(sidecar, "--split-rows", 10, config=config).ok()
    server.execute("INSERT INTO moves VALUES (51, '2020-01-03 02:00'), (52, '2020-01-03 02:01')")
    landfall.run(sidecar, config=config).ok()
    assert sorted(landfall.read("moves")["id"].to_pylist()) == list(range(1, 53))


def test_a_stream_that_fails_does_not_read_its_result_to_the_end(server, sidecar, landfall):
    server.execute("CREATE VIEW endless AS SELECT seq FROM seq_1_to_1000000000000")
    config = '[[tables]]\nmatch = "endless"\ntypes = { seq = "int8" }\n'
    result = landfall.run(sidecar, "--path", "arrow", config=config)
    assert "row 128" in result.tables["endless"]["error"]
