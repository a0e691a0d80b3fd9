"""A private MariaDB server, from Debian's package."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import Process, free_port, wait_until

SETTINGS = [
    "--no-defaults",
    "--innodb-buffer-pool-size=32M",
    "--innodb-log-file-size=32M",
    "--innodb-flush-log-at-trx-commit=0",
    "--character-set-server=utf8mb4",
    # Neither UTC nor the JVM's zone.
    "--default-time-zone=+05:45",
    *(["--user=root"] if os.geteuid() == 0 else []),
]


class MariaDb:
    database = "ledger"

    def __init__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="mariadb-"))
        self._settings = [*SETTINGS, f"--datadir={self._folder / 'data'}"]
        options = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        with Process(["mariadb-install-db", *self._settings, *options]) as install:
            assert install.wait() == 0, install.stdout + install.stderr
        # Another test process may take the port first.
        assert any(self._start() for _ in range(3)), self._server.stderr
        self._send(f"CREATE DATABASE {self.database}")

    def execute(self, sql):
        """Quotes are standard, zero dates are allowed, and times are in UTC."""
        modes = "ANSI_QUOTES,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES"
        self._send(f"USE {self.database}; SET sql_mode = '{modes}', time_zone = '+00:00';\n{sql}")

    def _send(self, sql):
        address = ["--no-defaults", "--host=127.0.0.1", f"--port={self.port}", "--user=root"]
        options = ["--binary-mode", "--default-character-set=utf8mb4"]
        command = ["mariadb", *address, *options]
        done = subprocess.run(command, input=sql.encode(), capture_output=True)
        assert done.returncode == 0, done.stderr.decode()[-500:]

    def _start(self):
        self.port = free_port()
        program = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "mariadbd is missing: install MariaDB's server, as scripts/test does"
        address = ["--bind-address=127.0.0.1", f"--port={self.port}"]
        files = [f"--socket={self._folder / 'socket'}", f"--pid-file={self._folder / 'pid'}"]
        server = self._server = Process([program, *self._settings, *address, *files])
        wait_until(lambda: "ready for connections" in server.stderr or not server.alive, "MariaDB")
        return server.alive

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._server.kill()
        shutil.rmtree(self._folder)
