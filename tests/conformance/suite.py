#!/usr/bin/env python3
"""Generate Arm's TOSA conformance suite, operator by operator, and let Arm's tools judge tosad.

An operator's tests are generated once and then kept in the suite's folder, with the reference
model's results. Needs the PyPI package tosa-tools: 2026.11 for TOSA 1.0, or 2026.5 for the
block-scaled operators.
"""

import argparse
import contextlib
import functools
import io
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import sample
import tosad_sut

reference = tosad_sut.tool("runner.tosa_refmodel_compliance_sut_run")
tosa_verif_run_tests = tosad_sut.tool("runner.tosa_verif_run_tests")

TOOLS = Path(reference.__file__).parents[1]
GENERATOR = f"--generate-lib-path={TOOLS}/tosa_reference_model/libtosa_reference_generate_lib.so"
TOOL_PATHS = [
    f"--ref-model-path={TOOLS}/bin/tosa_reference_model",
    f"--schema-path={TOOLS}/bin/tosa.fbs",
    f"--flatc-path={TOOLS}/bin/flatc",
    GENERATOR,
]
VERSION = "1.0.2" if tosad_sut.PACKAGE else "1.1.0-draft"
CONFIG = json.loads((TOOLS / "conformance" / "cts-config_v1.0.json").read_text())
CONFIG.pop("$comment", None)


def all_operators():
    if VERSION != "1.0.2":
        return sorted(name for name in CONFIG if name.endswith("_block_scaled"))
    return sorted(name for name in CONFIG if CONFIG[name].get("from_version", "1.0") < "1.1")


def generate(operator, folder, jobs):
    """Lazy generation would be quicker, but it turns the graphs' constants into inputs."""
    partial, log = folder / "partial", folder / "generate.log"
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    command = [
        "tosa_verif_conformance_generator",
        f"--tosa-version={VERSION}",
        "--extension=all",
        f"--operators={operator}",
        "--output-type=binary",
        f"--build-directory={partial / 'build'}",
        f"--output-directory={partial}",
        f"--jobs={jobs}",
        *TOOL_PATHS,
    ]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with log.open("w") as out:
        run = subprocess.run(command, env=os.environ | {"PATH": path}, stdout=out, stderr=out)
    if run.returncode:
        sys.exit(f"{operator}: the generator failed; see {log}")
    (partial / "operators").rename(folder / "tests")
    shutil.rmtree(partial)


def generate_sample(operator, folder):
    options = [GENERATOR, f"--tosa-version={VERSION}"]
    if "random_const_inputs" in CONFIG[operator].get("support_for", []):
        options.append("--random-const-inputs")
    sample.generate(operator, folder, options)


def judge(tosad, test):
    """Returns why a test fails, or None.

    These are the steps of tosa_verif_run_tests, except that the reference model's results, which
    take most of the time, are kept from one run to the next.
    """
    settings = tosa_verif_run_tests.parseArgs(
        [f"--test={test}", f"--verify-path={TOOLS}/bin/tosa_verify", *TOOL_PATHS]
    )
    with contextlib.redirect_stdout(io.StringIO()):
        runner = tosad_sut.TosaSUTRunner(settings, tosad, test)
        runner.readyDataFiles()
        if runner.complianceMode and not any(test.glob(f"*.{reference.__name__}.npy")):
            model = reference.TosaSUTRunner(settings, [], test)
            model.testResult(*model.runTestGraph())
        result, message = runner.testResult(*runner.runTestGraph())
    passed = result in (runner.Result.EXPECTED_PASS, runner.Result.EXPECTED_FAILURE)
    return None if passed else f"{result.name}: {message}".strip()


def count_passes(tests, tosad, jobs):
    passes = 0
    with ProcessPoolExecutor(jobs) as pool:
        for test, fault in zip(
            tests, pool.map(functools.partial(judge, tosad), tests), strict=True
        ):
            if fault:
                print(f"FAIL {test}: {fault}", flush=True)
            passes += not fault
    return passes


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", help="such as conv2d; all by default")
    parser.add_argument("--suite", type=Path, required=True, help="where the tests are kept")
    parser.add_argument("--tosad", default="tosad", help="the program to judge")
    parser.add_argument("--isa", help="the highest level of kernels to use")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--sample", action="store_true", help="a few tests of each operator")
    parser.add_argument("--discard", action="store_true", help="delete an operator that passes")
    arguments = parser.parse_args()
    if unknown := set(arguments.operators) - set(all_operators()):
        parser.error(f"no tests for {' '.join(unknown)}; choose from {' '.join(all_operators())}")
    return arguments


def main():
    arguments = parse_arguments()
    tosad = [arguments.tosad, *([f"--isa={arguments.isa}"] if arguments.isa else [])]
    total = total_passes = 0
    for operator in arguments.operators or all_operators():
        folder = arguments.suite.resolve() / operator
        kept = folder / ("sample" if arguments.sample else "tests")
        if not kept.exists() and arguments.sample:
            generate_sample(operator, kept)
        elif not kept.exists():
            generate(operator, folder, arguments.jobs)
        tests = sorted(desc.parent for desc in kept.rglob("desc.json"))
        if not tests:
            sys.exit(f"{operator}: no test was generated")
        passes = count_passes(tests, tosad, arguments.jobs)
        print(f"{operator}: {passes} of {len(tests)} passed", flush=True)
        total += len(tests)
        total_passes += passes
        if arguments.discard and passes == len(tests):
            shutil.rmtree(folder)
    print(f"TOSA {VERSION}: {total_passes} of {total} passed")
    return int(total_passes < total)


if __name__ == "__main__":
    sys.exit(main())
