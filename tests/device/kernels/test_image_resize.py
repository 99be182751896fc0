"""Resized images are TensorFlow's, bit for bit."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle

ops = tf.raw_ops

RESIZES = [ops.ResizeBilinear, ops.ResizeNearestNeighbor, ops.ResizeBicubic]
KERNELS = [
    "lanczos1",
    "lanczos3",
    "lanczos5",
    "gaussian",
    "box",
    "triangle",
    "keyscubic",
    "MitchellCubic",
]
MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
DTYPES = [*oracle.SIGNED, np.uint8, np.uint16, *oracle.FLOATS]


def in_every_mode(images, size):
    areas = [ops.ResizeArea(images=images, size=size, **mode) for mode in MODES[:2]]
    return areas + [op(images=images, size=size, **mode) for op in RESIZES for mode in MODES]


def with_every_kernel(images, size, scale, shift):
    inputs = {"images": images, "size": size, "scale": scale, "translation": shift}
    return [
        ops.ScaleAndTranslate(**inputs, kernel_type=kernel, antialias=antialias)
        for kernel in KERNELS
        for antialias in (True, False)
    ]


def cropped(images, boxes, indices, size):
    inputs = {"image": images, "boxes": boxes, "box_ind": indices, "crop_size": size}
    return [
        ops.CropAndResize(**inputs),
        ops.CropAndResize(**inputs, method="nearest", extrapolation_value=-7.5),
    ]


def random_cases(dtype):
    """Images, each with a size to give them."""
    rng = np.random.default_rng(0)
    for _ in range(8 if dtype in (np.uint8, np.float32) else 1):
        height, width, *size = rng.integers(1, rng.choice([3, 12, 90], 4), endpoint=True)
        shape = rng.integers(1, 3), height, width, rng.choice([1, 2, 3, 3, 3, 4, 6, 9])
        yield rng, oracle.random_array(rng, dtype, shape), np.int32(size)


@pytest.mark.parametrize("dtype", DTYPES)
def test_random_sizes(dtype):
    for _, images, size in random_cases(dtype):
        assert not isinstance(oracle.check(in_every_mode, images, size), oracle.Failure)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float16, np.float32, np.float64])
def test_scale_and_translate(dtype):
    for rng, images, size in random_cases(dtype):
        scale, shift = size / images.shape[1:3], np.zeros(2)
        if rng.integers(2):
            scale, shift = scale * rng.uniform(0.5, 2, 2), rng.normal(0, 3, 2)
        outcome = oracle.check(with_every_kernel, images, size, *np.float32([scale, shift]))
        assert not isinstance(outcome, oracle.Failure)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float16, np.float32, np.float64])
def test_crop_and_resize(dtype):
    for rng, images, size in random_cases(dtype):
        boxes = np.float32(
            [[0, 0, 1, 1], [1, 1, 0, 0], [2, 2, 3, 3], *rng.uniform(-0.3, 1.3, (6, 4))]
        )
        indices = rng.integers(len(images), size=len(boxes), dtype=np.int32)
        assert not isinstance(oracle.check(cropped, images, boxes, indices, size), oracle.Failure)


@pytest.mark.parametrize(
    "shape", [(1, 375, 500, 3), (1, 91, 120, 3), (1, 224, 224, 3), (0, 5, 5, 3)]
)
def test_the_usual_size(shape):
    images = oracle.random_array(np.random.default_rng(1), np.uint8, shape)
    oracle.check(in_every_mode, images, np.int32([224, 224]))


@pytest.mark.parametrize("size", [[4, 9], [7, 5]])
def test_values_that_are_not_finite(size):
    images = np.random.default_rng(2).choice([0, -0.0, 1, np.inf, np.nan], (1, 4, 9, 3))
    oracle.check(in_every_mode, images.astype(np.float32), np.int32(size))
    sparse = np.where(np.arange(9)[:, None] == 5, images, 1).astype(np.float32)
    oracle.check(with_every_kernel, sparse, np.int32(size), *np.float32([[1, 0.7], [0, 1]]))


@pytest.mark.parametrize("op", RESIZES)
@pytest.mark.parametrize(
    ("shape", "size", "mode"),
    [
        ((4, 4, 3), [2, 2], {}),
        ((1, 0, 4, 3), [2, 2], {}),
        ((1, 4, 4, 0), [2, 2], {}),
        ((1, 4, 4, 3), [2, 0], {}),
        ((1, 4, 4, 3), [-2, 2], {}),
        ((1, 4, 4, 3), [2], {}),
        ((1, 4, 4, 3), [2, 2], MODES[1] | MODES[2]),
    ],
)
def test_bad_arguments(op, shape, size, mode):
    images = np.zeros(shape, np.uint8)
    outcome = oracle.check(lambda x, s: op(images=x, size=s, **mode), images, np.int32(size))
    assert isinstance(outcome, oracle.Failure)


@pytest.mark.parametrize(
    ("shape", "scale", "shift"),
    [
        ((0, 4, 4, 3), [1, 1], [0, 0]),
        ((1, 4, 0, 3), [1, 1], [0, 0]),
        ((1, 4, 4, 3), [0, 1], [0, 0]),
        ((1, 4, 4, 3), [np.nan, 1], [0, 0]),
        ((1, 4, 4, 3), [1, 1], [0]),
        ((1, 4, 4, 3), [1e-3, 1e9], [1e30, -4]),
    ],
)
def test_odd_scales(shape, scale, shift):
    images = np.ones(shape, np.float32)
    oracle.check(with_every_kernel, images, np.int32([2, 3]), np.float32(scale), np.float32(shift))


def test_scales_that_overflow():
    """TensorFlow's own arithmetic is undefined here."""
    scale, shift = np.float32([[1e-40, np.inf], [1, np.nan]])
    images = np.ones((1, 4, 4, 3), np.uint8)
    assert not np.any(oracle.run(with_every_kernel, images, np.int32([2, 3]), scale, shift))


@pytest.mark.parametrize(
    ("shape", "boxes", "indices", "size"),
    [
        ((1, 4, 4, 3), np.zeros((0, 4)), [], [2, 2]),
        ((1, 4, 4, 0), [[0, 0, 1, 1]], [0], [2, 2]),
        ((1, 0, 4, 3), [[0, 0, 1, 1]], [0], [2, 2]),
        ((1, 4, 4, 3), [[0, 0, 1, 1]], [1], [2, 2]),
        ((1, 4, 4, 3), [[0, 0, 1, 1]], [0, 0], [2, 2]),
        ((1, 4, 4, 3), [[0, 0, 1]], [0], [2, 2]),
        ((1, 4, 4, 3), [[0, np.nan, 1, 1]], [0], [2, 2]),
        ((1, 4, 4, 3), [[0, 0, 1, 1]], [0], [2, 0]),
    ],
)
def test_odd_crops(shape, boxes, indices, size):
    images = np.ones(shape, np.uint8)
    oracle.check(cropped, images, np.float32(boxes), np.int32(indices), np.int32(size))
