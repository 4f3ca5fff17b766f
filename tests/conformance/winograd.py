#!/usr/bin/env python3
"""Let Arm's verifier judge the FP32 Winograd kernels, which few shapes of the suite reach.

usage: winograd.py TOSAD [OPTION]...

It runs the six dot-product data sets through 3x3 convolutions, and holds them to the bound of TOSA
1.0. Each also runs with a single tap left in each filter, where no error averages out. Needs the
PyPI package tosa-tools.
"""

import itertools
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
SIZES = [(32, 16, 32), (32, 40, 40), (16, 80, 16), (8, 160, 64)]  # side, channels in and out


def generate(data_set, shapes):
    """The input, the weights and the bias."""
    info = {"s": data_set, "ks": 9 * shapes[0][3], "out_type": "FP32", "kernel": [3, 3]}
    common = {"generator": "DOT_PRODUCT", "data_type": "FP32", "op": "CONV2D"}
    common |= {"input_type": "CONSTANT", "dot_product_info": info}
    tensors = {str(i): common | {"shape": shape, "input_pos": i} for i, shape in enumerate(shapes)}
    library = GenerateLibrary(LIBRARIES / "libtosa_reference_generate_lib.so")
    return [library.get_tensor_data(i, {"version": "1.2", "tensors": tensors}) for i in tensors]


def convolve(image, weights, bias):
    windows = np.lib.stride_tricks.sliding_window_view(image.astype("f8"), (3, 3), (1, 2))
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
        assert b"winograd" in subprocess.check_output([program, "inspect", *options, graph])
        subprocess.check_output([program, "run", *options, graph, x, "-o", folder])
        return np.load(Path(folder, "y.npy"))


def keep_one_tap(weights):
    """Filter i keeps only its tap i % 9, of one channel."""
    kept = np.zeros_like(weights)
    for i in range(len(weights)):
        place = i, i // 3 % 3, i % 3, i % weights.shape[3]
        kept[place] = weights[place]
    return kept


def passes(tosad, data_set, single, side, channels, out_channels):
    shapes = [[1, side + 2, side + 2, channels], [out_channels, 3, 3, channels], [out_channels]]
    image, weights, bias = generate(data_set, shapes)
    weights = keep_one_tap(weights) if single else weights
    exact = convolve(image, weights, bias)
    bound = convolve(np.full_like(image, abs(image).max()), abs(weights), abs(bias))
    terms = 9 * channels + 1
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
