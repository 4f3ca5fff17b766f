"""libtosa as others get it: installed under a prefix, and inside a wheel."""

import os
import re
import subprocess
import sys

import graphs
import pytest
from cli import EXAMPLES, put, tosad
from harness import BUILD, SANITIZED, SOURCE

pytestmark = pytest.mark.skipif(SANITIZED, reason="users link the plain library")


def call(*command, cwd=None, **variables):
    words, environment = [str(word) for word in command], os.environ | variables
    return subprocess.run(
        words, cwd=cwd, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def test_the_manuals_c_program_builds_with_pkg_config(tmp_path):
    root = tmp_path / "root"
    targets = ["install-libLTLIBRARIES", "install-tosaincludeHEADERS", "install-pkgconfigDATA"]
    call("make", "-s", "-C", BUILD, *targets, f"DESTDIR={root}")
    (description,) = root.rglob("tosa.pc")
    flags = call("pkg-config", "--cflags", "--libs", description, PKG_CONFIG_SYSROOT_DIR=str(root))
    program = re.search(r"```c\n(.*?)```", (SOURCE / "docs/library.md").read_text(), re.DOTALL)[1]
    call("cc", "-Wall", "-Werror", put(tmp_path / "top.c", program), *flags.split(), cwd=tmp_path)

    files = EXAMPLES / "shapes.tosa", EXAMPLES / "shapes-input.npy"
    best = call(tmp_path / "a.out", *files, LD_LIBRARY_PATH=str(description.parents[1]))
    assert best.split() == tosad("run", *files, "--top=1").split()[:1]


def test_a_wheel_built_from_the_sdist_runs_on_its_own(tmp_path):
    build = sys.executable, "-m", "hatchling", "build", "-d", tmp_path, "-t"
    call(*build, "sdist", cwd=SOURCE / "lib/python")
    (sdist,) = tmp_path.glob("*.tar.gz")
    call("tar", "xf", sdist, cwd=tmp_path)
    call(*build, "wheel", cwd=str(sdist).removesuffix(".tar.gz"), CFLAGS="-O0")
    (wheel,) = tmp_path.glob("*-py3-none-linux_*.whl")
    call(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "-t",
        "site",
        wheel,
        cwd=tmp_path,
    )

    assert (tmp_path / "site/tosad/py.typed").exists()
    script = (
        "import sys, tosad; print(tosad.__version__, tosad.Model(sys.argv[1]).run([1] * 4)['y'])"
    )
    graph = put(tmp_path / "graph.json", graphs.add_constant(2))
    said = call(sys.executable, "-c", script, graph, cwd=tmp_path / "site")
    assert said == f"{wheel.name.split('-')[1]} [[3 3 3 3]]\n"
