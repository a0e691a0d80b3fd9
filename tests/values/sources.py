"""Five sources behind one face. Tables are created first, and then a sidecar is started."""

import subprocess
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal

from harness import Tenant, driver_dir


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
    sidecar_env: dict[str, str] = {}
    case_sensitive = True
    # The most digits before and after a decimal's point.
    decimal_digits = (38, 38)
    holds_nul = True
    holds_infinity = True

    def lands_as(self, kind):
        return kind

    def create(self, table):
        columns = (f"{quoted(name)} {self.types.get(t, t)}" for name, t in table.columns.items())
        sql = f"CREATE TABLE {quoted(table.name)} ({', '.join(columns)});\n"
        if table.rows:
            rows = (f"({', '.join(map(self.literal, row))})" for row in table.rows)
            sql += f"INSERT INTO {quoted(table.name)} VALUES {', '.join(rows)};\n"
        self.execute(sql)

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

    def __init__(self, database):
        self.execute = database.execute
        self.sidecar_flags = database.sidecar_flags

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
    holds_infinity = False
    large_select = "SELECT seq AS n, repeat('x', 5000) AS filler FROM seq_1_to_40000"

    def __init__(self, server):
        self.execute = server.execute
        url = f"jdbc:mariadb://127.0.0.1:{server.port}/{server.database}?user=root"
        self.sidecar_flags = ["--jdbc-url", url, "--driver-dir", driver_dir("mariadb")]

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

    def __init__(self, folder):
        self._url = f"jdbc:h2:{folder / 'ledger'}"
        self._script = folder / "pending.sql"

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


class SimulatorSource:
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

    def create_large(self, name):
        self.tenant.seed(name, rows=40_000, columns=200)
        return 40_000

    @staticmethod
    def cell(value):
        if isinstance(value, float):
            return str(Decimal(repr(value)))
        return value.isoformat() if isinstance(value, datetime) else value
