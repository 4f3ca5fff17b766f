"""Records what LiteRT makes of each case, and writes the fuzzer's seeds.

In this folder's parent, with ai-edge-litert installed: python -m litert.record
"""

import json
import re
from pathlib import Path

import numpy as np

from .cases import CASES, Case, classifier

RESULTS = Path(__file__).with_name("results.json")
SEEDS = Path(__file__).resolve().parents[2] / "fuzz/seeds/graph-tflite"
SEEDED = re.compile(
    r"(conv_2d-open|lstm-projected|resize-RESIZE_BILINEAR|softmax|open_mean|svdf|split_and_join)-int8"
    r"|(transpose_conv|sigmoid-TANH)-int16|(detection-by_class|divide|top_k)-uint8"
    r"|(loop|branch|variable|shapes|computed_padding|strided_slice|sparse_weights|scatter_nd"
    r"|block_embedding|dynamic_conv_2d-channels|spectrum-COMPLEX_ABS|suppression-V5"
    r"|stablehlo_gather|stablehlo_scatter-none|stablehlo_window-ADD)-float32"
)


def run_litert(case):
    """The outputs of each run, in one list."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    kernels = "BUILTIN_REF" if case.reference else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    engine = Interpreter(
        model_content=case.file, experimental_op_resolver_type=OpResolverType[kernels]
    )
    places, shapes, outputs = [d["index"] for d in engine.get_input_details()], None, []
    for inputs in case.runs:
        if shapes != [x.shape for x in inputs]:
            shapes = [x.shape for x in inputs]
            for place, shape in zip(places, shapes):
                engine.resize_tensor_input(place, shape)
            engine.allocate_tensors()
        for place, x in zip(places, inputs):
            engine.set_tensor(place, x)
        engine.invoke()
        outputs += [engine.get_tensor(d["index"]) for d in engine.get_output_details()]
    return outputs


def sketch(outputs):
    """The types and shapes; and sums with random weights, which any wrong element changes. Each sum
    comes with the error that rounding allows it."""
    random, exact, real = np.random.RandomState(0), 0, np.zeros(2)
    for y in outputs:
        weights = random.randint(500, 1000, y.size) * random.choice([-1, 1], y.size)
        if y.dtype.kind == "f":
            terms = np.clip(y.ravel().astype("f8"), -1e4, 1e4) * weights / 1000
            real += terms.sum(), 1e-5 * np.linalg.norm(terms)
        else:
            exact += int(y.ravel().astype("i8") @ weights)
    kinds = " ".join(f"{y.dtype.str[1:]}:{'x'.join(map(str, y.shape))}" for y in outputs)
    return [kinds, exact, float(f"{real[0]:.9g}"), float(f"{real[1]:.2g}")]


if __name__ == "__main__":
    lines = [f'"{title}": {json.dumps(sketch(run_litert(Case(title))))}' for title in sorted(CASES)]
    RESULTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    SEEDS.mkdir(exist_ok=True)
    for title in filter(SEEDED.fullmatch, CASES):
        (SEEDS / f"{title}.tflite").write_bytes(Case(title, many=4).file)
    (SEEDS / "metadata.tflite").write_bytes(classifier())
