"""Trains the example classifier on pictures that it draws, quantizes it, and writes its files.

Usage: pip install numpy pillow 'tosa-tools>=2026.11' && python shapes.py
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from tosa_tools import tosa_serializer as ts

Array = NDArray[Any]
LABELS = ["circle", "square", "triangle", "cross", "star"]
SIZE = 32
CHANNELS = [3, 12, 24, 32, 32]  # through four 3x3 convolutions of stride 2, each with a ReLU
random = np.random.default_rng(1)


def draw(label: int, size: int = SIZE) -> Image.Image:
    """A shape of any angle and nearly any place and size, in one colour on another."""
    radii = [[1.0] * 40, [1.0] * 4, [1.15] * 3, [1.0, 1.0, 0.37] * 4, [1.1, 0.45] * 5][label]
    angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    if LABELS[label] == "cross":
        angles = np.add.outer(np.arange(4) * np.pi / 2, [-0.26, 0.26, np.pi / 4]).ravel()
    points = np.multiply(radii, np.exp(1j * (angles + random.uniform(0, 2 * np.pi))))
    points = points * random.uniform(0.26, 0.42) + complex(*random.uniform(0.42, 0.58, 2))
    colours = random.integers(0, 256, (2, 3))
    while np.abs(colours[0] - colours[1]).max() < 110:
        colours = random.integers(0, 256, (2, 3))
    picture = Image.new("RGB", (3 * size, 3 * size), tuple(colours[0]))
    corners = [(point.real, point.imag) for point in 3 * size * points]
    ImageDraw.Draw(picture).polygon(corners, fill=tuple(colours[1]))
    return picture.reduce(3)


def data_set(count: int) -> tuple[Array, Array]:
    labels = random.integers(len(LABELS), size=count)
    return np.stack([np.asarray(draw(label)) for label in labels]), labels


def windows(x: Array) -> list[Array]:
    """What each of a kernel's nine taps sees of `x`, which is padded below and on the right."""
    side = x.shape[1] - 1
    return [x[:, i : i + side : 2, j : j + side : 2] for i in range(3) for j in range(3)]


def forward(layers: list[Array], pictures: Array) -> tuple[list[Array], list[Array]]:
    """Each layer's input as a matrix, and its output. A layer's last row is its bias."""
    x = (pictures.astype(np.float32) - 128) / 128
    inputs, outputs = [], []
    for layer in layers:
        last = layer is layers[-1]
        padded = np.pad(x, [(0, 0), (0, 1), (0, 1), (0, 0)])
        taps = x.reshape(len(x), 1, 1, -1) if last else np.concatenate(windows(padded), axis=3)
        inputs.append(taps.reshape(-1, taps.shape[3]))
        x = (inputs[-1] @ layer[:-1] + layer[-1]).reshape(*taps.shape[:3], -1)
        x = x if last else np.maximum(x, 0)
        outputs.append(x)
    return inputs, outputs


def gradients(layers: list[Array], pictures: Array, labels: Array) -> list[Array]:
    """Of the cross-entropy. The labels are smoothed, which keeps the logits in a narrow range."""
    inputs, outputs = forward(layers, pictures)
    scores = outputs[-1].reshape(len(labels), -1)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    truth = 0.97 * np.eye(len(LABELS), dtype=np.float32)[labels] + 0.03 / len(LABELS)
    error = odds / odds.sum(axis=1, keepdims=True) - truth
    result = [np.vstack([inputs[-1].T @ error, error.sum(axis=0)])]
    for k in reversed(range(len(layers) - 1)):
        x = outputs[k]
        spread = error @ layers[k + 1][:-1].T
        if k < len(layers) - 2:
            padded = np.pad(np.zeros_like(x), [(0, 0), (0, 1), (0, 1), (0, 0)])
            for window, tap in zip(windows(padded), np.hsplit(spread, 9)):
                window += tap.reshape(window.shape)
            spread = padded[:, :-1, :-1]
        error = (spread.reshape(x.shape) * (x > 0)).reshape(-1, x.shape[3])
        result.insert(0, np.vstack([inputs[k].T @ error, error.sum(axis=0)]))
    return result


def train(pictures: Array, labels: Array, steps: int = 8000) -> list[Array]:
    """By Adam, at a rate that falls to zero."""
    rows = [9 * channels for channels in CHANNELS[:-1]] + [4 * CHANNELS[-1]]
    shapes = zip(rows, [*CHANNELS[1:], len(LABELS)])
    layers = [random.normal(0, (2 / n) ** 0.5, (n + 1, m)).astype(np.float32) for n, m in shapes]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    for step in range(steps):
        batch = random.integers(len(labels), size=48)
        rate = 0.004 * min(step / 200, 1 - step / steps)
        for k, gradient in enumerate(gradients(layers, pictures[batch], labels[batch])):
            means[k] += 0.1 * (gradient - means[k])
            squares[k] += 0.01 * (gradient**2 - squares[k])
            layers[k] -= rate * means[k] / (np.sqrt(squares[k]) + 1e-6)
    return layers


class Graph:
    """A chain of operators, each of which takes the result of the one before."""

    def __init__(self) -> None:
        self.file = ts.TosaSerializer(targetMinor=0, targetDraft=False)
        self.block = self.file.currRegion.currBasicBlock
        self.block.addTensor("image", [1, SIZE, SIZE, 3], ts.DType.INT8)
        self.block.addInput("image")
        self.last = "image"

    def constant(self, values: Any, dtype: str) -> str:
        array = np.atleast_1d(values).astype(np.int64 if dtype == "SHAPE" else dtype.lower())
        return str(self.file.addConst(array.shape, getattr(ts.DType, dtype), array).name)

    def add(self, op: str, name: str, shape: Any, dtype: str, operands: Any, **fields: Any) -> None:
        attribute = ts.TosaSerializerAttribute()
        getattr(attribute, op.capitalize() + "Attribute")(**fields)
        inputs = [self.last] + [self.constant(*operand) for operand in operands]
        self.block.addTensor(name, shape, getattr(ts.DType, dtype))
        self.file.addOperator(getattr(ts.Op, op), inputs, [name], attribute)
        self.last = name

    def rescale(self, name: str, shape: Any, scale: Array, zero_points: Any) -> None:
        fraction, exponent = np.frexp(scale)
        operands = [(fraction * 2**31, "INT32"), (31 - exponent, "INT8"), *zero_points]
        flags = {"scale32": True, "per_channel": scale.size > 1, "output_unsigned": False}
        flags["input_unsigned"] = self.last == "image"
        mode = ts.RoundingMode.SINGLE_ROUND
        self.add("RESCALE", name, shape, "INT8", operands, rounding_mode=mode, **flags)


def quantize(layers: list[Array], samples: Array) -> tuple[bytes, float]:
    """The graph, and the scale of its scores.

    Weights get a scale for each channel. A ReLU is the clipping at its zero point, -128.
    """
    graph = Graph()
    graph.rescale("centred", [1, SIZE, SIZE, 3], np.ones(1), [(-128, "INT8"), (0, "INT8")])
    scale, zero = 1 / 128, 0
    for k, (layer, output) in enumerate(zip(layers, forward(layers, samples)[1])):
        last = layer is layers[-1]
        shape, side, pad = [1, *output.shape[1:]], 2 if last else 3, 0 if last else 1
        steps = np.abs(layer[:-1]).max(axis=0).astype(np.float64) / 127
        weights = np.rint(layer[:-1] / steps).T.reshape(shape[3], side, side, -1)
        bias = np.rint(layer[-1] / (steps * scale))
        operands = [(weights, "INT8"), (bias, "INT32"), (zero, "INT8"), (0, "INT8")]
        window = {"pad": [0, pad] * 2, "stride": [2, 2], "dilation": [1, 1], "local_bound": False}
        graph.add("CONV2D", f"conv{k}", shape, "INT32", operands, acc_type=ts.DType.INT32, **window)
        step, zero = (output.max() / 127, 0) if last else (output.max() / 255, -128)
        graph.rescale(f"layer{k}", shape, steps * scale / step, [(0, "INT32"), (zero, "INT8")])
        scale = step
    graph.add("RESHAPE", "scores", [1, len(LABELS)], "INT8", [([1, len(LABELS)], "SHAPE")])
    graph.block.addOutput("scores")
    return bytes(graph.file.serialize()), float(scale)


def main() -> None:
    pictures, labels = data_set(42000)
    layers = train(pictures[2000:], labels[2000:])
    guesses = forward(layers, pictures[:2000])[1][-1].argmax(axis=3).ravel()
    print(f"before quantization, {np.mean(guesses == labels[:2000]):.1%} of new pictures are right")

    folder = Path(__file__).parent
    graph, scale = quantize(layers, pictures[2000:3000])
    (folder / "shapes.tosa").write_bytes(graph)
    scores = {"scale": round(scale, 6), "zero_point": 0, "softmax": True, "labels": LABELS}
    card = json.dumps({"outputs": {"scores": scores}}, indent=2)
    (folder / "shapes.card.json").write_text(card + "\n")
    (folder / "shapes-labels.txt").write_text("\n".join(LABELS) + "\n")
    picture = draw(LABELS.index("star"), 4 * SIZE)
    picture.save(folder / "shapes.png")
    np.save(folder / "shapes-input.npy", np.asarray(picture.reduce(4))[np.newaxis])


if __name__ == "__main__":
    main()
