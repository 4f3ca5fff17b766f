"""libtosa's headers in ctypes, which releases the GIL for each call.

A structure that only the library makes may leave out its last fields.
"""

from __future__ import annotations

import ctypes
import itertools
import sys
import weakref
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
from typing import Any, Callable

from . import errors

ALIGNMENT = 64
MAX_AXES = 7
Shape = c_int64 * MAX_AXES


class Error(Structure):
    _fields_ = [("status", c_int), ("message", c_char * 1024)]


class Guard(Structure):
    _fields_ = [("cancelled", c_void_p), ("reserve", c_void_p), ("context", POINTER(c_bool))]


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
        ("format", c_char_p),
    ]


class ModelOptions(Structure):
    _fields_ = [("mapped", c_bool)]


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
        ("scratch_size", c_size_t),
        ("shareable", c_bool),
    ]


class BatchOptions(Structure):
    _fields_ = [
        ("state", c_void_p),
        ("cancelled", c_void_p),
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


class CardInfo(Structure):
    _fields_ = [
        ("json", c_char_p),
        ("size", c_size_t),
        ("signature", Signature),
        ("quantization", POINTER(Quantization)),
        ("state", POINTER(c_int64)),
        ("n_states", c_size_t),
    ]


class CardOutput(Structure):
    _fields_ = [("quantization", Quantization)]


class Class(Structure):
    _fields_ = [("index", c_size_t), ("label", c_char_p), ("score", c_double)]


class Ranking(Structure):
    _fields_ = [
        ("output", c_size_t),
        ("rows", c_size_t),
        ("classes", c_size_t),
        ("depth", c_size_t),
        ("best", POINTER(Class)),
    ]


class Pixels(Structure):
    _fields_ = [
        ("data", c_void_p),
        ("width", c_int),
        ("height", c_int),
        ("channels", c_int),
        ("orientation", c_int),
        ("reduction", c_int),
    ]


_FILE = "libtosa.dylib" if sys.platform == "darwin" else "libtosa.so"
_library = ctypes.CDLL(str(Path(__file__).with_name(_FILE)))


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


def _release(free: Callable[[Any], object], handle: Any, *borrowed: object) -> None:
    free(handle)


def own(owner: object, free: Callable[[Any], object], handle: Any, *borrowed: object) -> Any:
    """Frees the handle once its owner is gone, and keeps what it borrows until then. The collector
    would call `__del__` on the members of a cycle in any order."""
    finalizer = weakref.finalize(owner, _release, free, handle, *borrowed)
    finalizer.atexit = False
    return finalizer


_Guard, _Inputs, _Tensors = POINTER(Guard), POINTER(Inputs), POINTER(Tensor)

version = _function("version", c_char_p)
dtype_name = _function("dtype_name", c_char_p, c_int)
# A callback that reads a c_bool. One in Python would need the GIL each time that it is polled.
is_set = ctypes.cast(_library["tosa_flag_is_set"], c_void_p)
FP32 = next(dtype for dtype in itertools.count() if dtype_name(dtype) == b"FP32")

model_load = _raising("model_load", c_void_p, c_void_p, c_size_t, POINTER(ModelOptions), _Guard)
model_describe = _function("model_describe", POINTER(GraphInfo), c_void_p)
model_compile = _raising("model_compile", c_void_p, c_void_p, POINTER(CompileOptions), _Guard)
model_free = _function("model_free", None, c_void_p)
plan_describe = _function("plan_describe", POINTER(PlanInfo), c_void_p)
plan_free = _function("plan_free", None, c_void_p)
batch_new = _raising(
    "batch_new", c_void_p, c_void_p, c_size_t, c_void_p, c_void_p, POINTER(BatchOptions)
)
batch_run = _function("batch_run", c_bool, c_void_p, c_void_p, c_void_p, c_void_p)
batch_help = _function("batch_help", None, c_void_p, c_void_p, c_void_p, c_void_p)
batch_finish = _raising("batch_finish", c_bool, c_void_p)
batch_finish_quietly = _function("batch_finish", c_bool, c_void_p, c_void_p)

array_of = _function("array_of", Array, _Tensors)
quantization_check = _raising("quantization_check", c_bool, POINTER(Quantization), _Tensors)
to_floats = _function("tensor_to_floats", None, _Tensors, POINTER(Quantization), c_void_p)
inputs_new = _raising("inputs_new", _Inputs, POINTER(Signature), POINTER(InputOptions))
inputs_add = _raising("inputs_add", c_bool, _Inputs, c_char_p, POINTER(Array))
inputs_guard = _function("inputs_guard", None, _Inputs, _Guard)
inputs_finish = _raising("inputs_finish", c_bool, _Inputs)
inputs_stack = _function("inputs_stack", Tensor, _Inputs, _Tensors)
inputs_free = _function("inputs_free", None, _Inputs)

card_new = _raising("card_new", c_void_p, POINTER(GraphInfo), c_char_p, c_size_t)
card_overlay = _raising("card_overlay", c_void_p, c_void_p, c_char_p, c_size_t)
card_free = _function("card_free", None, c_void_p)
card_describe = _function("card_describe", POINTER(CardInfo), c_void_p)
card_find_output = _function("card_find_output", POINTER(CardOutput), c_void_p, c_char_p)
card_use_real = _raising("card_use_real", c_bool, c_void_p, _Inputs)
card_check_real = _raising("card_check_real", c_bool, c_void_p, c_size_t, _Tensors)
card_add_state = _raising("card_add_state", c_bool, c_void_p, _Inputs, c_size_t, _Tensors)
card_check_pixels = _raising(
    "card_check_pixels", c_bool, c_void_p, _Inputs, c_char_p, POINTER(Pixels)
)
card_add_pixels = _raising(
    "card_add_pixels",
    c_bool,
    c_void_p,
    _Inputs,
    c_char_p,
    POINTER(Pixels),
    c_size_t,
    c_size_t,
    _Guard,
)
card_rank = _raising(
    "card_rank", POINTER(Ranking), c_void_p, c_size_t, _Tensors, c_size_t, c_size_t, _Guard
)
ranking_free = _function("ranking_free", None, POINTER(Ranking))
