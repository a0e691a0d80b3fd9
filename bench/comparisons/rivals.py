"""wide.sql, landed by Landfall and by its peers in turn."""

import subprocess
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pyarrow as pa

from bench import CACHE, ROOT
from bench.check import Expected, attached_duckdb
from bench.comparisons import Comparison, Figure
from bench.landfall import landfall, landing, postgres_sidecar
from bench.measure import Sample, Samples, interleave, median
from bench.peers import BINARY_TRANSFER, CORES, peer
from bench.postgres import WIDE_ROWS, running_postgres

FEWER_ROWS = 2_500


def against(names: list[str], runs: int) -> Samples:
    with running_postgres() as postgres, ExitStack() as stack:
        wide = Expected(postgres, postgres.wide())
        contestants = {"landfall": stack.enter_context(landfall(postgres, wide))}
        for name in names:
            contestants[name] = stack.enter_context(peer(name, postgres, wide))
        return interleave(contestants, runs)


def times_as_fast(samples: Samples, other: str, ours: str = "landfall") -> float:
    return median(samples[other]) / median(samples[ours])


def compile_drain() -> None:
    subprocess.check_call(["javac", "-d", CACHE / "classes", ROOT / "bench/peers/Drain.java"])


def arrow_jdbc(runs: int) -> Samples:
    compile_drain()
    with running_postgres() as postgres:
        wide = Expected(postgres, postgres.wide())
        generic = partial(
            postgres_sidecar, postgres, "--dialect", "generic", url_suffix=BINARY_TRANSFER
        )
        with (
            landfall(postgres, wide) as ours,
            generic() as plain,
            generic() as other,
            peer("arrow_jdbc", postgres, wide) as stock,
            peer("drain_generic", postgres, wide) as drain,
            tempfile.TemporaryDirectory() as folder,
        ):
            split = Path(folder, "split.toml")
            split.write_text('[[tables]]\nmatch = "wide"\nsplit_by = "id"\n')
            contestants = {
                "landfall": ours,
                "landfall_generic": landing(plain, postgres, [wide]),
                "arrow_jdbc": stock,
                "drain_generic": drain,
                "landfall_generic_split": landing(other, postgres, [wide], "-c", split),
            }
            return interleave(contestants, runs)


def arrow_jdbc_figures(samples: Samples) -> list[Figure]:
    generic = times_as_fast(samples, "arrow_jdbc", "landfall_generic")
    split = times_as_fast(samples, "arrow_jdbc", "landfall_generic_split")
    ceiling = times_as_fast(samples, "arrow_jdbc", "drain_generic")
    return [
        Figure("times as fast as arrow-jdbc", times_as_fast(samples, "arrow_jdbc"), at_least=1.8),
        Figure("the same with the generic dialect", generic, at_least=1.5),
        Figure("the same with split_by, which is not the default", split),
        Figure("the same for a bare drain of one stream, which lands nothing", ceiling),
        Figure("peak MiB of both processes", median(samples["landfall"], "peak_mib"), at_most=500),
    ]


def native_figures(samples: Samples) -> list[Figure]:
    faster = min(median(samples["duckdb_postgres"]), median(samples["connector_x"]))
    ours, duckdb = samples["landfall"], samples["duckdb_postgres"]
    size = median(ours, "output_mb") / median(duckdb, "output_mb")
    return [
        Figure("time over the faster of DuckDB and ConnectorX", median(ours) / faster, at_most=0.9),
        Figure("output size over DuckDB's", size, at_most=1.1),
    ]


def spark_figures(samples: Samples) -> list[Figure]:
    return [Figure("times as fast as Spark", times_as_fast(samples, "spark"), at_least=3)]


def jaydebeapi(runs: int) -> Samples:
    with running_postgres() as postgres:
        wide = Expected(postgres, postgres.wide())
        fewer = Expected(postgres, postgres.wide_slice(0, FEWER_ROWS))
        with landfall(postgres, wide) as ours, peer("jay_de_be_api", postgres, fewer) as theirs:
            return interleave({"landfall": ours, "jay_de_be_api": theirs}, runs)


def jaydebeapi_figures(samples: Samples) -> list[Figure]:
    by_row = times_as_fast(samples, "jay_de_be_api") * WIDE_ROWS / FEWER_ROWS
    return [Figure("times as fast as JayDeBeApi, row for row", by_row, at_least=50)]


def floor(runs: int) -> Samples:
    compile_drain()
    encoder = ROOT / "target/release/examples/bare_encode"
    # Even if it exists: the tests leave an unoptimised one there, which would raise the floor.
    subprocess.check_call(["cargo", "build", "--release", "--example", encoder.name], cwd=ROOT)
    with running_postgres() as postgres, tempfile.NamedTemporaryFile() as rows:
        wide = Expected(postgres, postgres.wide())
        with attached_duckdb(postgres.url) as duckdb:
            table = pa.table(duckdb.sql("FROM source.wide"))
        with pa.ipc.new_file(rows.name, table.schema) as writer:
            writer.write_table(table, max_chunksize=2048)

        def encode(_: Path) -> Sample:
            return {"cpu_s": float(subprocess.check_output([encoder, rows.name]))}

        with landfall(postgres, wide) as ours, peer("drain", postgres, wide) as drain:
            return interleave({"landfall": ours, "drain": drain, "encode": encode}, runs)


def floor_figures(samples: Samples) -> list[Figure]:
    drain, encode = samples["drain"], samples["encode"]
    cpu = median(drain, "source_cpu_s") + median(drain, "cpu_s") + median(encode, "cpu_s")
    return [Figure("time over the floor", median(samples["landfall"]) * CORES / cpu, at_most=1.3)]


COMPARISONS = {
    "arrow-jdbc": Comparison("against stock arrow-jdbc", arrow_jdbc, arrow_jdbc_figures),
    "native": Comparison(
        "against DuckDB and ConnectorX",
        partial(against, ["duckdb_postgres", "connector_x"]),
        native_figures,
    ),
    "spark": Comparison("against Spark JDBC", partial(against, ["spark"]), spark_figures),
    "jaydebeapi": Comparison("against JayDeBeApi and pyarrow", jaydebeapi, jaydebeapi_figures),
    "floor": Comparison("against a bare drain and a bare encode", floor, floor_figures),
}
