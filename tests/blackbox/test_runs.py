"""REST: the forms of a run's inputs and answers, its query, and its errors."""

import io
import subprocess

import graphs
import numpy as np
import pytest
from harness import form, npy

RAW = {"Content-Type": "application/octet-stream"}
CURL = {"Content-Type": "application/x-www-form-urlencoded"}
A = np.arange(6, dtype="<i4").reshape(2, 3)
B = 10 * A


@pytest.fixture(scope="module")
def add(daemon):
    return f"/models/{daemon.upload(graphs.binary())}/run"


@pytest.fixture(scope="module")
def echo(daemon):
    return f"/models/{daemon.upload(graphs.identity())}/run"


def result(reply):
    y = reply.expect(200).json["outputs"]["y"]
    return np.reshape(y["data"], y["shape"]).tolist()


def test_json(daemon, add):
    reply = daemon.post(add, {"inputs": {"b": B.tolist(), "a": A.ravel().tolist()}}, CURL)
    assert reply.expect(200).json == {
        "model": add.split("/")[2],
        "outputs": {"y": {"dtype": "INT32", "shape": [2, 3], "data": [0, 11, 22, 33, 44, 55]}},
    }


def test_non_finite_numbers_stay_json(daemon):
    model = daemon.upload(graphs.identity("FP32", [4]))
    reply = daemon.post(f"/models/{model}/run", b'{"inputs": [[NaN, "Infinity", -Infinity, 0.1]]}')
    assert result(reply) == ["NaN", "Infinity", "-Infinity", "0.1"]


def test_raw(daemon, add):
    headers = {"Content-Type": "Application/Octet-Stream; charset=binary"}
    assert result(daemon.post(add, A.tobytes() + B.tobytes(), headers)) == (A + B).tolist()
    daemon.post(add, A.tobytes(), RAW).expect(400, "24", "48")


@pytest.mark.parametrize("headers", [{"Content-Type": "application/x-npy"}, CURL, RAW, {}])
def test_npy(daemon, echo, headers):
    array = np.asfortranarray(A.astype(">i8"))
    assert result(daemon.post(echo, npy(array), headers)) == A.tolist()


def test_a_npy_header_is_never_taken_for_values(daemon):
    open_rows = daemon.upload(graphs.identity("INT32", (-1, 4)))
    assert result(daemon.post(f"/models/{open_rows}/run", npy([[1, 2, 3, 4]]), RAW)) == [
        [1, 2, 3, 4]
    ]


def test_raw_values_may_look_like_a_npy_file(daemon):
    values = npy(np.int8([1, 2]))
    model = daemon.upload(graphs.identity("INT8", [len(values)]))
    assert (
        result(daemon.post(f"/models/{model}/run", values, RAW))
        == np.frombuffer(values, "i1").tolist()
    )


def test_a_form_from_curl(daemon, tmp_path):
    name = 'in "%41" \u00e9/0:1'
    model = daemon.upload(graphs.identity(x=name))
    np.save(tmp_path / "a.npy", A)
    command = ["curl", "-sS", "--noproxy", "*", "-H", "Accept: application/octet-stream"]
    command += ["-F", f"{name}=@{tmp_path}/a.npy", f"{daemon.url}/models/{model}/run"]
    assert subprocess.run(command, capture_output=True, check=True).stdout == A.tobytes()


def test_a_form_in_other_spellings(daemon, add):
    body = b'preamble\r\n--a;b\r\ncontent-disposition: form-data; filename="; name=a"; name=b\r\n'
    body += b"\r\n" + npy(B) + b'\r\n--a;b \r\nContent-Type: x; name="b"\r\n'
    body += b'Content-Disposition: form-data; NAME="a"\r\n\r\n' + npy(A) + b"\r\n--a;b--"
    headers = {"Content-Type": 'multipart/form-data; charset=utf-8; boundary="a;b"'}
    assert result(daemon.post(add, body, headers)) == (A + B).tolist()


def test_bad_forms(daemon, add):
    daemon.post(add, *form({"a": npy(A)})).expect(400, "b")
    daemon.post(add, *form({"a": npy(A), "c": npy(B)})).expect(400, "c")
    daemon.post(add, *form({"a": b"a.npy"})).expect(400, "'a'", "=@")
    daemon.post(add, *form({"a": npy(A)[:20]})).expect(400, "'a'")
    daemon.post(add, npy(A)).expect(400, "has 2", "-F")
    body, headers = form({"a": npy(A), "b": npy(B)})
    daemon.post(add, body, {"Content-Type": "multipart/form-data"}).expect(400, "boundary")
    daemon.post(add, body.replace(b" name=", b" nome="), headers).expect(400, "no name")
    for size in range(0, len(body) - 2, 7):
        daemon.post(add, body[:size], headers).expect(400)


def test_curls_lossy_flag_gets_a_hint(daemon, echo):
    mangled = npy(A).split(b"\0")[0]
    daemon.post(echo, mangled, CURL).expect(400, "--data-binary")
    assert "curl" not in daemon.post(echo, b'{"inputs": [}').expect(400, "column").json["error"]


def test_binary_answers(daemon, add):
    body = {"inputs": [A.tolist(), B.tolist()]}

    def ask(accept, expected):
        reply = daemon.post(add, body, {"Accept": accept}).expect(200)
        assert reply.headers["Content-Type"] == f"application/{expected}"
        return reply

    raw = ask("application/octet-stream", "octet-stream")
    assert (raw.body, raw.headers["X-Model-Id"]) == ((A + B).tobytes(), add.split("/")[2])
    single = np.load(io.BytesIO(ask("*/*, application/x-npy", "x-npy").body))
    assert (single.dtype, single.tolist()) == (np.int32, (A + B).tolist())
    archive = np.load(io.BytesIO(ask("application/json;q=0.5,application/x-npz", "x-npz").body))
    assert archive["y"].tolist() == (A + B).tolist()
    ask("text/html, application/x-npy; q=0", "json")


def test_batches(daemon):
    path = f"/models/{daemon.upload(graphs.add_constant(1))}/run"
    x = np.arange(12, dtype="<i4").reshape(3, 4)
    assert result(daemon.post(path, {"inputs": [x.tolist()]})) == (x + 1).tolist()
    assert result(daemon.post(path, npy(x[:, None]))) == (x[:, None] + 1).tolist()
    assert result(daemon.post(path + "?batch=3", x.tobytes(), RAW)) == (x + 1).tolist()
    daemon.post(path, x.tobytes(), RAW).expect(400, "batch")
    x[2, 1] = 2**31 - 1
    daemon.post(path, npy(x)).expect(422, "sample 2", "ADD")


def test_chosen_outputs(daemon):
    tensors = [graphs.tensor(name, "INT32", [1]) for name in ["x", "m", "a,b c", "y"]]
    operators = [
        graphs.operator("ADD", [source, "x"], [target])
        for source, target in [("x", "m"), ("m", "a,b c"), ("a,b c", "y")]
    ]
    model = daemon.upload(graphs.graph(graphs.block(operators, tensors, "x", "y")))
    assert daemon.run(model, [1], "outputs=m") == {"m": [2]}
    assert list(daemon.run(model, [1], "outputs=y%2Cm").items()) == [("y", [4]), ("m", [2])]
    assert daemon.run(model, [1], "output=a,b+c&outputs=m") == {"a,b c": [3], "m": [2]}
    assert daemon.run(model, [1], "outputs=*") == {"m": [2], "a,b c": [3], "y": [4]}
    path, body = f"/models/{model}/run?outputs=", {"inputs": [1]}
    daemon.post(path + "nothing", body).expect(400, "nothing")
    daemon.post(path + "m,y", body, {"Accept": "application/x-npy"}).expect(400, "x-npz")


def test_strict(daemon):
    model = daemon.upload(graphs.binary("LOGICAL_LEFT_SHIFT", "INT8", [1]))
    assert daemon.run(model, [1, 9], "strict=0") == {"y": [0]}
    reply = daemon.post(f"/models/{model}/run?strict=1", {"inputs": [1, 9]})
    assert reply.expect(422, "LOGICAL_LEFT_SHIFT").json["code"] == "unpredictable"


def test_profile(daemon, add):
    body = {"inputs": [A.tolist(), B.tolist()]}
    reply = daemon.post(add + "?profile=1", body)
    assert result(reply) == (A + B).tolist()
    (step,) = (step for step in reply.json["profile"] if step["operators"] == "ADD")
    assert step["output"] == "y" and step["ms"] >= 0
    daemon.post(add + "?profile", body, {"Accept": "application/x-npy"}).expect(400, "JSON")


def test_deadline(daemon):
    path = f"/models/{daemon.upload(graphs.countdown())}/run"
    assert result(daemon.post(path, {"inputs": [7, 2]})) == -1
    daemon.post(path + "?timeout_ms=20", {"inputs": [1, 0]}).expect(504)


@pytest.mark.parametrize(
    "query",
    ["sesion=a", "strict=maybe", "batch=0", "batch=-1", "timeout_ms=1e3", "outputs=y,", "outputs"],
)
def test_bad_query(daemon, echo, query):
    daemon.post(f"{echo}?{query}", npy(A)).expect(400, query.partition("=")[0])


def test_bad_values(daemon):
    path = f"/models/{daemon.upload(graphs.identity('INT8', [3], x='pixels'))}/run"
    daemon.post(path, {"inputs": [[1, 2, 128]]}).expect(400, "pixels", "128")
    daemon.post(path, {"inputs": [[1, 0.5, 3]]}).expect(400, "pixels", "quantized")
    daemon.post(path, {"inputs": {"x": [1, 2, 3]}}).expect(400, "pixels")
    daemon.post(path, b"").expect(400)
    daemon.post(path, b"abc", RAW | {"Content-Encoding": "gzip"}).expect(415, "gzip")


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_and_answer(daemon, chunked):
    x = np.random.default_rng(1).integers(-128, 128, 3_000_000, "i1").tobytes()
    model = daemon.upload(graphs.identity("INT8", [len(x)]))
    body = (x[at : at + 70_001] for at in range(0, len(x), 70_001)) if chunked else x
    headers = RAW | {"Accept": "application/octet-stream"}
    assert daemon.post(f"/models/{model}/run", body, headers).expect(200).body == x


def test_a_variable_is_an_output_by_name_and_has_its_last_value(daemon):
    run = f"/models/{daemon.upload(graphs.accumulator())}/run"
    everything = daemon.post(f"{run}?outputs=*", {"inputs": [[7]]}).expect(200)
    assert list(everything.json["outputs"]) == ["before", "y"]
    total = daemon.post(f"{run}?outputs=total", {"inputs": [[7]]}).expect(200)
    assert total.json["outputs"]["total"]["data"] == [7]


@pytest.mark.parametrize("form", ["json", "npy"])
def test_values_that_widen_past_memory_are_refused_as_they_are_read(serve, form):
    daemon = serve("--memory", "16M")
    run = f"/models/{daemon.upload(graphs.identity('INT64', [1]))}/run"
    count = 2_000_000
    body = (
        b'{"inputs": [[%s0]]}' % (b"0," * count) if form == "json" else npy(np.zeros(count, "i1"))
    )
    daemon.post(run, body).expect(413, "values need at least", "--memory")
