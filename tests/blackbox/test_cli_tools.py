"""tosad compare, inspect and bench, and the conventions of every command."""

import functools
import json
import re

import graphs
import numpy as np
import pytest
from cli import chain, put, tosad
from harness import CORPUS

X = np.arange(6).reshape(1, 2, 3)


@pytest.mark.parametrize("command", ["run", "compare", "inspect", "bench"])
def test_conventions(command):
    assert f"\n  {command} " in tosad("--help")
    assert tosad(command, "--help").startswith(f"Usage: tosad {command} ")
    assert tosad(command, "--version") == tosad("--version")
    tosad(command, status=2, says=["GRAPH"])
    tosad(command, "--nonsense", status=2, says=["--nonsense"])
    tosad(command, "graph", "--isa", "z80", status=2, says=["z80"])


def test_top_level():
    assert re.fullmatch(r"tosad \d+\.\d+\.\d+\n", tosad("--version"))
    tosad(status=2, says=["Usage"])
    tosad("rnu", status=2, says=["rnu"])


def comparison(folder, graph, x=X):
    files = put(folder / "graph.json", graph), put(folder / "x.npy", x)
    return functools.partial(tosad, "compare", *files, "--against", folder / "dump")


def test_compare_takes_a_variables_dump_for_its_last_value(tmp_path):
    compare = comparison(tmp_path, graphs.accumulator(), np.int32([7]))
    put(tmp_path / "dump/total.npy", np.int32([7]))
    put(tmp_path / "dump/before.npy", np.int32([0]))
    assert compare() == "all 2 dumped tensors agree\n"


def test_compare_names_the_first_operator_that_differs(tmp_path, daemon):
    compare = comparison(tmp_path, chain(["z/first", "m", "a"]))
    put(tmp_path / "dump/z_first.npy", 2 * X.ravel())
    put(tmp_path / "dump/m.npy", 4 * X[0])
    put(tmp_path / "dump/stray.npy", X)
    assert compare(says=["stray.npy"]) == "all 2 dumped tensors agree\n"

    wrong = 4 * X + [[[0, 1, 0], [0, 0, -3]]]
    put(tmp_path / "dump/m.npy", wrong)
    put(tmp_path / "dump/a.npy", 2 * wrong)
    assert compare(status=1).splitlines() == [
        "operator 1, ADD, differs",
        "  location: net.py:2",
        "  tensor: m, INT32 [1, 2, 3]",
        "  2 of 6 elements differ; the largest error is 3 at [0, 1, 2]: expected 20, dumped 17",
        "2 of 3 dumped tensors differ; 1 agree before the first",
    ]
    assert compare("--url", daemon.url, status=1) == compare(status=1)
    found = json.loads(compare("--json", "--atol", "3", status=1))["differences"]
    assert [(d["tensor"], d["count"], d["at"]) for d in found] == [("a", 1, [0, 1, 2])]


def test_compare_allows_floats_their_rounding_and_no_more(tmp_path):
    x = np.float32([[[0, 1, np.nan], [np.inf, 4, 5]]])
    compare = comparison(tmp_path, chain("a", "FP32"), x)
    put(tmp_path / "dump/a.npy", 2 * x + 1e-5)
    compare()
    compare("--rtol", "0", status=1)
    put(tmp_path / "dump/a.npy", np.nan_to_num(2 * x, posinf=np.inf))
    assert "expected NaN, dumped 0.0" in compare(status=1)


def test_compare_tells_trouble_from_differences(tmp_path):
    compare = comparison(tmp_path, chain())
    compare(status=2, says=["dump"])
    put(tmp_path / "dump/other.npy", X)
    compare(status=2, says=["no TENSOR.npy"])
    put(tmp_path / "dump/a.npy", b"garbage")
    compare(status=2, says=["a.npy"])
    put(tmp_path / "dump/a.npy", 2 * X.T)
    assert "the dump has shape [3, 2, 1]" in compare(status=1)


@pytest.mark.skipif(not CORPUS.is_dir(), reason="needs the corpus")
def test_compare_finds_one_wrong_element_in_a_network(tmp_path):
    files = [CORPUS / "models/resnet18_int8" / name for name in ("test.tosa", "input.npy")]
    tosad("run", *files, "--intermediates", "-o", tmp_path)
    operators = json.loads(tosad("inspect", files[0], "--json"))["operators"]
    convolutions = [op["outputs"][0]["name"] for op in operators if op["name"] == "CONV2D"]
    name = convolutions[len(convolutions) // 2]
    dump = np.load(tmp_path / f"{name}.npy")
    dump[0, 3, 4, 5] += 1
    np.save(tmp_path / f"{name}.npy", dump)
    (found,) = json.loads(tosad("compare", *files, "--against", tmp_path, "--json", status=1))[
        "differences"
    ]
    assert (found["tensor"], found["count"], found["at"]) == (name, 1, [0, 3, 4, 5])


def test_inspect(tmp_path):
    graph = put(tmp_path / "graph.json", chain(["a", "\x1b[2J"], shape=(-1, 3)))
    text = tosad("inspect", graph, "--operators")
    assert "PRO-INT" in text and "[-1, 3]" in text and "net.py:2" in text and "\x1b" not in text
    facts = json.loads(tosad("inspect", graph, put(tmp_path / "x.npy", X[0]), "--json"))
    assert facts["inputs"] == [{"name": "x", "dtype": "INT32", "shape": [-1, 3]}]
    assert facts["operator_counts"] == {"ADD": 2} and facts["level"] == "8K"
    assert facts["plan"]["inputs"][0]["shape"] == [2, 3] and facts["plan"]["steps"]
    tosad("inspect", put(graph, graphs.binary("ADD", "INT8")), status=1, says=["ADD", "INT8"])


def test_bench(tmp_path):
    graph = put(tmp_path / "graph.json", chain())
    options = "--runs=5", "--threads=2", "--isa=portable", "--plain", "--profile"
    facts = json.loads(tosad("bench", graph, put(tmp_path / "x.npy", X), *options, "--json"))
    assert (facts["runs"], facts["threads"], facts["isa"]) == (5, 2, "portable")
    assert 0 < facts["min_ms"] <= facts["median_ms"] <= facts["p99_ms"]
    assert [(s["operators"], s["shape"]) for s in facts["steps"]] == [("ADD", [1, 2, 3])] * 3
    assert "GMAC/s" in tosad("bench", graph, *options)
    tosad("bench", graph, put(tmp_path / "x.npy", [X, X]), status=1, says=["batch of 2"])
