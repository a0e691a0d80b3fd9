"""Fixtures for every suite. They test the programs in dist/, so run scripts/build first."""

import os
from contextlib import ExitStack

import pytest

from harness import Landfall, Postgres, Proxy, Sidecar, Tenant
from harness.process import FOREIGN_VARIABLE, Process


def pytest_configure(config):
    for name in list(os.environ):
        if FOREIGN_VARIABLE.match(name):
            del os.environ[name]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Shows, beside a failure, the end of the log of each program that the test may have used."""
    report = yield
    if report.failed:
        for process in Process.recent():
            tail = "\n".join(process.stderr.splitlines()[-40:])
            report.sections.append((f"standard error of {process}", tail))
    if call.when == "teardown":
        Process.forget_ended()
    return report


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def tenant(tmp_path):
    """A simulated Compass tenant with no tables."""
    return Tenant(tmp_path / "tenant")


@pytest.fixture
def start_sidecar(cleanup):
    """Takes the arguments of Sidecar, and kills it after the test."""
    return lambda *args, **options: cleanup.enter_context(Sidecar(*args, **options))


@pytest.fixture
def start_proxy(cleanup):
    """Takes a loopback port, and closes the Proxy after the test."""
    return lambda port: cleanup.enter_context(Proxy(port))


@pytest.fixture
def landfall(tmp_path):
    """The coordinator, with an empty destination."""
    with Landfall(tmp_path / "landfall") as coordinator:
        yield coordinator


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def database(postgres):
    """An empty PostgreSQL database."""
    with postgres.database() as created:
        yield created
