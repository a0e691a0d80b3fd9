"""Kills the process groups that a test run leaves behind, even if the run itself was killed.

It reads a line for each: the id when the group starts, and its negative when it has ended.
"""

import os
import signal
import sys
from contextlib import suppress

groups: set[int] = set()
for line in sys.stdin:
    group = int(line)
    if group > 0:
        groups.add(group)
    else:
        groups.discard(-group)
for group in groups:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
