"""gRPC as grpcio sees it, through stubs built from proto/."""

import json
import queue
import signal
import subprocess
import sys

import graphs
import grpc
import numpy as np
import pytest
import rpc
from google.protobuf import descriptor_pb2
from harness import PATIENCE, SOURCE, wait_until
from rpc import Client, fails, pb
from tritonclient.grpc import model_config_pb2, service_pb2

X = {"x": np.int32([[1, 2, 3, 4]])}
ENDLESS = {"n": np.array(1, np.int32), "step": np.array(0, np.int32)}


@pytest.fixture(scope="module")
def client(daemon):
    daemon.upload(graphs.add_constant(1), "plus")
    with Client(daemon.grpc) as client:
        yield client


def assert_serves(client, **options):
    answer = client.infer(rpc.request("plus", X), **options)
    assert rpc.arrays(answer)["y"].tolist() == [[2, 3, 4, 5]]


def open_stream(client, **options):
    requests = queue.Queue()
    return requests, client.ModelStreamInfer(iter(requests.get, None), **options)


@rpc.every_tensor
def test_raw_and_typed_results_equal_those_of_rest(daemon, client, dtype, shape):
    model, x, y = rpc.run_on_rest(daemon, dtype, shape)
    for typed in (False, True):
        answer = client.infer(rpc.request(model, {"x": x}, typed, id="é"))
        rpc.assert_same(rpc.arrays(answer)["y"], y)
        assert bool(answer.raw_output_contents) == (not typed or dtype in ("FP16", "BF16"))
        assert (answer.id, answer.parameters["model_id"].string_param) == ("é", model)


def test_generated_modules_work(daemon, client, tmp_path):
    outputs = [f"--python_out={tmp_path}", f"--grpc_python_out={tmp_path}"]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{SOURCE / 'proto'}"]
    subprocess.run([*protoc, *outputs, "inference.proto"], check=True)
    program = f"""if True:
        import grpc, inference_pb2 as pb, inference_pb2_grpc as services
        stub = services.GRPCInferenceServiceStub(grpc.insecure_channel("{daemon.grpc}"))
        x = dict(name="x", datatype="INT32", shape=[1, 4], contents=dict(int_contents=range(4)))
        answer = stub.ModelInfer(pb.ModelInferRequest(model_name="plus", inputs=[x]))
        assert answer.outputs[0].contents.int_contents == [1, 2, 3, 4]"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=tmp_path, timeout=PATIENCE)


def test_field_numbers_are_tritons():
    def fields(messages):
        for message in messages:
            yield from ((f.full_name, f.number, f.type) for f in message.fields)
            yield from fields(message.nested_types)

    def all_of(*files):
        return {f for file in files for f in fields(file.message_types_by_name.values())}

    ours = all_of(*(file for file in rpc.FILES if file.package == "inference"))
    extra = {
        name for name, *_ in ours - all_of(service_pb2.DESCRIPTOR, model_config_pb2.DESCRIPTOR)
    }
    assert {name.split(".")[1] for name in extra} == {  # KServe's
        "RepositoryModelLoadResponse",
        "RepositoryModelUnloadResponse",
    }


def test_messages_of_many_windows(daemon, client):
    x = np.random.default_rng(1).integers(-128, 128, 6 << 20, np.int8)
    model = daemon.upload(graphs.identity("INT8", x.shape))
    calls = [client.ModelInfer.future(rpc.request(model, {"x": x})) for _ in range(4)]
    answers = [call.result() for call in calls]
    streamed = client.ModelStreamInfer(iter([rpc.request(model, {"x": x})] * 3))
    answers += [item.infer_response for item in streamed]
    assert [answer.raw_output_contents[0] == x.tobytes() for answer in answers] == [True] * 7


def test_more_calls_than_streams(client):
    requests = [rpc.request("plus", {"x": X["x"] * i}) for i in range(400)]
    calls = [client.ModelInfer.future(request, timeout=PATIENCE) for request in requests]
    assert [rpc.arrays(call.result())["y"][0, 0] for call in calls] == list(range(1, 401))


def test_strict(daemon, client):
    model = daemon.upload(graphs.binary("LOGICAL_LEFT_SHIFT", "INT8", [1]))
    inputs = {"a": np.int8([1]), "b": np.int8([9])}
    assert rpc.arrays(client.infer(rpc.request(model, inputs)))["y"].tolist() == [0]
    rest = daemon.post(f"/models/{model}/run?strict=1", {"inputs": [[1], [9]]}).expect(422).json
    strict = rpc.request(model, inputs, strict=True)
    failure = fails("INVALID_ARGUMENT", rest["error"], client.infer, strict)
    assert dict(failure.trailing_metadata())["tosad-code"] == rest["code"]


def test_kserve_names_a_model_in_the_first_field(daemon, client):
    file = {"file:1/m": {"bytes_param": graphs.add_constant(9)}}
    load = pb.RepositoryModelLoadRequest(repository_name="kserve", parameters=file)
    assert client.RepositoryModelLoad(load).isLoaded
    daemon.get("/models/kserve").expect(200)
    unload = pb.RepositoryModelUnloadRequest(repository_name="kserve")
    assert client.RepositoryModelUnload(unload).isUnloaded
    assert not client.ModelReady(pb.ModelReadyRequest(name="kserve")).ready


# Bad input


def changed(typed=False, raw=None, tensor=(), **fields):
    request = rpc.request("plus", X, typed)
    for message, changes in [(request.inputs[0], dict(tensor)), (request, fields)]:
        for name in changes:
            message.ClearField(name)
        message.MergeFrom(type(message)(**changes))
    if raw is not None:
        request.raw_input_contents[:] = raw
    return request


@pytest.mark.parametrize(
    ("code", "words", "request_"),
    [
        ("NOT_FOUND", "100% é", changed(model_name="100% é")),
        ("NOT_FOUND", "version '2'", changed(model_version="2")),
        ("INVALID_ARGUMENT", "'model_name' holds a NUL", changed(model_name="plus\0other")),
        ("INVALID_ARGUMENT", "'name' holds a NUL", changed(tensor={"name": "x\0"})),
        ("INVALID_ARGUMENT", 'no input "z"', changed(tensor={"name": "z"})),
        ("INVALID_ARGUMENT", "is missing", changed(inputs=[], raw=[])),
        (
            "INVALID_ARGUMENT",
            "'FP32', but the model takes INT32",
            changed(tensor={"datatype": "FP32"}),
        ),
        ("INVALID_ARGUMENT", "not [2, 2]", changed(tensor={"shape": [2, 2]})),
        ("INVALID_ARGUMENT", "dimension -1", changed(tensor={"shape": [-1, 4]})),
        ("INVALID_ARGUMENT", "rank 9", changed(tensor={"shape": [1] * 8 + [4]})),
        ("INVALID_ARGUMENT", "16 bytes", changed(tensor={"shape": [1 << 62, 4]})),
        ("INVALID_ARGUMENT", "shape", changed(tensor={"shape": [0, 4]}, raw=[b""])),
        ("INVALID_ARGUMENT", "15 bytes", changed(raw=[bytes(15)])),
        ("INVALID_ARGUMENT", "2 raw_input_contents", changed(raw=[bytes(16)] * 2)),
        ("INVALID_ARGUMENT", "as well as", changed(True, raw=[bytes(16)])),
        ("INVALID_ARGUMENT", "0 values in int_contents", changed(raw=[])),
        ("INVALID_ARGUMENT", "4 values", changed(True, tensor={"shape": [2, 4]})),
        ("INVALID_ARGUMENT", "nowhere", changed(outputs=[{"name": "nowhere"}])),
        ("INVALID_ARGUMENT", "need a 'sequence_id'", rpc.request("plus", X, sequence_start=True)),
        ("INVALID_ARGUMENT", "different", rpc.request("plus", X, sequence_id=1, session="s")),
        ("INVALID_ARGUMENT", "'timeout'", rpc.request("plus", X, timeout=-1)),
        (
            "INVALID_ARGUMENT",
            "only list",
            changed(outputs=[{"name": "y"}], parameters={"outputs": rpc.parameter("y")}),
        ),
        (
            "INVALID_ARGUMENT",
            "shared memory",
            changed(tensor={"parameters": {"shared_memory_region": {}}}),
        ),
        ("RESOURCE_EXHAUSTED", "decoding", changed(inputs=[{}] * 100_000)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests(client, code, words, request_):
    fails(code, words, client.infer, request_)
    assert_serves(client)


def test_a_typed_value_never_wraps(daemon, client):
    request = rpc.request(daemon.upload(graphs.identity("INT8", [2])), {"x": np.int8([0, 0])}, True)
    request.inputs[0].contents.int_contents[1] = 128
    fails("INVALID_ARGUMENT", "128 at index 1", client.infer, request)


def test_classes_are_limited(daemon, client):
    x = np.zeros((1 << 20) + 1, np.int8)
    request = rpc.request(daemon.upload(graphs.identity("INT8", x.shape)), {"x": x}, outputs="y")
    request.outputs[0].parameters["classification"].int64_param = 1 << 40
    fails("RESOURCE_EXHAUSTED", "1048576", client.infer, request)


def test_names_and_parameters_are_limited(daemon, client):
    model = daemon.upload(graphs.identity("INT8", (1,)))
    for more in {"id": "a" * 2**20}, {"outputs": ["y" * 100] * 11_000}, {"trace": "a" * 2**20}:
        request = rpc.request(model, {"x": np.int8([1])}, **more)
        fails("RESOURCE_EXHAUSTED", "besides its tensors", client.infer, request)


def test_unknown_methods_and_unreadable_messages(client):
    path = "/inference.GRPCInferenceService/TraceSetting"
    fails("UNIMPLEMENTED", path, client.channel.unary_unary(path), b"")
    fails("INTERNAL", "ModelInferRequest", client.channel.unary_unary(rpc.INFER), b"\x0a\x7fab")


def test_one_limit_on_size_before_and_after_inflating(serve):
    daemon = serve("--max-body", "100000")
    daemon.upload(graphs.add_constant(1), "plus")
    large = rpc.request("plus", {"x": np.zeros((1 << 18, 4), np.int32)})
    with Client(daemon.grpc) as client:
        for compression in (None, grpc.Compression.Gzip):
            fails("RESOURCE_EXHAUSTED", "--max-body", client.infer, large, compression=compression)
            assert_serves(client, compression=compression)
        fails("RESOURCE_EXHAUSTED", "1024", client.Check, pb.HealthCheckRequest(service="s" * 2000))


def test_inflating_stays_within_the_memory(serve):
    daemon = serve("--memory", "4M")
    daemon.upload(graphs.add_constant(1), "plus")
    large = rpc.request("plus", {"x": np.zeros((1 << 20, 4), np.int32)})
    with Client(daemon.grpc) as client:
        gzip = grpc.Compression.Gzip
        fails("RESOURCE_EXHAUSTED", "--memory", client.infer, large, compression=gzip)
        assert_serves(client, compression=gzip)


def test_the_scratch_of_a_typed_answer_counts_in_the_memory(serve):
    daemon = serve("--memory", "16M")
    shapes = {"a": (1300, 1), "b": (1, 1300), "y": (1300, 1300)}
    tensors = [graphs.tensor(name, "INT8", shape) for name, shape in shapes.items()]
    either = graphs.operator("BITWISE_OR", "ab", "y")
    model = daemon.upload(graphs.graph(graphs.block([either], tensors, "ab", "y")))
    inputs = {name: np.full(shapes[name], -1, np.int8) for name in "ab"}  # -1 takes 10 bytes
    with Client(daemon.grpc) as client:
        raw, typed = (rpc.request(model, inputs, typed) for typed in (False, True))
        assert (rpc.arrays(client.infer(raw))["y"] == -1).all()
        fails("RESOURCE_EXHAUSTED", "--memory", client.infer, typed)


# Time


def test_a_deadline_or_a_cancellation_frees_the_worker(serve):
    daemon = serve("--workers", "1", "--timeout", "1h")
    model = daemon.upload(graphs.countdown())
    endless = rpc.request(model, ENDLESS)
    finite = rpc.request(model, ENDLESS | {"step": np.array(1, np.int32)})
    with Client(daemon.grpc) as client, Client(daemon.grpc) as leaver:
        fails("DEADLINE_EXCEEDED", "", client.infer, endless, timeout=0.05)
        client.infer(finite)
        for leave in (lambda call: call.cancel(), lambda _: leaver.channel.close()):
            call = leaver.ModelInfer.future(endless)
            wait_until(lambda: daemon.metric("tosad_workers_busy"), "the endless run")
            leave(call)
            client.infer(finite)


def test_a_drain_ends_watches_and_idle_streams(serve):
    daemon = serve("--drain-timeout", "1h")
    daemon.upload(graphs.add_constant(1), "plus")
    with Client(daemon.grpc) as client:
        watch = client.Watch(pb.HealthCheckRequest())
        requests, answers = open_stream(client)
        requests.put(rpc.request("plus", X))
        assert next(watch).status == pb.HealthCheckResponse.SERVING
        assert not next(answers).error_message
        daemon.process.send_signal(signal.SIGTERM)
        assert next(watch).status == pb.HealthCheckResponse.NOT_SERVING
        fails("UNAVAILABLE", "shutting down", next, watch)
        fails("UNAVAILABLE", "shutting down", next, answers)
        requests.put(None)
        assert daemon.process.wait(PATIENCE) == 0


# Health and reflection


def test_health(client):
    for service in ("", "inference.GRPCInferenceService"):
        answer = client.Check(pb.HealthCheckRequest(service=service))
        assert answer.status == answer.SERVING
    other = pb.HealthCheckRequest(service="other")
    fails("NOT_FOUND", "other", client.Check, other)
    assert next(client.Watch(other)).status == answer.SERVICE_UNKNOWN


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_describes_each_service(client, version):
    (method,) = (
        m
        for file in rpc.FILES
        if file.name == "reflection.proto"
        for m in file.services_by_name["ServerReflection"].methods
    )
    reflect = client.stub(f"grpc.reflection.{version}.ServerReflection", method)

    def ask(**question):
        (answer,) = reflect(iter([pb.ServerReflectionRequest(**question)]))
        return answer

    services = {s.name for s in ask(list_services="").list_services_response.service}
    for file in rpc.FILES:
        (service,) = file.services_by_name.values()
        services.remove(service.full_name)
        for answer in (
            ask(file_containing_symbol=service.full_name),
            ask(file_by_filename=file.name),
        ):
            (served,) = answer.file_descriptor_response.file_descriptor_proto
            parse = descriptor_pb2.FileDescriptorProto.FromString
            assert parse(served) == parse(file.serialized_pb)
    assert not services
    assert ask(file_containing_symbol="inferences.X").error_response.error_code == 5


# Access


def test_tokens(serve, tmp_path):
    for name in ("run", "admin"):
        (tmp_path / name).write_text(f"{name}-token-0123456789\n")
    daemon = serve("--token-file", tmp_path / "run", "--admin-token-file", tmp_path / "admin")
    run, admin, wrong = (
        {"metadata": [("authorization", f"Bearer {name}-token-0123456789")]}
        for name in ("run", "admin", "wrong")
    )
    file = {"file:1/m": {"bytes_param": graphs.add_constant(1)}}
    load = pb.RepositoryModelLoadRequest(model_name="plus", parameters=file)
    unload = pb.RepositoryModelUnloadRequest(model_name="plus")
    with Client(daemon.grpc) as client:
        assert client.ServerReady(pb.ServerReadyRequest()).ready
        assert client.Check(pb.HealthCheckRequest()).status == pb.HealthCheckResponse.SERVING
        fails("PERMISSION_DENIED", "--admin-token-file", client.RepositoryModelLoad, load, **run)
        client.RepositoryModelLoad(load, **admin)
        fails("PERMISSION_DENIED", "", client.RepositoryModelUnload, unload, **run)
        fails("UNAUTHENTICATED", "needed", assert_serves, client)
        fails("UNAUTHENTICATED", "wrong", assert_serves, client, **wrong)
        fails("UNAUTHENTICATED", "needed", client.RepositoryIndex, pb.RepositoryIndexRequest())
        assert_serves(client, **run)

        requests, answers = open_stream(client, **run)
        requests.put(rpc.request("plus", X))
        assert not next(answers).error_message
        (tmp_path / "run").write_text("new-token-0123456789\n")
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for_log("reloaded")
        requests.put(rpc.request("plus", X))
        fails("UNAUTHENTICATED", "wrong", next, answers)
        requests.put(None)


def test_a_foreign_authority_is_refused(daemon, client):
    with Client(daemon.grpc, options=[("grpc.default_authority", "other.example")]) as foreign:
        fails("PERMISSION_DENIED", "--allow-host", assert_serves, foreign)
        assert foreign.ServerLive(pb.ServerLiveRequest()).live


def test_tls(serve, tmp_path):
    certificate, key, graph = (tmp_path / name for name in ("cert.pem", "key.pem", "echo.json"))
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=tosad"
    make = [
        *make.split(),
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-out",
        certificate,
        "-keyout",
        key,
    ]
    subprocess.run(make, check=True, capture_output=True)
    x = np.arange(2 << 20, dtype=np.int32)
    graph.write_bytes(graphs.identity("INT32", x.shape))
    daemon = serve("--tls-cert", certificate, "--tls-key", key, graph)
    with Client(daemon.grpc, grpc.ssl_channel_credentials(certificate.read_bytes())) as client:
        assert client.infer(rpc.request("echo", {"x": x})).raw_output_contents == [x.tobytes()]
    with Client(daemon.grpc) as plain:
        fails("UNAVAILABLE", "", plain.ServerLive, pb.ServerLiveRequest())


def test_unix_socket_log_and_metrics(serve, tmp_path_factory):
    daemon = serve("--grpc", f"unix:{tmp_path_factory.mktemp('s')}/grpc", "--access-log")
    daemon.upload(graphs.add_constant(1), "plus")
    with Client(daemon.grpc) as client:
        request, metadata = rpc.request("plus", X), [("x-request-id", "mine")]
        _, call = client.ModelInfer.with_call(request, metadata=metadata)
        assert dict(call.initial_metadata())["x-request-id"] == "mine"
        fails("NOT_FOUND", "", client.infer, rpc.request("missing", X))
    line = json.loads(daemon.wait_for_log(r'^\{.*"mine".*$')[0])
    assert (line["protocol"], line["path"], line["status"]) == ("grpc", rpc.INFER, 200)
    wait_until(lambda: daemon.metric("tosad_requests_total", protocol="grpc") == 2)
