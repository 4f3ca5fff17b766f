"""Between NumPy's arrays and the library's tensors."""

from __future__ import annotations

import ctypes
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Union

import numpy as np
import numpy.typing as npt

from . import _library as lib
from .errors import InputError


class Tensor(NamedTuple):
    """A tensor of a graph. `dtype` is TOSA's name for its type, and -1 is an open dimension."""

    name: str
    dtype: str
    shape: tuple[int, ...]


class Scale(NamedTuple):
    """A real value is `scale * (integer - zero_point)`."""

    scale: float
    zero_point: int = 0


Array = npt.NDArray[Any]
Pair = tuple[float, int]
Scales = Union[Pair, Sequence[Union[Pair, None]], Mapping[str, Pair], None]


def shape_of(tensor: lib.Tensor) -> tuple[int, ...]:
    return tuple(tensor.shape[: tensor.rank])


def describe(tensors: Sequence[lib.Tensor]) -> tuple[Tensor, ...]:
    return tuple(
        Tensor(t.name.decode(), lib.dtype_name(t.dtype).decode(), shape_of(t)) for t in tensors
    )


def numpy_type(tensor: lib.Tensor) -> np.dtype[Any]:
    """Floats that NumPy lacks come as their bits, of kind V."""
    array = lib.array_of(tensor)
    return np.dtype(f"{array.kind.decode()}{array.item_size}")


def encode_name(name: str) -> bytes:
    if not isinstance(name, str) or "\0" in name:
        raise InputError(f"{name!r} is not a tensor's name")
    return name.encode()


def name_scales(scales: Scales, tensors: Sequence[Tensor]) -> dict[str, Scale]:
    """A lone pair and a list go to the tensors in order."""
    given: Any = {} if scales is None else scales
    if isinstance(given, numbers.Real):
        raise InputError(f"a scale comes with its zero point, as in ({given}, 0)")
    if not isinstance(given, Mapping):
        pairs = [given] if len(given) and isinstance(given[0], numbers.Real) else given
        if len(pairs) > len(tensors):
            raise InputError(f"{len(pairs)} scales are given for {len(tensors)} tensors")
        given = {tensor.name: pair for tensor, pair in zip(tensors, pairs) if pair is not None}
    return {name: Scale(*pair) for name, pair in given.items()}


def spread_scales(scales: Mapping[str, Scale], tensors: Sequence[lib.Tensor]) -> Any:
    """A C array with a tosa_quantization for each tensor."""
    spread = (lib.Quantization * len(tensors))()
    places = {tensor.name.decode(): i for i, tensor in enumerate(tensors)} if scales else {}
    for name, (scale, zero_point) in scales.items():
        if name not in places:
            raise InputError(f"a scale is given for {name!r}, which is not among {list(places)}")
        if zero_point != int(zero_point) or abs(zero_point) >= 2**63:
            raise InputError(f"the zero point of {name!r}, {zero_point}, is not a usable integer")
        spread[places[name]] = lib.Quantization(scale, int(zero_point))
        lib.quantization_check(spread[places[name]], tensors[places[name]])
    return spread


def to_floats(dtype: int, array: Array, quantization: lib.Quantization) -> Array:
    """The real values of an array that holds one of the library's types."""
    flat = lib.Tensor(dtype=dtype, rank=1, shape=(array.size,), data=array.ctypes.data)
    floats = np.empty(array.shape, np.float32)
    lib.to_floats(flat, quantization, ctypes.c_void_p(floats.ctypes.data))
    return floats
