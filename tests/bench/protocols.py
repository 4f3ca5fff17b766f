#!/usr/bin/env python3
"""Prints the rate of gRPC beside that of REST with raw bytes, both under h2load.

Needs h2load and the packages of tests/requirements.txt. The daemon is $TOSAD_BUILD/tosad.
"""

import argparse
import re
import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "blackbox"))

import rpc  # noqa: E402
from harness import CORPUS, Daemon  # noqa: E402

RAW = ["-H", "content-type: application/octet-stream", "-H", "accept: application/octet-stream"]
GRPC = ["-H", "content-type: application/grpc", "-H", "te: trailers"]


def rate(daemon, arguments, seconds):
    """h2load reads no grpc-status, so the daemon's own counts say whether all went well."""
    command = ["h2load", "-t1", f"-D{seconds}", *arguments]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    statuses = set(re.findall(r'status="(\d+)"', daemon.get("/metrics").body.decode()))
    assert statuses <= {"200", "499"} and " 0 failed" in report, report  # 499: its time was up
    return float(re.search(r"([\d.]+) req/s", report)[1])


def compare(daemon, x, folder, options):
    name = daemon.get("/models/m").json["inputs"][0]["name"]
    message = rpc.request("m", {name: x}).SerializeToString()
    (folder / "raw").write_bytes(x.tobytes())
    (folder / "message").write_bytes(struct.pack(">BI", 0, len(message)) + message)
    rest = ["--h1", "-c32", *RAW, "-d", folder / "raw", f"{daemon.url}/models/m/run"]
    grpc = [*GRPC, "-d", folder / "message", f"http://{daemon.grpc}{rpc.INFER}"]
    loads = {
        "REST, 32 connections": rest,
        "gRPC, 32 connections": ["-c32", "-m1", *grpc],
        "gRPC, 4 connections of 8 streams": ["-c4", "-m8", *grpc],
    }
    rounds = [
        [rate(daemon, load, options.seconds) for load in loads.values()]
        for _ in range(options.rounds)
    ]
    for label, rates in zip(loads, zip(*rounds)):
        ratio = statistics.median(ours / rest for ours, (rest, *_) in zip(rates, rounds))
        print(f"{label}: {ratio:.2f}x ({statistics.median(rates):.0f}/s)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "model",
        nargs="?",
        type=Path,
        default=CORPUS / "models/anomaly_int8",
        help="a folder with test.tosa and input.npy",
    )
    parser.add_argument("--seconds", type=int, default=1, help="of each round")
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(Path(folder), f"m={options.model / 'test.tosa'}")
        try:
            compare(daemon, np.load(options.model / "input.npy"), Path(folder), options)
        finally:
            daemon.stop()


if __name__ == "__main__":
    main()
