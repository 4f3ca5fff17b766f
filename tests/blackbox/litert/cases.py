"""Small models for each operator. A seed gives each its scales, weights, options and inputs."""

import io
import zipfile
import zlib

import numpy as np

from .writer import Graph, Tensor, constant, flatbuffer, flexbuffer, write

CASES = {}
FLOAT, BYTES = ["float32"], ["int8", "uint8"]
SIGNED, ALL = [*FLOAT, "int8", "int16"], [*FLOAT, *BYTES, "int16"]
WHOLE = ["int32", "int64"]


def case(kinds, names=""):
    """Registers a function for each type, and for each operator that it then gets as its name."""

    def register(build):
        for name in names.split() or [None]:
            for kind in kinds:
                title = "-".join(filter(None, [build.__name__, name, kind]))
                CASES[title] = build, kind, [name] if name else []
        return build

    return register


class Case(Graph):
    """`runs` has the inputs of each run of one session. `many` is a length for the longest axes."""

    def __init__(self, title, seed=0, many=24):
        super().__init__()
        build, self.kind, names = CASES[title]
        self.random = np.random.RandomState(zlib.crc32(title.encode()) ^ seed)
        self.many, self.runs, self.subgraphs = many, [[], []], []
        self.reference = True  # or else LiteRT's optimized kernels give the results
        self.quantized = self.kind in [*BYTES, "int16"]
        build(self, *names)
        self.file = write(self, *self.subgraphs)

    def pick(self, *choices):
        return choices[self.random.randint(len(choices))]

    def y(self, low=-4, high=4, dtype=None):
        """A result that spans about that range."""
        dtype = dtype or self.kind
        low, high = self.random.uniform(0.7, 1.3, 2) * (low, high)
        if dtype == "int16":
            return Tensor(dtype, (), max(-low, high) / 32767)
        if dtype not in BYTES:
            return Tensor(dtype)
        scale = (high - low) / 255
        return Tensor(dtype, (), scale, int(np.iinfo(dtype).min - round(low / scale)))

    def like(self, x):
        return Tensor(x.dtype, (), x.scale, x.zero)

    def fixed(self, scale, zero):
        """A result whose scale the operator prescribes, given for INT8."""
        if self.kind == "int16":
            return Tensor("int16", (), 2**-15)
        return Tensor(
            self.kind, (), scale if self.quantized else None, zero + 128 * (self.kind == "uint8")
        )

    def values(self, x, shape, low, high):
        real = self.random.uniform(low, high, shape)
        if x.scale is None:
            return np.asarray(real > 0 if x.dtype == "bool" else real).astype(x.dtype)
        limits = np.iinfo(x.dtype)
        return np.asarray(
            np.clip(np.ceil(real / x.scale) + x.zero, limits.min, limits.max), x.dtype
        )

    def x(self, *shape, low=-4, high=4, dtype=None, like=None):
        """An input. A negative size is open, and one greater in the second run."""
        x = self.like(like) if like else self.y(min(low, 0), high, dtype)
        x.shape = tuple(max(size, -1) for size in shape)
        self.inputs.append(x)
        for more, run in enumerate(self.runs):
            run.append(self.values(x, [more - n if n < 0 else n for n in shape], low, high))
        return x

    def indices(self, *shape, below, dtype="int32"):
        return self.x(*shape, low=0, high=below, dtype=dtype)

    def weights(self, *shape, axis=None, dtype=None, span=0.5):
        dtype = dtype or ("int8" if self.kind == "int16" else self.kind)
        if dtype.startswith("float"):
            return constant(self.random.uniform(-span, span, shape), dtype)
        w = self.y(-span, span, dtype)
        w.shape, w.data = shape, self.values(w, shape, -span, span)
        if dtype != "uint8":
            w.zero, w.data = 0, np.maximum(w.data, -np.iinfo(dtype).max)
            if axis is not None:
                w.scale, w.axis = w.scale * self.random.uniform(0.5, 1, shape[axis]), axis
        return w

    def bias(self, count, x, w, dtype=None):
        real = self.random.uniform(-1, 1, count)
        if not self.quantized:
            return constant(real, "float32")
        scale = np.float32(x.scale) * np.float32(w.scale)
        dtype = dtype or ("int64" if self.kind == "int16" else "int32")
        return Tensor(dtype, (count,), scale, data=(real / scale).astype(dtype))

    def subgraph(self, *inputs):
        self.subgraphs.append(Graph(*inputs))
        return self.subgraphs[-1]

    def results(self, *tensors):
        self.outputs = list(tensors)


def f32(*shape):
    return Tensor("float32", shape)


def i32(*shape):
    return Tensor("int32", shape)


# Functions of one element


@case(ALL, "RELU RELU6")
@case([*FLOAT, *BYTES], "RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH")
@case(SIGNED, "ABS EXP")
@case([*FLOAT, "int8"], "ELU")
@case(FLOAT, "CEIL FLOOR ROUND SIGN COS SIN NEG SQUARE")
@case(["int32"], "ABS NEG SIGN")
def unary(c, name):
    c.op(name, [c.x(c.many, 9)], c.y(-1, 5))


@case(SIGNED, "LOG RSQRT SQRT")
def positive(c, name):
    c.op(name, [c.x(c.many, 9, low=0.05)], c.y(-3 * (name == "LOG"), 3))


@case(ALL, "LOGISTIC TANH")
def sigmoid(c, name):
    y = c.fixed(1 / 128, 0) if name == "TANH" else c.fixed(1 / 256, -128)
    c.op(name, [c.x(c.many, 9, low=-9, high=9)], y)


@case(ALL)
def gelu(c):
    c.op("GELU", [c.x(c.many, 9)], c.y(-0.2), c.pick(0, 1))


@case(ALL)
def leaky_relu(c):
    c.op("LEAKY_RELU", [c.x(c.many, 9)], c.y(-1), c.pick(0.1, 0.3, 1.5))


@case([*FLOAT, *BYTES])
def prelu(c):
    c.op("PRELU", [c.x(1, c.many, 3, 4), c.weights(1, 1, 4)], c.y(-2))


@case(ALL)
def softmax(c):
    c.op("SOFTMAX", [c.x(c.many, c.pick(3, 10, 40))], c.fixed(1 / 256, -128), c.pick(1, 0.6))


@case([*FLOAT, *BYTES])
def log_softmax(c):
    c.op("LOG_SOFTMAX", [c.x(c.many, 10)], c.fixed(1 / 16, 127))


@case([*FLOAT, *BYTES])
def l2_normalization(c):
    c.op("L2_NORMALIZATION", [c.x(c.many, 10)], c.fixed(1 / 128, 0), 0)


@case(FLOAT)
def local_response(c):
    c.reference = False  # that kernel leaves out the last channel of its window
    c.op("LOCAL_RESPONSE_NORMALIZATION", [c.x(1, 2, 3, 9)], c.y(), 2, 1.0, 0.1, 0.75)


@case(FLOAT)
def fake_quant(c):
    c.op("FAKE_QUANT", [c.x(20)], c.y(), -1.3, 2.2, 4, 0)


@case(FLOAT)
def bucketize(c):
    c.op("BUCKETIZE", [c.x(4, 9)], i32(), [-2, 0, 0.5, 3])


# Types


@case([*BYTES, "int16"])
def quantize(c):
    x = c.op("QUANTIZE", [c.x(c.many, 9, dtype="float32")], c.y(-3, 3))
    c.results(x, c.op("DEQUANTIZE", [x], f32()))


@case(BYTES, "int8 uint8 int16")
@case(["int16"], "int8 int16")
def requantize(c, to):
    c.op("QUANTIZE", [c.x(c.many, 9)], c.y(dtype=to))


@case(["int16"])
def requantize_through_int32(c):
    x = c.op("QUANTIZE", [c.x(c.many, 9)], Tensor("int32", (), c.random.uniform(1e-5, 1e-3)))
    c.results(x, c.op("QUANTIZE", [x], c.y()))


@case(["float32", "int32", "int64", "uint8", "bool"], "float32 int32 int64 bool")
def cast(c, to):
    c.op("CAST", [c.x(30, low=-300, high=300)], Tensor(to))


@case(FLOAT)
def half_weights(c):
    w = c.op("DEQUANTIZE", [c.weights(5, 8, dtype="float16")], f32())
    c.op("FULLY_CONNECTED", [c.x(3, 8), w, None], c.y(), 0)


# Two operands


@case([*ALL, *WHOLE], "ADD SUB MUL")
def arithmetic(c, name):
    x, y = c.x(c.many, 3, 4), c.x(*c.pick((c.many, 3, 4), (4,), (c.many, 1, 1)), low=-2)
    c.op(name, [x, y], c.y(-7, 7), c.pick(0, 0, 1, 3), 0)


@case(["int8"])
def tiny_result_scale(c):
    c.op("MUL", [c.x(30), c.x(30)], c.y(-1e-4, 1e-4), 0)


@case([*FLOAT, *BYTES, "int32"])
def divide(c):
    c.op("DIV", [c.x(c.many, 9, low=-9, high=9), c.x(c.many, 9, low=1)], c.y(), 0)


@case([*FLOAT, "int32"], "FLOOR_DIV FLOOR_MOD")
def floor(c, name):
    c.op(name, [c.x(9, 4, low=-20, high=20), constant([3, -3, 7, -1], c.kind)], c.y())


@case([*FLOAT, "int8", "int32"], "SQUARED_DIFFERENCE")
@case(FLOAT, "ATAN2")
def binary(c, name):
    c.op(name, [c.x(c.many, 9), c.x(c.many, 9)], c.y(0, 40))


@case(FLOAT)
def power(c):
    x, exponents = c.x(6, 5), [constant(n, "float32") for n in (2, 3)]
    roots = c.op("POW", [c.x(6, 5, low=0.1), c.x(6, 5, low=-2, high=2)], c.y())
    c.results(roots, *(c.op("POW", [x, n], c.y()) for n in exponents))


@case([*ALL, "int32"], "MAXIMUM MINIMUM")
def extreme(c, name):
    x = c.x(5, 4)
    c.op(name, [x, c.x(4, like=x)], c.like(x))


@case([*FLOAT, *BYTES, *WHOLE], "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL")
def compare(c, name):
    c.op(name, [c.x(c.many, 9), c.x(9)], Tensor("bool"))


@case(["bool"], "LOGICAL_AND LOGICAL_OR")
def logic(c, name):
    c.op(name, [c.op("LOGICAL_NOT", [c.x(5, 4)], c.y()), c.x(4)], c.y())


@case(["int32"], "BITWISE_XOR RIGHT_SHIFT")
def bits(c, name):
    c.op(name, [c.x(20, low=-999, high=999), c.x(20, low=0, high=9)], c.y())


@case([*FLOAT, "int8"], "SELECT SELECT_V2")
def select(c, name):
    x = c.x(4, 4)
    c.op(name, [c.x(4, dtype="bool"), x, c.x(4, 4, like=x)], c.like(x))


@case(FLOAT)
def add_n(c):
    c.op("ADD_N", [c.x(7), c.x(7), c.x(7)], c.y())


# Layers


def window(c):
    """The padding and the two strides."""
    return c.pick(0, 1), c.pick(1, 2), c.pick(1, 2, 3)


@case(ALL, "fixed open grouped")
def conv_2d(c, form):
    x = c.x(-2, -11, -9, 4) if form == "open" else c.x(1, c.many, 9, 4)
    w = c.weights(6, c.pick(1, 3), c.pick(2, 3), c.pick(1, 2) if form == "grouped" else 4, axis=0)
    if form == "grouped":
        w = c.weights(8, *w.shape[1:], axis=0)
    options = *window(c), c.pick(0, 1, 3), c.pick(1, 2), c.pick(1, 2)
    c.op("CONV_2D", [x, w, c.bias(w.shape[0], x, w)], c.y(-8, 8), *options)


@case(["int16"], "CONV_2D FULLY_CONNECTED")
def narrow_bias(c, name):
    x = c.x(1, c.many, 3, 8)
    w = c.weights(6, 1, 1, 8, axis=0) if name == "CONV_2D" else c.weights(6, 8)
    options = (0, 1, 1, 0, 1, 1, 2) if name == "CONV_2D" else (0, 0, 0, 0, 2)
    c.op(name, [x, w, c.bias(6, x, w, "int32")], c.y(), *options)


@case(ALL)
def depthwise(c):
    x, times = c.x(1, c.many, 9, 4), c.pick(1, 2)
    w = c.weights(1, 3, 3, 4 * times, axis=3)
    options = *window(c), times, c.pick(0, 3), c.pick(1, 2), 1
    c.op("DEPTHWISE_CONV_2D", [x, w, c.bias(4 * times, x, w)], c.y(-6, 6), *options)


@case(ALL)
def transpose_conv(c):
    x, w = c.x(1, c.many, 4, 3), c.weights(5, c.pick(2, 3, 4), 3, 3, axis=0)
    valid, across, down = window(c)
    size = [1, c.many * down, 4 * across, 5]
    size[1:3] = size[1] + valid * max(w.shape[1] - down, 0), size[2] + valid * (3 - across)
    c.op("TRANSPOSE_CONV", [size, w, x, c.bias(5, x, w)], c.y(-6, 6), valid, across, down, 0)


@case(FLOAT)
def conv_3d(c):
    x, w = c.x(1, 4, 5, 6, 2), c.weights(2, 3, 2, 2, 3)
    c.op("CONV_3D", [x, w, c.bias(3, x, w)], c.y(), c.pick(0, 1), 2, 1, 2, 1, 1, 2, 1)


@case(FLOAT)
def conv_3d_transpose(c):
    x, w, valid = c.x(2, 3, 2, 4, 2), c.weights(3, 2, 3, 5, 2), c.pick(0, 1)
    size = [2, 6 + valid, 4, 4 + 2 * valid, 5]
    c.op("CONV_3D_TRANSPOSE", [size, w, x, c.bias(5, x, w)], c.y(), valid, 2, 1, 2, 1, 1, 1, 1)


@case(ALL, "tensor channels")
def fully_connected(c, scales):
    x, w = c.x(-2, c.many, 12), c.weights(7, 12, axis=0 if scales == "channels" else None)
    c.op("FULLY_CONNECTED", [x, w, c.bias(7, x, w)], c.y(-8, 8), c.pick(0, 1), 0, c.pick(0, 1))


def nibbles(c, *shape):
    codes = c.random.randint(-7, 8, shape).ravel() & 15
    return Tensor("int4", shape, data=np.uint8(codes[::2] | codes[1::2] << 4))


@case(["int8"])
def four_bit_weights(c):
    x, w = c.x(c.many, 12), nibbles(c, 6, 12)
    w.scale = c.random.uniform(0.03, 0.06, 6)
    c.op("FULLY_CONNECTED", [x, w, c.bias(6, x, w)], c.y(-8, 8), 0)


@case(FLOAT, "tensor channels")
def dynamic_fully_connected(c, scales):
    x, w = c.x(3, 16, low=-1), c.weights(5, 16, axis={"channels": 0}.get(scales), dtype="int8")
    c.op("FULLY_CONNECTED", [x, w, c.bias(5, x, w)], c.y(), 1, 0, 0, c.pick(0, 1))


@case(FLOAT, "tensor channels")
def dynamic_conv_2d(c, scales):
    x = c.x(2, 6, 5, 4, low=-1)
    w = c.weights(3, 3, 3, 4, axis={"channels": 0}.get(scales), dtype="int8")
    c.op("CONV_2D", [x, w, c.bias(3, x, w)], c.y(), *window(c), 0, 1, 1)


@case(FLOAT)
def dynamic_others(c):
    x, w = c.x(2, 4, 3, 4, low=-1), c.weights(1, 3, 3, 4, axis=3, dtype="int8")
    spread = c.weights(2, 3, 3, 4, axis=0, dtype="int8")
    c.results(
        c.op("DEPTHWISE_CONV_2D", [x, w, c.bias(4, x, w)], c.y(), 0, 1, 1, 1, 0, 1, 1),
        c.op("TRANSPOSE_CONV", [[2, 8, 6, 2], spread, x], c.y(), 0, 2, 2, 0),
        c.op("BATCH_MATMUL", [c.x(3, 4), c.weights(4, 5, dtype="int8")], c.y(), 0, 0, c.pick(0, 1)),
    )


@case(FLOAT)
def block_weights(c):
    c.reference = False  # there is no such kernel
    w = nibbles(c, 4, 64)
    w.blocks = constant(c.random.uniform(0.01, 0.1, (4, 2)), "float16"), 32
    c.op("FULLY_CONNECTED", [c.x(3, 64), w, None], c.y(), 0, 0, 0, 1)


@case(FLOAT)
def sparse_weights(c):
    def indices(*numbers):
        return np.uint8(1), (np.int32(numbers),)

    rows = np.int8(0), np.int32(3)
    columns = np.int8(1), None, *indices(0, 2, 2, 3), *indices(0, 3, 1)
    w = Tensor("float32", (3, 4), data=np.float32([1, 2, 3]))
    w.sparsity = np.int32([0, 1]), None, [rows, columns]
    c.op("FULLY_CONNECTED", [c.x(2, 4), c.op("DENSIFY", [w], f32()), None], c.y(), 0)


@case(SIGNED)
def batch_matmul(c):
    left, right = c.pick(0, 1), c.pick(0, 1)
    x = c.x(2, 3, *[c.many, 6][:: 1 - 2 * left])
    y = c.x(*c.pick((), (3,), (2, 1)), *[6, 5][:: 1 - 2 * right])
    c.op("BATCH_MATMUL", [x, y], c.y(-30, 30), left, right)


@case(["int8", "int16"])
def matmul_by_weights(c):
    c.op("BATCH_MATMUL", [c.x(c.many, 12), c.weights(12, 7)], c.y(-8, 8), 0, 0)


@case(ALL, "AVERAGE_POOL_2D MAX_POOL_2D")
@case(FLOAT, "L2_POOL_2D")
def pool(c, name):
    x = c.x(1, c.pick(c.many, -c.many), 7, 3)
    c.op(name, [x], c.like(x), *window(c), c.pick(2, 3), c.pick(2, 3, 4), c.pick(0, 1))


@case(ALL, "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR")
def resize(c, name):
    x, flags = c.x(1, 5, 6, 3), c.pick((0, 0), (0, 1), (1, 0))
    sizes = [(9, 21) if flags[0] else (10, 24), c.random.randint(1, 30, 2)]
    if name == "RESIZE_BILINEAR" and c.kind in ("uint8", "int16"):
        sizes.pop()  # other factors may differ by 1 at a tie
    flags = (0, 0, *flags) if name == "RESIZE_BILINEAR" else flags
    c.results(*(c.op(name, [x, size], c.like(x), *flags) for size in sizes))


# Reductions


@case(ALL, "MEAN SUM")
@case(["int32"], "MEAN SUM REDUCE_PROD")
@case(FLOAT, "REDUCE_PROD")
def total(c, name):
    axes = c.pick([1, 2], [-1], [1, 3])
    c.op(name, [c.x(c.many, 2, 3, 4), axes], c.y(-9, 9), c.pick(0, 1))


@case(["int8", "int16"])
def open_mean(c):
    c.op("MEAN", [c.x(c.many, -5, 7), [1]], c.y(), 0)


@case(SIGNED, "REDUCE_MAX REDUCE_MIN")
@case(["bool"], "REDUCE_ANY REDUCE_ALL")
def reduce(c, name):
    x = c.x(-4, 3, 2)
    c.op(name, [x, c.pick([0], [1, 2])], c.like(x), c.pick(0, 1))


@case([*FLOAT, *BYTES, "int32"], "ARG_MAX ARG_MIN")
def search(c, name):
    wide = c.pick(0, 1)
    c.op(name, [c.x(4, 5, 6), c.pick(1, -1)], Tensor(WHOLE[wide]), 2 + 2 * wide)


@case([*FLOAT, *BYTES, "int32"])
def top_k(c):
    x = c.x(3, 20)
    c.op("TOPK_V2", [x, 4], [c.like(x), i32()])


@case([*FLOAT, "int32"])
def cumsum(c):
    c.op("CUMSUM", [c.x(3, c.pick(9, -9)), 1], c.y(), c.pick(0, 1), c.pick(0, 1))


# Layout

MOVES = {
    "RESHAPE": [[-1, 8]],
    "EXPAND_DIMS": [-2],
    "TRANSPOSE": [[2, 0, 3, 1]],
    "REVERSE_V2": [[1]],
    "TILE": [[1, 2, 1, 3]],
    "PAD": [[[0, 0], [1, 2], [0, 3], [1, 0]]],
    "SLICE": [[1, 0, 2, 1], [2, -1, 3, 2]],
    "SPACE_TO_BATCH_ND": [[2, 3], [[1, 1], [0, 3]]],
    "BATCH_TO_SPACE_ND": [[2, 2], [[1, 0], [0, 3]]],
}


@case([*FLOAT, "uint8"], " ".join(MOVES))
def move(c, name):
    x = c.x(4, c.pick(4, -4) if "BATCH" not in name else 4, 6, 4)
    c.op(name, [x, *MOVES[name]], c.like(x))


@case(["int8"], "SPACE_TO_DEPTH DEPTH_TO_SPACE")
def blocks(c, name):
    x = c.x(-2, 4, 6, 8)
    c.op(name, [x], c.like(x), 2)


@case(["int8"])
def pads(c):
    x, sizes = c.x(3, 4), [[1, 2], [2, 0]]
    filled = c.op("PADV2", [x, sizes, c.x(like=x)], c.like(x))
    c.results(filled, *(c.op("MIRROR_PAD", [x, sizes], c.like(x), mode) for mode in (0, 1)))


@case(FLOAT)
def strided_slice(c):
    x = c.x(4, -7, 6)
    forms = [
        ([1, -1, 0], [3, 0, 6], [1, -2, 4], 0, 0, 0, 0, 0),
        ([0, 2], [0, 3], [1, 1], 0, 0, 1, 0, 2),
        ([0, 0, -3], [0, 0, 0], [-1, 1, 1], 1, 5, 0, 2, 0),
    ]
    c.results(*(c.op("STRIDED_SLICE", [x, *form[:3]], c.y(), *form[3:]) for form in forms))


@case([*FLOAT, "int8"])
def split_and_join(c):
    x = c.x(-2, 6)
    a, b = c.op("SPLIT", [1, x], [c.like(x), c.like(x)], 2)
    parts = c.op("SPLIT_V", [x, [1, -1], 1], [c.like(x), c.like(x)], 2)
    packed = c.op("PACK", [b, a], c.like(x), 2, 1)
    rows = c.op("UNPACK", [packed], [c.like(x), c.like(x)], 2, 1)
    joined = c.op("CONCATENATION", [*rows, *parts[::-1]], c.like(x), -1, 0)
    c.results(joined, c.op("SQUEEZE", parts[:1], c.like(x), [1]))


@case(["uint8"])
def join_scales(c):
    c.op("CONCATENATION", [c.x(c.many, 4), c.x(c.many, 5, low=-1)], c.y(), 1, 0)


@case(FLOAT)
def shapes(c):
    x = c.x(-3, 4)
    shape = c.op("SHAPE", [x], i32(), 2)
    rows = c.op("STRIDED_SLICE", [shape, [0], [1], [1]], i32(), 0, 0, 0, 0, 1)
    wider = c.op("BROADCAST_ARGS", [shape, [2, 1, 1]], i32())
    c.results(
        c.op("FILL", [shape, c.x()], c.y()),
        c.op("RANGE", [0, rows, 2], i32()),
        c.op("BROADCAST_TO", [x, wider], c.y()),
        c.op("ZEROS_LIKE", [x], c.y()),
        c.op("RANK", [x], i32()),
    )


@case(FLOAT)
def computed_padding(c):
    """As the converter pads an open image for a dilated convolution."""
    x = c.x(-5, -6)
    rest = c.op("FLOOR_MOD", [c.op("SHAPE", [x], i32(), 2), [4, 4]], i32())
    sizes = c.op("PACK", [[0, 1], c.op("SUB", [[4, 4], rest], i32(), 0), [9, 9]], i32(), 3, 1)
    sizes = c.op("STRIDED_SLICE", [sizes, [0, 0], [2, 2], [1, 1]], i32())
    c.op("PAD", [x, sizes], c.y())


@case(FLOAT)
def diagonals(c):
    built = c.op("MATRIX_DIAG", [c.x(2, 3)], c.y())
    c.results(built, c.op("MATRIX_SET_DIAG", [c.x(2, 3, 4), c.x(2, 3)], c.y()))


# Indices


@case([*FLOAT, "int8", "int64"])
def gather(c):
    x, indices = c.x(3, 5, 4), c.indices(3, 2, below=4, dtype=c.pick(*WHOLE))
    forms = [(1, 0), (2, 1)]
    c.results(*(c.op("GATHER", [x, indices], c.like(x), *form) for form in forms))


@case(FLOAT)
def gather_nd(c):
    c.op("GATHER_ND", [c.x(3, 4, 2), c.indices(5, 2, below=3)], c.y())


@case([*FLOAT, "int8"])
def embedding(c):
    c.op("EMBEDDING_LOOKUP", [c.indices(6, below=9), c.weights(9, 4, axis=0)], f32())


@case(FLOAT)
def block_embedding(c):
    table = nibbles(c, 5, 64)
    table.blocks = constant(c.random.uniform(0.01, 0.1, (5, 2)), "float16"), 32
    c.op("EMBEDDING_LOOKUP", [c.indices(3, below=5), table], f32())


@case(FLOAT)
def one_hot(c):
    c.op("ONE_HOT", [c.indices(2, 3, below=6), 5, c.x(), c.x()], c.y(), c.pick(-1, 1))


@case(FLOAT)
def reverse_sequence(c):
    c.op("REVERSE_SEQUENCE", [c.x(3, 5, 2), c.indices(3, below=6)], c.y(), 1, 0)


@case(FLOAT)
def update_slice(c):
    c.op("DYNAMIC_UPDATE_SLICE", [c.x(2, 6, 4), c.x(2, 2, 3), c.indices(3, below=6)], c.y())


@case([*FLOAT, "int32"])
def scatter_nd(c):
    c.op("SCATTER_ND", [c.indices(2, 5, 2, below=3), c.x(2, 5, 2), [3, 4, 2]], c.y())


@case(FLOAT)
def sparse_to_dense(c):
    c.op("SPARSE_TO_DENSE", [[[0, 1], [2, 3]], [3, 4], c.x(2), c.x()], c.y(), 0)


@case([*FLOAT, "int32"], "SUM MAX MIN")
@case(FLOAT, "PROD")
def segments(c, name):
    ids = c.x(7, low=-2, high=4, dtype="int32")
    c.op(f"UNSORTED_SEGMENT_{name}", [c.x(7, 3), ids, 5], c.y())


@case(FLOAT)
def sorted_segments(c):
    c.op("SEGMENT_SUM", [c.x(5, 3), [0, 0, 1, 2, 2]], c.y())


# State and control


def state(c, shape, like):
    return Tensor(like.dtype, shape, like.scale, like.zero, variable=True)


def lstm_weights(c, x, cells, coupled=False, peepholes=False, projected=0):
    def each(make, count=4):
        return [None if coupled and gate == 0 else make() for gate in range(count)]

    inputs = each(lambda: c.weights(cells, x.shape[-1]))
    wide = "int16" if c.quantized else None
    return [
        *inputs,
        *each(lambda: c.weights(cells, projected or cells)),
        *each(lambda: c.weights(cells, dtype=wide) if peepholes else None, 3),
        *(w and c.bias(cells, x, w) for w in inputs),
        c.weights(projected, cells) if projected else None,
        None,
    ]


@case([*FLOAT, "int8"], "plain coupled peepholes projected")
def lstm(c, form):
    time_major = c.pick(0, 1) if form != "plain" else 0
    x, y = c.x(*[2, 5][:: 1 - 2 * time_major], 6), c.y(-1, 1)
    flags = {form: 4} if form != "plain" else {}
    cell = Tensor("int16", (), 2**-11) if c.quantized else y
    states = state(c, (2, flags.get("projected", 8)), y), state(c, (2, 8), cell)
    inner = [f32(0) for _ in range(4)] + [c.like(y)] if c.quantized else ()
    inputs = [x, *lstm_weights(c, x, 8, **flags), *states, *[None] * 4]
    c.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, y, 4, 10.0, 0.0, time_major, intermediates=inner)


@case(FLOAT)
def dynamic_lstm(c):
    x = c.x(2, 3, 6)
    c.kind = "int8"
    weights = lstm_weights(c, x, 8, projected=4)
    inputs = [x, *weights, state(c, (2, 4), x), state(c, (2, 8), x), *[None] * 4]
    c.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, f32(), 4, 0.0, 0.0, 0, c.pick(0, 1))


@case(FLOAT)
def lstm_step_with_norms(c):
    x = c.x(2, 6)
    states = state(c, (2, 8), x), state(c, (2, 8), x)
    norms = [c.weights(8) for _ in range(4)]
    c.op("LSTM", [x, *lstm_weights(c, x, 8), *states, *norms], c.y(), 4, 0.0, 0.0, 0)


@case(FLOAT)
def bidirectional_lstm(c):
    x = c.x(3, 2, 6)
    inputs = [x, *lstm_weights(c, x, 4), *lstm_weights(c, x, 4)]
    inputs += [state(c, (2, 4), x) for _ in range(4)] + [None] * 9
    c.op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, [c.y(), c.y()], 4, 0.0, 0.0, 0, 1)


def rnn_operands(c, x):
    return c.weights(4, 6), c.weights(4, 4), c.weights(4), state(c, (2, 4), x)


@case(FLOAT)
def rnn(c):
    step, x = c.x(2, 6), c.x(2, 3, 6)
    both = [x, *rnn_operands(c, x), *rnn_operands(c, x), None, None, None]
    c.results(
        c.op("RNN", [step, *rnn_operands(c, x)], c.y(), 1),
        c.op("UNIDIRECTIONAL_SEQUENCE_RNN", [x, *rnn_operands(c, x)], c.y(), 0, 4),
        c.op("BIDIRECTIONAL_SEQUENCE_RNN", both, c.y(), 0, 4, 1),
    )


@case([*FLOAT, "int8"])
def svdf(c):
    x, wide = c.x(2, 6), "int16" if c.quantized else None
    kept, time = state(c, (2, 8 * 3), c.y(-60, 60, wide)), c.weights(8, 3, dtype=wide)
    c.op("SVDF", [x, c.weights(8, 6), time, c.bias(4, kept, time), kept], c.y(), 2, 1)


@case(FLOAT)
def branch(c):
    for name in ("NEG", "SQUARE"):
        graph = c.subgraph(f32(3))
        graph.op(name, graph.inputs, f32(3))
    c.op("IF", [c.x(1, dtype="bool"), c.x(3)], f32(3), 1, 2)
    c.runs[1][0] = ~c.runs[0][0]


@case(FLOAT)
def loop(c):
    """As the converter keeps a list: each round replaces the row at its count with a function of
    it."""
    test = c.subgraph(i32(), f32(4, 3))
    test.op("LESS", [test.inputs[0], 4], Tensor("bool"))
    body = c.subgraph(i32(), f32(4, 3))
    count, rows = body.inputs
    after = body.op("ADD", [count, 1], i32(), 0)
    row = body.op("TANH", [body.op("GATHER", [rows, count], f32(), 0, 0)], f32())
    parts = [
        body.op("SLICE", [rows, [0, 0], body.op("PACK", [count, -1], i32(), 2, 0)], f32()),
        body.op("EXPAND_DIMS", [row, 0], f32()),
        body.op("SLICE", [rows, body.op("PACK", [after, 0], i32(), 2, 0), [-1, -1]], f32()),
    ]
    body.outputs = [after, body.op("CONCATENATION", parts, f32(4, 3), 0, 0)]
    c.op("WHILE", [0, c.x(4, 3)], [i32(), f32(4, 3)], 1, 2)


@case(FLOAT)
def variable(c):
    def handle(graph):
        return graph.op("VAR_HANDLE", [], Tensor("resource"), "", "total")

    start = c.subgraph()
    start.op("ASSIGN_VARIABLE", [handle(start), c.weights(3)], [])
    c.op("CALL_ONCE", [], [], 1)
    kept = handle(c)
    y = c.op("ADD", [c.op("READ_VARIABLE", [kept], f32(3)), c.x(3)], f32(3), 0)
    c.op("ASSIGN_VARIABLE", [kept, y], [])
    c.results(y)


@case(FLOAT)
def composite(c):
    graph = c.subgraph(f32(3))
    graph.op("SQUARE", graph.inputs, f32(3))
    c.op("STABLEHLO_COMPOSITE", [c.x(3)], f32(3), "square", 1, flexbuffer({}))


# StableHLO


def body(c, name):
    graph = c.subgraph(f32(), f32())
    graph.outputs = graph.inputs[1:]
    if name != "none":
        graph.op(name, graph.inputs, f32())
    return len(c.subgraphs)


@case(FLOAT)
def stablehlo_pad(c):
    c.op("STABLEHLO_PAD", [c.x(3, 4), c.x()], c.y(), [1, -1], [0, 2], [2, 1])


@case(FLOAT, "ADD MAXIMUM")
def stablehlo_window(c, name):
    inputs = [c.x(2, 7, 6), constant(0 if name == "ADD" else -9, "float32")]
    steps = [1, 3, 2], [1, 2, 1], [1, 1, c.pick(1, 2)], [1, 1, 2], [0, 0, 1, 2, 0, 1]
    c.op("STABLEHLO_REDUCE_WINDOW", inputs, c.y(), *steps, body(c, name))


@case(FLOAT)
def stablehlo_gather(c):
    inputs = [c.x(3, 5, 2), c.indices(2, 3, 2, below=6, dtype="int64")]
    c.op("STABLEHLO_GATHER", inputs, f32(2, 3, 2, 2), [2, 3], [0], [1, 0], 2, [1, 2, 2], 0)


@case(FLOAT, "none STABLEHLO_ADD STABLEHLO_MAXIMUM")
def stablehlo_scatter(c, name):
    inputs = [
        c.x(3, 5, 2),
        [[0, 1], [3, 2], [2, 1], [0, 0] if name == "none" else [1, 1]],
        c.x(4, 2, 2),
    ]
    c.op("STABLEHLO_SCATTER", inputs, c.y(), 0, [1, 2], [0], [1, 0], 1, 0, body(c, name))


# Audio and detectors


@case(FLOAT, "COMPLEX_ABS REAL IMAG")
def spectrum(c, name):
    z = c.op("RFFT2D", [c.x(3, 1, 12), [1, 16]], Tensor("complex64"))
    c.op(name, [c.op("SQUEEZE", [z], Tensor("complex64"), [1])], c.y())


@case([*FLOAT, "uint8"], "together by_class")
def detection(c, form):
    options = {
        "max_detections": 6,
        "max_classes_per_detection": 1,
        "detections_per_class": 3,
        "use_regular_nms": int(form == "by_class"),
        "num_classes": 3,
        "nms_score_threshold": 0.2,
        "nms_iou_threshold": 0.3,
    } | {f"{axis}_scale": 8.0 for axis in "yxhw"}
    inputs = [c.x(1, 30, 4), c.x(1, 30, 4, low=0, high=1), c.x(30, 4, low=0.2, high=0.6)]
    outputs = [f32() for _ in range(4)]
    c.op("TFLite_Detection_PostProcess", inputs, outputs, custom=flexbuffer(options))


@case(FLOAT, "V4 V5")
def suppression(c, version):
    limits = [c.pick(6, 40), *(constant(n, "float32") for n in (0.2, 0.3, 0.5))]
    inputs = [c.x(30, 4), c.x(30, low=0, high=1), *limits[: 3 + (version == "V5")]]
    outputs = [i32(), f32(), i32()] if version == "V5" else [i32(), i32()]
    c.op(f"NON_MAX_SUPPRESSION_{version}", inputs, outputs)


def classifier(labels="red\r\ngrün\r\nblue\r\n"):
    """A file with metadata, which scores each channel of a picture by its mean."""
    graph = Graph(Tensor("uint8", (1, 2, 2, 3), 1 / 128, 128, name="image"))
    graph.op("MEAN", [*graph.inputs, [1, 2]], Tensor("uint8", (), 1 / 128, 128, name="scores"), 0)
    normalisation = np.uint8(1), (np.float32([127.5]), np.float32([127.5]))
    image = None, None, None, (np.uint8(2), ()), [normalisation]
    scores = *[None] * 6, [("labels.txt", None, np.int8(2))]
    metadata = flatbuffer((None, None, None, [(None, None, [image], [scores])]), b"M001")
    file = io.BytesIO(write(graph, metadata=metadata))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(zipfile.ZipInfo("labels.txt"), labels)
    return file.getvalue()
