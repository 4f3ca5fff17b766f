"""Pictures as inputs. Pillow decodes them, and the card does the rest."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Sequence
from typing import Any, Protocol, Union

import numpy as np

from . import _library as lib
from ._card import Card
from ._tensors import Array
from .errors import InputError, UnsupportedError


class _Image(Protocol):
    def getexif(self) -> Any: ...


Picture = Union[str, "os.PathLike[str]", bytes, _Image]

ORIENTATION = 0x112  # EXIF's tag


def is_picture(value: Any) -> bool:
    if isinstance(value, str):
        return os.path.isfile(value)
    image = sys.modules.get("PIL.Image")
    return isinstance(value, (os.PathLike, bytes)) or bool(image and isinstance(value, image.Image))


class PictureList(list[Picture]):
    """Pictures that were given as a list."""


def pictures_in(value: Any) -> list[Picture]:
    """The picture or the list of them that a value is; or else nothing."""
    if isinstance(value, (list, tuple)):
        return PictureList(value if value and is_picture(value[0]) else [])
    return [value] if not isinstance(value, np.ndarray) and is_picture(value) else []


def _to_array(image: Any) -> Array:
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PNG"):
        return np.asarray(np.asarray(image) >> 8, np.uint8)
    if image.mode in ("I", "F"):
        raise InputError(f"a picture of mode {image.mode} has no known range; give it as an array")
    if image.mode not in ("L", "LA", "RGB", "RGBA"):
        image = image.convert("RGBA" if "transparency" in image.info else "RGB")
    return np.asarray(image, order="C")


def _decode(picture: Any) -> tuple[Array, int]:
    """The pixels and their orientation."""
    try:
        from PIL import Image
    except ImportError:
        raise UnsupportedError("pictures need Pillow: pip install pillow") from None
    if isinstance(picture, Image.Image):
        return _to_array(picture), picture.getexif().get(ORIENTATION, 1)
    in_memory = isinstance(picture, bytes)
    with io.BytesIO(picture) if in_memory else open(os.fspath(picture), "rb") as file:
        try:
            return _decode(Image.open(file))
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise InputError(f"{'the picture' if in_memory else picture}: {error}") from None


def add_pictures(
    card: Card,
    inputs: Any,
    name: bytes | None,
    pictures: Sequence[Picture],
    guard: lib.Guard | None,
) -> None:
    for index, picture in enumerate(pictures):
        array, orientation = _decode(picture)
        pixels = lib.Pixels(
            data=array.ctypes.data,
            width=array.shape[1],
            height=array.shape[0],
            channels=array.shape[2] if array.ndim == 3 else 1,
            orientation=orientation if orientation in range(1, 9) else 1,
        )
        lib.card_add_pixels(card.handle, inputs, name, pixels, index, len(pictures), guard)
