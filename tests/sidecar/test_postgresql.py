"""What the PostgreSQL dialect does beyond reading values."""

import signal

import pytest

from harness import Sidecar, wait_until

SETUP = """
CREATE TABLE parted (id int) PARTITION BY RANGE (id);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (50);
CREATE TABLE parted_high PARTITION OF parted FOR VALUES FROM (50) TO (999);
INSERT INTO parted SELECT generate_series(1, 100);
CREATE SEQUENCE counter;
CREATE SCHEMA odd;
CREATE VIEW odd.writes AS SELECT nextval('counter');
CREATE VIEW odd.stuck AS
  SELECT n, pg_sleep(CASE WHEN n = 3000 THEN 3600 ELSE 0 END)::text FROM generate_series(1, 4000) n;
"""
SESSIONS = (
    "FROM pg_stat_activity WHERE application_name = 'landfall' AND datname = current_database()"
)


@pytest.fixture(scope="module")
def database(postgres):
    with postgres.database() as created:
        created.execute(SETUP)
        yield created


@pytest.fixture(scope="module")
def sidecar(database):
    with Sidecar(database, "--max-sessions", 2, "--cancel-timeout", "1h") as started:
        yield started


def test_a_partitioned_table_lands_once_and_no_system_table_does(sidecar, landfall):
    result = landfall.run(sidecar, config='[[tables]]\nmatch = "p*"\n').ok()
    assert {name: table["rows"] for name, table in result.tables.items()} == {"parted": 100}


def test_sessions_are_read_only(sidecar, landfall):
    result = landfall.run(sidecar, "odd.writes")
    assert result.code == 1
    assert "read-only" in result.tables["odd.writes"]["error"]


def test_a_cancel_reaches_a_later_fetch_and_leaves_the_session_idle(database, sidecar, landfall):
    running = landfall.start(sidecar, "odd.stuck")
    sleeping = f"SELECT pid {SESSIONS} AND wait_event = 'PgSleep'"
    [(pid,)] = wait_until(lambda: database.execute(sleeping), "the query to get stuck")
    running.signal(signal.SIGINT)
    running.finish()
    idle = f"SELECT {SESSIONS} AND pid = {pid} AND state = 'idle'"
    wait_until(lambda: database.execute(f"SELECT EXISTS ({idle})")[0][0], "an idle session")


def test_sessions_that_died_between_runs_cost_no_table_a_retry(database, sidecar, landfall):
    landfall.run(sidecar, "parted").ok()
    assert database.execute(f"SELECT pg_terminate_backend(pid, 60000) {SESSIONS}")
    seen = len(sidecar.log)
    assert landfall.run(sidecar, "parted").ok().totals["logins"] > 0
    assert "died while idle" in sidecar.log[seen:]
    assert "SESSION_LOST" not in sidecar.log[seen:]


def test_a_locked_table_does_not_hold_up_the_catalog(database, sidecar, landfall):
    database.execute("CREATE TABLE locked (id int)")
    with database.connect() as other, other.transaction():
        other.execute("LOCK TABLE locked")
        landfall.run(sidecar, "parted").ok()
