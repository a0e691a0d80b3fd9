"""Running a command to its end."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from landfall.programs import DIST, environment

Report = dict[str, Any]
Word = str | os.PathLike[str]
Log = Callable[[str], object]

LINES_KEPT = 5
TABLES_NAMED = 10


class Failed(Exception):
    """A command ended with `code`. `report` is what it wrote, and is empty if it wrote none."""

    def __init__(self, message: str, code: int = 1, report: Report | None = None) -> None:
        super().__init__(message)
        self.code, self.report = code, report or {}


def _to_stderr(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


class Command:
    """Any command, as in `Command("prune").output()`. Each line of its log goes to `log`."""

    def __init__(
        self,
        *words: Word,
        config: Word | None = None,
        env: Mapping[str, str] | None = None,
        log: Log = _to_stderr,
    ) -> None:
        self._words = [*(["--config", config] if config else []), *words]
        self._env, self._log = env, log
        self._process: subprocess.Popen[str] | None = None
        self._is_stopped = False
        self._last_lines: deque[str] = deque(maxlen=LINES_KEPT)

    def output(self) -> str:
        """What it prints. Raises `Failed` unless it exits with 0."""
        with tempfile.TemporaryFile("w+", encoding="utf-8") as printed:
            code = self._run([], printed)
            printed.seek(0)
            text = printed.read()
        if code != 0:
            raise self._failure(code, {}, text)
        return text

    def report(self, check: bool = True) -> Report:
        """The report of `run` or `verify`. With `check=False`, failed tables raise nothing."""
        with tempfile.TemporaryDirectory(prefix="landfall-") as folder:
            file = Path(folder, "report.json")
            code = self._run(["--report", file], None)
            report: Report = json.loads(file.read_bytes()) if file.exists() else {}
        if code != 0 and (check or code not in (1, 4) or not report.get("tables")):
            raise self._failure(code, report, "")
        return report

    def stop(self) -> None:
        """From any thread: has it keep the tables that have landed, write its report and end."""
        was_stopped, self._is_stopped = self._is_stopped, True
        if self._process and not was_stopped:
            self._process.terminate()

    def _run(self, more: list[Word], printed: IO[str] | None) -> int:
        # In a session of its own, or Ctrl-C would reach it twice, which ends it at once.
        with (
            self._passing_on_signals(),
            subprocess.Popen(
                [DIST / "landfall", *self._words, *more],
                stdin=subprocess.DEVNULL,
                stdout=printed or subprocess.PIPE,
                stderr=subprocess.PIPE if printed else subprocess.STDOUT,
                env=environment(self._env),
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            ) as process,
        ):
            self._process = process
            lines = process.stderr or process.stdout
            assert lines
            try:
                if self._is_stopped:
                    process.terminate()
                for line in lines:
                    self._last_lines.append(line.rstrip("\n"))
                    self._log(self._last_lines[-1])
            except BaseException:
                self.stop()
                lines.read()
                raise
        return process.returncode

    @contextmanager
    def _passing_on_signals(self) -> Iterator[None]:
        """The caller's own handler gets the signal too, once the command has wound down."""
        received: list[int] = []

        def pass_on(number: int, _: object) -> None:
            if received and self._process:
                self._process.terminate()
            received.append(number)
            self.stop()

        is_main = threading.current_thread() is threading.main_thread()
        numbers = [signal.SIGINT, signal.SIGTERM] if is_main else []
        numbers = [n for n in numbers if signal.getsignal(n) not in (None, signal.SIG_IGN)]
        before = {number: signal.signal(number, pass_on) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
            if received:
                signal.raise_signal(received[0])

    def _failure(self, code: int, report: Report, printed: str) -> Failed:
        failed = [
            t for t in report.get("tables", []) if t["status"] not in ("ok", "equal", "repaired")
        ]
        causes = [f"{t['name']}: {t['error'] or t['status']}" for t in failed[:TABLES_NAMED]]
        if len(failed) > TABLES_NAMED:
            causes.append(f"and {len(failed) - TABLES_NAMED} more tables")
        said = causes or [*printed.splitlines()[-LINES_KEPT:], *self._last_lines]
        return Failed("\n".join([f"landfall exited with {code}:", *said]), code, report)


def run(
    *words: Word,
    config: Word | None = None,
    env: Mapping[str, str] | None = None,
    log: Log = _to_stderr,
    check: bool = True,
) -> Report:
    """`landfall run`, with these tables and flags."""
    return Command("run", *words, config=config, env=env, log=log).report(check)


def verify(
    *words: Word,
    config: Word | None = None,
    env: Mapping[str, str] | None = None,
    log: Log = _to_stderr,
    check: bool = True,
) -> Report:
    """`landfall verify --source`, with these tables and flags."""
    return Command("verify", "--source", *words, config=config, env=env, log=log).report(check)
