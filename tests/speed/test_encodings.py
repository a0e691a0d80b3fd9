"""Every encoding and compression that Landfall writes opens in independent readers."""

import deltalake
import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROWS = 20_000

# In terms of v, a 64-bit integer.
TYPES = {
    "bool": "v % 2 = 0",
    "int2": "v % 32768",
    "int4": "v % 2147483648",
    "int8": "v",
    "float4": "v % 65536 / 4.0",
    "float8": "v % 1000000000 / 8.0",
    "numeric(9,2)": "v % 1000000000 / 100.0",
    "numeric(18,4)": "v % 1000000000000000000 * 0.0001",
    "numeric(38,15)": "v * 1000.000000000000001",
    "text": "left(md5(v::text) || 'é', abs(v % 34)::int)",
    "bytea": "int8send(v)",
    "date": "date '2000-01-01' + (v % 50000)::int",
    "timestamp": "timestamp '2000-01-01' + v % 1000000000000000 * interval '1 microsecond'",
}

# Values of v, by what they make the encoder do.
SHAPES = {
    "dictionary": "CASE WHEN id % 7 > 0 THEN hashint8extended(id / 20 % 300, 0) END",
    "varied": "CASE WHEN id % 97 > 0 THEN hashint8extended(id, 0) END",
    "missing": "NULL::int8",
}


@pytest.fixture(scope="module")
def expected(database):
    columns = [
        f"(SELECT ({value})::{kind} FROM (SELECT {v} AS v) seed) AS {shape}_{number}"
        for shape, v in SHAPES.items()
        for number, (kind, value) in enumerate(TYPES.items())
    ]
    database.execute(
        f"CREATE TABLE shapes AS SELECT id, {', '.join(columns)} FROM generate_series(1, {ROWS}) id"
    )
    cursor = database.connection.execute("SELECT * FROM shapes ORDER BY id", binary=True)
    names = [column.name for column in cursor.description]
    return pa.table([pa.array(cells) for cells in zip(*cursor, strict=True)], names)


@pytest.mark.parametrize("compression", ["snappy", "zstd"])
def test_pyarrow_duckdb_and_deltalake_read_every_cell(expected, on_postgres, landfall, compression):
    flags = [] if compression == "snappy" else ["--compression", compression]
    landfall.run(on_postgres, "--delta", *flags, "shapes").ok()

    [file] = landfall.files("shapes")
    group = pq.read_metadata(file).row_group(0)
    chunks = [group.column(index) for index in range(group.num_columns)]
    assert {chunk.compression for chunk in chunks} == {compression.upper()}
    assert (chunks[0].statistics.min, chunks[0].statistics.max) == (1, ROWS)
    delta = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(landfall.to / "shapes"))
    readers = {
        "pyarrow": landfall.read("shapes"),
        "duckdb": pa.table(duckdb.read_parquet(file)),
        "deltalake": pa.table(delta.execute("SELECT * FROM t").read_all()),
    }
    schema = readers["pyarrow"].schema
    for reader, table in readers.items():
        assert table.cast(schema).sort_by("id").equals(expected.cast(schema)), reader
