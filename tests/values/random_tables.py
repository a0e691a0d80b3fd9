"""Seeded tables of random types, with values that lean to the edges."""

import math
import random
import struct
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

from values.sources import Table

ALPHABETS = ["abc 019", " '\"\\%_;?\t\r\n", "äßéЖ中\ufffd\ufeff", "a😀𝄞"]
SPAN_MICROS = (datetime.max - datetime.min) // timedelta(microseconds=1)
EDGE_TIMES = [
    datetime.min,
    datetime.max,
    datetime(1582, 10, 4),
    datetime(1969, 12, 31, 23, 59, 59, 999999),
    datetime(1970, 1, 1),
    datetime(2000, 1, 1),
    # Skipped, then repeated, in the zone of the sidecar's JVM.
    datetime(2010, 3, 28, 2, 15),
    datetime(2010, 10, 31, 2, 30),
]


def random_table(name, seed, source):
    rng = random.Random(seed)
    kinds = [random_type(rng, source) for _ in range(rng.randint(1, 30))]
    null_shares = [rng.choice([0, 0.1, 0.1, 0.9, 1]) for _ in kinds]
    rows = [
        [number]
        + [
            None if rng.random() < share else random_value(rng, kind, source)
            for kind, share in zip(kinds, null_shares, strict=True)
        ]
        for number in range(rng.choice([1, 7, 8, 9, 65, 200]) if seed else 1100)
    ]
    return Table(name, {"n": "int32"} | {f"c{i}": kind for i, kind in enumerate(kinds)}, rows)


def random_type(rng, source):
    if rng.random() > 0.3:
        return rng.choice(sorted(source.types))
    most_whole, most_scale = source.decimal_digits
    scale = rng.randint(0, most_scale)
    whole = rng.randint(0 if scale else 1, min(most_whole, 38 - scale))
    return f"decimal({whole + scale},{scale})"


def random_value(rng, kind, source):
    if kind.startswith("decimal"):
        return random_decimal(rng, *map(int, kind[len("decimal(") : -1].split(",")))
    if kind.startswith("int"):
        limit = 2 ** (int(kind[len("int") :]) - 1)
        return rng.choice([-limit, limit - 1, 0, rng.randrange(-limit, limit)])
    if kind.startswith("float"):
        return random_float(rng, "f" if kind == "float32" else "d", source)
    if kind == "boolean":
        return rng.random() < 0.5
    if kind == "text":
        return "".join(rng.choices(rng.choice(ALPHABETS), k=rng.choice([0, 1, 8, 9, 70])))
    if kind == "binary":
        return rng.randbytes(rng.choice([0, 1, 9, 70]))
    anywhen = datetime.min + timedelta(microseconds=rng.randrange(SPAN_MICROS))
    moment = rng.choice([anywhen, rng.choice(EDGE_TIMES)])
    if kind == "timestamptz":
        offset = timezone(timedelta(minutes=15 * rng.randint(-48, 56)))
        return moment.replace(tzinfo=offset if 1 < moment.year < 9999 else UTC)
    return {"date": moment.date(), "time": moment.time(), "timestamp": moment}[kind]


def random_decimal(rng, precision, scale):
    length = rng.randint(1, precision)
    zeros = rng.randint(0, precision - length)
    digits = rng.choice([0, 10**precision - 1, *[rng.randrange(10**length) * 10**zeros] * 4])
    return Decimal(f"{rng.choice([1, -1]) * digits}E-{scale}")


def random_float(rng, code, source):
    (value,) = struct.unpack(code, rng.randbytes(struct.calcsize(code)))
    edges = [math.inf, -math.inf, math.nan] if source.holds_infinity else [1.0]
    short = struct.unpack(code, struct.pack(code, rng.randint(-99999, 99999) / 100))[0]
    return rng.choice([value if math.isfinite(value) else 0.0, short, rng.choice([0.0, *edges])])
