"""Owners of the library's models and plans. Each one outlives all that borrows from it."""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import IO, Callable, Union

import numpy as np

from . import _library as lib
from ._tensors import encode_name, numpy_type
from ._threads import guarded

Contents = Union[bytes, mmap.mmap]

LEAST_MAPPED = 16 << 20
MOST_UNINTERRUPTED_SECONDS = 0.05


def _map_copy(write: Callable[[IO[bytes]], object]) -> mmap.mmap | None:
    """Maps a copy that has no name, so that nothing can change it and its pages can leave memory.
    It is under /var/tmp, since /tmp is often memory itself. None if there is no room for it."""
    try:
        with tempfile.TemporaryFile(dir=os.environ.get("TMPDIR") or "/var/tmp") as copy:
            write(copy)
            copy.flush()
            return mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError:
        return None


def read_contents(graph: str | os.PathLike[str] | bytes | bytearray | memoryview) -> Contents:
    if not isinstance(graph, (str, os.PathLike)):
        data = graph if isinstance(graph, bytes) else memoryview(graph).tobytes()
        return (len(data) >= LEAST_MAPPED and _map_copy(lambda copy: copy.write(data))) or data
    if os.path.getsize(graph) >= LEAST_MAPPED:
        with open(graph, "rb") as file:
            if mapped := _map_copy(lambda copy: shutil.copyfileobj(file, copy, 1 << 20)):
                return mapped
    return Path(graph).read_bytes()


class Graph:
    """A tosa_model: the graph, and its packed weights."""

    def __init__(self, contents: Contents, guard: lib.Guard | None) -> None:
        self.contents = contents
        address = np.frombuffer(contents, np.uint8).ctypes.data
        options = lib.ModelOptions(mapped=isinstance(contents, mmap.mmap))
        self.handle = lib.model_load(address, len(contents), options, guard)
        lib.own(self, lib.model_free, self.handle, contents)
        self.info: lib.GraphInfo = lib.model_describe(self.handle).contents
        signature = self.info.signature
        self.inputs: list[lib.Tensor] = signature.inputs[: signature.n_inputs]
        self.outputs: list[lib.Tensor] = signature.outputs[: signature.n_outputs]
        self.longest_compile: float | None = None  # in seconds


class Plan:
    def __init__(self, graph: Graph, options: lib.CompileOptions, guard: lib.Guard | None) -> None:
        start = time.process_time()
        self.handle = lib.model_compile(graph.handle, options, guard)
        graph.longest_compile = max(graph.longest_compile or 0, time.process_time() - start)
        lib.own(self, lib.plan_free, self.handle, graph)
        self.info: lib.PlanInfo = lib.plan_describe(self.handle).contents
        signature = self.info.signature
        self.outputs: list[lib.Tensor] = signature.outputs[: signature.n_outputs]
        self.types = [numpy_type(tensor) for tensor in self.outputs]


def compile_plan(
    graph: Graph,
    base: lib.CompileOptions,
    shapes: tuple[tuple[int, ...], ...],
    outputs: tuple[str, ...],
) -> Plan:
    options = lib.CompileOptions(base.isa, base.threads, base.strict, base.plain)
    if graph.info.dynamic:
        inputs = [lib.Tensor(t.name, t.dtype, t.rank, s) for t, s in zip(graph.inputs, shapes)]
        options.inputs = (lib.Tensor * len(inputs))(*inputs)
    options.n_outputs = len(outputs)
    options.outputs = (ctypes.c_char_p * len(outputs))(*map(encode_name, outputs))
    # The first plan packs the weights. If even that was quick, the rest are not worth a thread.
    if graph.longest_compile is not None and graph.longest_compile < MOST_UNINTERRUPTED_SECONDS:
        return Plan(graph, options, None)
    return guarded(functools.partial(Plan, graph, options))
