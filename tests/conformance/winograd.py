#!/usr/bin/env python3
"""Let Arm's verifier judge the FP32 kernels that save products, which the suite seldom reaches.

usage: winograd.py TOSAD [OPTION]...

It runs the six dot-product data sets through 3x3 convolutions, which take Winograd's method, and
through pointwise ones, which some CPUs cross. It holds them to the bound of TOSA 1.0. Each also
runs with a single tap left in each filter, where no error averages out. Needs the PyPI package
tosa-tools.
"""

import itertools
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tosa_tools
from tosa_tools.checker.verifier import VerifierLibrary
from tosa_tools.generator.datagenerator import GenerateLibrary

sys.path.insert(0, str(Path(__file__).parents[1] / "blackbox"))
import graphs  # noqa: E402

LIBRARIES = Path(tosa_tools.__path__[0]) / "tosa_reference_model"
# The sides of the window and of the image, and the channels in and out.
SIZES = [(3, 32, 16, 32), (3, 32, 40, 40), (3, 16, 80, 16), (3, 8, 160, 64)]
SIZES += [(1, 8, 32, 256), (1, 8, 128, 128), (1, 8, 385, 80), (1, 6, 4096, 48)]


def generate(data_set, shapes):
    """The input, the weights and the bias."""
    info = {"s": data_set, "ks": math.prod(shapes[1][1:]), "out_type": "FP32"}
    info["kernel"] = shapes[1][1:3]
    common = {"generator": "DOT_PRODUCT", "data_type": "FP32", "op": "CONV2D"}
    common |= {"input_type": "CONSTANT", "dot_product_info": info}
    tensors = {str(i): common | {"shape": shape, "input_pos": i} for i, shape in enumerate(shapes)}
    library = GenerateLibrary(LIBRARIES / "libtosa_reference_generate_lib.so")
    return [library.get_tensor_data(i, {"version": "1.2", "tensors": tensors}) for i in tensors]


def convolve(image, weights, bias):
    windows = np.lib.stride_tricks.sliding_window_view(
        image.astype("f8"), weights.shape[1:3], (1, 2)
    )
    return np.tensordot(windows, weights.astype("f8"), ([4, 5, 3], [1, 2, 3])) + bias


def run(tosad, image, weights, bias, shape):
    constants = {"w": weights, "b": bias, "zero": np.float32([0])}
    tensors = [graphs.tensor(name, "FP32", data.shape, data) for name, data in constants.items()]
    tensors += [graphs.tensor("x", "FP32", image.shape), graphs.tensor("y", "FP32", shape)]
    window = {"pad": [0] * 4, "stride": [1, 1], "dilation": [1, 1], "acc_type": "FP32"}
    conv = graphs.operator("CONV2D", ["x", "w", "b", "zero", "zero"], ["y"], **window)
    with tempfile.TemporaryDirectory() as folder:
        graph, x = Path(folder, "graph.json"), Path(folder, "x.npy")
        graph.write_bytes(graphs.graph(graphs.block([conv], tensors, "x", "y")))
        np.save(x, image)
        program, *options = tosad
        steps = subprocess.check_output([program, "inspect", *options, graph])
        assert b"winograd" in steps or weights.shape[1] == 1
        subprocess.check_output([program, "run", *options, graph, x, "-o", folder])
        return np.load(Path(folder, "y.npy"))


def keep_one_tap(weights):
    """Filter i keeps only one of its taps, of one channel."""
    kept = np.zeros_like(weights)
    for i in range(len(weights)):
        place = i, i // 3 % weights.shape[1], i % weights.shape[2], i % weights.shape[3]
        kept[place] = weights[place]
    return kept


def passes(tosad, data_set, single, window, side, channels, out_channels):
    side += window - 1
    shapes = [[1, side, side, channels], [out_channels, window, window, channels], [out_channels]]
    image, weights, bias = generate(data_set, shapes)
    weights = keep_one_tap(weights) if single else weights
    exact = convolve(image, weights, bias)
    bound = convolve(np.full_like(image, abs(image).max()), abs(weights), abs(bias))
    terms = window * window * channels + 1
    info = {"s": data_set, "ksb": terms, "abs_bound": 2 * terms}
    info["variance_error_bound"] = 1.6 * terms
    rule = {"mode": "DOT_PRODUCT", "data_type": "FP32", "shape": list(exact.shape)}
    config = {"version": "1.2", "tensors": {"y": rule | {"dot_product_info": info}}}
    verifier = VerifierLibrary(LIBRARIES / "libtosa_reference_verify_lib.so")
    result = run(tosad, image, weights, bias, exact.shape)
    return verifier.verify_data("y", config, result, exact, bound)


def main():
    cases = list(itertools.product(range(6), (False, True), SIZES))
    failures = [case for case in cases if not passes(sys.argv[1:], *case[:2], *case[2])]
    print(f"{len(cases) - len(failures)} passed, {len(failures)} failed", *failures)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
