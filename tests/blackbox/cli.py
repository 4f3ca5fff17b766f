"""Runs the subcommands of the real binary, and holds what their tests and Python's share."""

import io
import subprocess

import graphs
import numpy as np
from harness import PATIENCE, SANITIZER_REPORT, SOURCE, TOSAD
from PIL import Image

EXAMPLES = SOURCE / "docs" / "examples"


def tosad(*arguments, status=0, says=(), **options):
    """Asserts the exit status and the words on standard error, and returns standard output."""
    command = [str(word) for word in [TOSAD, *arguments]]
    done = subprocess.run(command, capture_output=True, timeout=PATIENCE, **options)
    errors = done.stderr.decode(errors="replace")
    assert done.returncode == status and not SANITIZER_REPORT.search(errors), errors
    assert all(word in errors for word in says), errors
    return done.stdout.decode()


def put(path, content):
    """Saves bytes, text or an array, and returns the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, (bytes, str)):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    else:
        np.save(path, content)
    return path


def chain(names=("a", "b", "c"), dtype="INT32", shape=(1, 2, 3)):
    """Each tensor doubles the one before, from x on, at the source line of its own number."""
    operators = [
        graphs.operator("ADD", [before, before], [name]) | {"location": {"text": f"net.py:{line}"}}
        for line, (before, name) in enumerate(zip(["x", *names], names), 1)
    ]
    tensors = [graphs.tensor(name, dtype, shape) for name in ["x", *names]]
    return graphs.graph(graphs.block(operators, tensors, ["x"], [names[-1]]))


def unsigned():
    """y = x through RESCALE, both as UINT8 [1, 3]."""
    flags = {"input_unsigned": True, "scale32": True, "rounding_mode": "SINGLE_ROUND"}
    back = {"output_unsigned": True, "scale32": True, "rounding_mode": "SINGLE_ROUND"}
    operators = [
        graphs.operator("RESCALE", ["x", "one", "shift", "zero", "low"], ["signed"], **flags),
        graphs.operator("RESCALE", ["signed", "one", "shift", "low", "zero"], ["y"], **back),
    ]
    tensors = [graphs.tensor(name, "INT8", (1, 3)) for name in ["x", "signed", "y"]]
    tensors += [graphs.tensor("one", "INT32", [1], np.int32([1 << 30]))]
    constants = {"shift": 30, "zero": 0, "low": -128}
    tensors += [graphs.tensor(name, "INT8", [1], np.int8([n])) for name, n in constants.items()]
    return graphs.graph(graphs.block(operators, tensors, "x", "y"))


def picture(colour, kind="PNG", size=(6, 4), mode="RGB", **options):
    file = io.BytesIO()
    Image.new(mode, size, colour).save(file, kind, **options)
    return file.getvalue()


def colours():
    """A classifier: x, an INT8 picture [1, 2, 2, 3], gives each channel's largest value as y."""
    operators = [
        graphs.operator("REDUCE_MAX", ["x"], ["rows"], axis=1, nan_mode="PROPAGATE"),
        graphs.operator("REDUCE_MAX", ["rows"], ["y"], axis=2, nan_mode="PROPAGATE"),
    ]
    shapes = {"x": (1, 2, 2, 3), "rows": (1, 1, 2, 3), "y": (1, 1, 1, 3)}
    tensors = [graphs.tensor(name, "INT8", shape) for name, shape in shapes.items()]
    return graphs.graph(graphs.block(operators, tensors, "x", "y"))


BYTE = {"scale": 1 / 255, "zero_point": -128}
COLOURS_CARD = {
    "inputs": {"x": BYTE | {"picture": {"mean": [0], "std": [1]}}},
    "outputs": {"y": BYTE | {"labels": ["red, crimson", "green", "blue"]}},
}
STATE_CARD = {"state": {"b": "y"}}  # of graphs.binary, which then adds up its inputs


def growing_cache():
    """y = [cache, x], with an open length."""
    shapes = {"x": (1, 1), "cache": (1, -1), "y": (1, -1)}
    tensors = [graphs.tensor(name, "INT32", shape) for name, shape in shapes.items()]
    join = graphs.operator("CONCAT", ["cache", "x"], ["y"], axis=1)
    return graphs.graph(graphs.block([join], tensors, ["x", "cache"], "y"))
