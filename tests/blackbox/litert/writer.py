"""Writes .tflite files, with no schema compiler and no library."""

import dataclasses
import re
import struct
from pathlib import Path

import numpy as np

CODES = Path(__file__).resolve().parents[3] / "lib/import/tflite/codes.c"
BUILTINS = re.findall(r'"(\w+)"', CODES.read_text().split("builtins[] = {")[1].split("}")[0])
TYPES = """float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128
    uint64 resource variant uint32 uint16 int4""".split()  # noqa: SIM905

# The number of each table of options, past 255 for the second union, and its fields: a letter of
# NumPy's for a scalar, "I" and "L" for vectors of 32 and 64 bits, "F" of floats, "s" for a string.
OPTIONS = {
    "CONV_2D": (1, "biibiib"),
    "DEPTHWISE_CONV_2D": (2, "biiibii"),
    "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D": (5, "biiiib"),
    "SVDF": (6, "ibb"),
    "RNN": (7, "bb"),
    "FULLY_CONNECTED": (8, "bbbbb"),
    "SOFTMAX": (9, "f"),
    "CONCATENATION": (10, "ib"),
    "ADD": (11, "bb"),
    "L2_NORMALIZATION": (12, "b"),
    "LOCAL_RESPONSE_NORMALIZATION": (13, "ifff"),
    "LSTM": (14, "bffb"),
    "RESIZE_BILINEAR": (15, "iibb"),
    "RESHAPE": (17, "I"),
    "SPACE_TO_DEPTH": (19, "i"),
    "MUL": (21, "b"),
    "GATHER": (23, "ii"),
    "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY REDUCE_ALL": (27, "b"),
    "SUB": (28, "bb"),
    "DIV": (29, "b"),
    "SQUEEZE": (30, "I"),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (31, "bb"),
    "STRIDED_SLICE": (32, "iiiiib"),
    "SPLIT": (35, "i"),
    "ARG_MAX": (40, "b"),
    "TRANSPOSE_CONV": (49, "biibb"),
    "SPARSE_TO_DENSE": (50, "b"),
    "SHAPE": (55, "b"),
    "ARG_MIN": (57, "b"),
    "FAKE_QUANT": (58, "ffib"),
    "PACK": (59, "ii"),
    "ONE_HOT": (61, "i"),
    "UNPACK": (64, "ii"),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (69, "bffbb"),
    "BIDIRECTIONAL_SEQUENCE_RNN": (70, "bbb"),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (71, "bffbb"),
    "RESIZE_NEAREST_NEIGHBOR": (74, "bb"),
    "LEAKY_RELU": (75, "f"),
    "MIRROR_PAD": (77, "b"),
    "SPLIT_V": (79, "i"),
    "REVERSE_SEQUENCE": (87, "ii"),
    "IF": (92, "ii"),
    "WHILE": (93, "ii"),
    "DEPTH_TO_SPACE": (94, "i"),
    "BATCH_MATMUL": (101, "bbb"),
    "CUMSUM": (102, "bb"),
    "CALL_ONCE": (103, "i"),
    "CONV_3D CONV_3D_TRANSPOSE": (106, "biiibiii"),
    "VAR_HANDLE": (111, "ss"),
    "BUCKETIZE": (115, "F"),
    "GELU": (116, "b"),
    "STABLEHLO_SCATTER": (256 + 7, "bLLLlbi"),
    "STABLEHLO_PAD": (256 + 10, "LLL"),
    "STABLEHLO_REDUCE_WINDOW": (256 + 13, "LLLLLi"),
    "STABLEHLO_GATHER": (256 + 16, "LLLlLb"),
    "STABLEHLO_COMPOSITE": (256 + 21, "siB"),
}
OPTIONS = {name: row for names, row in OPTIONS.items() for name in names.split()}


def flatbuffer(root, mark):
    """A tuple is a table, whose fields may be None; a list is a vector of tables. NumPy's scalars
    and arrays, and strings, are themselves."""
    out = bytearray(4) + mark

    def align(size, before=0):
        out.extend(bytes(-(len(out) + before) % size))
        return len(out)

    def link(at, value):
        struct.pack_into("<I", out, at, put(value) - at)

    def put_table(fields):
        slots = [0 if field is None else 8 + 8 * i for i, field in enumerate(fields)]
        start = align(2)
        out.extend(
            struct.pack(f"<{2 + len(slots)}H", 4 + 2 * len(slots), 8 + 8 * len(slots), *slots)
        )
        at = align(8)
        out.extend(struct.pack("<q", at - start) + bytes(8 * len(slots)))
        for slot, field in zip(slots, fields):
            if isinstance(field, np.generic):
                out[at + slot : at + slot + field.nbytes] = field.tobytes()
            elif field is not None:
                link(at + slot, field)
        return at

    def put(value):
        if isinstance(value, tuple):
            return put_table(value)
        if isinstance(value, list):
            at = align(4)
            out.extend(struct.pack("<I", len(value)) + bytes(4 * len(value)))
            for i, item in enumerate(value):
                link(at + 4 + 4 * i, item)
            return at
        array = np.frombuffer(value.encode(), "u1") if isinstance(value, str) else value
        at = align(16 if array.size > 15 else 8, 4)
        out.extend(struct.pack("<I", array.size) + array.tobytes() + b"\0")
        return at

    link(0, root)
    return bytes(out)


def flexbuffer(numbers):
    """A map of integers and floats, with every width 4."""
    names = sorted(numbers)
    out, places = bytearray(), []
    for name in names:
        places.append(len(out))
        out += name.encode() + b"\0"
    out += bytes(-len(out) % 4) + struct.pack("<I", len(names))
    keys = len(out)
    for place in places:
        out += struct.pack("<I", len(out) - place)
    out += struct.pack("<III", len(out) - keys, 4, len(names))
    values, real = len(out), [isinstance(numbers[name], float) for name in names]
    out += b"".join(struct.pack("<f" if r else "<i", numbers[n]) for n, r in zip(names, real))
    out += bytes(14 if r else 6 for r in real) + bytes(-len(names) % 4)
    return bytes(out + struct.pack("<IBB", len(out) - values, 38, 4))


@dataclasses.dataclass(eq=False)
class Tensor:
    """A shape has -1 where it is open. A result needs none: readers infer it."""

    dtype: str
    shape: tuple = ()
    scale: object = None  # a number, or one for each index of `axis`
    zero: int = 0
    data: object = None
    axis: int = 0
    name: str = None
    variable: bool = False
    blocks: tuple = None  # a tensor of scales, and the number of elements that share one
    sparsity: tuple = None


def constant(values, dtype="int32"):
    data = np.asarray(values, dtype)
    return Tensor(dtype, data.shape, data=data)


class Graph:
    def __init__(self, *inputs):
        self.inputs, self.outputs, self.operators = list(inputs), [], []

    def op(self, name, inputs, result, *options, custom=None, intermediates=()):
        """`result` is a tensor or a list of them, and is returned. An input may be None, or numbers
        for an INT32 constant. `options` are the fields of the operator's table, in order."""
        inputs = [x if x is None or isinstance(x, Tensor) else constant(x) for x in inputs]
        self.outputs = result if isinstance(result, list) else [result]
        self.operators.append((name, inputs, self.outputs, options, custom, intermediates))
        return result


def option(letter, value):
    if letter == "B":
        return np.frombuffer(value, "u1")
    if letter.isupper():
        return np.array(value, {"I": "i4", "L": "i8", "F": "f4"}[letter])
    return value if letter == "s" else np.dtype({"l": "i8"}.get(letter, letter)).type(value)


def write(*graphs, metadata=None, behind=0):
    """The first graph is the main one. `metadata` is the bytes of a FlatBuffer. With `behind`, the
    buffers start at that offset of the file."""
    codes, buffers, tail = {}, [()], bytearray()

    def store(data):
        if behind:
            buffers.append((None, np.uint64(behind + len(tail)), np.uint64(len(data))))
            tail.extend(data)
        else:
            buffers.append((np.frombuffer(data, "u1"),))
        return np.uint32(len(buffers) - 1)

    def subgraph(graph):
        places, order = {}, []

        def indices(tensors):
            for x in tensors:
                if x and places.setdefault(x, len(order)) == len(order):
                    order.append(x)
            return np.int32([places[x] if x else -1 for x in tensors])

        def operator(name, inputs, outputs, options, custom, intermediates):
            number, letters = OPTIONS.get(name, (0, ""))
            union = np.uint8(number % 256), tuple(map(option, letters, options))
            first, second = (union, ()) if number < 256 else ((None, None), (None, None, *union))
            code = np.uint32(codes.setdefault(name, len(codes)))
            extra = custom and np.frombuffer(custom, "u1"), None, None, indices(intermediates)
            return code, indices(inputs), indices(outputs), *first, *extra, *second

        def tensor(x):
            scales = None if x.scale is None else np.float32(x.scale).ravel()
            quantization = None
            if x.blocks:
                details = indices(x.blocks[:1])[0], np.int32(-1), np.int32(x.blocks[1])
                quantization = None, None, None, None, np.uint8(2), details
            elif scales is not None:
                zeros = np.full(scales.size, x.zero, "i8")
                quantization = None, None, scales, zeros, None, None, np.int32(x.axis)
            return (
                np.abs(np.int32(x.shape)),
                np.int8(TYPES.index(x.dtype)),
                None if x.data is None else store(x.data.tobytes()),
                f"t{places[x]}" if x.name is None else x.name,
                quantization,
                np.bool_(x.variable),
                x.sparsity,
                np.int32(x.shape) if -1 in x.shape else None,
            )

        inputs, operators = indices(graph.inputs), [operator(*row) for row in graph.operators]
        outputs = indices(graph.outputs)
        return [tensor(x) for x in order], inputs, outputs, operators

    def code(name):
        number = BUILTINS.index(name if name in BUILTINS else "CUSTOM")
        custom, version = None if name in BUILTINS else name, 1 + (name == "BROADCAST_TO")
        return np.int8(min(number, 127)), custom, np.int32(version), np.int32(number)

    subgraphs = [subgraph(graph) for graph in graphs]
    entries = metadata and [("TFLITE_METADATA", store(metadata))]
    model = np.uint32(3), [code(name) for name in codes], subgraphs, None, buffers, None, entries
    return flatbuffer(model, b"TFL3").ljust(behind, b"\0") + tail
