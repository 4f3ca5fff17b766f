#!/usr/bin/env python3
"""Generate Arm's TOSA conformance suite, operator by operator, and let Arm's tools judge tosad.

An operator's tests are generated once and then kept in the suite's folder, with the report of
their last run. Needs the PyPI package tosa-tools.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import tosa_tools

TOOLS = Path(tosa_tools.__path__[0])
SUT = "tosad_sut"
VERSION = "1.0.2"


def all_operators():
    config = json.loads((TOOLS / "conformance" / "cts-config_v1.0.json").read_text())
    del config["$comment"]
    return sorted(name for name in config if config[name].get("from_version", "1.0") < "1.1")


def run_tool(log, *command):
    """Runs one of Arm's programs, which finds the others and our module by the environment."""
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(Path(__file__).resolve().parent),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    with log.open("w") as out:
        return subprocess.run(command, env=environment, stdout=out, stderr=out).returncode


def generate(operator, folder, jobs):
    """Lazy generation would be quicker, but it turns the graphs' constants into inputs."""
    partial, log = folder / "partial", folder / "generate.log"
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    if run_tool(
        log,
        "tosa_verif_conformance_generator",
        f"--tosa-version={VERSION}",
        "--extension=all",
        f"--operators={operator}",
        "--output-type=binary",
        f"--build-directory={partial / 'build'}",
        f"--output-directory={partial}",
        f"--jobs={jobs}",
    ):
        sys.exit(f"{operator}: the generator failed; see {log}")
    (partial / "operators").rename(folder / "tests")
    shutil.rmtree(partial)


def judge(folder, tosad, options, jobs):
    """Returns the folders of the tests that passed."""
    report, log = folder / "report.xml", folder / "run.log"
    report.unlink(missing_ok=True)
    run_tool(
        log,
        "tosa_verif_run_tests",
        "--recursive",
        f"--test={folder / 'tests'}",
        f"--sut-module={SUT}",
        "--sut-module-args",
        *(f"{SUT}:{word}" for word in [tosad, *options]),
        # The programs themselves: those on the PATH start a Python for each test.
        f"--ref-model-path={TOOLS / 'bin' / 'tosa_reference_model'}",
        f"--verify-path={TOOLS / 'bin' / 'tosa_verify'}",
        f"--xunit-file={report}",
        f"--jobs={jobs}",
        "--no-color",
    )
    if not report.exists():
        sys.exit(f"Arm's runner wrote no report; see {log}")
    cases = ElementTree.parse(report).iterfind(f"testsuite[@name='{SUT}']/testcase")
    return {Path(case.get("name")) for case in cases if len(case) == 0}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", help="such as conv2d; all by default")
    parser.add_argument("--suite", type=Path, required=True, help="where the tests are kept")
    parser.add_argument("--tosad", default="tosad", help="the program to judge")
    parser.add_argument("--isa", help="the highest level of kernels to use")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--generate-only", action="store_true")
    parser.add_argument("--discard", action="store_true", help="delete an operator that passes")
    arguments = parser.parse_args()
    if unknown := set(arguments.operators) - set(all_operators()):
        parser.error(f"no tests for {' '.join(unknown)}; choose from {' '.join(all_operators())}")
    return arguments


def main():
    arguments = parse_arguments()
    options = [f"--isa={arguments.isa}"] if arguments.isa else []
    total = passes = 0
    for operator in arguments.operators or all_operators():
        folder = arguments.suite.resolve() / operator
        if not (folder / "tests").exists():
            generate(operator, folder, arguments.jobs)
        if arguments.generate_only:
            continue
        tests = {desc.parent for desc in (folder / "tests").rglob("desc.json")}
        failed = tests - judge(folder, arguments.tosad, options, arguments.jobs)
        for test in sorted(failed):
            print(f"FAIL {test}")
        print(f"{operator}: {len(tests) - len(failed)} of {len(tests)} passed", flush=True)
        total += len(tests)
        passes += len(tests) - len(failed)
        if arguments.discard and not failed:
            shutil.rmtree(folder)
    if not arguments.generate_only:
        print(f"TOSA {VERSION}: {passes} of {total} passed")
    return int(passes < total)


if __name__ == "__main__":
    sys.exit(main())
