"""Runs ten times more models than fit in --memory, checks every answer, and reports peak memory.

CASES has a folder for each network: Arm's desc.json, a binary graph, inputs and expected outputs.
Copies of those graphs, told apart by padding, are uploaded, run, deleted and uploaded again.
"""

import argparse
import collections
import concurrent.futures
import io
import itertools
import json
import random
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import Daemon

HEADERS = {"Content-Type": "application/octet-stream", "Accept": "application/x-npz"}


class Case:
    def __init__(self, path):
        description = json.loads(path.read_text())
        self.graph = (path.parent / description["tosa_file"]).read_bytes()
        self.body = b"".join(np.load(path.parent / f).tobytes() for f in description["ifm_file"])
        self.expected = [np.load(path.parent / f).ravel() for f in description["ofm_file"]]

    def copy(self, number):
        return self.graph + number.to_bytes(8, "little")

    def is_right(self, answer):
        outputs = np.load(io.BytesIO(answer)).values()
        for found, expected in zip(outputs, self.expected, strict=True):
            slack = 1e-3 * np.abs(expected).max() if expected.dtype.kind == "f" else 0
            if not np.allclose(found.ravel(), expected, rtol=0, atol=slack):
                return False
        return True


def fill(daemon, cases, size):
    """Uploads copies until their plans come to `size` bytes."""
    sizes = {}
    for case in cases:
        model = daemon.upload(case.graph)
        before = daemon.metric("tosad_memory_bytes", use="plans")
        daemon.delete(f"/models/{model}").expect(204)
        sizes[case] = before - daemon.metric("tosad_memory_bytes", use="plans")
    models = []
    for number, case in enumerate(itertools.cycle(cases)):
        if size <= 0:
            return models
        models.append((daemon.upload(case.copy(number)), case, number))
        size -= sizes[case]


def drive(daemon, models, seed, options):
    counts, pick = collections.Counter(), random.Random(seed)
    end = time.monotonic() + options.seconds
    while time.monotonic() < end:
        model, case, number = pick.choice(models)
        if pick.random() < 0.02:
            daemon.delete(f"/models/{model}").expect(204)
            while daemon.post("/models", case.copy(number)).status == 503:
                counts["uploads refused with 503"] += 1
                time.sleep(0.1)
        reply = daemon.post(f"/models/{model}/run", case.body, HEADERS)
        if reply.status == 200:
            counts["right" if case.is_right(reply.body) else "wrong"] += 1
        else:
            counts["runs refused with 503" if reply.status == 503 else "wrong"] += 1
        time.sleep(pick.uniform(0, 2 * options.pause))
    return counts


def resident(daemon, field):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024


def soak(daemon, options):
    cases = [Case(path) for path in sorted(options.cases.glob("*/desc.json"))]
    models = fill(daemon, cases, 10 * (options.memory << 20))
    clients = range(options.clients)
    with concurrent.futures.ThreadPoolExecutor(options.clients) as pool:
        work = pool.map(lambda i: drive(daemon, models[i :: len(clients)], i, options), clients)
        counts = sum(work, collections.Counter())
    peak = resident(daemon, "VmHWM")
    print(f"{len(models)} models, {daemon.metric('tosad_cache_evictions_total'):.0f} evictions")
    print(", ".join(f"{count} {what}" for what, count in counts.items()))
    print(f"peak resident memory: {peak:.1f} MiB, {peak / options.memory:.2f}x --memory")
    for model, _, _ in models:
        daemon.delete(f"/models/{model}").expect(204)
    time.sleep(5)
    print(f"idle, after deleting them all: {resident(daemon, 'VmRSS'):.1f} MiB")
    return counts["right"] and not counts["wrong"] and peak <= 1.2 * options.memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, metavar="CASES")
    parser.add_argument("--memory", type=int, default=64, help="in MiB")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--pause", type=float, default=0, help="mean seconds between requests")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(Path(folder), "--memory", options.memory << 20)
        try:
            return 0 if soak(daemon, options) else 1
        finally:
            daemon.stop()


if __name__ == "__main__":
    sys.exit(main())
