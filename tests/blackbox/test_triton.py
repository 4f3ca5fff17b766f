"""Triton's own Python clients, unchanged, on both protocols."""

import asyncio
import hashlib
import queue

import graphs
import numpy as np
import pytest
import rpc
import tritonclient.grpc
import tritonclient.grpc.aio
import tritonclient.http
import tritonclient.http.aio
from harness import PATIENCE
from tritonclient.utils import InferenceServerException


class Triton:
    def __init__(self, module, daemon):
        self.module, self.is_grpc = module, "grpc" in module.__name__
        self.client = module.InferenceServerClient(daemon.grpc if self.is_grpc else daemon.http)

    def inputs(self, arrays, **options):
        made = []
        for name, array in arrays.items():
            made.append(self.module.InferInput(name, [*array.shape], rpc.DATATYPES[array.dtype]))
            made[-1].set_data_from_numpy(array, **options)
        return made

    def infer(self, model, arrays, **options):
        return self.client.infer(model, self.inputs(arrays), **options)

    def json(self, method, *arguments):
        return getattr(self.client, method)(*arguments, **{"as_json": True} if self.is_grpc else {})

    def load(self, name, graph):
        self.client.load_model(name, config="{}", files={"file:1/../model.tosa": graph})


@pytest.fixture(params=[tritonclient.http, tritonclient.grpc], ids=["http", "grpc"])
def triton(request, daemon):
    triton = Triton(request.param, daemon)
    yield triton
    triton.client.close()


@pytest.fixture
def streamer(daemon):
    triton = Triton(tritonclient.grpc, daemon)
    triton.answers = queue.Queue()
    triton.client.start_stream(lambda result, error: triton.answers.put(error or result))
    yield triton
    triton.client.close()


def refused(words, call, *arguments, **options):
    with pytest.raises(InferenceServerException) as failure:
        call(*arguments, **options)
    assert words in failure.value.message()


@rpc.every_tensor
def test_results_equal_those_of_rest(daemon, triton, dtype, shape):
    model, x, y = rpc.run_on_rest(daemon, dtype, shape)
    rpc.assert_same(triton.infer(model, {"x": x}).as_numpy("y"), y)
    if not triton.is_grpc and dtype != "BF16":
        outputs = [triton.module.InferRequestedOutput("y", binary_data=False)]
        inputs = triton.inputs({"x": x}, binary_data=False)
        rpc.assert_same(triton.client.infer(model, inputs, outputs=outputs).as_numpy("y"), y)


@rpc.every_tensor
def test_asyncio_and_streamed_results_equal_those_of_rest(daemon, streamer, dtype, shape):
    model, x, y = rpc.run_on_rest(daemon, dtype, shape)

    async def infer(module):
        triton = Triton(module, daemon)

        async def requests():
            yield {"model_name": model, "inputs": triton.inputs({"x": x})}

        async with triton.client:
            results = [await triton.infer(model, {"x": x})]
            if triton.is_grpc:
                results += [result async for result, _ in triton.client.stream_infer(requests())]
            return results

    streamer.client.async_stream_infer(model, streamer.inputs({"x": x}))
    results = [streamer.answers.get(timeout=PATIENCE)]
    results += asyncio.run(infer(tritonclient.http.aio)) + asyncio.run(infer(tritonclient.grpc.aio))
    assert len(results) == 4
    for result in results:
        rpc.assert_same(result.as_numpy("y"), y)


def test_health_and_metadata(daemon, triton):
    model = daemon.upload(graphs.identity("INT48", (2, 3), x="é x"), "described")
    client = triton.client
    assert client.is_server_live() and client.is_server_ready()
    assert all(map(client.is_model_ready, ["described", model, model[:12].upper()]))
    assert client.is_model_ready("described", "1")
    assert not client.is_model_ready("described", "2") and not client.is_model_ready("missing")
    assert "sequence" in triton.json("get_server_metadata")["extensions"]

    metadata = triton.json("get_model_metadata", "described")
    assert (metadata["name"], metadata["versions"]) == ("described", ["1"])
    (x,) = metadata["inputs"]
    assert (x["name"], x["datatype"], [*map(int, x["shape"])]) == ("é x", "INT64", [2, 3])

    config = triton.json("get_model_config", "described", "1")
    config = config.get("config", config)
    (y,) = config["output"]
    assert (y["name"], y["data_type"], [*map(int, y["dims"])]) == ("y", "TYPE_INT64", [2, 3])
    assert config["parameters"]["model_id"] == {"string_value": model}
    assert "sequence_batching" not in config
    refused("missing", client.get_model_metadata, "missing")


def test_repository(daemon, triton):
    graph = graphs.add_constant(100 + triton.is_grpc)
    model = hashlib.sha256(graph).hexdigest()

    def states():
        index = triton.json("get_model_repository_index")
        return {row["name"]: row["state"] for row in (index["models"] if triton.is_grpc else index)}

    x = {"x": np.zeros((1, 4), np.int32)}
    triton.load("first", graph)
    triton.load("second", graph)
    triton.client.unload_model("first")
    assert not triton.client.is_model_ready("first") and triton.client.is_model_ready("second")
    assert (states()["first"], states()["second"]) == ("UNAVAILABLE", "READY")
    refused("unloaded", triton.infer, "first", x)
    daemon.get("/v2/models/first/ready").expect(409, "unloaded")
    ready = daemon.post("/v2/repository/index", {"ready": True}).json
    assert "first" not in [row["name"] for row in ready]

    triton.client.unload_model("second")
    assert daemon.get("/models/first").json["id"] == model
    triton.client.load_model("first")
    assert triton.infer("first", x).as_numpy("y")[0, 0] == 100 + triton.is_grpc
    refused("missing", triton.client.load_model, "missing")
    refused("missing", triton.client.unload_model, "missing")
    refused("offset", triton.load, "broken", b"\x10\0\0\0TOSA" + bytes(4))
    refused(
        "second file",
        triton.client.load_model,
        "m",
        config="{}",
        files={"file:a": graph, "file:b": graph},
    )


def test_a_load_reads_a_served_file_again_and_finds_a_new_one(serve, tmp_path):
    (folder := tmp_path / "served").mkdir()
    (folder / "old.json").write_bytes(graphs.add_constant(1))
    daemon = serve(folder)
    for name, value in ("old", 2), ("new", 3):
        (folder / f"{name}.json").write_bytes(graphs.add_constant(value))
        daemon.post(f"/v2/repository/models/{name}/load").expect(200)
        assert daemon.run(name, [[0] * 4]) == {"y": [value] * 4}


def test_statistics(daemon, triton):
    name = f"counted{triton.is_grpc}"
    daemon.upload(graphs.add_constant(200 + triton.is_grpc), name)
    triton.infer(name, {"x": np.zeros((3, 4), np.int32)})
    refused("shape", triton.infer, name, {"x": np.zeros((3, 5), np.int32)})

    (row,) = triton.json("get_inference_statistics", name)["model_stats"]
    assert (int(row["inference_count"]), int(row["execution_count"])) == (3, 1)
    counts = {key: int(value.get("count", 0)) for key, value in row["inference_stats"].items()}
    assert counts == {"cache_hit": 0, "cache_miss": 0} | dict.fromkeys(
        ["success", "fail", "queue", "compute_input", "compute_infer", "compute_output"], 1
    )
    assert row in triton.json("get_inference_statistics")["model_stats"]


@pytest.mark.parametrize(
    ("dtype", "values", "expected"),
    [
        ("FP32", [[0.5, np.nan, -1, 2.25]], [[b"2.25:3", b"0.5:0", b"-1.0:2"]]),
        ("FP16", [0.5, -1], [b"0.5:0", b"-1.0:1"]),
        (
            "INT8",
            [[1, 9, 9, -3], [4, 3, 2, 5]],
            [[b"9:1", b"9:2", b"1:0"], [b"5:3", b"4:0", b"3:1"]],
        ),
        ("INT32", [[2**30, 2**30 + 1]], [[b"1073741825:1", b"1073741824:0"]]),
    ],
)
def test_classification(daemon, triton, dtype, values, expected):
    x = np.array(values, rpc.NUMPY[dtype])
    model = daemon.upload(graphs.identity(dtype, (1, x.shape[-1])[-x.ndim :]))
    for form in [{}] if triton.is_grpc else [{"binary_data": True}, {"binary_data": False}]:
        outputs = [triton.module.InferRequestedOutput("y", class_count=3, **form)]
        classes = triton.infer(model, {"x": x}, outputs=outputs).as_numpy("y")
        assert classes.astype(bytes).tolist() == expected


@pytest.mark.parametrize("sequence", [41, "talk"])
def test_sequences_are_sessions(daemon, triton, sequence):
    model = daemon.upload(graphs.accumulator())
    config = triton.json("get_model_config", model)
    assert "sequence_batching" in config.get("config", config)

    def add(value, **options):
        return triton.infer(model, {"x": np.int32([value])}, **options).as_numpy("y").item()

    assert add(1, sequence_id=sequence, sequence_start=True) == 1
    assert add(50) == 50
    assert add(2, sequence_id=sequence) == 3
    assert daemon.run(model, [[3]], f"session={sequence}") == {"y": [6]}
    assert add(4, parameters={"session": str(sequence)}) == 10
    assert add(5, sequence_id=sequence, sequence_end=True) == 15
    refused(str(sequence), add, 1, sequence_id=sequence)


def test_a_stream_keeps_its_order_and_outlives_an_error(daemon, streamer):
    model = daemon.upload(graphs.accumulator())
    for step in range(1, 101):
        streamer.client.async_stream_infer(
            "missing" if step == 50 else model,
            streamer.inputs({"x": np.int32([1])}),
            request_id=str(step),
            sequence_id=7,
            sequence_start=step == 1,
        )
    answers = [streamer.answers.get(timeout=PATIENCE) for _ in range(100)]
    assert "missing" in answers.pop(49).message()
    assert [answer.as_numpy("y").item() for answer in answers] == list(range(1, 100))
    assert answers[-1].get_response().id == "100"


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_compressed_requests(daemon, triton, algorithm):
    x = np.arange(100_000, dtype=np.int32) % 7
    keys = ["request_compression_algorithm", "response_compression_algorithm"]
    options = dict.fromkeys(["compression_algorithm"] if triton.is_grpc else keys, algorithm)
    model = daemon.upload(graphs.identity("INT32", x.shape))
    rpc.assert_same(triton.infer(model, {"x": x}, **options).as_numpy("y"), x)


def test_options_of_a_run(daemon, triton):
    model, x = daemon.upload(graphs.accumulator()), {"x": np.int32([5])}
    outputs = [triton.module.InferRequestedOutput(name) for name in ["y", "before"]]
    for options in [{"outputs": outputs}, {"parameters": {"outputs": "y,before", "strict": True}}]:
        result = triton.infer(model, x, **options)
        assert (result.as_numpy("before").item(), result.as_numpy("y").item()) == (0, 5)
    refused("'strict' must be true or false", triton.infer, model, x, parameters={"strict": "on"})

    endless = daemon.upload(graphs.countdown()), {"n": np.array(1, "i4"), "step": np.array(0, "i4")}
    refused("deadline", triton.infer, *endless, timeout=20_000)
    refused("deadline", triton.infer, *endless, parameters={"timeout_ms": 20})
