"""Times a repeated call of tosad.reference_model beside Arm's module, and compares the results."""

from __future__ import annotations

import argparse
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import tosa_reference_model
import tosad


def measure(module: Any, graph: bytes, inputs: list[Any], calls: int) -> tuple[float, list[Any]]:
    """The median of the calls after the first. Each gets a fresh copy of the graph's bytes."""
    times = []
    for _ in range(calls + 1):
        copy = bytes(bytearray(graph))
        start = time.perf_counter()
        outputs, status = module.run(copy, inputs)
        times.append(time.perf_counter() - start)
        if status != module.GraphStatus.TOSA_VALID:
            raise SystemExit(f"{module.__name__}: {status}")
    return 1e3 * statistics.median(times[1:]), outputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path)
    parser.add_argument("inputs", type=Path, nargs="*")
    arguments = parser.parse_args()
    graph, inputs = arguments.graph.read_bytes(), [np.load(file) for file in arguments.inputs]

    theirs_ms, theirs = measure(tosa_reference_model, graph, inputs, 3)
    ours_ms, ours = measure(tosad.reference_model, graph, inputs, 15)
    same = all(a.tobytes() == b.tobytes() for a, b in zip(ours, theirs))
    print(f"Arm {theirs_ms:.1f} ms, tosad {ours_ms:.2f} ms: {theirs_ms / ours_ms:.0f}x")
    print("the outputs are the same bits" if same else "the outputs differ in some bits")


if __name__ == "__main__":
    main()
