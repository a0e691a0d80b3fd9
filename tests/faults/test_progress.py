"""A run shows that it is moving, and a stuck table looks different from a slow one."""

import os
import pty
import select
import termios
from contextlib import suppress

from harness import wait_until


def test_without_a_terminal_progress_comes_as_lines(source, sidecar, landfall):
    source.seed("ln_stuck", rows=1000)
    hold = source.fault("row", "hold", table="ln_stuck", row=700)
    run = landfall.start(sidecar, "--progress-interval", "100ms")
    run.wait_for(r"progress: 0 of 1 tables")
    run.wait_for(r"ln_stuck: 700 rows, [\d,]+ rows/s, arrow path, no row for \d+ s")
    hold.release()
    result = run.finish().ok()

    assert "\x1b" not in result.stderr
    assert "INFO" in result.stderr
    assert "INFO" in sidecar.log
    assert result.stdout.startswith("Landed 1 of 1 table")


def test_on_a_terminal_progress_comes_as_bars(source, sidecar, landfall, cleanup):
    source.seed("ln_quick")
    hold = source.fault("row", "hold", table=source.seed("ln_slow", rows=1000), row=700)
    ours, theirs = pty.openpty()
    cleanup.callback(os.close, ours)
    termios.tcsetwinsize(theirs, (40, 120))
    interval = ("--progress-interval", "100ms")
    run = landfall.start(sidecar, *interval, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    screen = bytearray()

    def shows(text):
        with suppress(OSError):
            while select.select([ours], [], [], 0)[0]:
                screen.extend(os.read(ours, 1 << 16))
        return text.encode() in screen

    wait_until(lambda: shows("1/2 tables") and shows("700 rows"), "the bars")
    hold.release()
    wait_until(lambda: shows("ln_slow: landed"), "the table's last line")

    assert "\x1b" not in run.finish().ok().stdout
    assert shows("█")
    assert not shows("progress:")
