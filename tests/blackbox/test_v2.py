"""The Open Inference Protocol over HTTP, as people type it and as other clients than Triton's."""

import base64
import gzip
import json

import graphs
import numpy as np
import pytest

LENGTH = "Inference-Header-Content-Length"
INFER = "/v2/models/plus/infer"
BYTES = np.int32([1, 2, 3, 4]).tobytes()


@pytest.fixture(scope="module", autouse=True)
def models(daemon):
    daemon.upload(graphs.add_constant(1), "plus")


def tensor(**fields):
    x = {"name": "x", "datatype": "INT32", "shape": [1, 4], "data": [1, 2, 3, 4]} | fields
    return {key: value for key, value in x.items() if value is not ...}


def binary(size, **fields):
    return tensor(data=..., parameters={"binary_data_size": size}, **fields)


def with_bytes(document, tail):
    head = json.dumps(document).encode()
    return head + tail, {LENGTH: str(len(head))}


def assert_plus(reply):
    expected = {"name": "y", "datatype": "INT32", "shape": [1, 4], "data": [2, 3, 4, 5]}
    assert reply.expect(200).json["outputs"] == [expected]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_request(daemon, encoding):
    text = json.dumps(
        {"id": 'é"', "inputs": [tensor(shape=[1.0, 4], data=[[1.0, 2, 3, 4]])]}, indent=1
    )
    reply = daemon.post(INFER, (text + "\n").replace("\n", "\r\n").encode(encoding))
    assert_plus(reply)
    assert (reply.json["id"], reply.json["model_name"]) == ('é"', "plus")


def test_nulls_and_unknown_keys_are_ignored(daemon):
    x = dict(reversed(tensor(parameters=None, contents=1).items()))
    extra = {"id": None, "outputs": None, "model_name": "other", "more": [[[{"data": {}}]]]}
    assert_plus(daemon.post(INFER, extra | {"inputs": [x], "parameters": {"a": [1], "b": 0.5}}))


def test_binary_and_text_mix(daemon):
    model = daemon.upload(graphs.binary("SUB", "INT32", (1, 4)))
    inputs = [binary(16, name="b"), tensor(name="a", data=[10] * 4)]
    outputs = [{"name": "a", "parameters": {"binary_data": False}}, {"name": "y"}]
    document = {"inputs": inputs, "outputs": outputs, "parameters": {"binary_data_output": True}}
    reply = daemon.post(f"/v2/models/{model}/versions/1/infer", *with_bytes(document, BYTES))
    length = int(reply.expect(200).headers[LENGTH])
    a, y = json.loads(reply.body[:length])["outputs"]
    assert (a["data"], y["parameters"]) == ([10] * 4, {"binary_data_size": 16})
    assert reply.body[length:] == np.int32([9, 8, 7, 6]).tobytes()


def test_a_body_of_bare_bytes(daemon):
    reply = daemon.post(INFER, BYTES, {LENGTH: "0"}).expect(200)
    assert reply.body[int(reply.headers[LENGTH]) :] == np.int32([2, 3, 4, 5]).tobytes()


def test_tensors_and_graphs_do_not_count_in_the_limit_on_the_envelope(daemon):
    values = list(range(300_000))
    graph = base64.encodebytes(graphs.add_constant(1, [len(values)])).decode()
    daemon.post("/v2/repository/models/wide/load", {"parameters": {"file:g": graph}}).expect(200)
    x = tensor(shape=[len(values)], data=values)
    reply = daemon.post("/v2/models/wide/infer", {"inputs": [x]}).expect(200)
    assert reply.json["outputs"][0]["data"] == [value + 1 for value in values]
    daemon.post(INFER, {"inputs": [tensor()], "more": values}).expect(413, "262144")


def test_the_envelope_counts_in_the_memory(serve):
    daemon = serve("--memory", "8M")
    daemon.upload(graphs.add_constant(1), "plus")
    daemon.post(INFER, {"inputs": [tensor()], "more": [{}] * 50_000}).expect(413, "--memory")
    assert_plus(daemon.post(INFER, {"inputs": [tensor()], "more": [{}] * 500}))


def test_escaped_keys_and_huge_numbers(daemon):
    text = json.dumps({"inputs": [tensor()], "parameters": {"trace": 10**30}})
    assert_plus(daemon.post(INFER, text.replace('"data"', '"d\\u0061ta"').encode()))


@pytest.mark.parametrize("sequence", [2**63 - 1, 2**63, 2**64 - 1])
def test_a_sequence_id_has_64_bits(daemon, sequence):
    model = daemon.upload(graphs.accumulator())
    parameters = {"sequence_id": sequence, "sequence_start": True}
    document = {"inputs": [tensor(shape=[1], data=[5])], "parameters": parameters}
    daemon.post(f"/v2/models/{model}/infer", document).expect(200)
    assert daemon.run(model, [[1]], f"session={sequence}") == {"y": [6]}


@pytest.mark.parametrize(
    ("words", "body", "headers"),
    [
        ("is missing", b"", {}),
        ("object", b"[]", {}),
        ("line 2", b'{"inputs":\n [{"data": [1, 2 3]}]}', {}),
        ("line 1", b'{"inputs": [{"name" "x"}]}', {}),
        ("line 1", b'{"inputs": [],}', {}),
        ("line 1", b"\xff{}", {}),
        ("goes on", b"{}\xff", {}),
        ("twice", b'{"inputs": [], "inputs": []}', {}),
        ("NUL", b'{"id": "\\u0000"}', {}),
        ("line 1", b'{"inputs": [{"data": [1]2}]}', {}),
        ("line 1", b'{"id": "a', {}),
        ("UTF-16", "{}".encode("utf-16")[:-1], {}),
        ("deep", b'{"a":' + b"[" * 100_000, {}),
        ("'inputs' must be a list", {"inputs": {"x": [1, 2, 3, 4]}}, {}),
        ("'id' must be a string", {"id": 1}, {}),
        ("'parameters' must be an object", {"parameters": []}, {}),
        ("element 1 of 'shape'", {"inputs": [tensor(shape=[1, 4.5])]}, {}),
        ("no shape", {"inputs": [tensor(shape=...)]}, {}),
        ("either data or", {"inputs": [tensor(data=...)]}, {}),
        ("takes INT32", {"inputs": [tensor(datatype="FP64")]}, {}),
        ("[2, 4]", {"inputs": [tensor(shape=[2, 4])]}, {}),
        ("[2, 2]", {"inputs": [tensor(data=[[1, 2], [3, 4]])]}, {}),
        ("index 3", {"inputs": [tensor(data=[1, 2, 3, 2**31])]}, {}),
        ("twice", {"inputs": [tensor(), tensor()]}, {}),
        (LENGTH, with_bytes({"inputs": [binary(16)]}, BYTES)[0], {}),
        ("15 bytes are left", *with_bytes({"inputs": [binary(16)]}, BYTES[1:])),
        ("of -1", *with_bytes({"inputs": [binary(-1)]}, BYTES)),
        ("17 bytes follow", *with_bytes({"inputs": [binary(16)]}, BYTES + b"\0")),
        ("12 bytes do not make", *with_bytes({"inputs": [binary(12)]}, BYTES[4:])),
        ("has 2 bytes", b"{}", {LENGTH: "3"}),
        ("is 0, but", BYTES, {LENGTH: "0", "Content-Type": "application/json"}),
        ("'-2'", b"{}", {LENGTH: "-2"}),
        ("inflated", b"{}", {"Content-Encoding": "gzip"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests(daemon, words, body, headers):
    daemon.post(INFER, body, headers).expect(400, words)


def test_bad_loads_and_encodings(daemon):
    load = "/v2/repository/models/new/load"
    daemon.post(load, {"parameters": {"file:g": "@"}}).expect(400, "base64")
    daemon.post(load, {"parameters": {"file:g": 1}}).expect(400, "bytes")
    daemon.post(load, {"parameters": {"file:g": ""}}).expect(400)
    daemon.post(INFER, b"{}", {"Content-Encoding": "br"}).expect(415, "'br'")


def test_limits_and_tokens(serve, tmp_path):
    (tmp_path / "token").write_text("run-token-0123456789")
    (tmp_path / "plus.json").write_bytes(graphs.add_constant(1))
    daemon = serve(
        "--max-body", "10000", "--token-file", tmp_path / "token", tmp_path / "plus.json"
    )
    assert daemon.get("/v2/health/live").json == {"live": True}
    assert daemon.get("/v2/health/ready").json == {"ready": True}
    daemon.post(INFER, {"inputs": [tensor()]}).expect(401)
    daemon.token = "run-token-0123456789"
    daemon.post("/v2/repository/models/plus/unload").expect(403)
    text, zipped = json.dumps({"inputs": [tensor()]}).encode(), {"Content-Encoding": "gzip"}
    assert_plus(daemon.post(INFER, gzip.compress(text.ljust(10000)), zipped))
    daemon.post(INFER, gzip.compress(text.ljust(10001)), zipped).expect(413, "--max-body")
