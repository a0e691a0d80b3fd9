"""DuckDB's postgres extension, which reads with binary COPY on every core."""

from pathlib import Path

from bench.check import attached_duckdb
from bench.postgres import Postgres


def land(postgres: Postgres, table: str, folder: Path) -> None:
    with attached_duckdb(postgres.url) as connection:
        connection.execute("SET preserve_insertion_order = false")
        connection.execute(
            f"COPY source.{table} TO '{folder}/out' "
            "(FORMAT parquet, COMPRESSION snappy, PER_THREAD_OUTPUT)"
        )
