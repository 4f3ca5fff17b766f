"""Models and their sessions."""

from __future__ import annotations

import copy
import dataclasses
import functools
import json
import os
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple, overload

import numpy as np

from . import _library as lib
from . import _tensors
from ._batch import Memory, is_atomic, run_batch
from ._card import Card, CardSource, Classes, card_beside
from ._inputs import Inputs, Values
from ._plan import Graph, Plan, compile_plan, read_contents
from ._tensors import Array, Scales, Tensor
from ._threads import count_cpus, guarded
from .errors import InputError

KEPT_PLANS = 16


class Operator(NamedTuple):
    """`location` is where the exporter says that the operator came from, if it does."""

    name: str
    outputs: tuple[Tensor, ...]
    location: str | None


class Output(NamedTuple):
    name: str
    dtype: int  # the library's
    array: Array

    def tensor(self) -> lib.Tensor:
        array = self.array
        return lib.Tensor(
            self.name.encode(), self.dtype, array.ndim, array.shape, array.ctypes.data
        )


@dataclasses.dataclass
class Request:
    inputs: Values
    outputs: tuple[str, ...]
    batch: int | None
    input_scales: Scales
    output_scales: Scales
    real: bool
    top: int | None


@dataclasses.dataclass
class State:
    """What a session carries on: the graph's variables, and the outputs that feed inputs."""

    variables: Array | None
    fed_back: list[Output]


class Runnable:
    @overload
    def run(
        self,
        inputs: Values = ...,
        *,
        outputs: str | Sequence[str] = ...,
        batch: int | None = ...,
        input_scales: Scales = ...,
        output_scales: Scales = ...,
        real: bool = ...,
        top: None = ...,
    ) -> dict[str, Array]: ...

    @overload
    def run(
        self,
        inputs: Values = ...,
        *,
        outputs: str | Sequence[str] = ...,
        batch: int | None = ...,
        input_scales: Scales = ...,
        output_scales: Scales = ...,
        real: bool = ...,
        top: int,
    ) -> list[Any]: ...

    def run(
        self,
        inputs: Values = (),
        *,
        outputs: str | Sequence[str] = (),
        batch: int | None = None,
        input_scales: Scales = None,
        output_scales: Scales = None,
        real: bool = False,
        top: int | None = None,
    ) -> dict[str, Array] | Classes:
        """Runs the graph, and returns `{name: array}`.

        Args:
            inputs: a value, a list of them in the graph's order, or `{name: value}`. Arrays with N
                in place of a leading 1, or with one more leading axis, are a batch. A picture is a
                path, a file's bytes or a Pillow image, and a list of pictures is a batch.
            outputs: tensors to return in place of the graph's outputs; "*" stands for all.
            batch: the number of samples in flat arrays, or in an open leading dimension.
            input_scales: `(scale, zero_point)`, a list of them in order, or `{name: pair}`. Floats
                for these inputs are quantized.
            output_scales: the same for outputs, which then come as floats.
            real: take and give real numbers, by the scales of the model's card.
            top: return so many of the best classes instead, as `{"index", "label", "score"}`; for
                a batch, a list of them for each sample.
        """
        for name, count in ("batch", batch), ("top", top):
            if count is not None and not 0 < count < 2**63:
                raise InputError(f"{name} must be 1 or more, not {count}")
        names = (outputs,) if isinstance(outputs, str) else tuple(outputs)
        return self._answer(Request(inputs, names, batch, input_scales, output_scales, real, top))

    def _answer(self, request: Request) -> dict[str, Array] | Classes:
        raise NotImplementedError


class Model(Runnable):
    """A graph, compiled. Any number of threads may run it at once, and it can be pickled. Each run
    starts from the variables' initial values.

    Args:
        graph: the path or the bytes of a TOSA, MLIR, VGF, .pte or .tflite file.
        card: a mapping, or the path of a JSON file, to lay over what the graph's file carries and
            any STEM.card.json beside it.
        strict: fail on every REQUIRE of TOSA, even where an exact result exists.
        threads: how many threads a run may use; by default, one for each CPU.
        isa: use no kernels above this level, such as "portable" or "avx2".
        plain: optimise nothing, and run each operator's reference kernel.
    """

    def __init__(
        self,
        graph: str | os.PathLike[str] | bytes | bytearray | memoryview,
        *,
        card: CardSource = None,
        strict: bool = False,
        threads: int | None = None,
        isa: str | None = None,
        plain: bool = False,
    ) -> None:
        if threads is not None and not 0 < threads < 2**31:
            raise InputError(f"threads must be 1 or more, not {threads}")
        self._options = {"strict": strict, "threads": threads, "isa": isa, "plain": plain}
        self._threads = threads or count_cpus()
        self._memory = Memory.shared()
        self._graph = guarded(functools.partial(Graph, read_contents(graph)))
        info = self._graph.info
        self.format: str = info.format.decode()
        self.tosa_version: str = info.version.decode()
        self.inputs = _tensors.describe(self._graph.inputs)
        self.outputs = _tensors.describe(self._graph.outputs)
        self.profiles: tuple[str, ...] = tuple(info.profiles.decode().split())
        self.extensions: tuple[str, ...] = tuple(info.extensions.decode().split())
        self.level: str = info.level.decode()

        beside = card_beside(graph) if isinstance(graph, (str, os.PathLike)) else None
        self._card = Card(lib.card_new(info, None, 0)).overlay(beside).overlay(card)
        base = lib.CompileOptions(isa.encode() if isa else None, self._threads, strict, plain)
        plan = functools.partial(compile_plan, self._graph, base)
        self._plan = functools.lru_cache(KEPT_PLANS)(plan)
        if not info.dynamic:
            self._plan(tuple(tensor.shape for tensor in self.inputs), ())

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{t.name}: {t.dtype} {list(t.shape)}" for t in tensors)
            for tensors in (self.inputs, self.outputs)
        )
        return f"<tosad.Model ({inputs}) -> ({outputs})>"

    def __getstate__(self) -> tuple[bytes, dict[str, Any]]:
        return self._graph.contents[:], self._options | {"card": self._card.layers}

    def __setstate__(self, state: tuple[bytes, dict[str, Any]]) -> None:
        contents, options = state[0], dict(state[1])
        layers = options.pop("card")
        Model.__init__(self, contents, **options)
        for layer in layers:
            self._card = self._card.overlay_text("the card", layer)

    @property
    def card(self) -> dict[str, Any]:
        """A copy of the whole card: scales, preprocessing, labels and state."""
        card: dict[str, Any] = json.loads(self._card.info.json)
        return card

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

    def session(self) -> Session:
        """Starts a series of runs that carry the graph's variables and the card's state on."""
        return Session(self)

    def _answer(self, request: Request, state: State | None = None) -> dict[str, Array] | Classes:
        """Replaces the fields of `state`. If it fails, what they first held is unchanged."""
        inputs = self._gather(request, state)
        fed_back = self._card.fed_back if state else ()
        names = request.outputs and request.outputs + fed_back
        plan = self._find_plan(inputs, names)
        may_fail_after = request.output_scales is not None or request.real or request.top
        if (
            state
            and state.variables is not None
            and (may_fail_after or not is_atomic(plan, inputs))
        ):
            state.variables = state.variables.copy()
        outputs = self._compute(plan, inputs, state.variables if state else None)
        if state:
            state.fed_back = [
                o._replace(array=o.array.copy()) for o in outputs if o.name in fed_back
            ]
        if fed_back and request.outputs and "*" not in request.outputs:
            outputs = [output for output in outputs if output.name in request.outputs]
        outputs = self._dequantize(request, outputs)
        if request.top is None:
            return {output.name: output.array for output in outputs}
        tensors = [output.tensor() for output in outputs]
        return inputs.card.rank(tensors, inputs.samples, request.top, inputs.is_batch)

    def _gather(self, request: Request, state: State | None) -> Inputs:
        card, options = self._card, lib.InputOptions(request.batch or 0)
        if request.input_scales is not None:
            scales = _tensors.name_scales(request.input_scales, self.inputs)
            options.quantization = _tensors.spread_scales(scales, self._graph.inputs)
            card = card.with_input_scales(scales)
        inputs = Inputs(card, options)
        if request.real:
            inputs.use_real()
        if state and card.fed_back:
            inputs.use_state([output.tensor() for output in state.fed_back], state.fed_back)
        inputs.fill(request.inputs)
        return inputs

    def _find_plan(self, inputs: Inputs, outputs: tuple[str, ...] = ()) -> Plan:
        return self._plan(tuple(map(_tensors.shape_of, inputs.tensors)), outputs)

    def _compute(self, plan: Plan, inputs: Inputs, variables: Array | None = None) -> list[Output]:
        arrays = run_batch(plan, inputs, variables, self._threads, self._memory)
        return [Output(t.name.decode(), t.dtype, a) for t, a in zip(plan.outputs, arrays)]

    def _dequantize(self, request: Request, outputs: list[Output]) -> list[Output]:
        """Outputs with a scale become floats, and so do those of types that NumPy lacks."""
        scales = [lib.Quantization()] * len(outputs)
        if request.output_scales is not None:
            named = _tensors.name_scales(request.output_scales, self.outputs)
            scales = list(_tensors.spread_scales(named, [output.tensor() for output in outputs]))
        if request.real and request.top is None:
            scales = [
                scale if scale.scale else self._card.real_scale(output.tensor())
                for scale, output in zip(scales, outputs)
            ]
        return [
            Output(output.name, lib.FP32, _tensors.to_floats(output.dtype, output.array, scale))
            if scale.scale or output.array.dtype.kind == "V"
            else output
            for output, scale in zip(outputs, scales)
        ]


class Session(Runnable):
    """A model with its own variables and state. Runs take turns, and one that fails leaves both
    as they were."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._lock = threading.Lock()
        self.reset()

    def __getstate__(self) -> tuple[Model, State]:
        with self._lock:
            return self.model, copy.deepcopy(self._state)

    def __setstate__(self, state: tuple[Model, State]) -> None:
        self.model, self._state = state
        self._lock = threading.Lock()

    def reset(self) -> None:
        """Returns the variables to their initial values, and the card's state to zeros."""
        size = self.model._graph.info.state_size
        with self._lock:
            self._state = State(np.zeros(size, np.uint8) if size else None, [])

    def _answer(self, request: Request) -> dict[str, Array] | Classes:
        with self._lock:
            state = State(self._state.variables, self._state.fed_back)
            answer = self.model._answer(request, state)
            self._state = state
        return answer
