"""Every source behind one face. Tables are created first, and then a sidecar is started."""

import sqlite3
import subprocess
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal

import duckdb

from harness import Tenant, driver_dir, wait_until
from harness.mariadb import MariaDb, MySql
from values.pgbouncer import PgBouncer


@dataclass
class Table:
    name: str
    # Column name to type: one of Landfall's, or else the source's own.
    columns: dict[str, str]
    rows: list[list]


class Sql(str):
    """A cell given as an expression."""


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class SqlSource:
    # Landfall's types that the source has, but for decimals, and its names for them.
    types: dict[str, str]
    sidecar_env = {"LANDFALL_LOGIN_BACKOFF": "10ms"}
    case_sensitive = True
    # The most digits before and after a decimal's point.
    decimal_digits = (38, 38)
    holds_nul = True
    holds_infinity = True
    # The sidecar holds its file, so it must be stopped before anything is changed.
    embedded = False

    def lands_as(self, kind):
        return kind

    def create(self, table):
        columns = (f"{quoted(name)} {self.types.get(t, t)}" for name, t in table.columns.items())
        sql = f"CREATE TABLE {quoted(table.name)} ({', '.join(columns)});\n"
        self.execute(sql)
        if table.rows:
            self.insert(table.name, table.rows)

    def insert(self, name, rows):
        values = (f"({', '.join(map(self.literal, row))})" for row in rows)
        self.execute(f"INSERT INTO {quoted(name)} VALUES {', '.join(values)};\n")

    def create_view(self, table):
        """Its `v` is an expression over the table's. Gives its name."""
        name = f"view_{table.name}"
        select = f'SELECT "n", COALESCE("v", "v") AS "v" FROM {quoted(table.name)}'
        self.execute(f"CREATE VIEW {quoted(name)} AS {select};\n")
        return name

    def select_all(self, name):
        """As a Flight SQL client would write it."""
        return f"SELECT * FROM {name}"

    def create_large(self, name):
        """Twice the size of a heap of 96 MiB. Gives its number of rows."""
        self.execute(f"CREATE VIEW {quoted(name)} AS {self.large_select};\n")
        return 40_000

    def literal(self, value):
        match value:
            case None:
                return "NULL"
            case Sql() | bool() | int():
                return str(value)
            case Decimal():
                return f"{value:f}"
            case float():
                return self.float_literal(value)
            case bytes():
                return self.bytes_literal(value)
            case date() | time():
                return f"'{value}'"
        return self.text_literal(value)

    def float_literal(self, value):
        return f"'{Decimal(repr(value))}'"

    def bytes_literal(self, value):
        return f"X'{value.hex()}'"

    def text_literal(self, value):
        return "'" + value.replace("'", "''") + "'"


class PostgresSource(SqlSource):
    types = {
        "boolean": "boolean",
        "int16": "smallint",
        "int32": "integer",
        "int64": "bigint",
        "float32": "real",
        "float64": "double precision",
        "text": "text",
        "binary": "bytea",
        "date": "date",
        "time": "time",
        "timestamp": "timestamp",
        "timestamptz": "timestamptz",
    }
    holds_nul = False
    large_select = "SELECT n, repeat('x', 5000) AS filler FROM generate_series(1, 40000) n"

    # Each would change a value, its spelling or the rows, or end a query.
    hostile_settings = {
        "extra_float_digits": "-15",
        "DateStyle": "'German, DMY'",
        "IntervalStyle": "sql_standard",
        "TimeZone": "'Asia/Kathmandu'",
        "bytea_output": "escape",
        "client_encoding": "LATIN1",
        "standard_conforming_strings": "off",
        "array_nulls": "off",
        "transform_null_equals": "on",
        "quote_all_identifiers": "on",
        "gin_fuzzy_search_limit": "1",
        "row_security": "off",
        "default_transaction_isolation": "serializable",
        "idle_in_transaction_session_timeout": "200",
        "exit_on_error": "on",
        "search_path": '"$user", public, pg_catalog',
    }

    def __init__(self, database, hostile=False, pooler=None):
        self.database = database
        self.execute = database.execute
        self.url = (pooler or database).jdbc_url
        self.sidecar_flags = ["--jdbc-url", self.url, "--driver-dir", driver_dir("postgresql")]
        # The connection that fills the tables is open already, and keeps the usual ones.
        for name, value in self.hostile_settings.items() if hostile else ():
            self.execute(f"ALTER DATABASE {database.name} SET {name} = {value}")

    def create_login(self, password, granted):
        """Gives the flags for a login that may select only this."""
        user = f"{self.database.name}_reader"
        self.execute(
            f"CREATE ROLE {user} LOGIN PASSWORD '{password}'; GRANT SELECT {granted} TO {user}"
        )
        [(rules,)] = self.execute("SHOW hba_file")
        with open(rules, "r+") as file:
            others = file.read()
            file.seek(0)
            file.write(f"host all {user} 127.0.0.1/32 scram-sha-256\n{others}")
        loaded = self.execute("SELECT pg_conf_load_time()")
        self.execute("SELECT pg_reload_conf()")
        wait_until(lambda: self.execute("SELECT pg_conf_load_time()") != loaded, "the new rules")
        url = self.database.jdbc_url.partition("?")[0]
        return ["--jdbc-url", url, "--driver-dir", driver_dir("postgresql"), "--user", user]

    def bytes_literal(self, value):
        return f"'\\x{value.hex()}'"


class MariaDbSource(SqlSource):
    types = {
        "boolean": "bit(1)",
        "int8": "tinyint",
        "int16": "smallint",
        "int32": "int",
        "int64": "bigint",
        "float32": "float",
        "float64": "double",
        "text": "longtext",
        "binary": "longblob",
        "date": "date",
        "time": "time(6)",
        "timestamp": "datetime(6)",
    }
    decimal_digits = (35, 30)
    holds_infinity = False
    large_select = """
        WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 200)
        SELECT a.n, repeat('x', 5000) AS filler FROM s a, s b"""

    def __init__(self, server, driver="mariadb"):
        """Either vendor's driver reads either server."""
        self.execute = server.execute
        url = f"jdbc:{driver.split('-')[0]}://127.0.0.1:{server.port}/{server.database}"
        plain = "&sslMode=disable" if driver == "mariadb-newest" else ""
        self._driver = ["--driver-dir", driver_dir(driver)]
        self._anyone = ["--jdbc-url", url, *self._driver]
        self.sidecar_flags = ["--jdbc-url", f"{url}?user=root{plain}", *self._driver]

    def create_login(self, password, granted):
        user = "reader@'127.0.0.1'"
        self.execute(
            f"CREATE USER {user} IDENTIFIED BY '{password}'; GRANT SELECT {granted} TO {user}"
        )
        return [*self._anyone, "--user", "reader"]

    def float_literal(self, value):
        return f"{value:.17e}"


class H2Source(SqlSource):
    """Embedded in the sidecar, and read through the generic dialect."""

    types = {
        **PostgresSource.types,
        "int8": "tinyint",
        "text": "clob",
        "binary": "blob",
        "time": "time(6)",
        "timestamptz": "timestamp with time zone",
    }
    large_select = 'SELECT "X" AS "n", repeat(\'x\', 5000) AS "filler" FROM system_range(1, 40000)'

    embedded = True

    def __init__(self, folder):
        self._url = f"jdbc:h2:{folder / 'ledger'}"
        self._script = folder / "pending.sql"

    def select_all(self, name):
        return f"SELECT * FROM {quoted(name)}"

    def create_login(self, password, granted):
        """H2 has no grants on columns."""
        table = granted.rpartition(" ON ")[2]
        self.execute(
            f"CREATE USER reader PASSWORD '{password}'; GRANT SELECT ON {table} TO reader;"
        )
        return [*self.sidecar_flags, "--user", "reader"]

    def execute(self, sql):
        with open(self._script, "a", encoding="utf-8", newline="") as script:
            script.write(sql)

    @property
    def sidecar_flags(self):
        """Only one process may open the file, so the statements so far are run now, together."""
        if self._script.exists():
            java = ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{driver_dir('h2')}/*"]
            script = ["-url", self._url, "-user", "", "-script", self._script]
            subprocess.run([*java, "org.h2.tools.RunScript", *script], check=True)
            self._script.unlink()
        # Otherwise H2 first copies each large result to a temporary file.
        url = f"{self._url};LAZY_QUERY_EXECUTION=TRUE"
        return ["--jdbc-url", url, "--driver-dir", driver_dir("h2")]


class SqliteSource(SqlSource):
    types = {
        "boolean": "boolean",
        "int32": "int",
        "int64": "bigint",
        "float64": "double",
        "text": "text",
        "binary": "blob",
        "date": "date",
        "time": "time",
        "timestamp": "datetime",
    }
    case_sensitive = False
    # A decimal is stored as a float, and NaN as NULL.
    decimal_digits = (9, 6)
    holds_infinity = False
    large_select = MariaDbSource.large_select.replace("repeat('x', 5000)", "hex(zeroblob(2500))")

    def __init__(self, folder):
        self._file = folder / "ledger.db"
        url = f"jdbc:sqlite:{self._file}"
        self.sidecar_flags = ["--jdbc-url", url, "--driver-dir", driver_dir("sqlite")]

    def lands_as(self, kind):
        return "int64" if kind.startswith("int") else kind

    def execute(self, sql, parameters=None):
        with closing(sqlite3.connect(self._file)) as database, database:
            database.execute("PRAGMA synchronous = off")
            database.execute(sql, parameters) if parameters else database.executescript(sql)

    def insert(self, name, rows):
        """Values are bound, since SQLite reads some floats' digits inexactly."""
        cells = [cell for row in rows for cell in row if not isinstance(cell, Sql)]
        values = (", ".join(c if isinstance(c, Sql) else "?" for c in row) for row in rows)
        sql = f"INSERT INTO {quoted(name)} VALUES ({'), ('.join(values)})"
        self.execute(sql, [self._stored(cell) for cell in cells])

    @staticmethod
    def _stored(cell):
        if isinstance(cell, Decimal):
            return float(cell)
        return str(cell) if isinstance(cell, date | time) else cell


class DuckDbSource(SqlSource):
    types = {**PostgresSource.types, "int8": "tinyint"}
    case_sensitive = False
    holds_nul = False
    embedded = True
    large_select = "SELECT n, repeat('x', 5000) AS filler FROM range(40000) t(n)"

    def __init__(self, folder):
        self._file = folder / "ledger.duckdb"
        self._pending = []

    def execute(self, sql):
        self._pending.append(sql)

    @property
    def sidecar_flags(self):
        """Only one process may open the file, so the statements so far are run now, together."""
        if self._pending:
            with duckdb.connect(self._file) as database:
                database.execute(f"BEGIN; {';'.join(self._pending)}; COMMIT")
            self._pending.clear()
        return ["--jdbc-url", f"jdbc:duckdb:{self._file}", "--driver-dir", driver_dir("duckdb")]

    def literal(self, value):
        return f"'{value:f}'" if isinstance(value, Decimal) else super().literal(value)

    def bytes_literal(self, value):
        return f"unhex('{value.hex()}')"


class SimulatorSource:
    embedded = False
    select_all = SqlSource.select_all
    types = {
        "boolean": "boolean",
        "int32": "integer",
        "int64": "bigint",
        "float64": "double",
        "text": "varchar",
        "binary": "varbinary",
        "date": "date",
        "time": "time",
        "timestamp": "timestamp",
        "timestamptz": "timestamptz",
    }
    case_sensitive = False
    decimal_digits = (23, 15)
    holds_nul = True
    holds_infinity = True

    def __init__(self, folder, bare=False):
        self.bare = bare
        self.tenant = Tenant(folder / "tenant", bare=bare, bare_getters=bare)
        self.sidecar_flags = self.tenant.sidecar_flags
        self.sidecar_env = self.tenant.sidecar_env

    def lands_as(self, kind):
        if self.bare and kind.startswith("decimal"):
            return "decimal(38,15)"
        return "timestamptz" if kind == "timestamp" else kind

    def create(self, table):
        columns = {name: self.types.get(kind, kind) for name, kind in table.columns.items()}
        self.tenant.create(table.name, columns, [map(self.cell, row) for row in table.rows])

    def insert(self, name, rows):
        self.tenant.append(name, [{"n": n, "v": self.cell(v)} for n, v in rows])

    def create_view(self, table):
        """The lake has no views, so this is a copy."""
        name = f"view_{table.name}"
        self.create(Table(name, table.columns, table.rows))
        return name

    def create_large(self, name):
        self.tenant.seed(name, rows=40_000, columns=200)
        return 40_000

    @staticmethod
    def cell(value):
        if isinstance(value, float):
            return str(Decimal(repr(value)))
        return value.isoformat() if isinstance(value, datetime) else value


def open_source(name, request, folder, stack):
    hostile = "hostile" in name
    if "postgresql" in name:
        database = stack.enter_context(request.getfixturevalue("postgres").database())
        pooler = stack.enter_context(PgBouncer(database)) if "pgbouncer" in name else None
        return PostgresSource(database, hostile, pooler)
    if "mariadb" in name:
        return MariaDbSource(stack.enter_context(MariaDb(hostile)))
    if "mysql" in name:
        return MariaDbSource(stack.enter_context(MySql(hostile)), driver="mysql")
    if "simulator" in name:
        return SimulatorSource(folder, bare="bare" in name)
    return {"h2": H2Source, "sqlite": SqliteSource, "duckdb": DuckDbSource}[name](folder)
