"""Inverses, solutions and determinants against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device.cases import EPSILON, each_op, name_of, with_attrs
from tests.device.oracle import check_each, run

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64], ids=name_of)

SHAPES = [[3, 3], [2, 2, 8, 8], [1, 1], [0, 2, 2], [2, 0, 0]]
NOT_SQUARE = [[2, 3], [3]]
SINGULAR = [[1, 2], [0, 0]]


def tolerance(dtype):
    return {"rtol": 64 * EPSILON[dtype], "atol": 64 * EPSILON[dtype]}


def dominant(draw, shape, dtype):
    """Matrices that are far from singular, and so are their triangles."""
    noise = draw.array(shape, dtype) / 100
    return noise if shape in NOT_SQUARE else noise + np.eye(shape[-1], dtype=dtype)


def shuffled(draw, shape, dtype):
    matrices = dominant(draw, shape, dtype)
    return np.take(matrices, draw.rng.permutation(shape[-1]), axis=-1)


def test_inverses_and_determinants(draw, dtype):
    cases = [[shuffled(draw, shape, dtype)] for shape in SHAPES + NOT_SQUARE]
    cases += [[np.array(SINGULAR, dtype)]]
    for adjoint in (False, True):
        check_each(with_attrs("MatrixInverse", adjoint=adjoint), cases, **tolerance(dtype))
    check_each(each_op(["MatrixDeterminant", "LogMatrixDeterminant"]), cases, **tolerance(dtype))


def systems(draw, make, dtype):
    pairs = [(shape, [*shape[:-1], draw.int(1, 3)]) for shape in SHAPES + NOT_SQUARE]
    pairs += [([2, 1, 3, 3], [4, 3, 2]), ([2, 2], [3, 1]), ([2, 2, 2], [3, 2, 1]), ([2, 2], [2, 0])]
    cases = [[make(draw, a, dtype), draw.array(b, dtype) / 10] for a, b in pairs]
    return [*cases, [np.array(SINGULAR, dtype), np.ones([2, 1], dtype)]]


def test_solve(draw, dtype):
    for adjoint in (False, True):
        fn = with_attrs("MatrixSolve", adjoint=adjoint)
        check_each(fn, systems(draw, shuffled, dtype), **tolerance(dtype))


def test_triangular_solve(draw, dtype):
    for lower, adjoint in ((True, False), (True, True), (False, False), (False, True)):
        fn = with_attrs("MatrixTriangularSolve", lower=lower, adjoint=adjoint)
        *regular, singular = systems(draw, dominant, dtype)
        check_each(fn, regular, **tolerance(dtype))
        assert not np.isfinite(run(fn, *singular)[0]).all()


def test_cholesky(draw, dtype):
    cases = [[dominant(draw, shape, dtype)] for shape in SHAPES + NOT_SQUARE]
    check_each(each_op(["Cholesky"]), cases, **tolerance(dtype))
    # Above the diagonal of a matrix that has no such factor, TensorFlow leaves whatever was there.
    indefinite = np.array([np.eye(2), [[1, 0], [2, 1]]], dtype)
    check_each(lambda x: tf.linalg.band_part(tf.linalg.cholesky(x), -1, 0), [[indefinite.real]])
