"""From a caller's arrays and pictures to the inputs of a run."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Union

import numpy as np
import numpy.typing as npt

from . import _library as lib
from ._card import Card
from ._pictures import Picture, PictureList, add_pictures, is_picture, pictures_in
from ._tensors import Array, encode_name
from ._threads import guarded
from .errors import InputError

Value = Union[npt.ArrayLike, Picture, Sequence[Picture]]
Values = Union[Value, Sequence[Value], Mapping[str, Value]]

MOST_UNINTERRUPTED_ELEMENTS = 16 << 20


def _to_numpy(value: Any, label: str) -> Array:
    first = value[0] if isinstance(value, (list, tuple)) and value else value
    if isinstance(first, str):
        raise InputError(f"input {label} is not numbers, and there is no file {first!r}")
    try:
        array = np.asarray(value, order="C")
    except ValueError as error:
        raise InputError(f"input {label}: {error}") from None
    if array.dtype.type.__module__.startswith("ml_dtypes"):
        array = array.astype(np.float32)
    if array.dtype.kind not in "biufV" or array.dtype.names:
        raise InputError(f"input {label} holds {array.dtype}, not numbers of up to 64 bits")
    if array.ndim > lib.MAX_AXES:
        raise InputError(f"input {label} has {array.ndim} dimensions")
    return array


def _is_one_value(values: Sequence[Any]) -> bool:
    """A list has a value for each input, unless it can only be the sole input's."""
    if any(isinstance(value, np.ndarray) for value in values):
        return False
    return len(values) > 1 or (len(values) == 1 and is_picture(values[0]))


def _name_values(values: Any, n_inputs: int) -> list[tuple[bytes | None, Any]]:
    """Each value becomes an array, or a list of pictures. `n_inputs` is how many must be given."""
    named: list[tuple[bytes | None, str, Any]]
    if isinstance(values, Mapping):
        named = [(encode_name(name), repr(name), values[name]) for name in values]
    else:
        if not isinstance(values, (list, tuple)) or (n_inputs == 1 and _is_one_value(values)):
            values = [values]
        named = [(None, str(i), value) for i, value in enumerate(values)]
    return [(name, pictures_in(value) or _to_numpy(value, label)) for name, label, value in named]


def _view(array: Array) -> lib.Array:
    return lib.Array(
        kind=array.dtype.kind.encode(),
        item_size=array.itemsize,
        big_endian=array.dtype.byteorder == ">",
        rank=array.ndim,
        shape=array.shape,
        data=array.ctypes.data,
        size=array.nbytes,
    )


class Inputs:
    """A tosa_inputs, with all that it borrows."""

    tensors: list[lib.Tensor]
    samples: int
    is_batch: bool  # of samples or of pictures, even of one

    def __init__(self, card: Card, options: lib.InputOptions) -> None:
        self.card = card
        self.handle = lib.inputs_new(card.info.signature, options)
        self._borrowed: list[object] = [options]
        self._free = lib.inputs_free
        self._n_needed = card.info.signature.n_inputs

    def __del__(self) -> None:
        if hasattr(self, "_free"):
            self._free(self.handle)

    def use_real(self) -> None:
        lib.card_use_real(self.card.handle, self.handle)

    def use_state(self, last: Sequence[lib.Tensor], owner: object) -> None:
        """State that is left out comes from these outputs, or is zero."""
        tensors = (lib.Tensor * len(last))(*last)
        self._borrowed += [tensors, owner]
        lib.card_add_state(self.card.handle, self.handle, len(last), tensors)
        self._n_needed -= self.card.info.n_states

    def fill(self, values: Values) -> None:
        named = _name_values(values, self._n_needed)
        self._borrowed.append(named)
        if sum(getattr(value, "size", 0) for _, value in named) > MOST_UNINTERRUPTED_ELEMENTS:
            guarded(functools.partial(self._add, named))
        else:
            self._add(named, None)
        inputs = self.handle.contents
        self.tensors, self.samples = inputs.tensors[: inputs.count], inputs.samples
        self.is_batch = self.samples > 1 or any(isinstance(v, PictureList) for _, v in named)

    def _add(self, named: Sequence[tuple[bytes | None, Any]], guard: lib.Guard | None) -> None:
        if guard:
            self._borrowed.append(guard)
            lib.inputs_guard(self.handle, guard)
        for name, value in named:
            if isinstance(value, list):
                add_pictures(self.card, self.handle, name, value, guard)
            else:
                lib.inputs_add(self.handle, name, _view(value))
        lib.inputs_finish(self.handle)
