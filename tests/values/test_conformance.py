"""One suite for every source: what goes in comes out, on both paths."""

import math
from contextlib import ExitStack
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
from pyarrow import flight

from clients.calls import fetch, statement
from harness import Sidecar
from sidecar.wire import failure
from values.cases import Landing
from values.cells import assert_column, assert_identical, types_config
from values.random_tables import random_table
from values.sources import H2Source, SimulatorSource, SqliteSource, Table, open_source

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


SOURCES = [
    "postgresql",
    "hostile postgresql",
    "hostile postgresql behind pgbouncer",
    "mariadb",
    "hostile mariadb",
    "hostile mysql",
    "sqlite",
    "duckdb",
    "h2",
    "simulator",
    "bare simulator",
]
# Three values of each type of cursor. A second increment brings the middle one again, and
# the last.
CURSORS = {
    "int32": [-5, 7, 8],
    "int64": [1, 2**53 + 1, 2**53 + 2],
    "decimal(9,0)": [Decimal(1), Decimal(900), Decimal(901)],
    "date": [date(1999, 12, 31), date(2020, 2, 28), date(2020, 2, 29)],
    "timestamp": [
        datetime(1999, 1, 1),
        *(datetime(2010, 3, 28, 2, 15, 0, n) for n in (45001, 45002)),
    ],
    "timestamptz": [datetime(2020, 6, day, 12, 0, 0, 1, UTC) for day in (1, 2, 3)],
}


def standard_tables(source):
    values = {k: v for k, v in STANDARD_VALUES.items() if k in source.types or "decimal" in k}
    if source.decimal_digits < (23, 15):
        del values["decimal(38,15)"]
    if source.holds_nul:
        values["text"] = [*values["text"], "a\0b"]
    if source.holds_infinity:
        values["float64"] = [*values["float64"], math.inf, -math.inf, math.nan]
    return [
        Table(f"standard_{i}", {"n": "int32", "v": kind}, list(enumerate([*column, None])))
        for i, (kind, column) in enumerate(values.items())
    ]


@pytest.fixture(scope="module", params=SOURCES)
def site(request, tmp_path_factory):
    """A source with every table below, behind a sidecar whose heap is small."""
    folder = tmp_path_factory.mktemp("site")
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
        site.views = {source.create_view(table): table for table in site.standard}
        site.cursors = {
            f"cursor_{number}": (kind, values)
            for number, (kind, values) in enumerate(CURSORS.items())
            if kind in source.types or "decimal" in kind
        }
        for name, (kind, values) in site.cursors.items():
            source.create(Table(name, {"n": "int32", "v": kind}, list(enumerate(values[:2]))))
        site.large_rows = source.create_large("large")
        site.start_sidecar = lambda: stack.enter_context(Sidecar(source, java_opts="-Xmx96m"))
        site.sidecar = site.start_sidecar()
        config = '[[tables]]\nmatch = "*"\n[[tables]]\nmatch = "large"\nskip = true\n'
        # An expression may have a wider type than its column, or none.
        config += types_config({n: {"v": t.columns["v"]} for n, t in site.views.items()})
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
def test_every_standard_type_lands_exactly_through_a_views_expression(site, path):
    for name, table in site.views.items():
        landed = site.landings[path].read(name, path)
        assert_column(landed["v"], table.columns["v"], [v for _, v in table.rows], name)


def test_flight_sql_gives_the_same_values(site):
    with flight.connect(site.sidecar.url) as client:
        for table in site.standard:
            answer = fetch(client, statement(site.source.select_all(table.name))).sort_by("n")
            kind = site.source.lands_as(table.columns["v"])
            assert_column(answer["v"], kind, [v for _, v in table.rows], table.name)


def test_a_query_lands_the_same_values_as_its_table(site, tmp_path):
    tables = [*site.standard, *site.random[:3]]
    entry = "[[tables]]\nname = 'q_{}'\nquery = '''{}'''\n"
    config = "".join(entry.format(t.name, site.source.select_all(t.name)) for t in tables)
    queried = Landing.of(site.sidecar, tmp_path, config=config)
    for table in tables:
        expected = site.landings["arrow"].read(table.name, "arrow")
        assert_identical(queried.read(f"q_{table.name}", "arrow"), expected)


def test_choosing_every_table_takes_in_none_of_the_sources_own(site):
    made = [*site.standard, *site.random, *site.named, site.empty, ORDERS]
    landed = site.landings["arrow"].tables
    assert len(landed) == len(made) + len(site.views) + len(site.cursors), sorted(landed)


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
    config = '[[tables]]\nmatch = "orders"\nexclude = ["SECRET"]'
    landed = Landing.of(site.sidecar, tmp_path, "--path", path, config=config).read("orders", path)
    assert landed.column_names == ["id", "code", "amount", "at"]
    assert landed.num_rows == 5


def test_an_override_that_would_round_leaves_the_column_as_text(site, tmp_path):
    config = types_config({"orders": {"amount": "int32"}})
    landing = Landing.of(site.sidecar, tmp_path, config=config)
    amounts = landing.read("orders", "rows")["amount"]
    cents = "5" if isinstance(site.source, SqliteSource) else "50"
    assert_column(amounts, "text", [f"{n}.{cents}" for n in range(1, 6)])
    assert "column amount, row 1" in landing.tables["orders"]["warnings"][0]


def test_a_result_larger_than_the_heap_streams(site, landfall):
    landfall.run(site.sidecar, "--path", "arrow", "large").ok()
    footers = [pq.read_metadata(file) for file in landfall.files("large")]
    assert sum(footer.num_rows for footer in footers) == site.large_rows


def test_two_increments_on_each_type_of_cursor_land_every_row_once(site, landfall):
    config = '[[tables]]\nmatch = "cursor_*"\nmode = "incremental"\ncursor = "v"\n'
    landfall.run(site.sidecar, "--sessions", 2, config=config).ok()
    if site.source.embedded:
        site.sidecar.kill()
    for name, (_, values) in site.cursors.items():
        site.source.insert(name, [[2, values[1]], [3, values[2]]])
    if site.source.embedded:
        site.sidecar = site.start_sidecar()

    for rows, path in (2, "arrow"), (0, "rows"):
        result = landfall.run(site.sidecar, "--sessions", 2, "--path", path, config=config).ok()
        assert {table["rows"] for table in result.tables.values()} == {rows}
    for name in site.cursors:
        assert sorted(landfall.read(name)["n"].to_pylist()) == [0, 1, 2, 3], name


def test_a_missing_table_is_told_from_other_failures(site):
    error = failure(site.sidecar, "absent")
    # How the lake words this is not known, so the sidecar cannot place it.
    assert isinstance(error, KeyError) != isinstance(site.source, SimulatorSource)
    assert "absent" in str(error)
