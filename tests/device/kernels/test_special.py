"""The parts of complex numbers, and the rarer elementwise functions, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device.cases import EPSILON, apply, each_op, name_of, with_attrs
from tests.device.oracle import COMPLEX, INTEGERS, check, check_each

WIDE_FLOATS = [np.float32, np.float64]
EDGES = [np.nan, np.inf, -np.inf, 0.0, 1.0, -1.0, 0.5, -2.0, 30.0]
CIRCULAR = ["Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Sinh"]
ACTIVATIONS = ["Elu", "Selu", "Softplus", "Softsign", "LeakyRelu"]


@pytest.mark.parametrize("dtype", COMPLEX, ids=name_of)
def test_parts_of_complex_numbers(draw, dtype):
    part = np.zeros(0, dtype).real.dtype
    edges = np.array([complex(a, b) for a in EDGES for b in EDGES], dtype)
    for z in (draw.array([7, 33], dtype), draw.array([], dtype), edges, edges[:0]):
        check(lambda z: [tf.math.real(z), tf.math.imag(z), tf.math.conj(z)], z)
        check(lambda z: [tf.abs(z), tf.math.angle(z)], z, rtol=4 * EPSILON[dtype])
    for shapes in (([5, 3], [5, 3]), ([4, 1], [3]), ([], [9]), ([0], []), ([2], [3])):
        check(tf.complex, *(draw.array(shape, part) for shape in shapes))


@pytest.mark.parametrize("dtype", WIDE_FLOATS, ids=name_of)
def test_unary_functions(draw, dtype):
    x = np.concatenate([draw.rng.uniform(-1, 1, 200), draw.rng.normal(0, 12, 200)]).astype(dtype)
    names = [*CIRCULAR, *ACTIVATIONS, "Erfc", "Erfinv", "Ndtri", "Lgamma"]
    tolerance = 32 * EPSILON[dtype]
    check(each_op(names), np.append(x, np.array(EDGES, dtype)), rtol=tolerance, atol=tolerance)
    check(each_op(["Erf", "BesselI0", "BesselI0e", "BesselI1", "BesselI1e"]), x, rtol=tolerance)
    check(each_op(["Digamma"]), np.append(x, dtype(0)), rtol=256 * tolerance, atol=tolerance)
    check(each_op(["Ndtri"]), np.logspace(-30, -1, 30, dtype=dtype), rtol=tolerance)
    check(lambda x: apply("LeakyRelu", x, alpha=-3.5), x)


def test_other_dtypes(draw):
    check(each_op(CIRCULAR), draw.array([50], np.complex128) / 8, rtol=1e-12)
    check(each_op(["Erf", "Softplus", "Elu"]), draw.array([50], np.float16), rtol=4e-3, atol=1e-3)


@pytest.mark.parametrize("dtype", WIDE_FLOATS, ids=name_of)
def test_binary_functions(draw, dtype):
    names = ["Atan2", "Xdivy", "Xlogy", "Xlog1py"]
    edges = np.array(EDGES, dtype)
    pairs = [(edges[:, None], edges), (edges[:2], edges), (edges[:0], edges[0])]
    for x, y in [*pairs, (draw.array([20, 31], dtype), draw.array([31], dtype))]:
        check(each_op(names), x, y, rtol=8 * EPSILON[dtype])


def test_approximate_equal(draw):
    x = draw.array([99], np.float32)
    for y in (x + draw.array([99], np.float32) / 100, x[:1]):
        check(lambda x, y: apply("ApproximateEqual", x, y, tolerance=0.05), x, y)


def test_population_count(draw):
    arrays = [draw.array([40], dtype) for dtype in INTEGERS]
    check(lambda *xs: [apply("PopulationCount", x) for x in xs], *arrays)


@pytest.mark.parametrize("dtype", [np.float16, *WIDE_FLOATS], ids=name_of)
def test_softmax(draw, dtype):
    cases = [[draw.array(shape, dtype)] for shape in ([9, 100], [3], [2, 3, 1], [0, 2], [2, 0], [])]
    cases += [[np.array([[edge, 1, 2], [edge] * 3], dtype)] for edge in EDGES]
    tolerance = 8 * EPSILON[dtype]
    check_each(each_op(["Softmax", "LogSoftmax"]), cases, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("dtype", [np.int32, *WIDE_FLOATS], ids=name_of)
def test_cross(draw, dtype):
    pairs = (
        ([3], [3]),
        ([4, 9, 3], [4, 9, 3]),
        ([0, 3], [0, 3]),
        ([2], [2]),
        ([3], [1, 3]),
        ([], []),
    )
    check_each(each_op(["Cross"]), [[draw.array(shape, dtype) for shape in pair] for pair in pairs])


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_bias_add(draw, layout):
    pairs = (
        ([2, 3, 5, 3], [3]),
        ([1, 4], [4]),
        ([0, 2, 2], [2]),
        ([2, 3, 4], [3]),
        ([3], [3]),
        ([2, 2], []),
    )
    cases = [[draw.array(shape, np.float32) for shape in pair] for pair in pairs]
    check_each(with_attrs("BiasAdd", data_format=layout), cases)


@pytest.mark.parametrize("dtype", [*WIDE_FLOATS, np.complex64], ids=name_of)
def test_euclidean_norm(draw, dtype):
    pairs = (
        ([4, 30], [1]),
        ([2, 3, 4], [0, -1]),
        ([3, 1], [1]),
        ([3], []),
        ([0, 2], [0]),
        ([2], [1]),
    )
    cases = [[draw.array(shape, dtype), np.int32(axes)] for shape, axes in pairs]
    check_each(each_op(["EuclideanNorm"]), cases, rtol=16 * EPSILON[dtype])
