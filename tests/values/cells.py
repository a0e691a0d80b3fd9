"""Comparing columns cell by cell, type included."""

import json

import pyarrow as pa

ARROW_TYPES = {
    "boolean": pa.bool_(),
    "int8": pa.int8(),
    "int16": pa.int16(),
    "int32": pa.int32(),
    "int64": pa.int64(),
    "float32": pa.float32(),
    "float64": pa.float64(),
    "text": pa.string(),
    "binary": pa.binary(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}


def arrow_type(kind):
    if kind.startswith("decimal"):
        return pa.decimal128(*map(int, kind.removeprefix("decimal(").rstrip(")").split(",")))
    return ARROW_TYPES[kind]


def cells(column):
    """Times as numbers, since Python's stop at year 1; floats as text, to tell NaN and -0."""
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.int32() if column.type == pa.date32() else pa.int64())
    values = column.to_pylist()
    return list(map(repr, values)) if pa.types.is_floating(column.type) else values


def assert_column(column, kind, values, name=""):
    assert column.type == arrow_type(kind), name
    assert cells(column) == cells(pa.array(values, arrow_type(kind))), name


def assert_identical(left, right):
    assert left.schema == right.schema
    for name in left.column_names:
        assert cells(left[name]) == cells(right[name]), name


def types_config(types_by_table):
    """A landfall.toml that overrides these columns of these tables."""
    entries = []
    for table, types in types_by_table.items():
        pairs = (f'{json.dumps(name, ensure_ascii=False)} = "{t}"' for name, t in types.items())
        entries.append(f'[[tables]]\nmatch = "{table}"\ntypes = {{ {", ".join(pairs)} }}\n')
    return "\n".join(entries)
