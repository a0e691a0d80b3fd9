"""Real data, from CSV through PostgreSQL to Parquet, against DuckDB's reading of the same CSV.

The files come from the vega-datasets package (MIT licence). Its airports are from OurAirports, and
its Seattle weather from NOAA; both are in the public domain.
"""

import duckdb
import pytest

from harness import CACHE, Sidecar

DATA = CACHE / "vega-datasets" / "vega_datasets" / "_data"

# PostgreSQL and DuckDB both know these names.
TABLES = {
    "airports": {
        **dict.fromkeys(["iata", "name", "city", "state", "country"], "varchar"),
        "latitude": "decimal(11,8)",
        "longitude": "float8",
    },
    "seattle-weather": {
        "date": "date",
        "precipitation": "decimal(4,1)",
        "temp_max": "real",
        "temp_min": "decimal(3,1)",
        "wind": "float8",
        "weather": "varchar",
    },
    # Every hour of 2010, one of which the zone of the sidecar's JVM skips.
    "seattle-temps": {"date": "timestamp", "temp": "decimal(3,1)"},
}
ROWS = {"airports": 3376, "seattle-weather": 1461, "seattle-temps": 8759}


@pytest.fixture(scope="module")
def sidecar(postgres):
    assert DATA.exists(), "the data is missing: run scripts/test install"
    with postgres.database() as database:
        for name, columns in TABLES.items():
            definitions = ", ".join(f"{column} {kind}" for column, kind in columns.items())
            database.execute(f'CREATE TABLE "{name}" ({definitions})')
            command = f"COPY \"{name}\" FROM STDIN (FORMAT csv, HEADER, NULL 'NA')"
            with database.connection.cursor().copy(command) as copy:
                copy.write((DATA / f"{name}.csv").read_bytes())
        with Sidecar(database) as started:
            yield started


@pytest.mark.parametrize("path", ["arrow", "rows"])
def test_every_cell_of_a_public_data_set_lands(sidecar, landfall, path):
    result = landfall.run(sidecar, "--path", path, *TABLES).ok()
    for name, columns in TABLES.items():
        assert result.tables[name]["path"] == path
        original = duckdb.read_csv(
            DATA / f"{name}.csv",
            header=True,
            columns=columns,
            na_values="NA",
            date_format="%Y/%m/%d",
            timestamp_format="%Y/%m/%d %H:%M",
        )
        landed = duckdb.read_parquet(landfall.files(name))
        assert (landed.columns, landed.types) == (original.columns, original.types)
        rows = landed.order("ALL").fetchall()
        assert rows == original.order("ALL").fetchall()
        assert len(rows) == ROWS[name]
