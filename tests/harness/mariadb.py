"""Private MariaDB and MySQL servers."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Self

from harness.process import CACHE, Process, free_port, wait_until

SETTINGS = [
    "--no-defaults",
    "--innodb-buffer-pool-size=32M",
    "--innodb-flush-log-at-trx-commit=0",
    "--character-set-server=utf8mb4",
    # Neither UTC nor the JVM's zone.
    "--default-time-zone=+05:45",
    *(["--user=root"] if os.geteuid() == 0 else []),
]

# Each would change a value or the rows, or end a query.
HOSTILE = {
    "sql_select_limit": "3",
    "max_join_size": "10",
    "sql_auto_is_null": "1",
    "sql_mode": "'PAD_CHAR_TO_FULL_LENGTH,NO_ZERO_DATE,NO_ZERO_IN_DATE,ANSI_QUOTES'",
    "div_precision_increment": "0",
    "group_concat_max_len": "4",
    "lc_time_names": "'de_DE'",
    "default_week_format": "3",
    "character_set_results": "latin1",
    "net_write_timeout": "1",
}


class MariaDb:
    """From Debian's package."""

    database = "ledger"
    own_settings: tuple[str, ...] = ("--innodb-log-file-size=32M",)
    own_hostility = "sql_mode = CONCAT(@@global.sql_mode, ',EMPTY_STRING_IS_NULL')"

    def __init__(self, hostile: bool = False) -> None:
        self._server: Process
        self._folder = Path(tempfile.mkdtemp(prefix="mariadb-"))
        # A starting server deletes all temporary tables in its tmpdir, which may crash their owner.
        folders = [f"--datadir={self._folder / 'data'}", f"--tmpdir={self._folder}"]
        self._settings = [*SETTINGS, *self.own_settings, *folders]
        with Process(self._installer()) as install:
            assert install.wait() == 0, install.stdout + install.stderr
        # Another test process may take the port first.
        assert any(self._start() for _ in range(3)), self._server.stderr
        self._send(f"CREATE DATABASE {self.database}")
        if hostile:
            settings = [
                *(f"{name} = {value}" for name, value in HOSTILE.items()),
                self.own_hostility,
            ]
            self._send("".join(f"SET GLOBAL {setting};" for setting in settings))
            self._send("SET GLOBAL TRANSACTION ISOLATION LEVEL READ UNCOMMITTED")

    def execute(self, sql: str) -> None:
        """Quotes are standard, impossible dates are allowed, and times are in UTC."""
        modes = "ANSI_QUOTES,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES,ALLOW_INVALID_DATES"
        settings = f"sql_mode = '{modes}', time_zone = '+00:00', sql_big_selects = 1"
        self._send(f"USE {self.database}; SET {settings};\n{sql}")

    @property
    def pid(self) -> int:
        return self._server.pid

    def session(self) -> Process:
        """A client that runs what is written to its standard input."""
        return Process([*self._client(), "--unbuffered", self.database], stdin=subprocess.PIPE)

    def _client(self) -> list[str]:
        address = ["--no-defaults", "--host=127.0.0.1", f"--port={self.port}", "--user=root"]
        return ["mariadb", *address, "--binary-mode", "--default-character-set=utf8mb4"]

    def _send(self, sql: str) -> None:
        done = subprocess.run(self._client(), input=sql.encode(), capture_output=True)
        assert done.returncode == 0, done.stderr.decode()[-500:]

    def _installer(self) -> list[str]:
        options = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        return ["mariadb-install-db", *self._settings, *options]

    def _program(self) -> str:
        program = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "mariadbd is missing: install MariaDB's server, as scripts/test does"
        return program

    def _start(self) -> bool:
        self.port = free_port()
        address = ["--bind-address=127.0.0.1", f"--port={self.port}"]
        files = [f"--socket={self._folder / 'socket'}", f"--pid-file={self._folder / 'pid'}"]
        server = self._server = Process([self._program(), *self._settings, *address, *files])
        wait_until(lambda: "ready for connections" in server.stderr or not server.alive, "a server")
        return server.alive

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._server.kill()
        shutil.rmtree(self._folder)


class MySql(MariaDb):
    """From conda-forge."""

    own_settings = (
        "--innodb-redo-log-capacity=32M",
        "--innodb-doublewrite=off",
        "--innodb-flush-method=nosync",
        "--skip-log-bin",
        "--mysqlx=off",
        "--performance-schema=off",
    )
    own_hostility = "sql_mode = CONCAT(@@global.sql_mode, ',TIME_TRUNCATE_FRACTIONAL')"

    def _installer(self) -> list[str]:
        return [self._program(), *self._settings, "--initialize-insecure"]

    def _program(self) -> str:
        program = CACHE / "mysql/bin/mysqld"
        assert program.exists(), "MySQL is missing: run scripts/test install"
        return str(program)
