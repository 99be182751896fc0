"""GIF, BMP and WebP files give TensorFlow's pixels or errors, and encoded files are its bytes."""

import struct

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle
from tests.device.kernels.test_image_decode import encode, picture, refusal

ops = tf.raw_ops


def photo(mode="RGB", height=13, width=18, seed=0):
    return picture(np.random.default_rng(seed), mode, height, width)


def animation(image_format, mode="RGB", **options):
    frames = [photo(mode, seed=seed) for seed in range(3)]
    return encode(frames[0], image_format, save_all=True, append_images=frames[1:], **options)


def top_down(bmp):
    (height,) = struct.unpack_from("<i", bmp, 22)
    return bmp[:22] + struct.pack("<i", -height) + bmp[26:]


FILES = {
    "jpeg": encode(photo(), "JPEG"),
    "png": encode(photo("RGBA"), "PNG"),
    "gif": encode(photo(height=20), "GIF", interlace=True),
    "animated gif": animation("GIF"),
    "bmp": encode(photo(), "BMP"),
    "grey bmp": encode(photo("L"), "BMP"),
    "bmp with alpha": encode(photo("RGBA"), "BMP"),
    "webp": encode(photo(), "WebP"),
    "webp with alpha": encode(photo("RGBA"), "WebP", lossless=True),
    "animated webp": animation("WebP", "RGBA"),
}


def any_image(**attributes):
    return lambda file: ops.DecodeImage(contents=file, **attributes)


def whole_and_first(file):
    return any_image()(file), any_image(expand_animations=False)(file)


@pytest.mark.parametrize("name", FILES)
def test_each_op_on_each_format(name):
    assert not isinstance(oracle.check(whole_and_first, FILES[name]), oracle.Failure)
    for op in (ops.DecodeJpeg, ops.DecodePng, ops.DecodeGif, ops.DecodeBmp, ops.DecodeWebP):
        oracle.check(lambda file, op=op: op(contents=file), FILES[name])
    for attributes in [
        *({"channels": c} for c in (1, 3, 4)),
        {"dtype": tf.uint16},
        {"dtype": tf.float32},
    ]:
        oracle.check(any_image(**attributes), FILES[name])


def gif_frame(rng, left, top, width, height, transparent=None, palette=False, highest=3):
    """Its codes are a byte each, as the table is cleared before it can grow."""
    control = b"" if transparent is None else b"\x21\xf9\4\x09\0\0" + bytes([transparent, 0])
    header = b"," + struct.pack("<HHHHB", left, top, width, height, 0x81 * palette)
    rows = rng.integers(highest, size=(height, width), dtype=np.uint8, endpoint=True)
    codes = b"".join(bytes([width + 1, 128]) + row.tobytes() for row in rows)
    return control + header + rng.bytes(12 * palette) + b"\7" + codes + b"\1\x81\0"


def gif(rng, frames, palette=True):
    screen = b"GIF89a" + struct.pack("<HHBBB", 9, 9, 0x81 * palette, 1, 0) + rng.bytes(12 * palette)
    return screen + b"".join(gif_frame(rng, *frame) for frame in frames) + b";"


@pytest.mark.parametrize(
    "frames",
    [
        [(0, 0, 6, 5, 2), (1, 2, 3, 2), (0, 0, 6, 5, 0, True), (4, 4, 5, 5, 1)],
        [(2, 1, 3, 3), (0, 0, 12, 4), (20, 0, 2, 7)],
        [(0, 0, 4, 4, 4, False, 4)],
        [(0, 0, 4, 4), (0, 0, 4, 4, None, False, 9)],
        [(0, 0, 4, 4), (0, 0, 0, 4), (0, 0, 4, 4)],
        [],
    ],
    ids=["overlays", "growing", "transparent past palette", "past palette", "empty frame", "none"],
)
def test_gif_frames(frames):
    rng = np.random.default_rng(1)
    oracle.check(whole_and_first, gif(rng, frames))
    oracle.check(whole_and_first, gif(rng, frames, palette=False))


@pytest.mark.parametrize("name", ["gif", "animated gif", "bmp", "webp", "animated webp"])
def test_cut_files(name):
    file = FILES[name]
    for size in [12, 30, len(file) // 2, len(file) - 30, len(file) - 1]:
        oracle.check(whole_and_first, file[:size])


def test_bmp_layouts():
    assert not isinstance(oracle.check(any_image(), top_down(FILES["bmp"])), oracle.Failure)
    oracle.check(any_image(), encode(photo().quantize(200), "BMP"))
    oracle.check(any_image(), encode(photo().convert("1"), "BMP"))
    oracle.check(any_image(), FILES["bmp"] + b"\0\0")


def test_an_opaque_animation_has_three_channels():
    """TensorFlow writes four into room for three."""
    frames = [np.asarray(photo(seed=seed)) for seed in range(3)]
    (decoded,) = oracle.run(any_image(), animation("WebP", lossless=True))
    np.testing.assert_array_equal(decoded, frames)


def patched(file, place, data):
    return file[:place] + data + file[place + len(data) :]


@pytest.mark.parametrize(
    "file",
    [
        patched(FILES["bmp"], 18, struct.pack("<ii", 30000, -30000)),
        patched(gif(np.random.default_rng(2), [(0, 0, 4, 4)]), 30, b"\xff" * 4),
        patched(FILES["animated webp"], 24, b"\xff\x3f\0" * 2),
    ],
    ids=["bmp", "gif", "webp"],
)
def test_huge_images_are_refused(file):
    assert "too large" in refusal(any_image(), file).message


JPEG_STYLES = [
    {},
    {"quality": 0, "optimize_size": True},
    {"quality": 100, "chroma_downsampling": False},
    {"progressive": True, "density_unit": "cm", "x_density": 7, "y_density": 70000},
    {"xmp_metadata": "<x/>"},
]


@pytest.mark.parametrize("size", [(1, 1), (13, 18), (150, 201)])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_encoded_jpegs(mode, size):
    def encode_all(image, quality):
        files = [ops.EncodeJpeg(image=image, **style) for style in JPEG_STYLES]
        return files, ops.EncodeJpegVariableQuality(images=image, quality=quality)

    outcome = oracle.check(encode_all, np.atleast_3d(photo(mode, *size)), np.int32(37))
    assert not isinstance(outcome, oracle.Failure)


@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((4, 4), {}),
        ((4, 4, 4), {}),
        ((0, 4, 3), {}),
        ((1, 70000, 1), {}),
        ((4, 4, 3), {"format": "grayscale"}),
        ((4, 4, 3), {"quality": 101}),
        ((4, 4, 3), {"xmp_metadata": "x" * 70000}),
    ],
)
def test_what_cannot_be_a_jpeg(shape, attributes):
    outcome = oracle.check(
        lambda x: ops.EncodeJpeg(image=x, **attributes), np.ones(shape, np.uint8)
    )
    assert isinstance(outcome, oracle.Failure)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    "shape", [(9, 7, 1), (2, 3, 5, 4, 2), (90, 80, 3), (0, 2, 2, 4), (2, 2, 5), (0, 2, 3), (2, 3)]
)
def test_encoded_pngs(dtype, shape):
    images = oracle.random_array(np.random.default_rng(3), dtype, shape) // 8
    oracle.check(lambda x: [ops.EncodePng(image=x, compression=c) for c in (-1, 0, 1, 9)], images)
