"""The other ways from PostgreSQL to Snappy Parquet. Each module is one, with a `land` function.

A peer runs in a process of its own that outlives its passes, and only `land` is timed. So no peer
pays for start-up, imports or a cold JIT.
"""

import importlib
import multiprocessing
import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from bench.check import Expected
from bench.measure import Contestant, Sample, cpu_seconds
from bench.postgres import Postgres

CORES = len(os.sched_getaffinity(0))

# The fastest that were found for PostgreSQL's driver: binary transfer and small fetches.
BINARY_TRANSFER = "&prepareThreshold=-1"
FETCH_ROWS = 500
JVM_OPTIONS = ["-XX:+UseSerialGC", "-Xms256m", "-Xmx1g", "-Duser.timezone=UTC"]


@contextmanager
def peer(name: str, postgres: Postgres, expected: Expected) -> Iterator[Contestant]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:

        def contestant(folder: Path) -> Sample:
            sample = process.submit(_timed, name, postgres, expected.table, folder).result()
            if not name.startswith("drain"):
                sample["output_mb"] = expected.check(list(folder.rglob("*.parquet")))
            return sample

        yield contestant


def _timed(name: str, postgres: Postgres, table: str, folder: Path) -> Sample:
    land = importlib.import_module(f"bench.peers.{name}").land
    source_cpu, cpu = cpu_seconds(postgres.pid), cpu_seconds(os.getpid())
    start = time.perf_counter()
    land(postgres, table, folder)
    return {
        "wall_s": time.perf_counter() - start,
        "cpu_s": cpu_seconds(os.getpid()) - cpu,
        "source_cpu_s": cpu_seconds(postgres.pid) - source_cpu,
    }
