"""Models and their sessions."""

from __future__ import annotations

import ctypes
import functools
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from . import _library as lib
from . import _tensors
from ._plan import Graph, Plan
from ._tensors import Array, Scales, Tensor, Values
from .errors import InputError

KEPT_PLANS = 16


class Operator(NamedTuple):
    """`location` is where the exporter says that the operator came from, if it does."""

    name: str
    outputs: tuple[Tensor, ...]
    location: str | None


def _compile(
    graph: Graph,
    base: lib.CompileOptions,
    shapes: tuple[tuple[int, ...], ...],
    outputs: tuple[str, ...],
) -> Plan:
    options = lib.CompileOptions(isa=base.isa, strict=base.strict, plain=base.plain)
    if graph.info.dynamic:
        inputs = [lib.Tensor(t.name, t.dtype, t.rank, s) for t, s in zip(graph.inputs, shapes)]
        options.inputs = (lib.Tensor * len(inputs))(*inputs)
    options.n_outputs = len(outputs)
    options.outputs = (ctypes.c_char_p * len(outputs))(*map(_tensors.encode_name, outputs))
    return Plan(graph, options)


class Model:
    """A TOSA graph of any version, compiled. Any number of threads may run it at once.

    Args:
        graph: the path of a graph in binary or text form, or its bytes.
        strict: fail on every REQUIRE of TOSA, even where an exact result exists.
        threads: how many samples of a batch run at a time; by default, one for each CPU.
        isa: use no kernels above this level, such as "portable" or "avx2".
        plain: optimise nothing, and run each operator's reference kernel.
    """

    def __init__(
        self,
        graph: str | os.PathLike[str] | bytes | bytearray | memoryview,
        *,
        strict: bool = False,
        threads: int | None = None,
        isa: str | None = None,
        plain: bool = False,
    ) -> None:
        if threads is not None and threads < 1:
            raise InputError(f"threads must be 1 or more, not {threads}")
        self._threads = threads or len(os.sched_getaffinity(0))
        if isinstance(graph, (str, os.PathLike)):
            graph = Path(graph).read_bytes()
        self._graph = Graph(graph if isinstance(graph, bytes) else memoryview(graph).tobytes())
        info = self._graph.info
        self.tosa_version: str = info.version.decode()
        self.inputs = _tensors.describe(self._graph.inputs)
        self.outputs = _tensors.describe(info.signature.outputs[: info.signature.n_outputs])
        self.profiles: tuple[str, ...] = tuple(info.profiles.decode().split())
        self.extensions: tuple[str, ...] = tuple(info.extensions.decode().split())
        self.level: str = info.level.decode()

        base = lib.CompileOptions(isa=isa.encode() if isa else None, strict=strict, plain=plain)
        self._plan = functools.lru_cache(KEPT_PLANS)(functools.partial(_compile, self._graph, base))
        if not info.dynamic:
            self._plan(tuple(tensor.shape for tensor in self.inputs), ())

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{t.name}: {t.dtype} {list(t.shape)}" for t in tensors)
            for tensors in (self.inputs, self.outputs)
        )
        return f"<tosad.Model ({inputs}) -> ({outputs})>"

    @functools.cached_property
    def operators(self) -> tuple[Operator, ...]:
        """The operators of the main block but its constants, in order of execution."""
        info = self._graph.info
        return tuple(
            Operator(
                op.name.decode(),
                _tensors.describe(op.outputs[: op.n_outputs]),
                op.location.decode(errors="replace") if op.location else None,
            )
            for op in info.operators[: info.n_operators]
        )

    def run(
        self,
        inputs: Values = (),
        *,
        outputs: str | Sequence[str] = (),
        batch: int | None = None,
        input_scales: Scales = None,
        output_scales: Scales = None,
    ) -> dict[str, Array]:
        """Runs the graph from its variables' initial values, and returns `{name: array}`.

        Args:
            inputs: an array, a list of them in the graph's order, or `{name: array}`. Arrays with
                N in place of a leading 1, or with one more leading axis, are a batch.
            outputs: tensors to return in place of the graph's outputs; "*" stands for all.
            batch: the number of samples in flat arrays, or in an open leading dimension.
            input_scales: `(scale, zero_point)`, a list of them in order, or `{name: pair}`. Floats
                for these inputs are quantized.
            output_scales: the same for outputs, which then come as floats.
        """
        return self._run(None, inputs, outputs, batch, input_scales, output_scales)

    def session(self) -> Session:
        """Starts a series of runs that carry the graph's variables from one to the next."""
        return Session(self)

    def _run(
        self,
        state: Array | None,
        inputs: Values,
        outputs: str | Sequence[str],
        batch: int | None,
        input_scales: Scales,
        output_scales: Scales,
    ) -> dict[str, Array]:
        if batch is not None and not 0 < batch < 2**63:
            raise InputError(f"batch must be 1 or more, not {batch}")
        scales = _tensors.name_scales(input_scales, self.inputs)
        options = lib.InputOptions(
            batch or 0, False, _tensors.spread_scales(scales, self._graph.inputs)
        )
        scales = _tensors.name_scales(output_scales, self.outputs)
        names = (outputs,) if isinstance(outputs, str) else tuple(outputs)
        plan, arrays = self._run_raw(inputs, options, names, state)
        return {
            tensor.name.decode(): (
                _tensors.to_floats(tensor, array, scale)
                if scale.scale or array.dtype.kind == "V"
                else array
            )
            for tensor, array, scale in zip(
                plan.outputs, arrays, _tensors.spread_scales(scales, plan.outputs)
            )
        }

    def _run_raw(
        self,
        values: Values,
        options: lib.InputOptions,
        outputs: tuple[str, ...] = (),
        state: Array | None = None,
    ) -> tuple[Plan, list[Array]]:
        with _tensors.gather(self._graph.info.signature, values, options) as inputs:
            plan = self._plan(
                tuple(map(_tensors.shape_of, inputs.tensors[: inputs.count])), outputs
            )
            return plan, plan.run(inputs, self._threads if state is None else 1, state)


class Session:
    """A model with its own variables. Runs take turns, and so do the samples of a batch."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._lock = threading.Lock()
        self.reset()

    def reset(self) -> None:
        """Returns the variables to their initial values."""
        with self._lock:
            self._state: Array = np.zeros(self.model._graph.info.state_size, np.uint8)

    def run(
        self,
        inputs: Values = (),
        *,
        outputs: str | Sequence[str] = (),
        batch: int | None = None,
        input_scales: Scales = None,
        output_scales: Scales = None,
    ) -> dict[str, Array]:
        """Like `Model.run`. A run that fails leaves the variables as they were."""
        with self._lock:
            state = self._state.copy()
            results = self.model._run(state, inputs, outputs, batch, input_scales, output_scales)
            self._state = state
        return results
