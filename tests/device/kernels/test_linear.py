"""Matrix products, convolutions and pooling against TensorFlow.

Sums of products of small integers are exact in any order, so most cases need no tolerance.
"""

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle
from tests.device.cases import EPSILON, each_op, name_of, with_attrs
from tests.device.oracle import COMPLEX, check

EXACT = {"atol": 1e-30}  # but for the sign of zero


def small(draw, shape, dtype=np.float32):
    values = draw.rng.integers(-4, 5, shape)
    if dtype in COMPLEX:
        values = values + 1j * draw.rng.integers(-4, 5, shape)
    return np.asarray(values).astype(dtype)


@pytest.mark.parametrize(
    "dtype", [np.float16, np.float32, np.float64, np.int32, np.complex64], ids=name_of
)
def test_matmul(draw, dtype):
    for rows, depth, columns in (
        (13, 9, 35),
        (50, 3, 3),
        (50, 3, 1),
        (1, 1, 1),
        (2, 0, 2),
        (0, 2, 2),
    ):
        flips = draw.rarely(), draw.pick([False, True])
        a, b = small(draw, [rows, depth], dtype), small(draw, [depth, columns], dtype)
        fn = with_attrs("MatMul", transpose_a=flips[0], transpose_b=flips[1])
        check(fn, a.T if flips[0] else a, b.T if flips[1] else b, **EXACT)


def test_shapes_that_do_not_multiply(draw):
    for shapes in (([2, 3], [2, 3]), ([3], [3, 1]), ([2, 2, 2], [3, 2, 2]), ([1, 2, 2], [2, 2])):
        for name in ("MatMul", "BatchMatMul", "BatchMatMulV2"):
            check(each_op([name]), *(small(draw, shape) for shape in shapes), **EXACT)


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.complex128], ids=name_of)
def test_batches_of_products(draw, dtype):
    for left, right in (([2, 3], [2, 3]), ([2, 1], [3]), ([], [2]), ([4], []), ([0], [1])):
        adjoint = draw.pick([False, True])
        a, b = small(draw, [*left, 7, 7], dtype), small(draw, [*right, 7, 7], dtype)
        check(with_attrs("BatchMatMulV2", adj_x=adjoint, adj_y=not adjoint), a, b, **EXACT)


def test_a_wider_result(draw):
    a, b = draw.array([2, 3, 9], np.int8), draw.array([9, 4], np.int8)
    (ours,) = oracle.run(with_attrs("BatchMatMulV3", Tout=tf.int32), a, b)
    oracle.assert_same(ours, a.astype(np.int32) @ b)


def test_a_mel_filter_bank(draw):
    bank = tf.signal.linear_to_mel_weight_matrix(80, 257, 16000).numpy()
    spectrum = np.abs(draw.array([200, 257], np.float32))
    spectrum[150, 3] = np.inf
    tolerance = 16 * EPSILON[np.float32]
    check(lambda x: tf.matmul(x, bank), spectrum, rtol=tolerance)
    check(lambda x: tf.matmul(x, bank.T, transpose_b=True), spectrum[:9], rtol=tolerance)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk->ik", [[7, 3], [3, 20]]),
        ("bhwc,bcd->bdhw", [[2, 3, 4, 5], [2, 5, 3]]),
        ("...ij,...j->...i", [[2, 1, 3, 4], [5, 4]]),
        ("i...,i...->...i", [[3, 2], [3, 4, 1]]),
        ("ab,cd->da", [[2, 3], [4, 5]]),
        ("i,->i", [[3], []]),
        ("iij,j->i", [[3, 3, 2], [2]]),
        ("ij,jk->ik", [[2, 0], [0, 3]]),
        ("ijk->kji", [[2, 3, 4]]),
        ("ii->", [[4, 4]]),
        ("i->ii", [[3]]),
        ("ij,jk->ik", [[2, 3], [4, 2]]),
        ("ij,jk->ik", [[2, 3], [3]]),
        ("...i,...i->...", [[2, 3], [4, 3]]),
        ("...i->i", [[2, 3]]),
    ],
)
def test_einsum(draw, equation, shapes):
    for dtype in (np.float32, np.int32):
        operands = [small(draw, shape, dtype) for shape in shapes]
        check(lambda *xs: tf.raw_ops.Einsum(inputs=xs, equation=equation), *operands, **EXACT)


def spatial(draw, axes, most):
    return [1, *(draw.int(1, most) for _ in range(axes)), 1]


def window_attrs(draw, paddings, axes=2):
    attrs = {"padding": draw.pick(paddings), "strides": spatial(draw, axes, draw.pick([1, 3]))}
    if attrs["padding"] == "EXPLICIT":
        attrs["explicit_paddings"] = [0, 0, *(draw.int(0, 1) for _ in range(4)), 0, 0]
    return attrs


def test_conv2d(draw):
    for _ in range(20):
        dtype = draw.pick([np.float32, np.float32, np.float64, np.float16])
        groups, inputs, outputs = draw.pick([(1, 1, 1), (1, 3, 20), (3, 1, 1), (2, 2, 3)])
        image = small(
            draw, [draw.int(1, 2), draw.int(7, 9), draw.int(7, 40), groups * inputs], dtype
        )
        kernel = small(draw, [draw.int(1, 3), draw.int(1, 4), inputs, groups * outputs], dtype)
        attrs = window_attrs(draw, ["SAME", "VALID", "EXPLICIT"])
        check(with_attrs("Conv2D", dilations=spatial(draw, 2, 2), **attrs), image, kernel, **EXACT)


def test_depthwise_conv2d(draw):
    for _ in range(16):
        channels = draw.pick([1, 3, 3, 37])
        image = small(draw, [draw.int(1, 2), draw.int(5, 9), draw.int(5, 40), channels])
        kernel = small(draw, [draw.int(1, 5), draw.int(1, 5), channels, draw.pick([1, 1, 2])])
        attrs = window_attrs(draw, ["SAME", "VALID", "EXPLICIT"])
        attrs["strides"][1] = attrs["strides"][2]
        check(with_attrs("DepthwiseConv2dNative", **attrs), image, kernel, **EXACT)


def test_conv3d(draw):
    for inputs, outputs in [(1, 1), (3, 4)] * 3:
        volume = small(draw, [2, 4, 5, draw.int(4, 40), inputs])
        kernel = small(draw, [*spatial(draw, 3, 3)[1:-1], inputs, outputs])
        check(
            with_attrs("Conv3D", **window_attrs(draw, ["SAME", "VALID"], 3)),
            volume,
            kernel,
            **EXACT,
        )


@pytest.mark.parametrize("name", ["Conv2D", "DepthwiseConv2dNative"])
def test_convolution_edges(draw, name):
    for image, kernel in (
        ([0, 4, 4, 2], [2, 2, 2, 1]),
        ([1, 4, 4, 2], [2, 2, 3, 1]),
        ([1, 4, 4, 2], [7, 2, 2, 1]),
        ([4, 4, 2], [2, 2, 2, 1]),
        ([1, 4, 4, 2], [2, 2, 2]),
    ):
        fn = with_attrs(name, strides=[1] * 4, padding="VALID")
        check(fn, small(draw, image), small(draw, kernel))


@pytest.mark.parametrize("name", ["MaxPool", "AvgPool", "MaxPool3D", "AvgPool3D"])
def test_pooling(draw, name):
    axes = 3 if name.endswith("3D") else 2
    for _ in range(8):
        dtype = draw.pick([np.float32, np.float16 if axes == 2 else np.float32])
        x = small(draw, [2, *(draw.int(4, 9) for _ in range(axes)), draw.pick([1, 3])], dtype)
        fn = with_attrs(
            name, ksize=spatial(draw, axes, 4), **window_attrs(draw, ["SAME", "VALID"], axes)
        )
        check(fn, x, rtol=2 * EPSILON[dtype])


def test_max_pool_with_sizes_as_inputs(draw):
    for ksize in ([1, 3, 2, 1], [1, 30, 30, 1], [1, 2, 1], [2, 1, 1, 1]):
        fn = with_attrs("MaxPoolV2", padding="SAME")
        check(fn, draw.array([1, 6, 7, 2], np.uint8), np.int32(ksize), np.int32([1, 2, 1, 1]))


def test_dilation(draw):
    for _ in range(10):
        dtype = draw.pick([np.float32, np.int32])
        x = draw.array([2, draw.int(6, 9), draw.int(6, 20), 2], np.float32).astype(dtype)
        kernel = small(draw, [draw.int(1, 3), draw.int(1, 3), 2 + draw.rarely()], dtype)
        attrs = window_attrs(draw, ["SAME", "VALID"])
        check(with_attrs("Dilation2D", rates=spatial(draw, 2, 2), **attrs), x, kernel)
