"""A few tests of each operator from Arm's generator, the same each time."""

import logging
import math
import random

import tosad_sut

VALID, INVALID = 4, 1  # tests for each operator
MOST_ELEMENTS = 100_000
PROFILES = ["tosa-pro-int", "tosa-pro-fp"]
TYPES = ["bf16", "fp8e4m3", "fp8e5m2", "int16", "int4"]
FEATURES = ["controlflow", "doubleround", "dynamic", "fft", "variable"]
EXTENSIONS = [f"tosa-ext-{name}" for name in TYPES + FEATURES]


def has_usual_size(shape, kind):
    """The generator cannot make shapes of rank 0 disagree."""
    return math.prod(shape) <= MOST_ELEMENTS and (len(shape) > 0 or kind == "positive")


def choose(tests, count):
    """Of as many different types as there can be."""
    random.Random(0).shuffle(tests)
    return list({str(test.getArg("type")): test for test in tests}.values())[:count]


def generate(operator, folder, options):
    build = tosad_sut.tool("generator.tosa_verif_build_tests")
    build.logger.setLevel(logging.ERROR)
    settings = build.parseArgs([f"-o={folder}", "--tensor-dim-range=1,24", *options])
    generator = build.TosaTestGen(settings, build._get_tosa_version(settings.tosa_version_str))
    names = [n for n in generator.TOSA_OP_LIST if generator.getOperatorNameStr(n) == operator]
    for kind, count in ("positive", VALID), ("negative", INVALID):
        tests = [
            test
            for name in names
            for test in map(build.TosaTestSelect, generator.genOpTestList(name, testType=kind))
            if test.isSupported(PROFILES, EXTENSIONS)
            and all(has_usual_size(shape, kind) for shape in test.testArgs.shapeList)
        ]
        for test in choose(tests, count):
            generator.serializeTest(test.testArgs)
