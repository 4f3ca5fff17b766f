"""Usage: new_shapes.py GRAPH [THREADS]

Grows a graph's open dimensions from 1 to 250, as a decoder's cache grows. It prints what a run at a
new shape costs beside one at a repeated shape, and how much the peak of the memory grew.
"""

from __future__ import annotations

import resource
import statistics
import sys
import time

import numpy as np
import tosad

LENGTHS = 250


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def time_twice(model: tosad.Model, length: int) -> tuple[float, float]:
    shapes = [[length if size < 0 else size for size in tensor.shape] for tensor in model.inputs]
    inputs = [np.ones(shape, np.float32) for shape in shapes]
    start = time.perf_counter()
    model.run(inputs)
    middle = time.perf_counter()
    model.run(inputs)
    return 1e3 * (middle - start), 1e3 * (time.perf_counter() - middle)


def main(graph: str, threads: str = "1") -> None:
    model = tosad.Model(graph, threads=int(threads))
    time_twice(model, 1)
    before = peak_megabytes()
    times = [time_twice(model, length) for length in range(2, LENGTHS + 2)]
    new, repeated = map(statistics.median, zip(*times))
    print(f"new {new:.3f} ms, repeated {repeated:.3f} ms, ratio {new / repeated:.2f}")
    print(f"{LENGTHS} lengths added {peak_megabytes() - before:.1f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
