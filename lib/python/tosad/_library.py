"""<tosa/tosa.h> and <tosa/codec.h> in ctypes, which releases the GIL for each call."""

from __future__ import annotations

import ctypes
from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

from . import errors

ALIGNMENT = 64
MAX_AXES = 7
Shape = c_int64 * MAX_AXES
Cancelled = ctypes.CFUNCTYPE(c_bool, c_void_p)


class Error(Structure):
    _fields_ = [("status", c_int), ("message", c_char * 1024)]


class Tensor(Structure):
    _fields_ = [
        ("name", c_char_p),
        ("dtype", c_int),
        ("rank", c_int),
        ("shape", Shape),
        ("data", c_void_p),
    ]


class Signature(Structure):
    _fields_ = [
        ("n_inputs", c_size_t),
        ("n_outputs", c_size_t),
        ("inputs", POINTER(Tensor)),
        ("outputs", POINTER(Tensor)),
    ]


class Operator(Structure):
    _fields_ = [
        ("name", c_char_p),
        ("location", c_char_p),
        ("n_outputs", c_size_t),
        ("outputs", POINTER(Tensor)),
    ]


class GraphInfo(Structure):
    _fields_ = [
        ("version", c_char_p),
        ("signature", Signature),
        ("dynamic", c_bool),
        ("state_size", c_size_t),
        ("profiles", c_char_p),
        ("extensions", c_char_p),
        ("level", c_char_p),
        ("n_operators", c_size_t),
        ("operators", POINTER(Operator)),
    ]


class CompileOptions(Structure):
    _fields_ = [
        ("isa", c_char_p),
        ("threads", c_int),
        ("strict", c_bool),
        ("plain", c_bool),
        ("inputs", POINTER(Tensor)),
        ("n_outputs", c_size_t),
        ("outputs", POINTER(c_char_p)),
        ("memory_limit", c_size_t),
    ]


class PlanInfo(Structure):
    _fields_ = [
        ("signature", Signature),
        ("isa", c_char_p),
        ("size", c_size_t),
        ("arena_size", c_size_t),
        ("macs", c_uint64),
        ("cost_us", c_double),
        ("n_steps", c_size_t),
        ("steps", c_void_p),
    ]


class RunOptions(Structure):
    _fields_ = [
        ("arena", c_void_p),
        ("state", c_void_p),
        ("team", c_void_p),
        ("cancelled", Cancelled),
        ("context", c_void_p),
        ("step_ms", c_void_p),
    ]


class Array(Structure):
    _fields_ = [
        ("kind", c_char),
        ("item_size", c_int),
        ("big_endian", c_bool),
        ("fortran_order", c_bool),
        ("rank", c_int),
        ("shape", Shape),
        ("data", c_void_p),
        ("size", c_size_t),
    ]


class Quantization(Structure):
    _fields_ = [("scale", c_double), ("zero_point", c_int64)]


class InputOptions(Structure):
    _fields_ = [
        ("batch", c_size_t),
        ("signless", c_bool),
        ("quantization", POINTER(Quantization)),
        ("memory_limit", c_size_t),
    ]


class Inputs(Structure):
    _fields_ = [("count", c_size_t), ("tensors", POINTER(Tensor)), ("samples", c_size_t)]


_library = ctypes.CDLL(str(Path(__file__).with_name("libtosa.so")))


def _function(name: str, result: Any, *parameters: Any) -> Any:
    function = _library[f"tosa_{name}"]
    function.restype, function.argtypes = result, parameters
    return function


_status_name = _function("status_name", c_char_p, c_int)
_EXCEPTIONS: dict[bytes, type[Exception]] = {
    b"malformed": errors.GraphError,
    b"invalid_graph": errors.GraphError,
    b"unsupported": errors.UnsupportedError,
    b"too_large": errors.UnsupportedError,
    b"bad_input": errors.InputError,
    b"unpredictable": errors.UnpredictableError,
    b"no_memory": MemoryError,
}


def _raising(name: str, result: Any, *parameters: Any) -> Any:
    """A function whose last parameter, a tosa_error, becomes an exception."""
    function = _function(name, result, *parameters, POINTER(Error))

    def call(*arguments: Any) -> Any:
        error = Error()
        if value := function(*arguments, error):
            return value
        exception = _EXCEPTIONS.get(_status_name(error.status), errors.Error)
        raise exception(error.message.decode(errors="replace"))

    return call


version = _function("version", c_char_p)
dtype_name = _function("dtype_name", c_char_p, c_int)
graph_load = _raising("graph_load", c_void_p, c_char_p, c_size_t)
graph_describe = _function("graph_describe", POINTER(GraphInfo), c_void_p)
graph_free = _function("graph_free", None, c_void_p)
compile = _raising("compile", c_void_p, c_void_p, POINTER(CompileOptions))
plan_describe = _function("plan_describe", POINTER(PlanInfo), c_void_p)
plan_free = _function("plan_free", None, c_void_p)
run = _raising("run", c_bool, c_void_p, c_void_p, c_void_p, POINTER(RunOptions))

array_of = _function("array_of", Array, POINTER(Tensor))
quantization_check = _raising("quantization_check", c_bool, POINTER(Quantization), POINTER(Tensor))
to_floats = _function("tensor_to_floats", None, POINTER(Tensor), POINTER(Quantization), c_void_p)
inputs_new = _raising("inputs_new", POINTER(Inputs), POINTER(Signature), POINTER(InputOptions))
inputs_add = _raising("inputs_add", c_bool, POINTER(Inputs), c_char_p, POINTER(Array))
inputs_finish = _raising("inputs_finish", c_bool, POINTER(Inputs))
inputs_stack = _function("inputs_stack", Tensor, POINTER(Inputs), POINTER(Tensor))
inputs_free = _function("inputs_free", None, POINTER(Inputs))
