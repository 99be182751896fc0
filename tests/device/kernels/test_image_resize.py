"""Resized images are TensorFlow's, bit for bit."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle

RESIZES = [tf.raw_ops.ResizeBilinear, tf.raw_ops.ResizeNearestNeighbor]
MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
DTYPES = [*oracle.SIGNED, np.uint8, np.uint16, *oracle.FLOATS]


def in_every_mode(images, size):
    return [op(images=images, size=size, **mode) for op in RESIZES for mode in MODES]


@pytest.mark.parametrize("dtype", DTYPES)
def test_random_sizes(dtype):
    rng = np.random.default_rng(0)
    for _ in range(12 if dtype in (np.uint8, np.float32) else 1):
        height, width, *size = rng.integers(1, rng.choice([3, 12, 90], 4), endpoint=True)
        shape = rng.integers(1, 3), height, width, rng.choice([1, 2, 3, 3, 3, 4, 6, 9])
        outcome = oracle.check(
            in_every_mode, oracle.random_array(rng, dtype, shape), np.int32(size)
        )
        assert not isinstance(outcome, oracle.Failure)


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
