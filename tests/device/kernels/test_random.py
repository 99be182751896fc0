"""Seeded random ops give TensorFlow's numbers, run after run."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle

ops = tf.raw_ops
SHAPES = [[], [0], [1], [7], [3, 5], [2, 0, 3], [1001]]
NO_BOXES = np.zeros([1, 0, 4], np.float32)
KEY, COUNTER = np.uint64([0x123456789ABCDEF]), np.uint64([2**64 - 3, 5])


def fails(fn, *args, code=tf.errors.INVALID_ARGUMENT):
    outcome = oracle.check(fn, *args)
    assert isinstance(outcome, oracle.Failure) and outcome.code == code


@pytest.mark.parametrize("dtype", oracle.FLOATS)
@pytest.mark.parametrize("op", [ops.RandomUniform, ops.RandomStandardNormal, ops.TruncatedNormal])
def test_stateful_floats(op, dtype):
    def draw():
        return [op(shape=np.int64(s), dtype=dtype, seed=-7, seed2=len(s)) for s in SHAPES]

    oracle.check(draw, runs=3)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_stateful_integers(dtype):
    limits = np.iinfo(dtype)

    def draw(low, high):
        return [
            ops.RandomUniformInt(shape=np.int32(s), minval=low, maxval=high, seed2=9)
            for s in SHAPES
        ]

    for low, high in [(0, 1), (-5, 12), (limits.min, limits.max), (3, 3), (4, -4), ([1], 2)]:
        oracle.check(draw, dtype(low), dtype(high), runs=3)


def test_an_empty_draw_needs_no_range():
    oracle.check(lambda x: ops.RandomUniformInt(shape=[0], minval=x, maxval=x, seed=1), np.int32(2))


@pytest.mark.parametrize("shape", [[-1], [[2]], 3])
def test_bad_shapes(shape):
    fails(lambda s: ops.RandomUniform(shape=s, dtype=tf.float32), np.int32(shape))


def test_unseeded_streams_differ():
    def draw():
        return ops.RandomUniform(shape=[8], dtype=tf.float32)

    outcomes = oracle.run_many(draw, runs=2) + oracle.run_many(draw, runs=2)
    assert len({values.tobytes() for (values,) in outcomes}) == 4


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.complex128, oracle.STRING])
def test_shuffle(dtype):
    rng = np.random.default_rng(1)
    values = [oracle.random_array(rng, dtype, s) for s in [*SHAPES, [1, 4], [5], [6, 2, 2]]]
    oracle.check(lambda *xs: [ops.RandomShuffle(value=x, seed=3) for x in xs], *values, runs=3)


@pytest.mark.parametrize("seed", [np.int32([0, 0]), np.int32([-1, 7]), np.int64([2**40, -(2**50)])])
def test_stateless_seeds(seed):
    oracle.check(lambda seed: ops.StatelessRandomGetKeyCounter(seed=seed), seed)


def test_the_algorithm_is_philox():
    oracle.check(lambda: ops.StatelessRandomGetAlg())


@pytest.mark.parametrize("dtype", oracle.FLOATS)
def test_stateless_floats(dtype):
    kinds = (
        ops.StatelessRandomUniformV2,
        ops.StatelessRandomNormalV2,
        ops.StatelessTruncatedNormalV2,
    )

    def draw(key, counter):
        given = {"key": key, "counter": counter, "alg": 3, "dtype": dtype}
        return [op(shape=np.int32(s), **given) for op in kinds for s in SHAPES]

    oracle.check(draw, KEY, COUNTER)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_stateless_integers(dtype):
    def draw(low, high):
        given = {"shape": [3, 5], "key": KEY, "counter": COUNTER, "alg": 1}
        unsigned = np.dtype(f"u{np.dtype(dtype).itemsize}")
        return [
            ops.StatelessRandomUniformFullIntV2(dtype=dtype, **given),
            ops.StatelessRandomUniformFullIntV2(dtype=unsigned, **given),
            ops.StatelessRandomUniformIntV2(minval=low, maxval=high, **given),
        ]

    limits = np.iinfo(dtype)
    for low, high in [(2, 9), (limits.min, limits.max), (limits.max, 1)]:
        oracle.check(draw, dtype(low), dtype(high))


def test_bad_stateless_arguments():
    def draw(key, counter, algorithm):
        return ops.StatelessRandomUniformV2(shape=[2], key=key, counter=counter, alg=algorithm)

    fails(draw, KEY, COUNTER, np.int32(2), code=tf.errors.UNIMPLEMENTED)
    fails(draw, KEY, COUNTER, np.int32(4))
    fails(draw, COUNTER, COUNTER, np.int32(1))
    fails(draw, KEY, KEY, np.int32(1))
    fails(lambda seed: ops.StatelessRandomGetKeyCounter(seed=seed), np.int32([1, 2, 3]))


@pytest.mark.parametrize(
    ("dtype", "output_dtype"), list(zip(oracle.FLOATS, [tf.int32, tf.int64] * 2, strict=True))
)
def test_multinomial(dtype, output_dtype):
    def draw(logits, count):
        return ops.StatelessMultinomial(
            logits=logits, num_samples=count, seed=np.int64([4, 2]), output_dtype=output_dtype
        )

    rng = np.random.default_rng(2)
    odd = [[0, -np.inf, 1, np.nan, np.inf], [-np.inf] * 5]
    for logits, count in [(rng.normal(size=(1, 9)), 200), (odd, 7), (odd, 0), (np.ones((0, 2)), 1)]:
        oracle.check(draw, np.array(logits).astype(dtype), np.int32(count))
    fails(draw, np.zeros((1, 0), dtype), np.int32(1))
    fails(draw, np.zeros(2, dtype), np.int32(1))
    fails(draw, np.zeros((1, 2), dtype), np.int32(-1))


@pytest.mark.parametrize("case", range(12))
def test_bounding_boxes(case):
    rng = np.random.default_rng(case)
    dtype = [np.int32, np.int64, np.uint8, np.int16][case % 4]
    size = rng.integers(0, [6, 250, 3000][case % 3], 3).astype(dtype)
    boxes = rng.random((rng.integers(1, 3), rng.integers(4), 4), np.float32)
    boxes = np.sort(boxes) if case % 5 else boxes
    attributes = {
        "aspect_ratio_range": rng.uniform(0.2, 3, 2).tolist(),
        "area_range": sorted(rng.uniform(0.01, 1, 2).tolist(), reverse=case == 7),
        "max_attempts": int(rng.integers(1, 30)),
        "use_image_if_no_bounding_boxes": True,
        "min_object_covered": float(rng.choice([0, 0.1, 0.7])),
    }

    def sample(size, boxes):
        given = {"image_size": size, "bounding_boxes": boxes, **attributes}
        return [
            ops.SampleDistortedBoundingBox(seed=case + 1, **given),
            ops.SampleDistortedBoundingBoxV2(seed2=case + 1, **given),
            ops.StatelessSampleDistortedBoundingBox(seed=[case, 1], **given),
        ]

    assert not isinstance(oracle.check(sample, size, boxes, runs=12), oracle.Failure)


def test_the_usual_crops():
    def sample(size):
        return tf.image.sample_distorted_bounding_box(
            size, NO_BOXES, seed=5, area_range=(0.08, 1.0), use_image_if_no_bounding_boxes=True
        )

    oracle.check(sample, np.int32([375, 500, 3]), runs=200)


@pytest.mark.parametrize(
    "change",
    [
        {"image_size": np.int32([4, 4])},
        {"image_size": np.int32([-1, 4, 3])},
        {"bounding_boxes": NO_BOXES},
        {"bounding_boxes": np.float32([[[0, 0, 1, 1.5]]])},
        {"bounding_boxes": np.float32([[[0, 0, 1]]])},
        {"min_object_covered": np.float32(-1)},
        {"area_range": [0.5, 2.0]},
        {"area_range": [0.5]},
        {"aspect_ratio_range": [0.0, 1.0]},
        {"max_attempts": 0},
    ],
)
def test_bad_bounding_box_arguments(change):
    inputs = {
        "image_size": np.int32([9, 9, 3]),
        "bounding_boxes": np.float32([[[0, 0, 1, 1]]]),
        "min_object_covered": np.float32(0.1),
    }
    attributes = {name: value for name, value in change.items() if name not in inputs}

    def sample(*values):
        given = dict(zip(inputs, values, strict=True))
        return ops.SampleDistortedBoundingBoxV2(**given, **attributes)

    fails(sample, *[change.get(name, value) for name, value in inputs.items()])
