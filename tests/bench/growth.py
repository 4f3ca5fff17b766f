#!/usr/bin/env python3
"""Measures whether the daemon's costs grow with what it holds, each as a ratio within one run.

Needs numpy. The daemon is $TOSAD_BUILD/tosad.
"""

import argparse
import contextlib
import hashlib
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "blackbox"))

import graphs  # noqa: E402
from harness import Daemon, Reply  # noqa: E402

RAW = {"Content-Type": "application/octet-stream", "Accept": "application/octet-stream"}
ROUNDS = 200


class Client:
    """A daemon of its own, and one connection to it."""

    def __init__(self, stack, models=0):
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "store/graphs").mkdir(parents=True)
        for number in range(models):
            graph = graphs.add_constant(-1 - number)
            (folder / f"store/graphs/{hashlib.sha256(graph).hexdigest()}.tosa").write_bytes(graph)
        self.daemon = Daemon(folder)
        stack.callback(self.daemon.stop)
        self.link = self.daemon.connect()

    def time(self, method, path, body=None, headers=None):
        """The milliseconds that a request takes."""
        start = time.perf_counter()
        self.link.request(method, path, body, headers or {})
        reply = Reply.read(self.link.getresponse())
        assert reply.status < 300, reply.body
        return (time.perf_counter() - start) * 1000


def report(what, base, grown):
    base, grown = statistics.median(base), statistics.median(grown)
    print(f"{what}: {grown:.3f} ms against {base:.3f} ms, {grown / base:.2f}x")


def store(stack, _):
    """Among 20,000 stored models, against 1,000."""
    clients = [Client(stack, 1000), Client(stack, 20000)]
    times = {what: ([], []) for what in ["upload", "first use of a prefix", "delete"]}
    for number in range(ROUNDS):
        graph = graphs.add_constant(number)
        path = f"/models/{hashlib.sha256(graph).hexdigest()}"
        for side, client in enumerate(clients):
            times["upload"][side].append(client.time("POST", "/models", graph))
            times["first use of a prefix"][side].append(client.time("GET", path[:22]))
            times["delete"][side].append(client.time("DELETE", path))
    for what, pair in times.items():
        report(what, *pair)


def plans(stack, _):
    """Among 16,000 plans of one model, against 100."""
    clients, times = [Client(stack), Client(stack)], ([], [])
    for client, count in zip(clients, [100, 16000]):
        client.daemon.upload(graphs.identity("INT8", [-1]), "m")
        for length in range(1, count + 1):
            client.time("POST", "/models/m/run", bytes(length), RAW)
        assert client.daemon.metric("tosad_cache_plans") == count
    for number in range(5 * ROUNDS):
        for side, client in enumerate(clients):
            times[side].append(client.time("POST", "/models/m/run", bytes(1 + number % 100), RAW))
    report("a cached run", *times)


def lengths(stack, options):
    """A run at each of 250 new lengths of a graph's open dimensions, against a repeated one."""
    client, times = Client(stack), ([], [])
    client.daemon.upload(options.graph.read_bytes(), "m")
    inputs = client.daemon.get("/v2/models/m").json["inputs"]

    def run(length):
        shapes = [[length if size < 0 else size for size in each["shape"]] for each in inputs]
        data = [np.full(shape, 0.01, "<f4").tobytes() for shape in shapes]
        tensors = [
            each | {"shape": shape, "parameters": {"binary_data_size": len(values)}}
            for each, shape, values in zip(inputs, shapes, data)
        ]
        head = json.dumps({"inputs": tensors, "parameters": {"binary_data_output": True}}).encode()
        headers = {"Inference-Header-Content-Length": len(head)}
        return client.time("POST", "/v2/models/m/infer", b"".join([head, *data]), headers)

    run(1)
    before = client.daemon.metric("process_resident_memory_bytes")
    for length in range(2, 252):
        times[1].append(run(length))
        times[0].append(run(length))
    growth = client.daemon.metric("process_resident_memory_bytes") - before
    report("a run at a new length", *times)
    print(f"250 lengths add {growth / 1e6:.1f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for measure in [store, plans, lengths]:
        command = commands.add_parser(measure.__name__, help=measure.__doc__)
        command.set_defaults(measure=measure)
    command.add_argument("graph", type=Path, help="with FP32 inputs")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        options.measure(stack, options)


if __name__ == "__main__":
    main()
