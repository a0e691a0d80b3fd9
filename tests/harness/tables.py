"""Comparing what landed with what the source holds."""

from collections.abc import Sequence

import pyarrow as pa

from harness.coordinator import Landfall
from harness.tenant import Tenant


def assert_landed(landfall: Landfall, tenant: Tenant, tables: Sequence[str]) -> None:
    """The lake holds each of these tables as the tenant has it now."""
    for table, expected in tenant.expected_all(tables).items():
        assert_same_rows(landfall.read(table), expected)


def assert_same_rows(landed: pa.Table, expected: pa.Table) -> None:
    """The same columns and the same cells, in any order of rows.

    Types may differ only where a cast loses nothing, and text never stands in for another type.
    """
    assert landed.column_names == expected.column_names, "the columns differ"
    assert landed.num_rows == expected.num_rows, f"{landed.num_rows} rows, not {expected.num_rows}"
    for got, wanted in zip(landed.schema, expected.schema, strict=True):
        assert _is_text(got.type) == _is_text(wanted.type), f"{got}, not {wanted}"
    landed = landed.cast(expected.schema)
    if landed.equals(expected):
        return
    order = [(index, "ascending") for index in range(expected.num_columns)]
    landed, expected = landed.sort_by(order), expected.sort_by(order)
    for name in expected.column_names:
        if not landed[name].equals(expected[name]):
            cells = zip(landed[name].to_pylist(), expected[name].to_pylist(), strict=True)
            for row, (got, wanted) in enumerate(cells):
                # By their text, since NaN does not equal itself.
                assert repr(got) == repr(wanted), f"{name}, row {row}: {got!r}, not {wanted!r}"


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())
