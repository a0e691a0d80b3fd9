"""Starts the built programs and the servers that they talk to, all on loopback."""

from harness.coordinator import Landfall, Result, Running
from harness.drivers import driver_dir
from harness.postgres import Database, Postgres
from harness.process import CACHE, DIST, ROOT, Process, free_port, wait_until
from harness.proxy import Proxy
from harness.sidecar import Sidecar
from harness.tables import assert_landed, assert_same_rows
from harness.tenant import Fault, Tenant

__all__ = [
    "CACHE",
    "DIST",
    "ROOT",
    "Database",
    "Fault",
    "Landfall",
    "Postgres",
    "Process",
    "Proxy",
    "Result",
    "Running",
    "Sidecar",
    "Tenant",
    "assert_landed",
    "assert_same_rows",
    "driver_dir",
    "free_port",
    "wait_until",
]
