"""Owners of the library's graphs and plans, and the runs of a batch."""

from __future__ import annotations

import ctypes
import math
import threading
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait

import numpy as np

from . import _library as lib
from ._tensors import Array, numpy_type, shape_of
from .errors import UnpredictableError

CHEAP_US = 30  # a run that is shorter gains nothing from threads, which take turns at the GIL


class Graph:
    def __init__(self, data: bytes) -> None:
        self.data = data  # the graph borrows it
        self.handle = lib.graph_load(data, len(data))
        self.info: lib.GraphInfo = lib.graph_describe(self.handle).contents
        self.inputs: list[lib.Tensor] = self.info.signature.inputs[: self.info.signature.n_inputs]
        self._free = lib.graph_free

    def __del__(self) -> None:
        if hasattr(self, "_free"):
            self._free(self.handle)


class Plan:
    def __init__(self, graph: Graph, options: lib.CompileOptions) -> None:
        self.handle = lib.compile(graph.handle, options)
        self.info: lib.PlanInfo = lib.plan_describe(self.handle).contents
        signature = self.info.signature
        self.outputs: list[lib.Tensor] = signature.outputs[: signature.n_outputs]
        self._types = [numpy_type(tensor) for tensor in self.outputs]
        self._input_sizes = [lib.array_of(t).size for t in signature.inputs[: signature.n_inputs]]
        self._idle_arenas: list[Array] = []
        self._free = lib.plan_free

    def __del__(self) -> None:
        if hasattr(self, "_free"):
            self._free(self.handle)

    def run(self, inputs: lib.Inputs, threads: int, state: Array | None) -> list[Array]:
        """Runs every sample, in order if there is one thread, and returns the stacked outputs."""
        shapes = [shape_of(lib.inputs_stack(inputs, tensor)) for tensor in self.outputs]
        outputs = [np.empty(shape, dtype) for shape, dtype in zip(shapes, self._types)]
        threads = min(threads, inputs.samples) if self.info.cost_us > CHEAP_US else 1
        if threads == 1 and math.isfinite(self.info.cost_us):
            self._run_samples(range(inputs.samples), inputs, outputs, state, None)
            return outputs

        # This thread only waits, so that Ctrl-C can stop a long batch or an endless loop.
        stop = threading.Event()
        shares = [range(first, inputs.samples, threads) for first in range(threads)]
        with ThreadPoolExecutor(threads) as pool:
            try:
                jobs = [
                    pool.submit(self._run_samples, s, inputs, outputs, state, stop) for s in shares
                ]
                wait(jobs, return_when=FIRST_EXCEPTION)
                for job in filter(Future.done, jobs):
                    job.result()
            finally:
                stop.set()
        return outputs

    def _borrow_arena(self) -> Array:
        try:
            return self._idle_arenas.pop()
        except IndexError:
            block = np.empty(self.info.arena_size + lib.ALIGNMENT, np.uint8)
            return block[-block.ctypes.data % lib.ALIGNMENT :]

    def _run_samples(
        self,
        samples: range,
        inputs: lib.Inputs,
        outputs: list[Array],
        state: Array | None,
        stop: threading.Event | None,
    ) -> None:
        arena = self._borrow_arena()
        options = lib.RunOptions(arena.ctypes.data, None if state is None else state.ctypes.data)
        if stop and not math.isfinite(self.info.cost_us):
            options.cancelled = lib.Cancelled(lambda _: stop.is_set())
        spans = [(inputs.tensors[i].data, size) for i, size in enumerate(self._input_sizes)]
        spans += [(array.ctypes.data, array.nbytes // inputs.samples) for array in outputs]
        buffers = (ctypes.c_void_p * len(spans))()
        output_buffers = ctypes.byref(buffers, inputs.count * ctypes.sizeof(ctypes.c_void_p))
        try:
            for sample in samples:
                if stop and stop.is_set():
                    break
                buffers[:] = [start + sample * size for start, size in spans]
                lib.run(self.handle, buffers, output_buffers, options)
        except UnpredictableError as error:
            if inputs.samples == 1:
                raise
            raise UnpredictableError(f"sample {sample}: {error}") from None
        finally:
            self._idle_arenas.append(arena)
