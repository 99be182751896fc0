"""Recoloured, warped, cut and marked images are TensorFlow's, bit for bit."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle

ops = tf.raw_ops


def succeeds(fn, *args, **options):
    outcome = oracle.check(fn, *args, **options)
    assert not isinstance(outcome, oracle.Failure), outcome
    return outcome


def colours(rng):
    """Every order and tie of three channels, near ties, bytes as fractions, and any floats."""
    ties = list(itertools.product([-0.5, 0, 0.25, np.nextafter(np.float32(0.25), 1), 1], repeat=3))
    pixels = [ties, rng.integers(256, size=(3000, 3)) / 255, rng.normal(50, 100, (1000, 3))]
    return np.concatenate(pixels).astype(np.float32).reshape(1, 55, 75, 3)


def adjusted(images, amount):
    return [
        ops.AdjustHue(images=images, delta=amount),
        ops.AdjustSaturation(images=images, scale=amount * 2),
        ops.AdjustContrastv2(images=images, contrast_factor=amount * 2),
    ]


def converted(images):
    return ops.RGBToHSV(images=images), ops.HSVToRGB(images=images)


@pytest.mark.parametrize("amount", [-1, -0.37, -1e-9, 0, 0.08, 0.5, 0.71, 1])
def test_adjustments(amount):
    succeeds(adjusted, colours(np.random.default_rng(0)), np.float32(amount))


def test_hues_go_round():
    images = np.random.default_rng(1).random((5, 5, 3), np.float32)
    succeeds(adjusted, images, np.float32(-3.3), atol=1e-5)
    oracle.run(adjusted, images, np.float32(np.inf))  # TensorFlow never returns


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 3, 1, 2, 5), (2, 37, 41, 4), (0, 2, 2, 3)])
def test_contrast(shape):
    images = oracle.random_array(np.random.default_rng(2), np.float32, shape)
    succeeds(lambda x: ops.AdjustContrastv2(images=x + 1, contrast_factor=0.3), images)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_hsv(dtype):
    succeeds(converted, colours(np.random.default_rng(3)).astype(dtype))


@pytest.mark.parametrize(("dtype", "atol"), [(np.float16, 4e-3), (oracle.BFLOAT16, 3e-2)])
def test_hsv_in_16_bits(dtype, atol):
    succeeds(converted, np.random.default_rng(4).random((300, 3)).astype(dtype), atol=atol)


@pytest.mark.parametrize(
    ("shape", "amount"), [((4, 3), 0), ((2, 2, 4), 0), ((2, 2, 3), [0]), ((), 0)]
)
def test_bad_colours(shape, amount):
    images = np.ones(shape, np.float32)
    assert isinstance(oracle.check(adjusted, images, np.float32(amount)), oracle.Failure)
    oracle.check(lambda x: ops.RGBToHSV(images=x), images)
    oracle.check(lambda x: ops.HSVToRGB(images=x), images)


def warped(images, transforms, size, fill):
    inputs = {"images": images, "transforms": transforms, "output_shape": size}
    return [ops.ImageProjectiveTransformV2(**inputs, interpolation="BILINEAR")] + [
        ops.ImageProjectiveTransformV3(**inputs, fill_value=fill, interpolation=how, fill_mode=mode)
        for how in ("NEAREST", "BILINEAR")
        for mode in ("CONSTANT", "REFLECT", "WRAP", "NEAREST")
    ]


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64, *oracle.FLOATS])
def test_warps(dtype):
    rng = np.random.default_rng(5)
    for _ in range(8 if dtype in (np.uint8, np.float32) else 1):
        height, width, *size = rng.integers(1, rng.choice([2, 12, 40, 300], 4), endpoint=True)
        images = rng.uniform(0, 255, (4, height, width, rng.choice([1, 3, 3, 4, 5]))).astype(dtype)
        transforms = [
            [1, 0, 0.5, 0, 1, -2.5, 0, 0],
            [1, 0, 0, 0, 1, 0, -0.25, 0],  # its horizon is a column
            rng.normal(0, [1, 1, 10, 1, 1, 10, 0, 0]),
            rng.normal(0, [9, 9, 99, 9, 9, 99, 0.1, 0.1]),
        ]
        succeeds(warped, images, np.float32(transforms), np.int32(size), np.float32(128.5))


@pytest.mark.parametrize(
    ("shape", "transforms", "size", "fill"),
    [
        ((2, 3, 3, 1), (1, 8), [2, 2], -1),
        ((0, 3, 3, 1), (1, 8), [2, 2], 0),
        ((1, 0, 3, 1), (1, 8), [2, 2], 9),
        ((3, 3, 1), (1, 8), [2, 2], 0),
        ((3, 3, 3, 1), (2, 8), [2, 2], 0),
        ((1, 3, 3, 1), (1, 9), [2, 2], 0),
        ((1, 3, 3, 1), (1, 8), [2, 0], 0),
        ((1, 3, 3, 1), (1, 8), [2, 2], [0]),
    ],
)
def test_odd_warps(shape, transforms, size, fill):
    matrices = np.resize(np.float32([1, 0, 2, 0, 1, 0, 0, 0]), transforms)
    oracle.check(warped, np.ones(shape, np.uint8), matrices, np.int32(size), np.float32(fill))


def test_warps_that_are_not_finite():
    """TensorFlow's own arithmetic is undefined here."""
    transforms = np.random.default_rng(6).choice([0, 1, 1e38, -np.inf, np.nan], (40, 8))
    images = np.ones((40, 3, 4, 3), np.uint8)
    results = oracle.run(warped, images, np.float32(transforms), np.int32([5, 9]), np.float32(1))
    assert np.max(results) == 1


def patches(sizes, strides, rates, padding):
    lists = {"ksizes": sizes, "strides": strides, "rates": rates}
    attributes = {name: [1, *map(int, pair), 1] for name, pair in lists.items()}
    return lambda images: ops.ExtractImagePatches(images=images, padding=padding, **attributes)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.complex128])
def test_patches(dtype):
    rng = np.random.default_rng(7)
    cuts = [
        patches(*rng.integers(1, [[5], [5], [3]], (3, 2)), pad) for pad in ["VALID", "SAME"] * 6
    ]
    images = oracle.random_array(rng, dtype, (2, *rng.integers(7, 14, 2), rng.integers(1, 4)))
    succeeds(lambda x: [cut(x) for cut in cuts], images)


@pytest.mark.parametrize(
    "shape", [(1, 5, 4, 1), (1, 5, 1, 1), (0, 5, 5, 1), (1, 0, 5, 1), (5, 5, 1)]
)
@pytest.mark.parametrize("padding", ["VALID", "SAME"])
def test_patches_that_do_not_fit(shape, padding):
    oracle.check(patches([5, 5], [1, 2], [1, 1], padding), np.ones(shape, np.float32))


def outlined(images, boxes, inks):
    return [
        ops.DrawBoundingBoxes(images=images, boxes=boxes),
        ops.DrawBoundingBoxesV2(images=images, boxes=boxes, colors=inks),
    ]


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(("channels", "inks"), [(1, (2, 4)), (3, (5, 4)), (4, (1, 4)), (3, (0, 3))])
def test_outlines(dtype, channels, inks):
    rng = np.random.default_rng(8)
    corners = np.sort(rng.uniform(-0.3, 1.3, (2, 14, 2, 2)), axis=2)
    corners[:, 3] = corners[:, 3, ::-1]
    images = rng.random((2, 19, 23, channels)).astype(dtype)
    succeeds(outlined, images, np.float32(corners).reshape(2, 14, 4), rng.random(inks, np.float32))


@pytest.mark.parametrize(
    "shapes",
    [
        [(1, 4, 4, 2), (1, 1, 4), (1, 4)],
        [(1, 4, 4, 3), (2, 1, 4), (1, 4)],
        [(1, 4, 4, 3), (1, 1, 3), (1, 4)],
        [(1, 4, 4, 3), (1, 1, 4), (1, 2)],
    ],
)
def test_bad_outlines(shapes):
    outcome = oracle.check(outlined, *[np.ones(shape, np.float32) for shape in shapes])
    assert isinstance(outcome, oracle.Failure)
