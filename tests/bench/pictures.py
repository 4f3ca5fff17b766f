#!/usr/bin/env python3
"""Measures JPEGs served under wrk, beside Pillow and LiteRT doing the same work on as many cores.

The peer has no server to pay for, and wrk runs on the daemon's cores. Needs wrk, numpy, pillow and
ai-edge-litert. The daemon is $TOSAD_BUILD/tosad.
"""

import argparse
import io
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image, ImageOps

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "blackbox"))

from harness import Daemon  # noqa: E402

RUN = "/models/m/run?top=3"
SHORTER_SIDE, SIDE = 256, 224


def jpeg_of(photo: Path, size: tuple[int, int]) -> bytes:
    file = io.BytesIO()
    ImageOps.fit(Image.open(photo).convert("RGB"), size).save(file, "JPEG", quality=90)
    return file.getvalue()


def classify(interpreter: Interpreter, jpeg: bytes) -> list[int]:
    """Resizes only the part that the crop keeps, which is the quickest that Pillow can do."""
    image = Image.open(io.BytesIO(jpeg))
    image.draft("RGB", (2 * SHORTER_SIDE, 2 * SHORTER_SIDE))
    width, height = image.size
    half = min(width, height) * SIDE / SHORTER_SIDE / 2
    box = (width / 2 - half, height / 2 - half, width / 2 + half, height / 2 + half)
    pixels = np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR, box))
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], pixels[None])
    interpreter.invoke()
    scores = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0]
    return [int(index) for index in np.argsort(scores)[:-4:-1]]


def peer(model: Path, jpeg: bytes, seconds: int) -> tuple[float, int]:
    """Pictures a second on one core, and the best class."""
    interpreter = Interpreter(str(model), num_threads=1)
    interpreter.allocate_tensors()
    best = classify(interpreter, jpeg)[0]
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        classify(interpreter, jpeg)
        count += 1
    return count / elapsed, best


def served(daemon: Daemon, body: Path, seconds: int, connections: int) -> float:
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "60s"]
    command += ["-s", str(HERE / "post.lua"), daemon.url + RUN, "--", str(body), "image/jpeg", ""]
    load = json.loads(subprocess.check_output(command).splitlines()[-1])
    assert not load["refused"] and not load["lost"], load
    return float(load["answers"] / load["seconds"])


def compare(daemon: Daemon, options: argparse.Namespace, body: Path, cores: int) -> str:
    jpeg = body.read_bytes()
    best = daemon.post(RUN, jpeg).expect(200).json["classes"][0]["index"]
    ours, theirs = [], []
    with multiprocessing.Pool(cores) as pool:
        for _ in range(options.rounds):
            ours.append(served(daemon, body, options.seconds, 16 * cores))
            results = pool.starmap(peer, [(options.peer, jpeg, options.seconds)] * cores)
            theirs.append(sum(rate for rate, _ in results))
            assert all(theirs_best == best for _, theirs_best in results), (best, results)
    ratio = statistics.median(a / b for a, b in zip(ours, theirs))
    return f"{ratio:.2f}x ({statistics.median(ours):.0f}/s and {statistics.median(theirs):.0f}/s)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path, help="a classifier of 224x224 UINT8 pictures")
    parser.add_argument("peer", type=Path, help="the same network as a .tflite")
    parser.add_argument("photo", type=Path, help="any picture, from which the JPEGs are made")
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(Path(folder), "--workers", cores)
        try:
            daemon.upload(options.graph.read_bytes(), "m")
            name = daemon.get("/models/m").json["inputs"][0]["name"]
            card = {"inputs": {name: {"picture": {"resize": SHORTER_SIDE}}}}
            daemon.put("/models/m/card", card).expect(200)
            for size in (500, 375), (6000, 4000):
                body = Path(folder, "body")
                body.write_bytes(jpeg_of(options.photo, size))
                print(
                    f"{size[0]}x{size[1]} on {cores} cores: {compare(daemon, options, body, cores)}"
                )
        finally:
            daemon.stop()


if __name__ == "__main__":
    main()
