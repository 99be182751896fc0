"""Decoded pixels are TensorFlow's, and so are the errors for damaged files."""

import io
import itertools
import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tests.device import oracle

ops = tf.raw_ops

JPEG_KINDS = {
    "444": ("RGB", {"subsampling": 0, "quality": 95}),
    "422": ("RGB", {"subsampling": 1}),
    "420": ("RGB", {"subsampling": 2, "quality": 90}),
    "finest": ("RGB", {"subsampling": 0, "quality": 100, "optimize": True}),
    "coarse": ("RGB", {"subsampling": 2, "quality": 3, "optimize": True}),
    "restarts": ("RGB", {"subsampling": 2, "restart_marker_blocks": 3}),
    "progressive": ("RGB", {"subsampling": 2, "progressive": True}),
    "rgb": ("RGB", {"keep_rgb": True}),
    "grey": ("L", {"quality": 92}),
    "cmyk": ("CMYK", {}),
}


def picture(rng, mode, height, width):
    """Smooth colours, under noise that grows from none at the left to full at the right."""
    bands = Image.getmodebands(mode)
    blobs = Image.frombytes(mode, (4, 4), rng.bytes(16 * bands)).resize((width, height))
    noise = rng.normal(0, 1, (height, width, bands)) * np.linspace(0, 5, width)[:, None] ** 3
    pixels = np.clip(np.atleast_3d(blobs) + noise, 0, 255).astype(np.uint8)
    return Image.frombytes(mode, (width, height), pixels.tobytes())


def encode(image, image_format, **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


def jpeg(rng, kind, height=75, width=101):
    mode, options = JPEG_KINDS[kind]
    return encode(picture(rng, mode, height, width), "JPEG", **options)


def random_window(rng, height, width):
    top, left = rng.integers(height), rng.integers(width)
    return np.int32([top, left, rng.integers(height - top) + 1, rng.integers(width - left) + 1])


def refusal(fn, *args):
    with pytest.raises(oracle.Failure) as caught:
        oracle.run(fn, *args)
    return caught.value


def whole(**attributes):
    return lambda file: ops.DecodeJpeg(contents=file, **attributes)


def cropped(**attributes):
    return lambda file, box: ops.DecodeAndCropJpeg(contents=file, crop_window=box, **attributes)


def shape_of(file):
    return [ops.ExtractJpegShape(contents=file, output_type=t) for t in (tf.int32, tf.int64)]


@pytest.mark.parametrize("kind", JPEG_KINDS)
def test_jpeg_attributes(kind):
    rng = np.random.default_rng(0)
    names = "channels", "ratio", "fancy_upscaling", "dct_method"
    channels = [0, 3] if kind == "cmyk" else [0, 1, 3]
    choices = itertools.product(channels, [1, 2, 4, 8], [True, False], ["", "INTEGER_ACCURATE"])
    decoders = [whole(**dict(zip(names, choice, strict=True))) for choice in choices]

    def decode_all(usual, *tiny):
        return [decode(usual) for decode in decoders], [(shape_of(x), whole()(x)) for x in tiny]

    files = [jpeg(rng, kind, *size) for size in [(75, 101), (1, 1), (16, 3)]]
    assert not isinstance(oracle.check(decode_all, *files), oracle.Failure)


@pytest.mark.parametrize("kind", JPEG_KINDS)
def test_jpeg_crops(kind):
    rng = np.random.default_rng(1)
    file = jpeg(rng, kind, 139, 170)
    crops = []
    for ratio, fancy in [(1, True)] * 12 + [*itertools.product([1, 2, 4, 8], [True, False])] * 2:
        channels = 3 if kind == "cmyk" else int(rng.choice([1, 3, 3]))
        decode = cropped(ratio=ratio, fancy_upscaling=fancy, channels=channels)
        crops.append((decode, random_window(rng, -(-139 // ratio), -(-170 // ratio))))
    outcome = oracle.check(lambda x: [decode(x, window) for decode, window in crops], file)
    assert not isinstance(outcome, oracle.Failure)


@pytest.mark.parametrize("kind", ["420", "restarts", "progressive"])
@pytest.mark.parametrize(
    "attributes", [{}, {"try_recover_truncated": True}, {"acceptable_fraction": 0.3}]
)
def test_cut_jpegs(kind, attributes):
    rng = np.random.default_rng(2)
    file = jpeg(rng, kind)
    for size in [len(file) - 2, *rng.integers(700, len(file), 2)]:
        if file[size - 1] == 0xFF and "try_recover_truncated" in attributes:
            continue  # TensorFlow never returns
        oracle.check(whole(**attributes), file[:size])
        oracle.check(cropped(**attributes), file[:size], random_window(rng, 40, 101))


@pytest.mark.parametrize("kind", JPEG_KINDS)
def test_damaged_jpegs(kind):
    rng = np.random.default_rng(3)
    file = jpeg(rng, kind)
    frame = max(file.find(b"\xff\xc0"), file.find(b"\xff\xc2", 0, 300))
    for _ in range(3):
        damaged = bytearray(file)
        for place in rng.integers(frame + 9, len(file), rng.integers(1, 4)):
            damaged[place] = rng.choice([0, 0xFF, rng.integers(256)])
        oracle.check(whole(), bytes(damaged))
        oracle.check(cropped(), bytes(damaged), random_window(rng, 75, 101))


@pytest.mark.parametrize(
    "window",
    [[0, 0, 0, 1], [-1, 0, 2, 2], [0, 100, 1, 2], [70, 0, 6, 1], [0, 0, 1], [[0, 0, 1, 1]]],
)
def test_bad_windows(window):
    file = jpeg(np.random.default_rng(4), "420")
    assert isinstance(oracle.check(cropped(), file, np.int32(window)), oracle.Failure)


@pytest.mark.parametrize(
    "attributes", [{"channels": 4}, {"channels": 1}, {"ratio": 3}, {"dct_method": "FLOAT"}]
)
def test_bad_jpeg_attributes(attributes):
    file = jpeg(np.random.default_rng(5), "cmyk")
    assert isinstance(oracle.check(whole(**attributes), file), oracle.Failure)


@pytest.mark.parametrize("contents", [b"", b"text", b"\xff\xd8\xff", b"\xff\xd8\xff\xd9", [b"x"]])
def test_what_is_no_image(contents):
    assert isinstance(oracle.check(whole(), contents), oracle.Failure)
    assert isinstance(oracle.check(shape_of, contents), oracle.Failure)


def test_a_huge_jpeg_is_refused():
    file = bytearray(jpeg(np.random.default_rng(6), "progressive"))
    struct.pack_into(">HH", file, file.index(b"\xff\xc2") + 5, 60000, 60000)
    assert "too large" in oracle.check(whole(), bytes(file)).message
    oracle.check(shape_of, bytes(file))


def test_endless_scans_are_refused():
    file = jpeg(np.random.default_rng(7), "progressive")
    last_scan = file[file.rindex(b"\xff\xda") : -2]
    assert "scans" in refusal(whole(), file[:-2] + last_scan * 300 + file[-2:]).message


def test_recovery_from_endless_padding_ends():
    file = jpeg(np.random.default_rng(8), "444")
    padded = file[: file.index(b"\xff\xda")] + b"\xff" * 9
    assert "cut short" in refusal(whole(try_recover_truncated=True), padded).message


def png_chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(rng, colour_type, depth, transparent=False, interlaced=False, size=(16, 8)):
    """16 x 8 random pixels, under a header that claims `size`."""
    width, height = size
    samples = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour_type]
    passes = [(2, 1), (2, 1), (4, 1), (4, 2), (8, 2), (8, 4), (16, 4)] if interlaced else [(16, 8)]
    rows = [
        bytes([rng.integers(5)]) + rng.bytes(-(-columns * samples * depth // 8))
        for columns, count in passes
        for _ in range(count)
    ]
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlaced)
    chunks = [(b"IHDR", header), (b"tEXt", b"Title\0noise")]
    if colour_type == 3:
        chunks.append((b"PLTE", rng.bytes(3 << depth)))
    if transparent:
        chunks.append((b"tRNS", rng.bytes(2) if colour_type == 3 else b"\0\1" * samples))
    chunks += [(b"IDAT", zlib.compress(b"".join(rows))), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*chunk) for chunk in chunks)


def decode_in_every_form(file, channel_counts=(0, 1, 3, 4)):
    forms = [(ops.DecodePng, tf.uint8), (ops.DecodePng, tf.uint16), (ops.DecodeImage, tf.float32)]
    return [op(contents=file, channels=c, dtype=t) for op, t in forms for c in channel_counts]


@pytest.mark.parametrize(
    ("colour_type", "depth"),
    [(0, 1), (0, 2), (0, 4), (3, 1), (3, 4), (3, 8), *itertools.product([0, 2, 4, 6], [8, 16])],
)
def test_png_kinds(colour_type, depth):
    rng = np.random.default_rng(9)
    plain = png(rng, colour_type, depth)
    fancy = png(rng, colour_type, depth, transparent=colour_type < 4, interlaced=True)
    outcome = oracle.check(lambda *xs: [decode_in_every_form(x) for x in xs], plain, fancy)
    assert not isinstance(outcome, oracle.Failure)


def test_damaged_pngs():
    rng = np.random.default_rng(10)
    file = png(rng, 2, 8)
    for place in [20, 45, 200, len(file) - 1]:
        oracle.check(whole(), file[:place])
        oracle.check(whole(), file[:place] + bytes([file[place] ^ 1]) + file[place + 1 :])
    assert "too large" in oracle.check(whole(), png(rng, 2, 8, size=(30000, 30000))).message


def test_ops_take_each_others_formats():
    rng = np.random.default_rng(11)
    oracle.check(lambda x: decode_in_every_form(x, [0, 1, 3]), jpeg(rng, "420"))
    oracle.check(whole(channels=4, ratio=2), png(rng, 6, 16))
    assert "PNG" in oracle.check(cropped(), png(rng, 2, 8), np.int32([0, 0, 1, 1])).message
