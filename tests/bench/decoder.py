#!/usr/bin/env python3
"""Times a decoder's token beside one thread's reading of as many bytes as its file has.

That reading is the least a token can cost, once the weights are too large for the CPU's caches.
The program is $TOSAD_BUILD/tosad.
"""

import argparse
import json
import os
import statistics
import subprocess
import timeit
from pathlib import Path

import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--runs", type=int, default=20, help="of each side in a round")
    options = parser.parse_args()

    program = Path(os.environ["TOSAD_BUILD"], "tosad")
    command = [str(program), "bench", "--json", f"--runs={options.runs}", "--", str(options.graph)]
    words = np.ones(options.graph.stat().st_size // 4, np.uint32)
    tokens, readings = [], []
    for _ in range(options.rounds):
        tokens.append(json.loads(subprocess.check_output(command))["median_ms"])
        times = timeit.repeat(words.max, number=1, repeat=options.runs)
        readings.append(1000 * statistics.median(times))
    ratios = [token / reading for token, reading in zip(tokens, readings)]
    print(
        f"a token {min(tokens):.3g} ms, reading {min(readings):.3g} ms "
        f"({words.nbytes / min(readings) / 1e6:.1f} GB/s): {min(tokens) / min(readings):.2f}x, "
        f"and {min(ratios):.2f}x to {max(ratios):.2f}x within a round"
    )


if __name__ == "__main__":
    main()
