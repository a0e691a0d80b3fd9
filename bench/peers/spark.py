"""Spark's JDBC source in local mode, with two partitions."""

import os
from pathlib import Path

from pyspark.sql import SparkSession

from bench import JARS
from bench.peers import BINARY_TRANSFER, FETCH_ROWS
from bench.postgres import WIDE_ROWS, Postgres


def session() -> SparkSession:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    return (
        SparkSession.builder.master("local[2]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.memory", "2g")
        .config("spark.driver.extraClassPath", str(next(JARS.glob("postgresql-*.jar"))))
        .config("spark.driver.extraJavaOptions", "-XX:+UseParallelGC -Duser.timezone=UTC")
        .config("spark.log.level", "ERROR")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .getOrCreate()
    )


def land(postgres: Postgres, table: str, folder: Path) -> None:
    rows = session().read.jdbc(
        postgres.jdbc_url + BINARY_TRANSFER,
        table,
        column="id",
        lowerBound=1,
        upperBound=WIDE_ROWS,
        numPartitions=2,
        properties={"driver": "org.postgresql.Driver", "fetchsize": str(FETCH_ROWS)},
    )
    rows.write.parquet(str(folder / "out"), compression="snappy")
