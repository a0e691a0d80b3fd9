"""Keeping a run at work, so that it can be cancelled."""

import json
from contextlib import contextmanager

from harness import wait_until


@contextmanager
def blocked(database, table):
    """Gives a function that waits until a run is trying to read the table."""
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    with database.connect() as blocker, blocker.transaction():
        blocker.execute(f"LOCK TABLE {table}")
        yield lambda: wait_until(lambda: database.execute(waiting), "a run to wait for the table")


def last_run(site):
    return json.loads(max((site / "lake/_runs").glob("*.json")).read_text())
