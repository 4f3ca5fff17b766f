"""What a newcomer meets first: ./dev serve, and the installed units and configuration."""

import json
import os
import re
import subprocess

import pytest
from harness import BUILD, PATIENCE, SANITIZED, SOURCE

pytestmark = pytest.mark.skipif(SANITIZED, reason="these check scripts and files, not the binary")


def test_dev_serve_prints_curl_lines_that_work_as_pasted(tmp_path):
    command = [SOURCE / "dev", "serve", "--http=127.0.0.1:0", "--grpc=off", f"--store={tmp_path}"]
    environment = os.environ | {"BUILD": str(BUILD)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as dev:
        try:
            lines = (line for line in dev.stdout if line.startswith("curl "))
            dense, shapes = (
                json.loads(subprocess.check_output(["bash", "-c", next(lines)], cwd=tmp_path))
                for _ in range(2)
            )
        finally:
            dev.terminate()
        assert dev.wait(PATIENCE) == 0
    assert dense["outputs"]["y"]["data"] == [76, 51, 0]
    assert f'"classes": {json.dumps(shapes["classes"])}' in (SOURCE / "docs/cards.md").read_text()
    assert shapes["classes"][0]["label"] == "star"


def test_the_installed_files_follow_the_prefix_and_spare_the_operators_edits(serve, tmp_path):
    def make(*targets):
        # All of them, so that nothing is written elsewhere however the build was configured.
        folders = {"prefix": "", "bindir": "bin", "sysconfdir": "etc", "datadir": "", "docdir": ""}
        variables = [f"{name}={tmp_path / folder}" for name, folder in folders.items()]
        subprocess.run(["make", "-s", "-C", BUILD, *variables, *targets], check=True)

    make("install-data-local", "install-data-hook")
    unit = (tmp_path / "lib/systemd/system/tosad.service").read_text()
    assert f"\nExecStart={tmp_path}/bin/tosad serve" in unit

    conf = tmp_path / "etc/tosad/tosad.conf"
    every_example = re.sub(r"(?m)^#(?=\w)", "", conf.read_text())
    conf.write_text(every_example)
    serve("--config", conf).get("/models/shapes").expect(200)

    make("install-data-local")
    make("uninstall-local")
    assert conf.read_text() == every_example
