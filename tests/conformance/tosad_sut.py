"""tosad as a system under test: `tosa_verif_run_tests --sut-module tosad_sut`.

The module's arguments are the program, which is `tosad` by default, and then its options, as in
`--sut-module-args tosad_sut:build/tosad tosad_sut:--isa=portable`.
"""

import importlib
import importlib.util
import subprocess

# Up to 2026.5, tosa-tools installs its packages at the top level.
PACKAGE = "tosa_tools." if importlib.util.find_spec("tosa_tools") else ""


def tool(name):
    return importlib.import_module(PACKAGE + name)


TosaTestRunner = tool("runner.tosa_test_runner").TosaTestRunner
Result = TosaTestRunner.TosaGraphResult

# Given a desc.json, tosad exits as the reference model does. Anything else, a crash included, must
# not pass for the refusal of an invalid graph.
RESULTS = {0: Result.TOSA_VALID, 1: Result.TOSA_UNPREDICTABLE, 2: Result.TOSA_ERROR}


class TosaSUTRunner(TosaTestRunner):
    def runTestGraph(self):  # noqa: N802
        program, *options = self.runnerArgs or ["tosad"]
        command = [program, "run", *options, self.descFile]
        run = subprocess.run(command, capture_output=True, text=True, errors="replace")
        return RESULTS.get(run.returncode, Result.OTHER_ERROR), run.stderr
