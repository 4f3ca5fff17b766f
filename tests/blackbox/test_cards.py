"""What a card adds to a run, on every protocol: pictures, classes, real numbers and state."""

import base64
import io
import json
import struct

import graphs
import numpy as np
import pytest
import rpc
import tritonclient.grpc
import tritonclient.http
from harness import form, npy
from PIL import Image
from rpc import Client, fails

CURL = {"Content-Type": "application/x-www-form-urlencoded"}
LABELS = ["red", 'gr"een:\n', "blå"]
RED, BLUE = (250, 100, 10), (20, 100, 200)
SCALE = {"scale": 1 / 255, "zero_point": -128}
CARD = {
    "inputs": {"x": SCALE | {"picture": {"mean": [0, 0, 0], "std": [1, 1, 1]}}},
    "outputs": {"y": SCALE | {"labels": LABELS}},
}


def picture(colour, kind="PNG", size=(40, 30)):
    file = io.BytesIO()
    Image.new("RGB", size, colour).save(file, kind)
    return file.getvalue()


def brightest_channels():
    """y = the most of each channel of a 4x4 INT8 picture, so that its classes are colours."""
    shapes = {"x": (1, 4, 4, 3), "rows": (1, 1, 4, 3), "y": (1, 1, 1, 3)}
    operators = [
        graphs.operator("REDUCE_MAX", [a], [b], axis=axis, nan_mode="PROPAGATE")
        for a, b, axis in [("x", "rows", 1), ("rows", "y", 2)]
    ]
    tensors = [graphs.tensor(name, "INT8", shape) for name, shape in shapes.items()]
    return graphs.graph(graphs.block(operators, tensors, "x", "y"))


@pytest.fixture(scope="module", autouse=True)
def colours(daemon):
    model = daemon.upload(brightest_channels(), "colours")
    daemon.put("/models/colours/card", CARD).expect(200)
    return model


def classes_of(colour, count=3, within=1e-6):
    order = np.argsort(colour)[::-1][:count]
    return [
        {"index": i, "label": LABELS[i], "score": pytest.approx(colour[i] / 255, abs=within)}
        for i in order
    ]


def test_the_routes_of_a_card(daemon):
    path = f"/models/{daemon.upload(graphs.identity('INT8', (1, 2)))}/card"
    assert daemon.get(path).expect(200).json == {}
    card = {"outputs": {"y": {"labels": ["a", "é"]}}}
    for encoding in ["utf-8", "utf-8-sig", "utf-16"]:
        assert daemon.put(path, json.dumps(card).encode(encoding)).expect(200).json == card
    daemon.put(path, b"").expect(400, "DELETE")
    daemon.put(path, {"outputs": {"z": {}}}).expect(400, "z")
    assert daemon.get(path).json == card
    daemon.delete(path).expect(204)
    assert daemon.get(path).json == {}
    daemon.get("/models/none/card").expect(404)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
@pytest.mark.parametrize("type_", [None, *CURL.values(), "image/png", "application/octet-stream"])
def test_a_picture_as_the_body(daemon, colours, kind, type_):
    headers = {"Content-Type": type_} if type_ else {}
    reply = daemon.post("/models/colours/run?top=2", picture(RED, kind), headers).expect(200)
    assert reply.json == {"model": colours, "classes": classes_of(RED, 2, within=0.01)}


def test_raw_bytes_that_start_as_a_jpeg_stay_raw(daemon):
    body = b"\xff\xd8\xff\xe0".ljust(48, b"\x80")
    reply = daemon.post("/models/colours/run", body, {"Content-Type": "application/octet-stream"})
    assert reply.expect(200).json["outputs"]["y"]["data"] == [-1, -40, -1]


def test_a_network_for_any_bytes_takes_a_picture_raw(daemon):
    body, raw = picture(RED), {"Content-Type": "application/octet-stream"}
    model = daemon.upload(graphs.identity("INT8", (1, -1)))
    assert (
        daemon.post(f"/models/{model}/run", body, raw | {"Accept": "application/octet-stream"})
        .expect(200)
        .body
        == body
    )
    model = daemon.upload(graphs.identity("INT8", (1, -1, 1, 1)))
    daemon.post(f"/models/{model}/run", body, raw).expect(400, "card")


def test_a_picture_as_the_body_of_v2(daemon):
    infer, expected = "/v2/models/colours/infer", [c - 128 for c in BLUE]
    for body, headers in (picture(BLUE), CURL), form({"image": picture(BLUE)}):
        assert daemon.post(infer, body, headers).expect(200).json["outputs"][0]["data"] == expected
    reply = daemon.post(infer, picture(BLUE), {"Inference-Header-Content-Length": "0"}).expect(200)
    assert reply.body[-3:] == np.int8(expected).tobytes()
    daemon.post(infer, picture(BLUE, "JPEG")[:-30]).expect(400, "JPEG")
    daemon.post("/v2/repository/models/colours/unload", picture(BLUE, "JPEG")).expect(400, "JSON")


def test_an_array_may_lack_the_batch_axis(daemon):
    x = np.tile(np.int8([1, 2, 3]), (4, 4, 1))
    for body, headers in (npy(x), {}), form({"x": npy(x)}), ({"inputs": [x.tolist()]}, {}):
        reply = daemon.post("/models/colours/run", body, headers).expect(200)
        assert reply.json["outputs"]["y"]["data"] == [1, 2, 3]
    for data in x.tolist(), x.ravel().tolist():
        tensor = {"name": "x", "datatype": "INT8", "shape": x.shape, "data": data}
        reply = daemon.post("/v2/models/colours/infer", {"inputs": [tensor]}).expect(200)
        assert reply.json["outputs"][0]["data"] == [1, 2, 3]
    with Client(daemon.grpc) as client:
        for typed in False, True:
            y = rpc.arrays(client.infer(rpc.request("colours", {"x": x}, typed)))["y"]
            assert y.tolist() == [[[[1, 2, 3]]]]


def test_pictures_in_a_form(daemon):
    body, headers = form({"image": picture(BLUE)})
    assert daemon.post("/models/colours/run?top=9", body, headers).json["classes"] == classes_of(
        BLUE
    )
    both = form({"image": picture(RED)})[0].removesuffix(b"--edge--\r\n") + body
    reply = daemon.post("/models/colours/run?top=3", both, headers).expect(200)
    assert reply.json["classes"] == [classes_of(RED), classes_of(BLUE)]


def test_a_form_mixes_a_picture_and_an_array(daemon):
    model = daemon.upload(graphs.binary("ADD", "FP32", (1, 2, 2, 3)))
    daemon.put(
        f"/models/{model}/card", {"inputs": {"b": {"picture": {"mean": [0] * 3, "std": [1] * 3}}}}
    )
    parts = {"b": picture((255, 0, 255)), "a": npy(np.ones((1, 2, 2, 3)))}
    reply = daemon.post(f"/models/{model}/run", *form(parts)).expect(200)
    assert reply.json["outputs"]["y"]["data"] == pytest.approx([2, 1, 2] * 4)


def test_bad_pictures(daemon, serve):
    run = "/models/colours/run"
    for kind in ["PNG", "JPEG"]:
        error = daemon.post(run, picture(RED, kind)[:-30], CURL).expect(400).json["error"]
        assert "curl" not in error
        daemon.post(run, picture(RED, kind).translate(None, b"\0\r\n"), CURL).expect(400, "curl -d")
    for kind in ["GIF", "BMP", "TIFF", "WebP"]:
        daemon.post(run, picture(RED, kind), CURL).expect(400, kind, "JPEG or PNG")
    for headers in CURL, {"Content-Type": "image/jpeg"}:
        daemon.post(run, b"", headers).expect(400, "is empty")
    small = serve("--max-pixels", "1000")
    small.upload(brightest_channels(), "colours")
    small.post(run, picture(RED, size=(4, 4))).expect(400, "card")
    small.put("/models/colours/card", CARD).expect(200)
    small.post(run, picture(RED)).expect(413, "--max-pixels")


def test_options_that_go_with_top(daemon):
    run, x = "/models/colours/run?top=1", {"inputs": [[c - 128 for c in RED] * 16]}
    assert daemon.post(f"{run}&batch=1", x).json["classes"] == [classes_of(RED, 1)]
    assert daemon.post(f"{run}&profile=1", x).json.keys() == {"model", "classes", "profile"}
    daemon.post(run, x, {"Accept": "application/x-npy"}).expect(400, "classes")
    daemon.post("/models/colours/run?top=0", x).expect(400, "top")


def test_a_batch_of_one_keeps_its_axis(daemon):
    model = daemon.upload(graphs.identity("INT8", (3,)))
    best = {"index": 1, "label": None, "score": 7}
    for shape, classes in ([3], [best]), ([1, 3], [[best]]):
        x = np.int8([1, 7, 2]).reshape(shape)
        assert daemon.post(f"/models/{model}/run?top=1", npy(x)).json["classes"] == classes
        request = {
            "inputs": [{"name": "x", "datatype": "INT8", "shape": shape, "data": x.tolist()}],
            "outputs": [{"name": "y", "parameters": {"classification": 2}}],
        }
        (y,) = daemon.post(f"/v2/models/{model}/infer", request).expect(200).json["outputs"]
        assert (y["shape"], y["data"]) == ([*shape[:-1], 2], ["7:1", "2:2"])


def test_real_numbers(daemon):
    x = np.tile(np.float32(RED) / 255, (1, 4, 4, 1))
    expected = pytest.approx(x[0, 0, 0].tolist())
    for body in [{"inputs": [x.tolist()]}, npy(x), picture(RED)]:
        y = daemon.post("/models/colours/run?real=1", body).expect(200).json["outputs"]["y"]
        assert (y["dtype"], y["data"]) == ("FP32", expected)
    with Client(daemon.grpc) as client:
        for typed in [False, True]:
            y = rpc.arrays(client.infer(rpc.request("colours", {"x": x}, typed, real=True)))["y"]
            assert y.ravel().tolist() == expected
        integers = rpc.request("colours", {"x": x.astype(np.int8)}, real=True)
        fails("INVALID_ARGUMENT", "takes FP32", client.infer, integers)


def parse_classes(texts):
    fields = [text.decode().split(":", 2) for text in texts]
    return [{"index": int(i), "label": label, "score": float(s)} for s, i, label in fields]


@pytest.mark.parametrize("module", [tritonclient.http, tritonclient.grpc], ids=["http", "grpc"])
@pytest.mark.parametrize("batch", [[RED], [RED, BLUE]], ids=["one", "two"])
def test_tritons_clients_send_pictures_and_get_labels(daemon, module, batch):
    x = module.InferInput("x", [len(batch)], "BYTES")
    x.set_data_from_numpy(np.array([picture(colour) for colour in batch], object))
    y = module.InferRequestedOutput("y", class_count=2)
    with module.InferenceServerClient(
        daemon.grpc if "grpc" in module.__name__ else daemon.http
    ) as client:
        rows = client.infer("colours", [x], outputs=[y]).as_numpy("y")
    assert [parse_classes(row) for row in rows] == [classes_of(colour, 2) for colour in batch]


def test_pictures_in_json_and_in_typed_contents(daemon):
    def infer(data, shape=(1,)):
        x = {"name": "x", "datatype": "BYTES", "shape": shape, "data": data}
        y = {"name": "y", "parameters": {"classification": 3}}
        text = json.dumps({"inputs": [x], "outputs": [y]})
        return daemon.post(
            "/v2/models/colours/infer", text.replace("/", "\\/").replace("=", "\\u003d").encode()
        )

    text = base64.encodebytes(picture(BLUE)).decode()
    for data in [[text], [[text]], text]:
        (y,) = infer(data).expect(200).json["outputs"]
        assert (y["shape"], parse_classes(map(str.encode, y["data"]))) == ([1, 3], classes_of(BLUE))
    for data in [[text, text], [], [1], 1, {"b64": text}]:
        infer(data).expect(400, "1 strings")
    infer(["@"]).expect(400, "base64")
    infer([text], shape=[2**40, 2**40]).expect(400, "count its pictures")

    request = rpc.pb.ModelInferRequest(model_name="colours")
    x = request.inputs.add(name="x", datatype="BYTES", shape=[1])
    with Client(daemon.grpc) as client:
        fails("INVALID_ARGUMENT", "0 values", client.infer, request)
        x.contents.bytes_contents.append(picture(BLUE))
        assert rpc.arrays(client.infer(request))["y"].ravel().tolist() == [c - 128 for c in BLUE]
        x.ClearField("contents")
        request.raw_input_contents.append(struct.pack("<I", 9) + b"12345678")
        fails("INVALID_ARGUMENT", "its length", client.infer, request)


def test_state_stays_in_its_session_on_every_protocol(daemon):
    model = daemon.upload(graphs.binary("ADD", "INT32", (1,)))
    daemon.put(f"/models/{model}/card", {"state": {"a": "y"}}).expect(200)
    assert "sequence_batching" in daemon.get(f"/v2/models/{model}/config").json
    session = 2**64 - 1
    daemon.put(f"/models/{model}/sessions/{session}").expect(201)
    assert daemon.run(model, {"b": [1]}, f"session={session}") == {"y": [1]}
    reply = daemon.post(f"/models/{model}/run?session={session}", npy(np.int32([2]))).expect(200)
    assert reply.json["outputs"]["y"]["data"] == [3]
    b = {"name": "b", "datatype": "INT32", "shape": [1], "data": [4]}
    reply = daemon.post(
        f"/v2/models/{model}/infer", {"inputs": [b], "parameters": {"sequence_id": session}}
    )
    assert reply.expect(200).json["outputs"][0]["data"] == [7]
    request = rpc.request(model, {"b": np.int32([8])})
    request.parameters["sequence_id"].uint64_param = session
    with Client(daemon.grpc) as client:
        assert rpc.arrays(client.infer(request))["y"] == 15
