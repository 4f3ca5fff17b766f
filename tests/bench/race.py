#!/usr/bin/env python3
"""Times tosad beside LiteRT, ONNX Runtime and OpenVINO, on networks of your own.

tosad reads a .tflite file itself. It does not read ONNX, so give each .onnx file a twin: the same
network as a .tosa, .pte, .vgf or .mlir file. Name it as NET.onnx=TWIN, or leave it in the same
folder. All run on made-up inputs, with 1 for each open dimension.

Needs numpy, and those of ai-edge-litert, onnxruntime and openvino that you want to race.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Run = Callable[[], object]
GRAPH_SUFFIXES = (".tosa", ".pte", ".vgf", ".mlir")
ONEDNN_LEVELS = {"avx2": "AVX2", "avxvnni": "AVX2_VNNI"}
LEAST_RUNS = 5


def made_up(shape: Iterable[object], dtype: Any) -> np.ndarray:
    """Integers wider than a byte may be indices, so they are 0 or 1."""
    dims = [size if isinstance(size, int) and size > 0 else 1 for size in shape]
    values = np.random.default_rng(0).random(dims)
    if np.dtype(dtype).kind in "iu":
        values *= 128 if np.dtype(dtype).itemsize == 1 else 2
    return np.asarray(values).astype(dtype)


def open_litert(network: Path, options: argparse.Namespace) -> Run:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=str(network), num_threads=options.threads)
    interpreter.allocate_tensors()
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], made_up(port["shape"].tolist(), port["dtype"]))
    return interpreter.invoke


def open_onnxruntime(network: Path, options: argparse.Namespace) -> Run:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = options.threads
    # Or its threads would go on spinning through the next contestant's turn.
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(str(network), settings)
    inputs = {}
    for port in session.get_inputs():
        dtype = port.type.removeprefix("tensor(").removesuffix(")")
        inputs[port.name] = made_up(port.shape, "float32" if dtype == "float" else dtype)
    return partial(session.run, None, inputs)


def open_openvino(network: Path, options: argparse.Namespace) -> Run:
    import openvino

    core = openvino.Core()
    model = core.read_model(str(network))
    inputs = [
        made_up(
            [dim.get_length() if dim.is_static else None for dim in port.get_partial_shape()],
            port.get_element_type().to_dtype(),
        )
        for port in model.inputs
    ]
    model.reshape(dict(enumerate(list(array.shape) for array in inputs)))
    settings = {
        "INFERENCE_NUM_THREADS": options.threads,
        "INFERENCE_PRECISION_HINT": "bf16" if options.bf16 else "f32",
        "ENABLE_CPU_PINNING": False,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    request.infer(inputs)
    return partial(request.infer, share_outputs=True)


PEERS = {
    "LiteRT": (open_litert, {".tflite"}),
    "ONNX Runtime": (open_onnxruntime, {".onnx"}),
    "OpenVINO": (open_openvino, {".tflite", ".onnx"}),
}


def open_peers(network: Path, options: argparse.Namespace) -> dict[str, Run]:
    """One that is not installed, or refuses the network, is left out with a word."""
    peers = {}
    for name, (open_peer, suffixes) in PEERS.items():
        if network.suffix in suffixes and (name == "OpenVINO" or not options.isa):
            try:
                run = open_peer(network, options)
                run()
                peers[name] = run
            except Exception as error:
                reason = str(error).strip().rpartition("\n")[2]
                print(f"{network}: {name} is left out: {reason}", file=sys.stderr)
    return peers


def time_peer(run: Run, seconds: float) -> float:
    """The median, in milliseconds."""
    ticks = [time.perf_counter()]
    while len(ticks) <= LEAST_RUNS or ticks[-1] - ticks[0] < seconds:
        run()
        ticks.append(time.perf_counter())
    return 1000 * float(np.median(np.diff(ticks)))


def time_tosad(graph: Path, runs: int, options: argparse.Namespace) -> float:
    command = [options.tosad, "bench", "--json", f"--runs={runs}", f"--threads={options.threads}"]
    command += [f"--isa={options.isa}"] if options.isa else []
    done = subprocess.run([*command, "--", str(graph)], stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(done.returncode)
    return float(json.loads(done.stdout)["median_ms"])


def race(network: Path, graph: Path, options: argparse.Namespace) -> float:
    """Prints a row, and returns the fastest peer's time over tosad's. Each contestant keeps its
    best round, and the range is that of the ratio within single rounds."""
    peers = open_peers(network, options)
    if not peers:
        sys.exit(f"{network}: no peer runs it")
    first_ms = max(time_tosad(graph, LEAST_RUNS, options), 0.001)
    runs = max(LEAST_RUNS, round(1000 * options.seconds / first_ms))
    ours = []
    theirs: dict[str, list[float]] = {name: [] for name in peers}
    for _ in range(options.rounds):
        ours.append(time_tosad(graph, runs, options))
        for name, run in peers.items():
            theirs[name].append(time_peer(run, options.seconds))
    fastest = min(theirs, key=lambda name: min(theirs[name]))
    ratio = min(theirs[fastest]) / min(ours)
    by_round = [peer / own for peer, own in zip(theirs[fastest], ours)]
    print(
        f"| {network} | {min(ours):.3g} | {min(theirs[fastest]):.3g} | {fastest} "
        f"| {ratio:.2f}x | {min(by_round):.2f}x to {max(by_round):.2f}x |",
        flush=True,
    )
    return ratio


def contest(argument: str) -> tuple[Path, Path]:
    """The file for the peers, and the one for tosad."""
    name, _, twin = (argument, "", "") if Path(argument).exists() else argument.partition("=")
    network = Path(name)
    if network.suffix not in (".tflite", ".onnx") or not network.is_file():
        raise argparse.ArgumentTypeError(f"{network} is no .tflite or .onnx file")
    if twin or network.suffix == ".tflite":
        return network, Path(twin or name)
    beside = sorted(path for path in network.parent.iterdir() if path.suffix in GRAPH_SUFFIXES)
    twins = [path for path in beside if path.stem == network.stem][:1] or beside
    if len(twins) != 1:
        raise argparse.ArgumentTypeError(f"which graph is the twin? Write {network}=TWIN")
    return network, twins[0]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    build = os.environ.get("TOSAD_BUILD")
    add = parser.add_argument
    add("networks", nargs="+", type=contest, metavar="NETWORK[=TWIN]")
    add("--tosad", default=f"{build}/tosad" if build else "tosad", help="default: %(default)s")
    add("--threads", type=int, default=1)
    add("--isa", choices=ONEDNN_LEVELS, help="cap tosad and OpenVINO; the others cannot be capped")
    add("--bf16", action="store_true", help="let OpenVINO compute in BF16, for a twin that does")
    add("--rounds", type=int, default=5)
    add("--seconds", type=float, default=0.15, help="of each contestant's turn in a round")
    options = parser.parse_args()
    if options.isa:
        os.environ["ONEDNN_MAX_CPU_ISA"] = ONEDNN_LEVELS[options.isa]

    print("| network | tosad, ms | fastest peer, ms | | ratio | range |")
    print("| --- | ---: | ---: | --- | ---: | --- |", flush=True)
    ratios = [race(network, graph, options) for network, graph in options.networks]
    mean = statistics.geometric_mean(ratios)
    print(f"| geometric mean | | | | {mean:.2f}x | {min(ratios):.2f}x to {max(ratios):.2f}x |")


if __name__ == "__main__":
    main()
