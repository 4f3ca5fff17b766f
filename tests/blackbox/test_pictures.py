"""Pictures as inputs, held to Pillow's own decoding and resizing."""

import io
import struct
import zlib

import graphs
import numpy as np
import pytest
from PIL import Image, ImageOps

SIDE = 56
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
SCALE, ZERO_POINT = 0.0186, -14


def scene(width, height, lines=True):
    """Smooth colours, with grain, sharp edges and thin lines."""
    random = np.random.default_rng(width)
    coarse = Image.fromarray(random.integers(0, 256, (9, 11, 3), np.uint8))
    pixels = np.int32(coarse.resize((width, height), Image.Resampling.BICUBIC))
    pixels[height // 3 : height // 2, :: 7 if lines else 1] = 255
    pixels[:: 9 if lines else 1, width // 3 : width // 2] = 0
    return Image.fromarray(np.uint8((pixels + random.integers(-20, 21, pixels.shape)).clip(0, 255)))


def save(picture, kind, orientation=None, **options):
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x112] = orientation
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def by_pillow(file, resize=64, filter="bicubic"):
    """What timm's and torchvision's transforms do, and then the quantization."""
    picture = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB")
    size = [resize * side // min(picture.size) if resize else SIDE for side in picture.size]
    left, top = (round((side - SIDE) / 2) for side in size)
    picture = picture.resize(size, Image.Resampling[filter.upper()])
    pixels = np.asarray(picture.crop((left, top, left + SIDE, top + SIDE)))
    levels = np.rint((pixels / 255 - MEAN) / STD / SCALE) + ZERO_POINT
    return levels.clip(-128, 127).transpose(2, 0, 1).ravel()


@pytest.fixture
def by_tosad(daemon):
    model = daemon.upload(graphs.identity("INT8", (1, 3, SIDE, SIDE)))

    def convert(file, resize=64, filter="bicubic"):
        picture = {"resize": resize, "filter": filter, "mean": MEAN, "std": STD}
        entry = {"scale": SCALE, "zero_point": ZERO_POINT, "picture": picture}
        daemon.put(f"/models/{model}/card", {"inputs": {"x": entry}}).expect(200)
        reply = daemon.post(f"/models/{model}/run", file, {"Content-Type": "image/jpeg"})
        return np.array(reply.expect(200).json["outputs"]["y"]["data"])

    return convert


def assert_close(got, want):
    """99% of the values are within two steps, and most are the same."""
    assert np.mean(np.abs(got - want) <= 2) >= 0.99
    assert np.abs(got - want).mean() < 0.5


PICTURE = scene(167, 125)
KINDS = {
    **{f"{mode}.jpg": (mode, "JPEG", {}) for mode in ["RGB", "L", "CMYK"]},
    **{f"{mode}.png": (mode, "PNG", {}) for mode in ["RGB", "RGBA", "L", "LA", "P", "1"]},
    **{f"turned{turn}.jpg": ("RGB", "JPEG", {"orientation": turn}) for turn in range(2, 9)},
    "turned.png": ("RGB", "PNG", {"orientation": 6}),
    "progressive.jpg": ("RGB", "JPEG", {"progressive": True}),
    "unsubsampled.jpg": ("RGB", "JPEG", {"subsampling": 0}),
    "transparent-palette.png": ("P", "PNG", {"transparency": 0}),
}


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_picture(by_tosad, name):
    mode, kind, options = KINDS[name]
    picture = PICTURE.convert(mode)
    if "A" in mode:
        picture.putalpha(PICTURE.getchannel("G"))
    file = save(picture, kind, **options)
    assert_close(by_tosad(file), by_pillow(file))


@pytest.mark.parametrize("filter", ["bilinear", "bicubic", "lanczos", "hamming", "box", "nearest"])
def test_each_filter_shrinks_stretches_and_enlarges(by_tosad, filter):
    for size, resize in [((301, 227), 64), ((99, 131), 65), ((301, 227), None), ((9, 7), None)]:
        file = save(scene(*size), "PNG")
        assert_close(by_tosad(file, resize, filter), by_pillow(file, resize, filter))


def test_a_jpeg_of_a_few_megapixels_keeps_its_thin_lines(by_tosad):
    file = save(scene(1920, 1080), "JPEG", 3, quality=90)
    assert np.abs(by_tosad(file) - by_pillow(file)).max() <= 2


def test_a_jpeg_that_is_decoded_at_a_reduced_size(by_tosad):
    """Its sides are no multiples of the reduction, and its ragged edges are turned to the front."""
    picture = scene(2001, 2403, lines=False)
    for orientation, resize in [(3, 64), (6, 56), (7, 200)]:
        file = save(picture, "JPEG", orientation, quality=90)
        assert_close(by_tosad(file, resize), by_pillow(file, resize))


def interlaced_png(samples):
    """16-bit RGB in Adam7's seven passes, neither of which Pillow writes."""
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    rows = [row for y, x, dy, dx in [*passes, (1, 0, 2, 1)] for row in samples[y::dy, x::dx]]
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", samples.shape[1], samples.shape[0], 16, 2, 0, 0, 1),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in rows)),
        b"IEND",
    ]
    framed = [struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks]
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def test_16_bits_are_their_high_bytes(by_tosad):
    colour = interlaced_png(np.uint16(PICTURE) * 257)
    assert_close(by_tosad(colour), by_pillow(colour))
    grey = PICTURE.convert("L")
    deep = save(Image.fromarray(np.uint16(grey) * 257), "PNG")
    assert np.array_equal(by_tosad(deep), by_tosad(save(grey, "PNG")))


def test_what_cameras_add_to_a_jpeg_changes_nothing(by_tosad):
    file = save(PICTURE, "JPEG")
    tables = file.index(b"\xff\xdb")
    for odd in [
        file + b"a trailer, such as a video",
        file[:-2] + bytes(300) + file[-2:],
        file[:tables] + b"junk between segments" + file[tables:],
        file[:2] + b"\xff\xe1\x00\x0cExif\0\0II*\0" + file[2:],
    ]:
        assert np.array_equal(by_tosad(odd), by_tosad(file))
