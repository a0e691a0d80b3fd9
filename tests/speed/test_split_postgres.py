"""A table read in ranges from PostgreSQL lands every row exactly once."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from harness import wait_until

ROWS = 6000

# The snapshot takes one session, so the third range starts only when another has ended.
THREE_RANGES = ["--sessions", 3, "--split-ways", 3, "--split-rows", 100]

# Each range waits for the test's lock as it starts. The search for bounds, which is made before
# the snapshot is exported, does not.
GATE = """
    CREATE OR REPLACE FUNCTION gate() RETURNS boolean
    LANGUAGE plpgsql STABLE SET lock_timeout = 0 AS $$
    BEGIN
        IF current_query() NOT ILIKE '%min(%' THEN
            PERFORM pg_advisory_xact_lock_shared(1);
        END IF;
        RETURN true;
    END $$"""


def create_ledger(database, table, key="PRIMARY KEY"):
    database.execute(f"CREATE TABLE {table} (id integer {key}, amount integer)")
    database.execute(f"INSERT INTO {table} SELECT n, 7 * n FROM generate_series(1, {ROWS}) n")
    database.execute(f"ANALYZE {table}")


def landed_rows(landfall, table):
    return sorted(tuple(row.values()) for row in landfall.read(table).to_pylist())


def ranges(result, table):
    return sorted(stream["range"] for stream in result.tables[table]["streams"])


def wait_for_lock_request(database, mode):
    waiting = "SELECT 1 FROM pg_locks WHERE mode = %s AND NOT granted AND relation IS NOT NULL"
    wait_until(lambda: database.execute(waiting, [mode]), f"a request for {mode}")


@contextmanager
def paused_before_last_range(database, sidecar, landfall, table):
    database.execute(GATE)
    waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    with database.connect() as holder:
        holder.execute("SELECT pg_advisory_lock(1)")
        config = f'[[tables]]\nmatch = "{table}"\nwhere = "(SELECT gate())"'
        running = landfall.start(sidecar, *THREE_RANGES, config=config)
        wait_until(lambda: database.execute(waiting) == [(2,)], "two ranges to start")
        yield running


@pytest.mark.parametrize(("table", "key"), [("by_key", "PRIMARY KEY"), ("by_pages", "")])
def test_ranges_share_a_snapshot_while_rows_change(database, on_postgres, landfall, table, key):
    create_ledger(database, table, key)
    if key:
        database.execute(f"CREATE TABLE {table}_child () INHERITS ({table})")
    with paused_before_last_range(database, on_postgres, landfall, table) as running:
        database.execute(f"UPDATE {table} SET id = id + {ROWS} WHERE id <= 100")
        database.execute(f"UPDATE {table} SET id = -id WHERE id BETWEEN {ROWS - 100} AND {ROWS}")
        database.execute(f"UPDATE {table} SET amount = 0 WHERE id % 2 = 0")
        database.execute(f"DELETE FROM {table} WHERE id % 7 = 0")

    assert ranges(running.finish().ok(), table) == [1, 2, 3]
    assert landed_rows(landfall, table) == [(n, 7 * n) for n in range(1, ROWS + 1)]


def test_skewed_keys_give_even_ranges(database, on_postgres, landfall):
    create_ledger(database, "skewed")
    database.execute("INSERT INTO skewed VALUES (2000000000, 0)")

    streams = landfall.run(on_postgres, *THREE_RANGES, "skewed").ok().tables["skewed"]["streams"]
    rows = [stream["rows"] for stream in streams]
    assert (len(rows), sum(rows)) == (3, ROWS + 1)
    assert min(rows) > ROWS / 4


def test_a_table_whose_snapshot_ends_is_read_again_from_the_start(database, on_postgres, landfall):
    create_ledger(database, "orphaned")
    with paused_before_last_range(database, on_postgres, landfall, "orphaned") as running:
        database.execute("UPDATE orphaned SET amount = 0")
        ended = database.execute(
            "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
            "WHERE query = 'SELECT pg_export_snapshot()' AND datname = current_database()"
        )
        assert ended == [(True,)]

    assert running.finish().ok().tables["orphaned"]["path"] == "arrow"
    assert landed_rows(landfall, "orphaned") == [(n, 0) for n in range(1, ROWS + 1)]


def test_a_split_gives_way_to_an_alter_table_that_waits_for_it(database, on_postgres, landfall):
    create_ledger(database, "altered")
    with database.connect() as admin, ThreadPoolExecutor() as thread:
        admin.execute("SET lock_timeout = '60s'")
        with paused_before_last_range(database, on_postgres, landfall, "altered") as running:
            altering = thread.submit(admin.execute, "ALTER TABLE altered ADD extra int DEFAULT 5")
            wait_for_lock_request(database, "AccessExclusiveLock")
        altering.result()

    report = running.finish().ok().tables["altered"]
    assert (report["path"], report["retries"]) == ("arrow", 1)
    assert landed_rows(landfall, "altered") == [(n, 7 * n, 5) for n in range(1, ROWS + 1)]


@pytest.mark.parametrize("flags", [THREE_RANGES, []], ids=["split", "whole"])
@pytest.mark.parametrize("partitioned", [False, True], ids=["table", "partition"])
def test_a_read_that_waits_for_a_reload_lands_the_new_rows(
    database, on_postgres, landfall, partitioned, flags
):
    table = reloaded = f"reloaded_{partitioned:d}_{len(flags)}"
    if partitioned:
        reloaded += "_low"
        database.execute(f"""
            CREATE TABLE {table} (id integer PRIMARY KEY, amount integer) PARTITION BY RANGE (id);
            CREATE TABLE {reloaded} PARTITION OF {table} FOR VALUES FROM (1) TO (1000);
            CREATE TABLE {table}_rest PARTITION OF {table} DEFAULT;
            INSERT INTO {table} SELECT n, 7 * n FROM generate_series(1, {ROWS}) n;
            ANALYZE {table}""")
    else:
        create_ledger(database, table, key="")
    with database.connect() as loader, loader.transaction():
        loader.execute(f"CREATE TEMPORARY TABLE fresh AS SELECT id, -amount FROM {reloaded}")
        loader.execute(f"TRUNCATE {reloaded}; INSERT INTO {reloaded} SELECT * FROM fresh")
        running = landfall.start(on_postgres, *flags, table)
        wait_for_lock_request(database, "AccessShareLock")

    assert ranges(running.finish().ok(), table) == ([1, 2, 3] if flags else [None])
    assert landed_rows(landfall, table) == database.execute(f"SELECT * FROM {table} ORDER BY id")


@pytest.mark.parametrize(("column", "cause"), [("name", "not an integer"), ("nme", "not exist")])
def test_a_bad_split_by_is_named(database, on_postgres, landfall, column, cause):
    database.execute(f"CREATE TABLE bad_{column} AS VALUES ('a'), ('b')")
    database.execute(f"ALTER TABLE bad_{column} RENAME column1 TO name")
    config = f'[[tables]]\nmatch = "bad_{column}"\nsplit_by = "{column}"'

    result = landfall.run(on_postgres, config=config)
    assert f'split_by = "{column}"' in result.tables[f"bad_{column}"]["error"]
    assert cause in result.tables[f"bad_{column}"]["error"]
    assert "Bottleneck" not in result.stdout

    too_few = landfall.run(on_postgres, "--sessions", 2, config=config).ok()
    assert f'not split by "{column}", as no session can be spared' in too_few.stderr


def test_a_split_column_holding_1_2_and_null_gives_three_rows(database, on_postgres, landfall):
    database.execute("CREATE TABLE sparse (name text, part integer)")
    database.execute("INSERT INTO sparse VALUES ('a', 1), ('b', 2), ('c', NULL)")

    result = landfall.run(on_postgres, config='[[tables]]\nmatch = "sparse"\nsplit_by = "part"')

    assert ranges(result.ok(), "sparse") == [1, 2]
    assert landed_rows(landfall, "sparse") == [("a", 1), ("b", 2), ("c", None)]


def test_a_small_table_and_one_set_not_to_split_are_read_whole(database, on_postgres, landfall):
    create_ledger(database, "whole")
    never = '[[tables]]\nmatch = "whole"\nsplit = false'

    assert ranges(landfall.run(on_postgres, "whole").ok(), "whole") == [None]
    assert ranges(landfall.run(on_postgres, *THREE_RANGES, config=never).ok(), "whole") == [None]
