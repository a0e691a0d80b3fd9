"""MariaDB's own types and edges."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from harness import Sidecar
from values.cases import Case, CaseClaims, same
from values.mariadb import MariaDb
from values.sources import MariaDbSource, Sql, Table

MOMENT = datetime(2010, 3, 28, 2, 15, 0, 1, UTC)

CASES = [
    Case("tinyint_unsigned", "tinyint unsigned", "int16", same(200, 255)),
    Case("smallint_unsigned", "smallint unsigned", "int32", same(2**16 - 1)),
    Case("mediumint", "mediumint", "int32", same(-(2**23))),
    Case("mediumint_unsigned", "mediumint unsigned", "int32", same(2**24 - 1)),
    Case("int_unsigned", "int unsigned", "int64", same(2**32 - 1)),
    Case("bigint_unsigned", "bigint unsigned", "decimal(20,0)", same(Decimal(2**64 - 1))),
    Case("decimal_unsigned", "decimal(4,2) unsigned", "decimal(4,2)", same(Decimal("99.99"))),
    Case("zerofill", "int(5) zerofill", "int64", same(42)),
    Case("tinyint_one", "tinyint(1)", "int8", same(0, 1, 5, -128)),
    Case("year", "year", "int16", same(0, 1901, 2155)),
    Case("sixty_five_digits", "decimal(65,30)", "text", same(f"{10**34}.{1:030}")),
    Case("bits", "bit(10)", "text", [(5, "0000000101"), (0, "0" * 10)]),
    Case("all_bits", "bit(64)", "text", [(2**64 - 1, "1" * 64)]),
    Case("enum", "enum('a', 'b c')", "text", same("b c")),
    Case("set", "set('a', 'b')", "text", same("a,b", "")),
    Case("json", "json", "text", same('{"b": 1.10,  "a": [null]}')),
    Case("uuid", "uuid", "text", same("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")),
    Case("inet6", "inet6", "text", same("2001:db8::1")),
    Case("latin1", "varchar(9) character set latin1", "text", same("Gehäuse €")),
    Case("fixed_binary", "binary(3)", "binary", [(b"\xff", b"\xff\0\0")]),
    Case(
        "geometry",
        "point",
        "binary",
        [(Sql("point(0, 0)"), bytes(4) + b"\1\1\0\0\0" + bytes(16))],
    ),
    Case("instant", "timestamp(6) null", "timestamptz", [(MOMENT.replace(tzinfo=None), MOMENT)]),
    Case("zero_date", "date", "text", same("2020-01-01", "0000-00-00"), misfit=True),
    Case("zero_datetime", "datetime", "text", same("0000-00-00 00:00:00"), misfit=True),
    Case("zero_day_datetime", "datetime", "text", same("2020-01-00 12:00:00"), misfit=True),
    Case("zero_instant", "timestamp null", "text", same("0000-00-00 00:00:00"), misfit=True),
    Case("long_time", "time(6)", "text", same("24:00:00.000000", "838:59:59.000001"), misfit=True),
    Case("negative_time", "time(6)", "text", same("-00:00:00.500000"), misfit=True),
]


@pytest.fixture(scope="module")
def sidecar():
    with MariaDb() as server:
        source = MariaDbSource(server)
        for case in CASES:
            source.create(case.table)
        source.create(Table("zero_month", {"v": "date"}, [["2020-01-15"], ["2020-00-15"]]))
        with Sidecar(source) as started:
            yield started


class TestCases(CaseClaims):
    cases = CASES


def test_a_date_that_the_driver_can_only_roll_over_fails_the_table(sidecar, landfall):
    result = landfall.run(sidecar, "zero_month")
    assert result.code == 1
    for part in "column v", "row 2", 'exclude = ["v"]':
        assert part in result.tables["zero_month"]["error"]
