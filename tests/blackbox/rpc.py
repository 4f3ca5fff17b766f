"""A gRPC client built from proto/, and the tensors that every protocol's tests send."""

import functools
import json
import tempfile
import types
from pathlib import Path

import graphs
import grpc
import ml_dtypes
import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc_tools import protoc
from harness import PATIENCE, SOURCE

INFER = "/inference.GRPCInferenceService/ModelInfer"
STREAM = "/inference.GRPCInferenceService/ModelStreamInfer"


def compile_protos():
    """Generated modules would clash with tritonclient's, so these get a pool of their own."""
    names = [path.name for path in (SOURCE / "proto").glob("*.proto")]
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "set")
        assert protoc.main(["protoc", f"-I{SOURCE / 'proto'}", f"-o{out}", *names]) == 0
        files = descriptor_pb2.FileDescriptorSet.FromString(out.read_bytes()).file
    pool = descriptor_pool.DescriptorPool()
    return [pool.AddSerializedFile(file.SerializeToString()) for file in files]


FILES = compile_protos()
pb = types.SimpleNamespace(
    **{
        name: message_factory.GetMessageClass(message)
        for file in FILES
        for name, message in file.message_types_by_name.items()
    }
)


class Client:
    """Has each method of each service, as a generated stub does."""

    def __init__(self, address, credentials=None, options=()):
        options = [("grpc.max_receive_message_length", -1), *options]
        options += [("grpc.use_local_subchannel_pool", 1)]
        self.channel = (
            grpc.secure_channel(address, credentials, options)
            if credentials
            else grpc.insecure_channel(address, options)
        )
        for service in (s for file in FILES for s in file.services_by_name.values()):
            for method in service.methods:
                setattr(self, method.name, self.stub(service.full_name, method))

    def stub(self, service, method):
        sides = (method.client_streaming, method.server_streaming)
        call = getattr(self.channel, "_".join("stream" if s else "unary" for s in sides))
        request, response = (getattr(pb, t.name) for t in (method.input_type, method.output_type))
        return call(f"/{service}/{method.name}", request.SerializeToString, response.FromString)

    def infer(self, request, **options):
        return self.ModelInfer(request, **{"timeout": PATIENCE} | options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.close()


def fails(code, words, call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as failure:
        call(*arguments, **options)
    assert failure.value.code().name == code, failure.value.details()
    assert words in failure.value.details()
    return failure.value


# Tensors

NUMPY = {"BOOL": np.bool_, "FP16": np.float16, "BF16": ml_dtypes.bfloat16, "FP32": np.float32}
NUMPY |= {
    f"{u}INT{bits}": np.dtype(f"{u.lower()}int{bits}")
    for u in ("", "U")
    for bits in (8, 16, 32, 64)
}
DATATYPES = {np.dtype(kind): name for name, kind in NUMPY.items()}
CONTENTS = dict.fromkeys(["INT8", "INT16", "INT32"], "int") | {"INT64": "int64", "BOOL": "bool"}
CONTENTS |= dict.fromkeys(["UINT8", "UINT16", "UINT32"], "uint")
CONTENTS |= dict.fromkeys(["FP16", "BF16", "FP32"], "fp32")


def parameter(value):
    kind = {bool: "bool", int: "int64", str: "string"}[type(value)]
    return {f"{kind}_param": value}


def request(model, inputs, typed=False, outputs=(), id="", **parameters):
    message = pb.ModelInferRequest(
        model_name=model,
        id=id,
        outputs=[{"name": name} for name in outputs],
        parameters={key: parameter(value) for key, value in parameters.items()},
    )
    for name, array in inputs.items():
        tensor = message.inputs.add(name=name, datatype=DATATYPES[array.dtype], shape=array.shape)
        if typed:
            field = getattr(tensor.contents, CONTENTS[tensor.datatype] + "_contents")
            field.extend(array.ravel().tolist())
        else:
            message.raw_input_contents.append(array.tobytes())
    return message


def arrays(response):
    def read(index, tensor):
        kind = NUMPY[tensor.datatype]
        if response.raw_output_contents:
            return np.frombuffer(response.raw_output_contents[index], kind)
        return np.array(getattr(tensor.contents, CONTENTS[tensor.datatype] + "_contents"), kind)

    return {t.name: read(i, t).reshape(t.shape) for i, t in enumerate(response.outputs)}


def as_draft(graph):
    document = json.loads(graph)
    document["version"] |= {"_minor": 1, "_draft": True}
    return json.dumps(document).encode()


def rescale_unsigned(dtype, shape):
    """y = x, through a RESCALE by 1 that reads and writes unsigned numbers."""
    signed, zero = dtype[1:], np.zeros(1, NUMPY[dtype[1:]])
    tensors = [graphs.tensor(name, signed, shape) for name in "xy"]
    tensors += [
        graphs.tensor("wide", "INT16", shape),
        graphs.tensor("middle", signed, [1], zero + np.iinfo(zero.dtype).min),
        graphs.tensor("wide_zero", "INT16", [1], np.int16([0])),
        graphs.tensor("times", "INT32", [1], np.int32([1 << 30])),
        graphs.tensor("shift", "INT8", [1], np.int8([30])),
    ]
    rescale = functools.partial(
        graphs.operator, "RESCALE", scale32=True, rounding_mode="SINGLE_ROUND"
    )
    operators = [
        rescale(["x", "times", "shift", "middle", "wide_zero"], ["wide"], input_unsigned=True),
        rescale(["wide", "times", "shift", "wide_zero", "middle"], ["y"], output_unsigned=True),
    ]
    return graphs.graph(graphs.block(operators, tensors, "x", "y"))


def cast_unsigned(shape):
    """y = x, from UINT32 to INT64."""
    tensors = [graphs.tensor("x", "INT32", shape), graphs.tensor("y", "INT64", shape)]
    cast = graphs.operator("CAST", "x", "y", input_unsigned=True)
    return as_draft(graphs.graph(graphs.block([cast], tensors, "x", "y")))


def echo(dtype, shape):
    """A graph whose y has the values of its x."""
    if dtype in ("UINT8", "UINT16"):
        return rescale_unsigned(dtype, shape)
    if dtype == "UINT32":
        return cast_unsigned(shape)
    graph = graphs.identity(dtype, shape)
    return as_draft(graph) if dtype == "INT64" else graph


def extremes(bits, signed=True):
    low, high = (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
    return [high, low, 0, 1, high - 1, low + 1]


# TOSA's type: the protocol's, and six values.
CASES = {
    "BOOL": ("BOOL", [True, False, False, True, True, False]),
    "INT4": ("INT8", [7, -7, 0, 1, 6, -6]),
    "INT8": ("INT8", extremes(8)),
    "INT16": ("INT16", extremes(16)),
    "INT32": ("INT32", extremes(32)),
    "INT48": ("INT64", extremes(48)),
    "INT64": ("INT64", extremes(64)),
    "UINT8": ("UINT8", extremes(8, False)),
    "UINT16": ("UINT16", extremes(16, False)),
    "UINT32": ("UINT32", extremes(32, False)),
    "FP8E4M3": ("FP32", [448, -448, 2**-9, -0.0, 1.125, np.nan]),
    "FP8E5M2": ("FP32", [57344, -np.inf, 2**-16, -0.0, 1.25, np.nan]),
    "FP16": ("FP16", [65504, -np.inf, 2**-24, -0.0, 0.1, np.nan]),
    "BF16": ("BF16", [3e38, np.inf, 2**-126, -0.0, 0.1, np.nan]),
    "FP32": ("FP32", [3.4028235e38, -np.inf, 1e-45, -0.0, 0.1, np.nan]),
}

every_tensor = pytest.mark.parametrize(
    ("dtype", "shape"), [(dtype, shape) for dtype in CASES for shape in [(2, 3), ()]], ids=str
)


def run_on_rest(daemon, dtype, shape):
    """Uploads the type's graph, and returns its id, an input, and the output that REST gives."""
    datatype, values = CASES[dtype]
    x = np.array(values if shape else values[0], NUMPY[datatype]).reshape(shape)
    model = daemon.upload(echo(dtype, shape))
    reply = daemon.post(f"/models/{model}/run", {"inputs": {"x": x.tolist()}}).expect(200)
    y = reply.json["outputs"]["y"]
    numbers = [float(v) if isinstance(v, str) else v for v in y["data"]]
    y = np.array(numbers, NUMPY[CASES[y["dtype"]][0]]).reshape(y["shape"])
    assert_same(y.astype(x.dtype), x)
    return model, x, y


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert repr(actual.tolist()) == repr(expected.tolist())  # which tells -0.0 and equates NaN
