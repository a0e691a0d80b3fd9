"""The benchmark behind docs/performance.md. Run it with scripts/bench."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / ".cache" / "bench"
JARS = CACHE / "jars"
