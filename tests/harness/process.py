"""A child process whose output is kept and can be waited on."""

import functools
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, ClassVar, Self, TypeVar

ROOT = Path(__file__).resolve().parents[2]
# The variable points the harness at another build, such as a release's.
DIST = Path(os.environ.get("DIST_UNDER_TEST", ROOT / "dist")).resolve()
CACHE = ROOT / ".cache"

# Long, because a wait that runs out fails the test and the machine may be busy.
PATIENCE = 120.0

# Settings of the person who runs the tests, which must not reach the programs under test.
FOREIGN_VARIABLE = re.compile(
    r"AWS_|AZURE_|GOOGLE_|IDENTITY_|MSI_|LANDFALL_|PG[A-Z]+$|RUST_LOG$|JAVA_OPTS$"
)

T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """Gives the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(0.02)
    return value


def free_port() -> int:
    """For servers that cannot pick their own port and say which it was."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def clean_environment(extra: Mapping[str, object] | None = None) -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if not FOREIGN_VARIABLE.match(name) and not name.lower().endswith("_proxy")
    }
    return kept | {name: str(value) for name, value in (extra or {}).items()}


class Process:
    """Runs in a process group of its own, which is killed on leaving a `with` block."""

    _started: ClassVar[list["Process"]] = []

    def __init__(
        self, command: Sequence[object], env: Mapping[str, object] | None = None, **popen: Any
    ) -> None:
        self.command = [str(word) for word in command]
        self._out, self._err = _scratch_file(), _scratch_file()
        popen = {"stdin": subprocess.DEVNULL, "stdout": self._out, "stderr": self._err, **popen}
        self.popen = subprocess.Popen(
            self.command, env=clean_environment(env), start_new_session=True, **popen
        )
        self.pid = self.popen.pid
        self._killed = False
        _tell_reaper(self.pid)
        Process._started.append(self)

    @property
    def stdout(self) -> str:
        return _contents(self._out)

    @property
    def stderr(self) -> str:
        return _contents(self._err)

    @property
    def alive(self) -> bool:
        return self.popen.poll() is None

    def wait_for(self, pattern: str, timeout: float = PATIENCE) -> re.Match[str]:
        """Waits for a regular expression in either output."""

        def search() -> re.Match[str] | None:
            alive = self.alive
            match = re.search(pattern, self.stdout + self.stderr)
            assert match or alive, f"{self} ended without printing {pattern!r}:\n{self.stderr}"
            return match

        return wait_until(search, f"{self} to print {pattern!r}", timeout)

    def wait(self, timeout: float = PATIENCE) -> int:
        return self.popen.wait(timeout)

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def kill(self) -> None:
        if not self._killed:
            self._killed = True
            # In a long test ids wrap around, but none is given out while its group has a member.
            is_reused = self.popen.returncode is not None and Path(f"/proc/{self.pid}").exists()
            if not is_reused:
                with suppress(ProcessLookupError):
                    os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait()
            _tell_reaper(-self.pid)

    @classmethod
    def recent(cls) -> list["Process"]:
        return [process for process in cls._started if process.stderr][-6:]

    @classmethod
    def forget_ended(cls) -> None:
        cls._started = [process for process in cls._started if process.alive]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()

    def __str__(self) -> str:
        return f"{Path(self.command[0]).name} ({self.pid})"


def _scratch_file() -> IO[bytes]:
    return tempfile.TemporaryFile("a+b")


def _contents(file: IO[bytes]) -> str:
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


@functools.cache
def _reaper() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-I", Path(__file__).with_name("reaper.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    )


def _tell_reaper(group: int) -> None:
    pipe = _reaper().stdin
    assert pipe
    pipe.write(b"%d\n" % group)
