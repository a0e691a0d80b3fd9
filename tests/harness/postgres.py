"""A private PostgreSQL server, from Debian's package."""

import itertools
import os
import shutil
import signal
import tempfile
from pathlib import Path
from typing import Any, Self

import psycopg

from harness.drivers import driver_dir
from harness.process import Process, free_port, wait_until

SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "off",
    "full_page_writes": "off",
    "max_connections": "200",
    "shared_buffers": "64MB",
    "timezone": "UTC",
    "jit": "off",
}


class Postgres:
    def __init__(self, key_and_certificate: bytes = b"", **settings: str) -> None:
        self._settings = SETTINGS | settings
        self._folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        self._numbers = itertools.count(1)
        # PostgreSQL refuses to run as root.
        self._as: dict[str, Any] = {"cwd": self._folder}
        if os.geteuid() == 0:
            shutil.chown(self._folder, "postgres")
            self._as["user"] = "postgres"
        options = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        with Process([program("initdb"), "-D", self._folder, *options], **self._as) as initdb:
            assert initdb.wait() == 0, initdb.stderr
        if key_and_certificate:
            self._offer_tls(key_and_certificate)
        # Another test process may take the port first.
        if not any(self._start() for _ in range(3)):
            raise RuntimeError(f"PostgreSQL did not start:\n{self._server.stderr}")

    def connect(self, database: str = "postgres") -> psycopg.Connection[Any]:
        return psycopg.connect(
            host="127.0.0.1", port=self.port, user="postgres", dbname=database, autocommit=True
        )

    def database(self) -> "Database":
        return Database(self, f"test{next(self._numbers)}")

    def _offer_tls(self, key_and_certificate: bytes) -> None:
        file = self._folder / "server.pem"
        file.touch(0o600)
        file.write_bytes(key_and_certificate)
        os.chown(file, self._folder.stat().st_uid, -1)
        self._settings |= {"ssl": "on", "ssl_cert_file": file.name, "ssl_key_file": file.name}

    def _start(self) -> bool:
        self.port = free_port()
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        command = [program("postgres"), "-D", self._folder, "-p", self.port, *settings]
        server = self._server = Process(command, **self._as)
        wait_until(lambda: "ready to accept" in server.stderr or not server.alive, "PostgreSQL")
        return server.alive

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._server.signal(signal.SIGQUIT)
        self._server.wait()
        self._server.kill()
        shutil.rmtree(self._folder)


class Database:
    """A source for a Sidecar. It is dropped on leaving a `with` block."""

    def __init__(self, server: Postgres, name: str) -> None:
        self.server = server
        self.name = name
        with server.connect() as admin:
            admin.execute(f"CREATE DATABASE {name}")
        self.connection = self.connect()

    @property
    def jdbc_url(self) -> str:
        return f"jdbc:postgresql://127.0.0.1:{self.server.port}/{self.name}?user=postgres"

    @property
    def sidecar_flags(self) -> list[str]:
        return ["--jdbc-url", self.jdbc_url, "--driver-dir", str(driver_dir("postgresql"))]

    @property
    def sidecar_env(self) -> dict[str, str]:
        return {}

    def connect(self) -> psycopg.Connection[Any]:
        return self.server.connect(self.name)

    def execute(self, sql: str, parameters: Any = None) -> list[tuple[Any, ...]]:
        """Commits at once, and gives the rows if there are any."""
        cursor = self.connection.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.connection.close()
        with self.server.connect() as admin:
            admin.execute(f"DROP DATABASE {self.name} WITH (FORCE)")


def program(name: str) -> Path:
    installed = Path("/usr/lib/postgresql").glob(f"*/bin/{name}")
    found = max(installed, key=lambda path: float(path.parts[-3]), default=shutil.which(name))
    assert found, f"{name} is missing: install PostgreSQL's server, as scripts/test does"
    return Path(found)
