"""A model's card, and the best classes by it."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Union

import numpy as np

from . import _library as lib
from ._tensors import Scale
from .errors import Error, InputError

CardSource = Union[str, "os.PathLike[str]", Mapping[str, Any], None]


class Class(TypedDict):
    """`score` is real, and after the softmax if the card asks for one."""

    index: int
    label: str | None
    score: float


Classes = Union[list[Class], list[list[Class]]]


def _to_plain(value: Any) -> Any:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise InputError(f"a card cannot hold {value!r}")


def card_beside(graph: str | os.PathLike[str]) -> Path | None:
    path = Path(graph).with_suffix(".card.json")
    return path if path.is_file() else None


class Card:
    """A tosa_card."""

    def __init__(self, handle: int, layers: tuple[bytes, ...] = ()) -> None:
        self.handle = handle
        lib.own(self, lib.card_free, handle)
        self.layers = layers  # the JSON that lies over what the graph's file carries
        self.info: lib.CardInfo = lib.card_describe(handle).contents
        signature = self.info.signature
        sources = self.info.state[: signature.n_inputs]
        self.fed_back: tuple[str, ...] = tuple(
            signature.outputs[source].name.decode() for source in sources if source >= 0
        )
        self._scaled: tuple[Mapping[str, Scale], Card] | None = None

    def overlay(self, source: CardSource) -> Card:
        """This card with a file's or a mapping's keys over it."""
        if source is None:
            return self
        if isinstance(source, Mapping):
            return self.overlay_text("the card", json.dumps(source, default=_to_plain).encode())
        return self.overlay_text(os.fspath(source), Path(source).read_bytes())

    def overlay_text(self, place: str, text: bytes) -> Card:
        try:
            return Card(lib.card_overlay(self.handle, text, len(text)), (*self.layers, text))
        except Error as error:
            raise InputError(f"{place}: {error}") from None

    def with_input_scales(self, scales: Mapping[str, Scale]) -> Card:
        """Keeps the last result, since a caller gives the same scales with each run."""
        scaled = self._scaled
        if scaled is None or scaled[0] != scales:
            keys = {n: {"scale": float(s), "zero_point": int(z)} for n, (s, z) in scales.items()}
            scaled = self._scaled = scales, self.overlay({"inputs": keys})
        return scaled[1]

    def real_scale(self, output: lib.Tensor) -> lib.Quantization:
        lib.card_check_real(self.handle, 1, output)
        scale: lib.Quantization = lib.card_find_output(self.handle, output.name)[0].quantization
        return scale

    def rank(self, outputs: Sequence[lib.Tensor], samples: int, depth: int, batch: bool) -> Classes:
        tensors = (lib.Tensor * len(outputs))(*outputs)
        ranking = lib.card_rank(self.handle, len(outputs), tensors, samples, depth, None)
        try:
            count, depth = ranking[0].rows, ranking[0].depth
            best = [
                Class(
                    index=c.index,
                    label=None if c.label is None else c.label.decode(),
                    score=c.score,
                )
                for c in ranking[0].best[: count * depth]
            ]
        finally:
            lib.ranking_free(ranking)
        if count == 1 and not batch:
            return best
        return [best[row * depth : (row + 1) * depth] for row in range(count)]
