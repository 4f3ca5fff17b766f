"""Lends threads and memory to the library's batch runner."""

from __future__ import annotations

import ctypes
import os
import weakref

import numpy as np

from . import _library as lib
from ._inputs import Inputs
from ._plan import Plan
from ._tensors import Array, shape_of
from ._threads import Job, Jobs, count_cpus, takes_signals

LEAST_SHARE_US = 150  # a thread with less work gains less than waking it costs
MOST_UNINTERRUPTED_US = 20_000

_busy: list[None] = []  # an item for each thread that works, in any batch
os.register_at_fork(after_in_child=_busy.clear)


class Blocks:
    """Idle blocks of memory, so as many as were ever in use at once."""

    def __init__(self) -> None:
        self._idle: list[tuple[Array, int]] = []

    def take(self, size: int) -> tuple[Array, int]:
        """A block and its aligned address."""
        try:
            block = self._idle.pop()
        except IndexError:
            pass
        else:
            if block[0].size >= size + lib.ALIGNMENT:
                return block
            del block
            size += size // 2  # it may grow again, and untouched pages cost nothing
        array = np.empty(size + lib.ALIGNMENT, np.uint8)
        return array, array.ctypes.data + -array.ctypes.data % lib.ALIGNMENT

    def give(self, block: tuple[Array, int]) -> None:
        self._idle.append(block)


class Memory:
    """The arenas and the helpers' scratch, which all models share until the last one is gone."""

    _shared: weakref.WeakValueDictionary[None, Memory] = weakref.WeakValueDictionary()

    def __init__(self) -> None:
        self.arenas, self.scratch = Blocks(), Blocks()

    @classmethod
    def shared(cls) -> Memory:
        return cls._shared.setdefault(None, cls())


class Batch:
    def __init__(self, plan: Plan, inputs: Inputs, state: Array | None, memory: Memory) -> None:
        self.plan, self.memory = plan, memory
        self.outputs = [
            np.empty(shape_of(lib.inputs_stack(inputs.handle, tensor)), dtype)
            for tensor, dtype in zip(plan.outputs, plan.types)
        ]
        self.stop, self.going = ctypes.c_bool(False), ctypes.c_bool(True)
        sources = (ctypes.c_void_p * len(inputs.tensors))(*[t.data for t in inputs.tensors])
        targets = (ctypes.c_void_p * len(self.outputs))(*[a.ctypes.data for a in self.outputs])
        options = lib.BatchOptions(
            None if state is None else state.ctypes.data, lib.is_set, ctypes.addressof(self.stop)
        )
        self.handle = lib.batch_new(plan.handle, inputs.samples, sources, targets, options)
        self._abandon = lib.own(self, _abandon, self.handle, plan, inputs, state)

    def work(self, runs: bool = True) -> None:
        """Takes samples while there are any, if it `runs`, and then helps with the others'."""
        blocks = self.memory.arenas if runs else self.memory.scratch
        block = blocks.take(self.plan.info.arena_size if runs else self.plan.info.scratch_size)
        if runs:
            lib.batch_run(self.handle, block[1], None, None)
        lib.batch_help(self.handle, block[1], lib.is_set, ctypes.byref(self.going))
        blocks.give(block)

    def help(self) -> None:
        self.work(runs=False)

    def finish(self) -> list[Array]:
        self._abandon.detach()
        lib.batch_finish(self.handle)
        return self.outputs


def _abandon(batch: int) -> None:
    lib.batch_finish_quietly(batch, None)


def is_atomic(plan: Plan, inputs: Inputs) -> bool:
    """Whether the run is all or nothing: one sample, which Ctrl+C does not cut short."""
    return inputs.samples == 1 and plan.info.cost_us <= MOST_UNINTERRUPTED_US


def run_batch(
    plan: Plan, inputs: Inputs, state: Array | None, threads: int, memory: Memory
) -> list[Array]:
    """Runs every sample, and returns the stacked outputs."""
    batch = Batch(plan, inputs, state, memory)
    cost_us = plan.info.cost_us * inputs.samples
    threads = int(min(threads, cost_us / LEAST_SHARE_US)) or 1
    jobs: list[Job] = [batch.work] * (min(threads, inputs.samples) if state is None else 1)
    if plan.info.shareable and len(jobs) < threads:
        # Helpers spin, so they get only the CPUs that no other batch has.
        jobs += [batch.help] * (min(threads, count_cpus() - len(_busy)) - len(jobs))
    _busy.extend([None] * len(jobs))
    try:
        if cost_us > MOST_UNINTERRUPTED_US and takes_signals():
            Jobs(jobs).wait()
        elif len(jobs) == 1:
            batch.work()
        else:
            others = Jobs(jobs[1:])
            batch.work()
            others.wait()
    finally:
        del _busy[-len(jobs) :]
        batch.stop.value, batch.going.value = True, False
    return batch.finish()
