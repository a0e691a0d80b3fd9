"""A bare JDBC drain: part of the floor. It lands nothing."""

from pathlib import Path

from bench.peers import FETCH_ROWS
from bench.peers.jvm import connect, java
from bench.postgres import WIDE_ROWS, Postgres


def land(postgres: Postgres, table: str, folder: Path, text_as_bytes: bool = True) -> None:
    with connect(postgres) as connection:
        rows = java("Drain").drain(connection, f"SELECT * FROM {table}", FETCH_ROWS, text_as_bytes)
    if rows != WIDE_ROWS:
        raise RuntimeError(f"drained {rows} rows of {WIDE_ROWS}")
