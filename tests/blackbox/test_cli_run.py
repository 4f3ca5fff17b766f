"""tosad run. A test that takes `run` goes both ways: in the process, and on a daemon."""

import contextlib
import functools
import json
import os
import pty
import socket
import subprocess
import time

import graphs
import numpy as np
import pytest
from cli import EXAMPLES, chain, put, tosad, unsigned
from harness import TOSAD

SCORES = np.int8([[5, 1, 0], [0, 7, 2], [3, 9, 4], [0, 0, 1]])


@pytest.fixture(params=["local", "remote"])
def run(request, daemon, tmp_path):
    url = ["--url", daemon.url] if request.param == "remote" else []
    return functools.partial(tosad, "run", *url, cwd=tmp_path)


@pytest.fixture
def classifier(tmp_path):
    return put(tmp_path / "classifier.json", graphs.identity("INT8", (1, 3)))


def test_inputs_go_by_name_or_order_in_any_form(run, tmp_path):
    graph = put(tmp_path / "sub.json", graphs.binary("SUB"))
    a = np.arange(6).reshape(2, 3)
    put(tmp_path / "a=1.npy", np.asfortranarray(a.astype(">f8")))
    put(tmp_path / "b.bin", np.full(6, 10, "<i4").tobytes())
    put(tmp_path / "b.json", json.dumps({"type": "int32", "data": [10] * 6}))
    put(tmp_path / "all.json", json.dumps({"inputs": [a.tolist(), [10] * 6]}).encode("utf-16"))
    for inputs in (["a=1.npy", "b.bin"], ["b.json", "a=a=1.npy"], ["all.json"]):
        run(graph, *inputs, "-o", "new/out")
        y = np.load(tmp_path / "new/out/y.npy")
        assert y.dtype == np.int32 and np.array_equal(y, a - 10)
    assert run(graph, "all.json") == "y: INT32 [2, 3]\n  -10, -9, -8, -7, -6, -5\n"
    assert json.loads(run(graph, "all.json", "--json"))["outputs"]["y"]["data"][0] == -10


def test_mistakes_are_named(run, tmp_path, classifier):
    put(tmp_path / "big.npy", [[1, 2, 3], [4, 300, 6]])
    put(tmp_path / "half.npy", [[0.5, 1, 2]])
    run(classifier, "big.npy", status=1, says=["big.npy", "sample 1", "300 at index 1"])
    run(classifier, "half.npy", status=1, says=["quantized"])
    run(classifier, "z=half.npy", status=1, says=['no input "z"'])
    run(classifier, "absent.npy", status=1, says=["absent.npy", "No such file"])
    run(classifier, status=1, says=['"x"', "missing"])
    run(put(tmp_path / "bad.tosa", "{ regions: ["), status=1, says=["bad.tosa", "line 1"])
    run(classifier, "--top", "0", status=2, says=["--top"])
    put(tmp_path / "huge.npy", np.full((3, 1, 2, 3), [[[[0]]], [[[2**30]]], [[[0]]]]))
    run(put(tmp_path / "chain.json", chain()), "huge.npy", status=1, says=["sample 1", "ADD"])


def test_stacks_and_folders(run, tmp_path, classifier):
    run(classifier, put(tmp_path / "stack.npy", SCORES), "-o", "out")
    assert np.array_equal(np.load(tmp_path / "out/y.npy"), SCORES)
    for i, row in enumerate(SCORES):
        put(tmp_path / f"set/{i}.npy", row[None])
    put(tmp_path / "set/._0.npy", b"left by a Mac")
    run(classifier, "set", "-o", "out")
    assert np.array_equal([np.load(tmp_path / f"out/{i}/y.npy")[0] for i in range(4)], SCORES)
    lines = run(classifier, "set/", "--json").splitlines()
    assert [json.loads(line)["file"] for line in lines] == [f"{i}.npy" for i in range(4)]


def test_open_dimensions_follow_each_sample(run, tmp_path):
    graph = put(tmp_path / "open.json", chain(shape=(-1, -1)))
    for i in range(1, 5):
        put(tmp_path / f"set/{i}.npy", np.ones((i, 2), int))
    run(graph, "set", "-o", "out")
    assert np.array_equal(np.load(tmp_path / "out/3/c.npy"), np.full((3, 2), 8))


def test_intermediates_stay_in_their_folder(run, tmp_path):
    names = ["../up", '"data":[,%', "é" * 200, "last"]
    graph = put(tmp_path / "chain.json", chain(names))
    put(tmp_path / "x.npy", np.ones((1, 2, 3), int))
    run(graph, "x.npy", "--intermediates", "-o", "out")
    assert sorted(np.load(f).max() for f in (tmp_path / "out").iterdir()) == [2, 4, 8, 16]
    assert np.load(tmp_path / "out/%2E.%2Fup.npy").max() == 2
    answer = json.loads(run(graph, "x.npy", "--outputs", r'last,"data":[\,%', "--json"))
    assert list(answer["outputs"]) == [names[3], names[1]]


def test_scales_take_floats_in_and_out(run, tmp_path, classifier):
    put(tmp_path / "x.npy", np.float32([[0.26, -1, 1000]]))
    run(classifier, "x.npy", "--input-scale", "0.5,-3", "--output-scale", "y=0.25,1", "-o", ".")
    y = np.load(tmp_path / "y.npy")
    assert y.dtype == np.float32 and y.tolist() == [[-0.75, -1.5, 31.5]]
    run(classifier, "x.npy", "--input-scale", "0.5,128", status=1, says=["zero point", "INT8"])
    run(classifier, "x.npy", "--input-scale", "0,5", status=2, says=["SCALE"])


def test_top_classes_and_accuracy(run, tmp_path, classifier):
    put(tmp_path / "labels.txt", "cat\nsea lion\nowl\n")
    put(tmp_path / "one.npy", SCORES[2:3])
    assert (
        run(classifier, "one.npy", "--top=2", "--labels=labels.txt")
        == "1\t9\tsea lion\n2\t4\towl\n"
    )
    put(tmp_path / "stack.npy", SCORES)
    for i, row in enumerate(SCORES):
        put(tmp_path / f"set/{i + 8}.npy", row[None])
    put(tmp_path / "truth.npy", [0, 1, 2, 1])
    put(tmp_path / "truth.txt", "0\r\nsea lion\r\n2.0\r\n1\r\n\r\n")
    put(tmp_path / "named.csv", 'file,class\n11.png,1\n"9.png","sea lion"\n8.png,0\n10.png,owl\n')
    want = "top-1 accuracy: 50.00% (2 of 4)\ntop-2 accuracy: 75.00% (3 of 4)\n"
    for case in ("stack.npy truth.npy", "stack.npy truth.txt", "set truth.txt", "set named.csv"):
        inputs, truth = case.split()
        assert run(classifier, inputs, "--top=2", "--labels=labels.txt", "--truth", truth) == want
    answer = json.loads(run(classifier, "stack.npy", "--truth", "truth.npy", "--json"))
    assert answer["top1_accuracy"] == 0.5
    assert answer["samples"][2] == {"sample": 2, "top": [{"class": 1, "score": 9}], "truth": 2}
    run(classifier, "one.npy", "--truth", "truth.npy", status=1, says=["4 classes", "1 samples"])


def test_the_first_sample_that_fails_is_named(run, tmp_path):
    """The later ones fail sooner."""
    graph = put(tmp_path / "chain.json", chain(shape=(1, 300, 300)))
    x = np.zeros((6, 300, 300), np.int32)
    x[1, -1, -1], x[2:] = 2**28, 2**30
    run(graph, put(tmp_path / "x.npy", x), "--threads=6", status=1, says=["sample 1:"])
    for i in range(6):
        put(tmp_path / f"set/{i}.npy", x[i : i + 1] if i < 2 else b"")
    run(graph, "set", "--threads=6", status=1, says=["1.npy:", "ADD"])


def test_threads_share_one_large_sample(tmp_path):
    graph = put(tmp_path / "chain.json", chain(shape=(1, 1000, 1000)))
    x = np.arange(10**6, dtype=np.int32).reshape(1, 1000, 1000)
    tosad("run", graph, put(tmp_path / "x.npy", x), "--threads=3", "-o", tmp_path)
    assert np.array_equal(np.load(tmp_path / "c.npy"), 8 * x)


def test_a_picture_as_an_array_of_bytes(run, tmp_path):
    """It has no batch axis, and its numbers are real ones."""
    graph = put(tmp_path / "picture.json", graphs.identity("INT8", (1, 2, 1, 3)))
    put(tmp_path / "x.npy", np.uint8([[[0, 10, 20]], [[30, 40, 100]]]))
    text = run(graph, "x.npy", "--input-scale=1,-128", "--outputs=y,y", "--json")
    assert text.count('"y"') == 1
    assert json.loads(text)["outputs"]["y"]["data"] == [-128, -118, -108, -98, -88, -28]


def describe(folder, graph, x, **more):
    put(folder / "test.json", graph)
    put(folder / "in.npy", x)
    names = {"ifm_name": ["x"], "ifm_file": ["in.npy"], "ofm_name": ["y"], "ofm_file": ["out.npy"]}
    return put(folder / "desc.json", json.dumps({"tosa_file": "test.json"} | names | more))


def test_desc_writes_arms_files(run, tmp_path):
    folder = tmp_path / "case"
    run(describe(folder, unsigned(), np.int8([[-18, 0, 5]])))
    out = np.load(folder / "out.npy")
    assert out.dtype == np.int8 and out.tolist() == [[-18, 0, 5]]
    run(folder / "test.json", folder / "in.npy", status=1, says=["-18", "UINT8"])
    run(describe(folder, graphs.identity("BF16", [1]), np.float32([1.5])), "-o", "elsewhere")
    out = np.load(tmp_path / "elsewhere/out.npy")
    assert out.dtype == "V2" and out.tobytes() == b"\xc0\x3f"


def test_desc_writes_variables_as_the_run_leaves_them(run, tmp_path):
    variables = {"variable_name": ["total"], "variable_file": ["state.npy"]}
    run(describe(tmp_path, graphs.accumulator(), np.int32([7]), **variables), "--intermediates")
    assert [np.load(tmp_path / f"{name}.npy")[0] for name in ("before", "out", "state")] == [
        0,
        7,
        7,
    ]


def test_desc_starts_variables_from_their_files(tmp_path):
    variables = {"variable_name": ["total"], "variable_file": ["state.npy"]}
    desc = describe(tmp_path, graphs.accumulator(), np.int32([7]), **variables)
    flag = "--initialize_variable_tensor_from_numpy"
    tosad("run", desc, flag, "1", status=3, says=["state.npy"])
    for options, total in (([], 107), ([flag, "0"], 7)):
        put(tmp_path / "state.npy", np.int32([100]))
        tosad("run", desc, *options)
        assert np.load(tmp_path / "out.npy") == np.load(tmp_path / "state.npy") == total
    put(tmp_path / "state.npy", np.int32([1, 2]))
    tosad("run", desc, status=3, says=["state.npy"])


@pytest.mark.parametrize("saved", [None, "", "[]", "{}", '{"tosa_fi', b"\xff\xfe\0\xd8"])
def test_an_unreadable_desc_gets_no_verdict(tmp_path, saved):
    desc = tmp_path / "desc.json"
    tosad("run", desc if saved is None else put(desc, saved), status=3, says=["desc.json"])


def test_a_strict_run_checks_what_reaches_no_output(run, tmp_path):
    desc = describe(tmp_path, chain(["y", "unused", "z"]), np.full((1, 2, 3), 2**29))
    run(desc, status=1, says=["ADD"])
    run("test.json", "in.npy", "--outputs=y")
    run("test.json", "in.npy", "--outputs=y", "--strict", status=1, says=["ADD"])


def test_desc_gives_arms_verdict(run, tmp_path):
    run(describe(tmp_path, chain("y"), np.full((1, 2, 3), 2**30)), status=1, says=["ADD"])
    run(describe(tmp_path, chain("y", "INT8"), np.ones((1, 2, 3))), status=2, says=["ADD"])
    run(describe(tmp_path, chain("y"), np.ones(5)), status=3, says=["in.npy"])
    assert not (tmp_path / "out.npy").exists()


def test_a_served_name_with_a_token_on_a_unix_socket(serve, tmp_path, classifier):
    token = put(tmp_path / "token", "a-secret-of-some-length\r\n")
    url = serve("--token-file", token, "--http", f"unix:{tmp_path}/s", f"net={classifier}").http
    run = functools.partial(tosad, "run", "--url", url, "--top=1")
    inputs = put(tmp_path / "x.npy", SCORES[:1])
    assert run("net", inputs, "--token-file", token) == "0\t5\n"
    assert run(classifier, inputs, env=os.environ | {"TOSAD_TOKEN": token.read_text()}) == "0\t5\n"
    run("net", inputs, status=1, says=["401"])
    run("other", inputs, "--token-file", token, status=1, says=["other", "404"])


def test_no_daemon_at_the_url(classifier):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"127.0.0.1:{reserved.getsockname()[1]}"
        tosad("run", classifier, "--url", url, status=1, says=[url, "connect"])


def test_progress_shows_on_a_terminal(tmp_path, classifier):
    """The first sample is a pipe, so the run lasts as long as the test wants."""
    put(tmp_path / "set/1.npy", SCORES[:1])
    os.mkfifo(tmp_path / "set/0.bin")
    ours, theirs = pty.openpty()
    command = [TOSAD, "run", classifier, tmp_path / "set", "--threads=1", "--top=1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs) as process:
        os.close(theirs)
        with open(tmp_path / "set/0.bin", "wb") as pipe:
            time.sleep(0.15)
            pipe.write(b"\1\2\3")
        assert process.stdout.read() == b"0.bin\t2\t3\n1.npy\t0\t5\n"
    with contextlib.closing(open(ours, "rb", buffering=0)) as terminal:
        assert b"1/2 files" in terminal.read(1000)


def test_the_example_classifier():
    labels = EXAMPLES / "shapes-labels.txt"
    files = EXAMPLES / "shapes.tosa", EXAMPLES / "shapes-input.npy"
    best = tosad("run", *files, "--labels", labels)
    assert best == tosad("run", *files, "--labels", labels, "--plain")
    assert best.splitlines()[0].split("\t")[2] in labels.read_text().splitlines()
