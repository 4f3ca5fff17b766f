"""Builds libtosa for the wheel with the project's own Makefile. An sdist gets the sources."""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

IN_SDIST = "libtosa"
SOURCES = ["configure.ac", "Makefile.am", "m4/*.m4", "lib/**/*.[ch]", "lib/*.in"]
FOLDERS = ["daemon", "docs", "lib", "proto", "systemd", "tests"]
SOURCES += [f"{folder}/**/*.inc" for folder in FOLDERS]
MACOS = sys.platform == "darwin"
LIBRARY = "libtosa.dylib" if MACOS else "libtosa.so"
LIBTOOLIZE = "glibtoolize" if MACOS else "libtoolize"
TOOLS = ["autoreconf", "automake", LIBTOOLIZE, "make", "pkg-config"]


def find_sources(package: Path) -> dict[Path, Path]:
    """Maps each file that the build reads to its place in the source tree."""
    top = package / IN_SDIST if (package / IN_SDIST).is_dir() else package.parents[1]
    return {file: file.relative_to(top) for pattern in SOURCES for file in top.glob(pattern)}


def build_library(sources: dict[Path, Path], folder: Path) -> Path:
    """Builds a copy of the sources, so that the checkout is left as it is."""
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        raise RuntimeError(
            f"building libtosa needs {', '.join(missing)}; on Debian or Ubuntu: "
            "apt install gcc make autoconf automake libtool pkgconf; on macOS: "
            "brew install autoconf automake libtool pkgconf"
        )
    for file, place in sources.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / place)
    for command in (
        ["autoreconf", "--install"],
        ["./configure", "--quiet", "--disable-daemon", "--disable-dependency-tracking"],
        ["make", f"-j{os.cpu_count() or 1}", "libtosa.la"],
    ):
        subprocess.run(command, cwd=folder, env={"CFLAGS": "-O2", **os.environ}, check=True)
    return (folder / ".libs" / LIBRARY).resolve()


def platform_tag() -> str:
    """On macOS, Python's own may be `universal2`, but the library is for this machine alone."""
    if not MACOS:
        return sysconfig.get_platform().replace("-", "_")
    version = os.environ.get("MACOSX_DEPLOYMENT_TARGET") or platform.mac_ver()[0]
    return f"macosx_{version.split('.')[0]}_0_{platform.machine()}"


class Hook(BuildHookInterface):  # type: ignore[misc, type-arg, unused-ignore]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sources = find_sources(Path(self.root))
        included = build_data["force_include"]
        if self.target_name == "sdist":
            included.update({str(file): f"{IN_SDIST}/{place}" for file, place in sources.items()})
            return
        self.folder = tempfile.TemporaryDirectory()
        library = build_library(sources, Path(self.folder.name))
        if version == "editable":
            shutil.copy(library, Path(self.root, "tosad", LIBRARY))
            return
        included[str(library)] = f"tosad/{LIBRARY}"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_tag()}"
