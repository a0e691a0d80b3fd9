"""A class data archive for the sidecar's JVM, which takes most of the cost out of starting one."""

import fcntl
import functools
import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness.process import CACHE, DIST


@functools.cache
def class_archive(record: Callable[[Path, Path], None]) -> Path:
    """Made once for each build, by `record(archive, scratch folder)`."""
    jars = sorted(DIST.glob("*/*.jar"))
    stamps = [(str(jar), jar.stat().st_mtime_ns) for jar in jars]
    folder = CACHE / "classes"
    folder.mkdir(parents=True, exist_ok=True)
    archive = folder / f"{hashlib.sha256(str(stamps).encode()).hexdigest()[:16]}.jsa"
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not archive.exists():
            for stale in folder.glob("*.jsa"):
                stale.unlink()
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                record(Path(scratch, "partial"), Path(scratch))
                Path(scratch, "partial").rename(archive)
    return archive
