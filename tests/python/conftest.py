"""These tests use the packages that scripts/package makes, from folders outside the checkout."""

import fcntl
import shutil
import sys
import zipfile

import pytest

from harness import ROOT, Process, driver_dir


@pytest.fixture(scope="session")
def packages(tmp_path_factory, worker_id):
    """The wheel and the tarball, made once for all workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "packages"
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not any(folder.glob("*.tar.gz")):
            with Process([ROOT / "scripts/package", "--no-build", folder]) as packing:
                assert packing.wait(600) == 0, packing.stderr
    return *folder.glob("landfall-*.whl"), *folder.glob("landfall-*.tar.gz")


@pytest.fixture(scope="session")
def library(packages, tmp_path_factory):
    """The wheel, unpacked into a folder for PYTHONPATH."""
    folder = tmp_path_factory.mktemp("library")
    with zipfile.ZipFile(packages[0]) as wheel:
        wheel.extractall(folder)
    for program in "landfall", "landfall-sidecar":
        (folder / "landfall/dist" / program).chmod(0o755)
    return folder


@pytest.fixture
def site(database, tmp_path):
    """A folder with a config for two tables in PostgreSQL."""
    database.execute("""
        CREATE TABLE orders (id int PRIMARY KEY, amount numeric(9, 2));
        INSERT INTO orders SELECT n, n * 1.5 FROM generate_series(1, 20) n;
        CREATE TABLE items AS SELECT 'bolt' code""")
    folder = tmp_path / "my site"
    shutil.copytree(driver_dir("postgresql"), folder / "driver")
    (folder / "landfall.toml").write_text(f"""
        to = "lake"
        current_to = "current"
        jdbc_url = "{database.jdbc_url}"
        driver_dir = "driver"
        turn_dir = "."
        sessions = 2
        [[tables]]
        match = "*"
        [[tables]]
        match = "orders"
        mode = "incremental"
        cursor = "id"
    """)
    return folder


@pytest.fixture
def python(library, site, cleanup):
    """Starts a script that can import landfall, in the site's folder."""

    def start(script, interpreter=sys.executable, **env):
        command = [interpreter, "-c", f"import landfall\n{script}"]
        return cleanup.enter_context(Process(command, {"PYTHONPATH": library} | env, cwd=site))

    return start
