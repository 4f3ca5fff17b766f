"""Pictures as inputs. Pillow decodes them, and the card does the rest."""

from __future__ import annotations

import functools
import io
import os
import sys
from collections.abc import Sequence
from typing import Any, Callable, Protocol, Union

import numpy as np

from . import _library as lib
from ._card import Card
from ._tensors import Array
from .errors import InputError, UnsupportedError


class _Image(Protocol):
    def getexif(self) -> Any: ...


Picture = Union[str, "os.PathLike[str]", bytes, _Image]
Check = Callable[[lib.Pixels], object]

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


def _decode(image: Any, check: Check, may_reduce: bool) -> tuple[Array, lib.Pixels]:
    def describe(width: int, height: int) -> lib.Pixels:
        orientation = image.getexif().get(ORIENTATION)
        return lib.Pixels(None, width, height, 3, orientation if orientation in range(9) else 0)

    if may_reduce and image.format in ("JPEG", "MPO"):
        pixels = describe(*image.size)
        check(pixels)
        most = min(pixels.reduction, *image.size)
        image.draft(None, (pixels.width // most, pixels.height // most))
        sizes = {(-(-pixels.width // r), -(-pixels.height // r)): r for r in (8, 4, 2, 1)}
        pixels.reduction = sizes[image.size]
        array = _to_array(image)
    else:
        array = _to_array(image)
        pixels = describe(array.shape[1], array.shape[0])
    pixels.channels = array.shape[2] if array.ndim == 3 else 1
    pixels.data = array.ctypes.data
    return array, pixels


def _read(picture: Any, check: Check) -> tuple[Array, lib.Pixels]:
    """The pixels, and the array that holds them."""
    try:
        from PIL import Image
    except ImportError:
        raise UnsupportedError("pictures need Pillow: pip install pillow") from None
    if isinstance(picture, Image.Image):
        return _decode(picture, check, may_reduce=False)
    if not isinstance(picture, (bytes, str, os.PathLike)):
        raise InputError(f"a list of pictures also holds a {type(picture).__name__}")
    with io.BytesIO(picture) if isinstance(picture, bytes) else open(picture, "rb") as file:
        try:
            return _decode(Image.open(file), check, may_reduce=True)
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise InputError(f"{getattr(file, 'name', 'the picture')}: {error}") from None


def add_pictures(
    card: Card,
    inputs: Any,
    name: bytes | None,
    pictures: Sequence[Picture],
    guard: lib.Guard | None,
) -> None:
    check = functools.partial(lib.card_check_pixels, card.handle, inputs, name)
    for index, picture in enumerate(pictures):
        _array, pixels = _read(picture, check)
        lib.card_add_pixels(card.handle, inputs, name, pixels, index, len(pictures), guard)
