"""A table read in ranges from PostgreSQL lands every row exactly once."""

from contextlib import contextmanager

import pytest

from harness import wait_until

ROWS = 6000

# The snapshot takes one session, so the third range starts only when another has ended.
THREE_RANGES = ["--sessions", 3, "--split-ways", 3, "--split-rows", 100]

# Each range waits for the test's lock as it starts. The search for bounds, which is made before
# the snapshot is exported, does not.
GATE = """
    CREATE OR REPLACE FUNCTION gate() RETURNS boolean LANGUAGE plpgsql STABLE AS $$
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
    with paused_before_last_range(database, on_postgres, landfall, table) as running:
        database.execute(f"UPDATE {table} SET id = id + {ROWS} WHERE id <= 100")
        database.execute(f"UPDATE {table} SET id = -id WHERE id BETWEEN {ROWS - 100} AND {ROWS}")
        database.execute(f"UPDATE {table} SET amount = 0 WHERE id % 2 = 0")
        database.execute(f"DELETE FROM {table} WHERE id % 7 = 0")

    assert ranges(running.finish().ok(), table) == [1, 2, 3]
    assert landed_rows(landfall, table) == [(n, 7 * n) for n in range(1, ROWS + 1)]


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
