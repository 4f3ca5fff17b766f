"""Writes files of 10 and 100 MB, of weights and of operators, to time their loading.

In this folder's parent: python -m litert.scaling FOLDER
"""

import sys
from pathlib import Path

import numpy as np

from .writer import Graph, Tensor, write


def layers(size, width):
    """Quantized dense layers with a residual sum. Each has about 1,100 bytes beside its weights."""
    random, graph = np.random.RandomState(0), Graph(x := Tensor("int8", (1, width), 0.1))
    for _ in range(size // (width * width + 1100)):
        w = Tensor("int8", (width, width), 0.01, data=random.randint(-9, 9, (width, width), "i1"))
        y = graph.op("FULLY_CONNECTED", [x, w, None], Tensor("int8", (), 0.3), 1)
        x = graph.op("ADD", [x, y], Tensor("int8", (), 0.1), 0)
    return write(graph)


if __name__ == "__main__":
    for kind, width in ("weights", 1000), ("operators", 16):
        for megabytes in 10, 100:
            path = Path(sys.argv[1], f"{kind}-{megabytes}.tflite")
            path.write_bytes(layers(megabytes * 10**6, width))
