"""One suite for every source: what goes in comes out, on both paths."""

import math
from contextlib import ExitStack
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

from harness import Sidecar
from values.cases import Landing
from values.cells import assert_column, assert_identical, types_config
from values.mariadb import MariaDb
from values.random_tables import random_table
from values.sources import H2Source, MariaDbSource, PostgresSource, SimulatorSource, Table

PATHS = ["arrow", "rows"]
SEEDS = range(10)

STANDARD_VALUES = {
    "boolean": [True, False],
    "int8": [-128, 127, 0],
    "int16": [-(2**15), 2**15 - 1, 0],
    "int32": [-(2**31), 2**31 - 1, 0],
    "int64": [-(2**63), 2**63 - 1, 0],
    "float32": [16777215.0, -0.5, 0.0],
    "float64": [0.1234567890123, 5e-324, -1.7976931348623157e308, 0.0],
    "decimal(10,2)": [Decimal("1.5"), Decimal("2"), Decimal("-99999999.99")],
    "decimal(24,6)": [Decimal(n) for n in range(1500)] + [Decimal("1.25")],
    "decimal(38,15)": [Decimal("9" * 23 + "." + "9" * 15), Decimal("-1E-15")],
    "text": ["abc", None, "", "   x ", "         ITEM", "😀", "NULL", "ü" * (5 << 19)],
    "binary": [b"", bytes(range(256))],
    "date": [date(1, 1, 1), date(1970, 1, 1), date(9999, 12, 31)],
    "time": [time(0), time(23, 59, 59, 999999)],
    "timestamp": [datetime(2010, 3, 28, 2, 15), datetime.max, datetime.min],
    "timestamptz": [datetime(2020, 6, 1, 12, tzinfo=timezone(timedelta(hours=2)))],
}

ODD_NAMES = [
    "with space",
    "a.b",
    "a/b",
    "a%2fb",
    "a\\b",
    'double"quote',
    "single'quote",
    "back`tick",
    "what?",
    "x; drop table x --",
    "select",
    "year",
    "注文",
    "заказ",
    "..",
    "_runs",
]

ORDERS = Table(
    "orders",
    {"id": "int32", "code": "text", "amount": "decimal(10,2)", "secret": "text", "at": "date"},
    [[n, f"{n}0", Decimal(f"{n}.50"), "hidden", date(2020, 1, n)] for n in range(1, 6)],
)


def open_source(name, request, folder, stack):
    if name == "postgresql":
        return PostgresSource(stack.enter_context(request.getfixturevalue("postgres").database()))
    if name == "mariadb":
        return MariaDbSource(stack.enter_context(MariaDb()))
    return H2Source(folder) if name == "h2" else SimulatorSource(folder, bare=name == "bare")


def standard_tables(source):
    values = {k: v for k, v in STANDARD_VALUES.items() if k in source.types or "decimal" in k}
    if source.holds_nul:
        values["text"] = [*values["text"], "a\0b"]
    if source.holds_infinity:
        values["float64"] = [*values["float64"], math.inf, -math.inf, math.nan]
    return [
        Table(f"standard_{i}", {"n": "int32", "v": kind}, list(enumerate([*column, None])))
        for i, (kind, column) in enumerate(values.items())
    ]


@pytest.fixture(scope="module", params=["postgresql", "mariadb", "h2", "simulator", "bare"])
def site(request, tmp_path_factory):
    """A source with every table below, behind a sidecar whose heap is small."""
    folder = tmp_path_factory.mktemp(request.param)
    with ExitStack() as stack:
        source = open_source(request.param, request, folder, stack)
        names = ODD_NAMES + (["Twin", "twin"] if source.case_sensitive else [])
        site = SimpleNamespace(
            source=source,
            standard=standard_tables(source),
            random=[random_table(f"random_{seed}", seed, source) for seed in SEEDS],
            named=[Table(name, {name: "int32"}, [[n]]) for n, name in enumerate(names)],
            empty=Table("empty", {"n": "int32", "v": "decimal(10,2)"}, []),
        )
        for table in [*site.standard, *site.random, *site.named, site.empty, ORDERS]:
            source.create(table)
        site.large_rows = source.create_large("large")
        site.sidecar = stack.enter_context(Sidecar(source, java_opts="-Xmx96m"))
        config = '[[tables]]\nmatch = "*"\n[[tables]]\nmatch = "large"\nskip = true'
        site.landings = {
            path: Landing.of(site.sidecar, folder / path, "--path", path, config=config)
            for path in PATHS
        }
        yield site


def assert_landed(site, table, path):
    landed = site.landings[path].read(table.name, path)
    assert landed.column_names == list(table.columns)
    assert all(field.nullable for field in landed.schema)
    for index, (name, kind) in enumerate(table.columns.items()):
        inserted = [row[index] for row in table.rows]
        what = f"{table.name}.{name} {kind}"
        assert_column(landed.column(index), site.source.lands_as(kind), inserted, what)


@pytest.mark.parametrize("path", PATHS)
def test_every_standard_type_lands_exactly(site, path):
    for table in site.standard:
        assert_landed(site, table, path)


@pytest.mark.parametrize("path", PATHS)
def test_random_tables_land_as_they_were_inserted(site, path):
    for table in site.random:
        assert_landed(site, table, path)


@pytest.mark.parametrize("path", PATHS)
def test_an_empty_table_lands_with_its_types(site, path):
    assert_landed(site, site.empty, path)


def test_random_tables_read_as_text_are_identical_on_both_paths(site, tmp_path):
    config = types_config({t.name: dict.fromkeys(list(t.columns)[1:], "text") for t in site.random})
    arrow, rows = (
        Landing.of(site.sidecar, tmp_path / path, "--path", path, config=config) for path in PATHS
    )
    for table in site.random:
        assert_identical(arrow.read(table.name, "arrow"), rows.read(table.name, "rows"))


@pytest.mark.parametrize("path", PATHS)
def test_odd_names_are_kept_and_each_table_has_a_folder_of_its_own(site, path):
    landfall = site.landings[path].landfall
    folders = set()
    for table in site.named:
        assert_landed(site, table, path)
        (file,) = landfall.files(table.name)
        folder = Path(file).resolve().parents[1]
        assert folder.parent == landfall.to.resolve()
        folders.add(folder.name)
    assert len(folders - {"_runs"}) == len(site.named)


def test_odd_column_names_can_be_included(site, tmp_path):
    entries = (f"[[tables]]\nmatch = '''{n}'''\ninclude = ['''{n}''']\n" for n in ODD_NAMES)
    landing = Landing.of(site.sidecar, tmp_path, config="".join(entries))
    for number, name in enumerate(ODD_NAMES):
        assert landing.read(name, "arrow").to_pydict() == {name: [number]}


@pytest.mark.parametrize("path", PATHS)
def test_include_where_and_types_shape_a_table(site, path, tmp_path):
    identifier = '"id"' if isinstance(site.source, H2Source) else "id"
    config = f"""
        [[tables]]
        match = "orders"
        include = ["id", "CODE", "amount", "at"]
        where = '{identifier} = 2 OR {identifier} = 4'
        types = {{ code = "int16", Amount = "float64", at = "timestamp" }}
    """
    landed = Landing.of(site.sidecar, tmp_path, "--path", path, config=config).read("orders", path)
    assert landed.column_names == ["id", "code", "amount", "at"]
    assert_column(landed["code"], "int16", [20, 40])
    assert_column(landed["amount"], "float64", [2.5, 4.5])
    assert_column(landed["at"], "timestamp", [datetime(2020, 1, 2), datetime(2020, 1, 4)])


@pytest.mark.parametrize("path", PATHS)
def test_an_excluded_column_does_not_land(site, path, tmp_path):
    config = '[[tables]]\nmatch = "orders"\nexclude = ["SECRET", "no_such_column"]'
    landed = Landing.of(site.sidecar, tmp_path, "--path", path, config=config).read("orders", path)
    assert landed.column_names == ["id", "code", "amount", "at"]
    assert landed.num_rows == 5


def test_an_override_that_would_round_leaves_the_column_as_text(site, tmp_path):
    config = types_config({"orders": {"amount": "int32"}})
    landing = Landing.of(site.sidecar, tmp_path, config=config)
    amounts = landing.read("orders", "rows")["amount"]
    assert_column(amounts, "text", [f"{n}.50" for n in range(1, 6)])
    assert "column amount, row 1" in landing.tables["orders"]["warnings"][0]


def test_a_result_larger_than_the_heap_streams(site, landfall):
    landfall.run(site.sidecar, "--path", "arrow", "large").ok()
    footers = [pq.read_metadata(file) for file in landfall.files("large")]
    assert sum(footer.num_rows for footer in footers) == site.large_rows
