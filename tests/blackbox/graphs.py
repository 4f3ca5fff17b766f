"""Small TOSA 1.0 graphs in text form. Each function that makes a graph returns its bytes."""

import json

import numpy as np


def tensor(name, dtype, shape, data=None, **fields):
    """`data` is an array of the tensor's own element type, for a constant or a variable."""
    values = {} if data is None else {"data": list(np.asarray(data).tobytes())}
    return {"name": name, "type": dtype, "shape": list(shape)} | values | fields


def operator(op, inputs, outputs, **attribute):
    return {
        "op": op,
        "attribute_type": op.title().replace("_", "") + "Attribute",
        "attribute": attribute,
        "inputs": list(inputs),
        "outputs": list(outputs),
    }


def block(operators, tensors, inputs, outputs, name="main"):
    constants = [t["name"] for t in tensors if "data" in t and not t.get("variable")]
    return {
        "name": name,
        "operators": [operator("CONST", [], [c]) for c in constants] + operators,
        "tensors": tensors,
        "inputs": list(inputs),
        "outputs": list(outputs),
    }


def graph(*blocks):
    """The first block is the main one. A tensor with data gets its CONST operator."""
    version = {"_major": 1, "_minor": 0, "_patch": 0, "_draft": False}
    regions = [{"name": b["name"], "blocks": [b]} for b in blocks]
    return json.dumps({"version": version, "regions": regions}, ensure_ascii=False).encode()


def identity(dtype="INT32", shape=(2, 3), x="x", y="y"):
    tensors = [tensor(x, dtype, shape), tensor(y, dtype, shape)]
    return graph(block([operator("IDENTITY", [x], [y])], tensors, [x], [y]))


def binary(op="ADD", dtype="INT32", shape=(2, 3)):
    """y = op(a, b)"""
    tensors = [tensor(name, dtype, shape) for name in "aby"]
    return graph(block([operator(op, "ab", "y")], tensors, "ab", "y"))


def add_constant(value, shape=(1, 4)):
    """y = x + value in INT32: another value gives another model, whose answers tell it apart."""
    constant = tensor("c", "INT32", shape, np.full(shape, value, "<i4"))
    tensors = [tensor("x", "INT32", shape), constant, tensor("y", "INT32", shape)]
    return graph(block([operator("ADD", "xc", "y")], tensors, "x", "y"))


def accumulator():
    """y = (total += x) in INT32 [1], where the variable `total` starts at 0."""
    total = tensor("total", "INT32", [1], np.int32([0]), variable=True, variable_name="total")
    tensors = [total, *(tensor(name, "INT32", [1]) for name in ["x", "before", "y"])]
    operators = [
        operator("IDENTITY", ["total"], ["before"]),
        operator("ADD", ["before", "x"], ["y"]),
        operator("IDENTITY", ["y"], ["total"]),
    ]
    return graph(block(operators, tensors, "x", "y"))


def countdown():
    """while (n > 0) n -= step, on INT32 scalars, giving y. With a step of 0 it never ends."""

    def scalars(*names):
        return [tensor(name, "INT32", []) for name in names]

    carried = ["n", "step"]
    loop = operator("WHILE_LOOP", carried, ["y", "unused"], cond_graph="cond", body_graph="body")
    test = [tensor("zero", "INT32", [], np.int32(0)), tensor("more", "BOOL", [])]
    greater = operator("GREATER", ["n", "zero"], ["more"])
    subtract = operator("SUB", carried, ["next"])
    return graph(
        block([loop], scalars(*carried, "y", "unused"), carried, ["y"]),
        block([greater], scalars(*carried) + test, carried, ["more"], "cond"),
        block([subtract], scalars(*carried, "next"), carried, ["next", "step"], "body"),
    )
