"""Threads that call into the library, so that the main one stays free to take Ctrl+C."""

from __future__ import annotations

import ctypes
import functools
import math
import os
import queue
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Callable, TypeVar

from . import _library as lib

Result = TypeVar("Result")
Job = Callable[[], Any]

CPU_QUOTA = "/sys/fs/cgroup/cpu.max"
IDLE_SECONDS = 60  # after which a thread ends
POLL_SECONDS = 0.1  # a signal that goes to another thread does not wake the main one

_idle: list[queue.SimpleQueue[Any]] = []  # each idle thread's inbox
os.register_at_fork(after_in_child=_idle.clear)


@functools.cache
def _read_quota() -> int:
    """The CPUs' worth of time that a container is given. Threads beyond it only get throttled."""
    try:
        quota, period = map(int, Path(CPU_QUOTA).read_text().split())
    except (OSError, ValueError):
        return sys.maxsize
    return math.ceil(quota / period)


def count_cpus() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cpus or 1, _read_quota())


def takes_signals() -> bool:
    return threading.current_thread() is threading.main_thread()


def _attempt(job: Job) -> tuple[Any, Exception | None]:
    try:
        return job(), None
    except Exception as error:
        return None, error


def _serve(inbox: queue.SimpleQueue[Any]) -> None:
    while True:
        try:
            job, results = inbox.get(timeout=IDLE_SECONDS)
        except queue.Empty:
            try:
                _idle.remove(inbox)
                return
            except ValueError:  # a job is on its way
                continue
        result = _attempt(job)
        del job
        _idle.append(inbox)
        results.put(result)
        del result, results


class Jobs:
    """Starts each job on a thread of its own. A job must hold all that the library borrows, since
    it goes on for a moment after its caller is interrupted."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._count = len(jobs)
        self._results: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for job in jobs:
            try:
                inbox = _idle.pop()
            except IndexError:
                inbox = queue.SimpleQueue()
                threading.Thread(target=_serve, args=[inbox], name="tosad", daemon=True).start()
            inbox.put((job, self._results))

    def wait(self) -> Any:
        """Returns the result of the last to end, or raises the first exception."""
        value = None
        while self._count:
            try:
                value, error = self._results.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            self._count -= 1
            if error:
                raise error
        return value


def guarded(work: Callable[[lib.Guard | None], Result]) -> Result:
    """Calls `work` with a guard that Ctrl+C cancels."""
    if not takes_signals():
        return work(None)
    stop = ctypes.c_bool()
    guard = lib.Guard(cancelled=lib.is_set, context=ctypes.pointer(stop))
    try:
        result: Result = Jobs([functools.partial(work, guard)]).wait()
        return result
    finally:
        stop.value = True
