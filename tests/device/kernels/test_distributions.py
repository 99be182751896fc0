"""The distributions with parameters, and the other ways to seed, give TensorFlow's samples."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle
from tests.device.cases import EPSILON, apply, name_of, ops
from tests.device.oracle import Failure, check

SEED = np.int64([4, -2])
KEYED = (np.uint64([0x123456789ABCDEF]), np.uint64([2**64 - 3, 5]), 1)
FLOATS = pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64], ids=name_of)


def refused(fn, *args):
    assert isinstance(check(fn, *args), Failure)


@FLOATS
def test_gamma(dtype):
    def draw(alpha):
        shape = tf.concat([[9], tf.shape(alpha)], 0)
        return [
            apply("RandomGamma", [3, 2], alpha, seed=5),
            apply("StatelessRandomGammaV2", shape, SEED, alpha),
            apply("StatelessRandomGammaV3", shape, *KEYED, alpha),
        ]

    for alpha in [0.8, [[0.2, 1, 1.1], [7, 900, 0]], [-0.2, -3, np.nan, np.inf]]:
        check(draw, dtype(alpha), runs=2, rtol=EPSILON[np.float64] * 8)
    refused(lambda alpha: apply("StatelessRandomGammaV2", [3, 2], SEED, alpha), dtype([1, 2, 3]))


@pytest.mark.parametrize(
    ("given", "dtype"),
    [(np.float32, np.float32), (np.float64, np.int32), (np.int32, np.int64), (np.float16,) * 2],
    ids=name_of,
)
def test_poisson(given, dtype):
    def draw(rate):
        return [
            apply("RandomPoissonV2", [40], rate, dtype=dtype, seed2=3),
            apply("StatelessRandomPoisson", [40, 2, 4], SEED, rate, dtype=dtype),
        ]

    check(draw, np.array([[0, 0.3, 4, 9.9], [10, 33.5, 5000, -1]]).astype(given), runs=2)
    if given != np.int32:
        check(draw, np.full([2, 4], np.inf, given))


@pytest.mark.parametrize("rate", [np.nan, 1e12])
def test_a_hopeless_rate_fails(rate):
    with pytest.raises(Failure, match="no sample"):
        oracle.run(lambda r: tf.random.poisson([2], r, tf.int32), np.float32(rate))


@FLOATS
def test_binomial(dtype):
    def draw(counts, chances):
        return [
            apply("StatelessRandomBinomial", [25, 5, 7], SEED, counts, chances, dtype=out)
            for out in [tf.int32, dtype]
        ]

    counts, chances = (
        dtype([[0], [1], [21], [60], [2000]]),
        dtype([0, 0.01, 0.3, 0.5, 0.6, 0.99, 1]),
    )
    check(draw, counts, chances)
    refused(draw, counts[:, 0], chances)
    refused(draw, counts[1:], chances)


@FLOATS
def test_truncated_normal(dtype):
    """Small enough for TensorFlow to use one thread."""

    def draw(*parameters):
        return [
            apply("ParameterizedTruncatedNormal", [2, 9], *parameters, seed=8),
            apply("StatelessParameterizedTruncatedNormal", [9, 2], SEED, *parameters),
        ]

    for bounds in [(-4, 5), (0.5, 1.5), (6, np.inf), (-np.inf, -3), ([0, 4], [9, 4.5])]:
        check(draw, *map(dtype, (1, 2, *bounds)), runs=2, rtol=EPSILON[dtype] * 2)
    for parameters in [(0, 0, -1, 1), (0, 1, 1, 1), (0, 1, -np.inf, np.inf), ([0] * 3, 1, 0, 1)]:
        refused(draw, *map(dtype, parameters))


@FLOATS
def test_stateful_multinomial(dtype):
    logits = np.random.default_rng(0).normal(size=(2, 6)).astype(dtype)
    check(lambda x: apply("Multinomial", x, 7, seed=1, seed2=2), logits, runs=3)


def test_stateless_shuffle(draw):
    for _ in range(12):
        check(lambda x: apply("StatelessShuffle", x, *KEYED), draw.array(draw.shape(), np.int32))
    check(lambda x: tf.random.experimental.stateless_shuffle(x, SEED), draw.array([99], np.object_))


def test_ops_that_take_a_seed():
    def draw(seed):
        floats = ["StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"]
        return [
            *(apply(name, [3, 3], seed) for name in floats),
            apply("StatelessRandomUniformInt", [9], seed, -3, 40),
            apply("StatelessRandomUniformFullInt", [9], seed),
            apply("StatelessRandomGetKeyCounterAlg", seed),
        ]

    check(draw, SEED)
    refused(draw, SEED[:1])


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64], ids=name_of)
def test_index_shuffle(draw, dtype):
    def shuffle(*args):
        return [apply("RandomIndexShuffle", *args, rounds=rounds) for rounds in [4, 14]]

    lasts = [0, 1, 500, 2**16, 2**16 + 1, 2**21, np.iinfo(dtype).max]
    seeds = draw.array([len(lasts), 3], np.int64)
    check(shuffle, dtype(lasts), seeds, dtype(lasts))
    check(shuffle, np.arange(300, dtype=dtype), seeds[0], dtype(70000))
    check(shuffle, dtype(3), seeds[0], dtype(9))
    refused(shuffle, dtype(10), seeds[0], dtype(9))
    refused(shuffle, dtype([1, 2]), seeds, dtype(9))


@pytest.mark.parametrize("op", ["UniformCandidateSampler", "LogUniformCandidateSampler"])
@pytest.mark.parametrize("unique", [False, True])
def test_candidates(op, unique):
    def sample(classes):
        return apply(op, classes, num_true=2, num_sampled=20, unique=unique, range_max=37, seed=6)

    check(sample, np.int64([[0, 5], [36, 2]]), runs=3, rtol=1e-6)
    refused(sample, np.int64([[0]]))


def with_generator(draw):
    """Each run of it starts a new variable at `state`."""

    def run(state):
        handle = ops.VarHandleOp(dtype=tf.int64, shape=None, shared_name=draw.__name__)
        ops.AssignVariableOp(resource=handle, value=state)
        return draw(handle), ops.ReadVariableOp(resource=handle, dtype=tf.int64)

    return run


def test_generators():
    def draw_from_variable(handle):
        floats = ["StatefulUniform", "StatefulStandardNormalV2", "StatefulTruncatedNormal"]
        return [
            apply("RngReadAndSkip", handle, np.int32(1), np.uint64(5)),
            *(apply(name, handle, np.int64(1), [7]) for name in floats),
            apply("RngSkip", handle, np.int64(1), np.int64(3)),
            apply("StatefulUniformInt", handle, np.int64(1), [5], -2, 9),
            apply("StatefulUniformFullInt", handle, np.int64(1), [3]),
            apply("StatefulRandomBinomial", handle, np.int64(1), [6, 2], [9.0, 99], 0.4),
        ]

    check(with_generator(draw_from_variable), np.int64([-300, 7, 11]))
    for state in [[1, 2], [[1, 2, 3]]]:
        refused(with_generator(draw_from_variable), np.int64(state))
