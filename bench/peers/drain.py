"""A bare JDBC drain: part of the floor, and the one peer that lands nothing."""

from pathlib import Path

from bench.peers import FETCH_ROWS
from bench.peers.jvm import connect, java
from bench.postgres import WIDE_ROWS, Postgres


def land(postgres: Postgres, table: str, folder: Path) -> None:
    with connect(postgres) as connection:
        rows = java("Drain").drain(connection, f"SELECT * FROM {table}", FETCH_ROWS)
    if rows != WIDE_ROWS:
        raise RuntimeError(f"drained {rows} rows of {WIDE_ROWS}")
