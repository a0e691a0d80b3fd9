"""A seeded life of one table: after each round the lake, reduced by key, equals the source."""

import random
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from harness import assert_same_rows
from lake.jobs import newest_rows

SEED = 1
ROUNDS = 200
KEY = ["compnr", "orno", "pono", "sqnb"]
FIXED = {"compnr": "integer", "orno": "varchar(9)", "pono": "integer", "sqnb": "integer"}
FIXED |= {"deleted": "boolean", "sequencenumber": "bigint"}
WIDER = {"integer": "bigint", "bigint": "decimal(24,2)", "decimal(9,2)": "decimal(24,2)"}
WIDER |= {"decimal(24,2)": "decimal(38,15)"}


class Source:
    """Changes the tenant's table at random, and remembers each record's newest variation."""

    def __init__(self, tenant, chance):
        self.tenant, self.chance = tenant, chance
        self.columns = {"qty": "integer", "amnt": "decimal(9,2)", "item": "varchar(9)"}
        self.records = {}
        self.variations = 0
        self.now = datetime(2026, 3, 1, tzinfo=UTC)
        tenant.create("t", FIXED | self.columns, key=KEY)

    def send_payload(self, late_by):
        rows = [self.variation() for _ in range(self.chance.randint(1, 6))]
        self.tenant.append("t", rows, at=self.now - late_by)

    def variation(self):
        """An insert, an update, a delete or the return of a deleted record."""
        number = self.chance.randint(0, len(self.records) * 3 // 2)
        self.variations += 1
        row = {"compnr": 100, "orno": f"S{number // 3}", "pono": number % 3, "sqnb": 0}
        row["deleted"] = self.chance.choice([False, False, False, None, True])
        row["sequencenumber"] = self.variations
        row |= {name: self.value(kind) for name, kind in self.columns.items()}
        self.records[number] = row
        return row

    def value(self, kind):
        if kind.startswith("varchar"):
            return self.chance.choice([None, "", "  a", "é"])
        if kind.startswith("decimal"):
            return self.chance.choice([None, Decimal(self.chance.randint(-999, 999)) / 4])
        return self.chance.choice([None, self.chance.randint(-5, 5)])

    def add_column(self, name):
        self.columns[name] = self.chance.choice(["integer", "decimal(9,2)", "varchar(9)"])
        self.tenant.alter("t", {name: self.columns[name]})

    def drop_column(self, name):
        del self.columns[name]
        self.tenant.alter("t", drop=[name])

    def widen_column(self, name):
        self.columns[name] = WIDER.get(self.columns[name], self.columns[name])
        self.tenant.alter("t", {name: self.columns[name]})

    def pass_time(self):
        self.now += timedelta(minutes=self.chance.choice([0, 1, 4, 10, 60]))
        self.tenant.set(clock=self.now)

    def summary(self, rows):
        names = [*FIXED, *self.columns]
        return Counter(tuple(row.get(name) for name in names) for row in rows)

    def live(self):
        return self.summary(row for row in self.records.values() if not row["deleted"])


@pytest.mark.timeout(900)
def test_the_lake_equals_the_source_through_changes_drift_upkeep_and_kills(compass):
    chance = random.Random(SEED)
    source = Source(compass.source, chance)
    compass.delta = True
    lookback, run_seconds, seen = 10, 0.0, Counter()

    for round in range(ROUNDS):
        # A late payload is stamped before the last run's clock, by as much as the lookback.
        if chance.random() < 0.4:
            source.send_payload(timedelta(minutes=chance.choice([0, 1, lookback])))
        source.pass_time()
        if chance.random() < 0.8:
            source.send_payload(timedelta())

        events = ["add", "drop", "widen", "raise", "rows", "kill", "compact", "prune", "none"]
        (event,) = chance.choices(events, [3, 2, 3, 1, 6, 8, 3, 3, 21]) if round else ["none"]
        column, moment = chance.choice(list(source.columns)), chance.random()
        seen[event] += 1
        if event == "add":
            source.add_column(f"c{round}")
        elif event == "drop" and len(source.columns) > 2:
            source.drop_column(column)
        elif event == "widen":
            source.widen_column(column)
        elif event == "raise":
            lookback += 30
        compass.incremental(lookback=f"{lookback}m", key=KEY)

        if event == "kill":
            # Any moment must be safe, so the outcome does not depend on the machine's speed.
            with compass.start():
                time.sleep(moment * run_seconds)
        elif event == "compact":
            compass.command("compact").ok()
        elif event == "prune":
            compass.command("prune", "--retention=0s", "--dead-after=0s").ok()
        started = time.monotonic()
        report = compass.land("--path=rows" if event == "rows" else "--path=arrow")
        run_seconds = time.monotonic() - started
        seen["subtracted"] += report["rows_read"] - report["rows"]
        assert report["warnings"] == [], round

        newest = newest_rows("LN", compass.files())
        assert source.summary(newest.to_pylist()) == source.live(), (round, event)
        # A doubled row stays in the history, so this need not be asked every round.
        if round % 10 == 9:
            variations = compass.values("sequencenumber")
            assert len(variations) == len(set(variations)), round

    assert all(seen[event] for event in [*events, "subtracted"]), seen
    expected = compass.source.expected("t")
    assert_same_rows(newest.select(expected.column_names), expected)
    compass.command("verify", "--source", "--deep").ok()
    compass.command("prune", "--retention=0s", "--dead-after=0s").ok()
    assert compass.stored() == sorted(compass.files())
