"""Stands in for Arm's `tosa_reference_model`.

Call `install()` before the code that imports it runs, or give pytest `-p tosad.reference_model`.
"""

from __future__ import annotations

import enum
import logging
import math
import sys
import threading
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from . import _library as lib
from ._inputs import Inputs
from ._model import Model
from ._tensors import Array, Tensor
from .errors import GraphError, InputError, UnpredictableError, UnsupportedError

KEPT_MODELS = 64
KEPT_BYTES = 512 << 20

_logger = logging.getLogger("tosad")
_lock = threading.Lock()
_models: list[tuple[bytes, Model]] = []  # the last used is first


class GraphStatus(enum.IntEnum):
    TOSA_VALID = 0
    TOSA_UNPREDICTABLE = 1
    TOSA_ERROR = 2


def _find_model(graph: bytes) -> Model:
    """Compares the bytes, since hashing those of a network takes longer than running it."""
    with _lock:
        found = next((i for i, (kept, _) in enumerate(_models) if kept == graph), None)
        entry = (graph, Model(graph, strict=True)) if found is None else _models.pop(found)
        _models.insert(0, entry)
        del _models[KEPT_MODELS:]
        while len(_models) > 1 and sum(len(kept) for kept, _ in _models) > KEPT_BYTES:
            _models.pop()
        return entry[1]


def _shaped(value: npt.ArrayLike, tensor: Tensor) -> Array:
    """Arm's module goes by an array's size alone, and knows no batches."""
    array = np.asarray(value)
    if -1 in tensor.shape:
        return array
    if array.size != math.prod(tensor.shape):
        raise InputError(f'input "{tensor.name}" has shape {tensor.shape}, not {array.shape}')
    return array.reshape(tensor.shape)


def run(
    tosa_binary: bytes | bytearray | memoryview,
    inputs: Sequence[npt.ArrayLike],
    *,
    tosa_level: str = "NONE",
    precise_mode: int = 0,
    bounds_mode: bool = False,
    dump_intermediates: int = 0,
    initialize_variable_tensor_from_numpy: int = 0,
    verbosity: str = "NONE",
    debug_mode: str | None = None,
    debug_filename: str | None = None,
    is_unbuffered: bool = False,
    fp_format: str = "0.5",
    inst_id: int = 0,
    threading_policy: object = None,
) -> tuple[list[Array], GraphStatus]:
    """Runs a graph strictly on its inputs in order, and returns its outputs and a status.

    With any status but TOSA_VALID there are no outputs, and the logger "tosad" says why. Floats
    that NumPy lacks are their bits, as `V2` or `V1`. Keywords from the fifth on are ignored.
    """
    if precise_mode or bounds_mode or dump_intermediates:
        raise NotImplementedError(
            "tosad has no precise_mode, bounds_mode or dump_intermediates; "
            "tosad.Model.run(outputs='*') gives the intermediate tensors"
        )
    try:
        model = _find_model(bytes(tosa_binary))
        if tosa_level == "EIGHTK" and model.level != "8K":
            raise UnpredictableError("the graph is past level 8K")
        if len(inputs) != len(model.inputs):
            raise InputError(f"the graph has {len(model.inputs)} inputs, not {len(inputs)}")
        arrays = [_shaped(value, tensor) for value, tensor in zip(inputs, model.inputs)]
        gathered = Inputs(model._card, lib.InputOptions(signless=True))
        gathered.fill(arrays)
        outputs = model._compute(model._find_plan(gathered), gathered)
        return [output.array for output in outputs], GraphStatus.TOSA_VALID
    except (GraphError, UnsupportedError, UnpredictableError) as error:
        _logger.warning("%s", error)
        refused = not isinstance(error, UnpredictableError)
        return [], GraphStatus.TOSA_ERROR if refused else GraphStatus.TOSA_UNPREDICTABLE


def install() -> None:
    """From now on, `import tosa_reference_model` gives this module."""
    sys.modules["tosa_reference_model"] = sys.modules[__name__]


def pytest_addoption() -> None:
    """The first hook of a plugin, which comes before any conftest.py is imported."""
    install()


def pytest_report_header() -> str:
    return f"tosa_reference_model: tosad {lib.version().decode()}"
