"""Builds the two programs into the wheel, and gives it a tag that is true of them."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# File by file, so that a vendor's driver or a credential left in dist/ is never packed.
PACKED = [
    "landfall",
    "landfall-sidecar",
    "lib",
    "simulator/landfall-simulator.jar",
    "simulator/demo.ionapi",
    "THIRD-PARTY-NOTICES.txt",
]


class ProgramsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if not os.environ.get("LANDFALL_IS_BUILT"):
            subprocess.run([root / "scripts/build"], check=True)
            subprocess.run([sys.executable, root / "scripts/notices"], check=True)
        for name in PACKED:
            build_data["force_include"][str(root / "dist" / name)] = f"landfall/dist/{name}"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_of(root / 'dist/landfall')}"


def platform_of(program: Path) -> str:
    """On Linux, it names the newest version of glibc of which the program needs a symbol."""
    platform = re.sub(r"[-.]", "_", sysconfig.get_platform())
    if platform.startswith("macosx"):
        return f"{'_'.join(platform.split('_')[:3])}_{os.uname().machine}"
    needed = re.findall(rb"\0GLIBC_2\.(\d+)", program.read_bytes())
    return platform.replace("linux", f"manylinux_2_{max(map(int, needed))}") if needed else platform
