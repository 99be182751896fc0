"""The kernels that move elements, against TensorFlow's."""

from functools import partial

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle
from tests.device.cases import MOVED, check_op
from tests.device.oracle import check

ops = tf.raw_ops
CASES = 24


def test_shape_queries(draw):
    for out_type in [tf.int32, tf.int64] * 4:
        check(
            lambda x, y, out_type=out_type: [
                ops.Shape(input=x, out_type=out_type),
                ops.ShapeN(input=[x, y], out_type=out_type),
                ops.Size(input=x, out_type=out_type),
                ops.Rank(input=x),
            ],
            draw.array(draw.shape(most_rank=6), np.int8),
            draw.array(draw.shape(), np.int8),
        )


def test_a_size_too_large_for_int32():
    failure = check(lambda shape: ops.Shape(input=tf.fill(shape, 0)), np.int64([0, 2**31]))
    assert "too large for int32" in failure.message


def test_broadcast_args(draw):
    for _ in range(CASES):
        shapes = [[draw.pick([1, 1, 0, 3, 3]) for _ in range(draw.int(0, 3))] for _ in range(2)]
        s0, s1 = draw.integers(*shapes)
        check_op(ops.BroadcastArgs, {"s0": s0, "s1": s1})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([2, 6], [3, 4]),
        ([2, 6], [2, -1, 2]),
        ([2, 6], 12),
        ([1, 1], []),
        ([], [-1]),
        ([0, 6], [-1, 2]),
        ([0, 6], [0, -1, 2]),
        ([0, 6], [0, -1, 4]),
        ([2, 6], [0, -1]),
        ([2, 6], [5, -1]),
        ([2, 6], [-1, -1]),
        ([2, 6], [-2, -6]),
        ([2, 6], [11]),
        ([2, 6], [[12]]),
        ([2, 6], [2**40, 2**40]),
    ],
)
def test_reshape(draw, before, after):
    check_op(ops.Reshape, {"tensor": draw.array(before), "shape": np.int64(after)})


def test_expand_dims_and_squeeze(draw):
    for _ in range(CASES):
        x = draw.array([draw.pick([1, 1, 1, 2, 0]) for _ in range(draw.int(0, 4))])
        check_op(ops.ExpandDims, {"input": x, "axis": np.int32(draw.axis(x.ndim + 1))})
        check_op(ops.Squeeze, {"input": x}, axis=[draw.axis(x.ndim) for _ in range(draw.int(0, 2))])


def test_bitcast(draw):
    for _ in range(CASES):
        before, after = (np.dtype(draw.pick(oracle.INTEGERS)) for _ in range(2))
        x = draw.array(
            [*draw.shape(), max(1, after.itemsize // before.itemsize) + draw.rarely()], before
        )
        check_op(ops.Bitcast, {"input": x}, type=after)


def test_bitcast_realigns_a_view():
    data = np.arange(65, dtype=np.uint8)
    (words,) = oracle.run(lambda x: tf.bitcast(tf.reshape(x[1:], [-1, 8]), tf.int64), data)
    assert words.tobytes() == data[1:].tobytes()


def test_strided_slice(draw):
    for _ in range(6 * CASES):
        x = draw.array(draw.shape())
        count = draw.int(0, x.ndim + draw.rarely())
        begin, end, strides = draw.integers(
            [draw.int(-4, 3) for _ in range(count)],
            [draw.int(-6, 6) for _ in range(count)],
            [
                draw.pick([1, 1, 1, 1, 2, 3, -1, -1, -2]) * (draw.int(0, 40) > 0)
                for _ in range(count)
            ],
        )
        bits = partial(draw.int, 0, 2**count - 1)
        check_op(
            ops.StridedSlice,
            {"input": x, "begin": begin, "end": end, "strides": strides},
            begin_mask=bits(),
            end_mask=bits() | bits(),
            ellipsis_mask=bits() & bits(),
            new_axis_mask=bits() & bits(),
            shrink_axis_mask=bits() & bits(),
        )


@pytest.mark.parametrize(
    "subscript",
    [
        0,
        -1,
        7,
        np.s_[:513],
        np.s_[1:],
        np.s_[:-1],
        np.s_[5:2],
        np.s_[..., ::-1],
        np.s_[1, None, 1:],
    ],
    ids=str,
)
def test_constant_subscripts(draw, subscript):
    for shape in [[], [0], [6], [3, 4]]:
        check(lambda x: x[subscript], draw.array(shape))


def test_extreme_strides():
    low, high = np.iinfo(np.int64).min, np.iinfo(np.int64).max
    x = np.arange(12).reshape(3, 4)
    bounds = np.int64([[low, high], [high, low], [high, low]])
    (corner,) = oracle.run(tf.strided_slice, x, *bounds)
    assert corner.tolist() == [[3]]


def test_slice(draw):
    for _ in range(CASES):
        x = draw.array(draw.shape())
        begin = [draw.int(0, size // 2) for size in x.shape]
        size = [draw.int(-1, size - first) for size, first in zip(x.shape, begin, strict=True)]
        begin, size = draw.integers(draw.spoil(begin), draw.spoil(size))
        check_op(ops.Slice, {"input": x, "begin": begin, "size": size})


def test_pack(draw):
    for _ in range(CASES):
        shape, dtype = draw.shape(most_rank=3), draw.pick(MOVED)
        parts = [draw.array(shape, dtype) for _ in range(draw.int(1, 7))]
        if draw.rarely():
            parts.append(draw.array([*shape, 1], dtype))
        axis = draw.axis(len(shape) + 1)
        check(lambda *xs, axis=axis: ops.Pack(values=xs, axis=axis), *parts)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.int64, oracle.STRING])
@pytest.mark.parametrize("count", [3, 13])
def test_long_columns(draw, dtype, count):
    columns = [draw.array([1501], dtype) for _ in range(count)]

    def there_and_back(*xs):
        table = tf.stack(xs, axis=1)
        return table, tf.transpose(table), tf.concat([table, table[:, :2]], 1)

    check(there_and_back, *columns)


def test_concat(draw):
    for _ in range(CASES):
        shape, dtype = draw.shape(least_rank=1), draw.pick(MOVED)
        axis, least = draw.axis(len(shape)), draw.pick([0, 2])
        parts = []
        for _ in range(draw.int(2, 5)):
            shape[axis % len(shape)] = draw.int(least, 2)
            parts.append(draw.array(shape, dtype))
        if draw.rarely():
            parts.append(draw.array([size + 1 for size in shape], dtype))
        check(lambda axis, *xs: ops.ConcatV2(values=xs, axis=axis), np.int32(axis), *parts)


def test_unpack_and_split(draw):
    for _ in range(CASES):
        x = draw.array(draw.shape(least_rank=1))
        axis = draw.axis(x.ndim)
        size = x.shape[axis % x.ndim]
        check_op(ops.Unpack, {"value": x}, num=max(1, size + draw.rarely()), axis=axis)
        check_op(
            ops.Split, {"axis": np.int32(axis), "value": x}, num_split=draw.pick([1, 2, size or 3])
        )
        sizes = np.diff([0, *sorted(draw.int(0, size) for _ in range(2)), size])
        sizes[draw.int(0, 2)] = draw.pick([-1, -1, 1])
        inputs = {"value": x, "size_splits": np.int64(draw.spoil(sizes)), "axis": np.int32(axis)}
        check_op(ops.SplitV, inputs, num_split=3)


@pytest.mark.parametrize("dtype", oracle.ALL_DTYPES)
def test_fills(draw, dtype):
    (dims,) = draw.integers(draw.spoil(draw.shape()))
    check_op(ops.Fill, {"dims": dims, "value": draw.array([], dtype)})
    x = draw.array([3, 7], dtype)
    check_op(ops.ZerosLike, {"x": x})
    if dtype != oracle.STRING:
        check_op(ops.OnesLike, {"x": x})


@pytest.mark.parametrize(("dims", "value"), [(3, 1), ([], [1]), ([2], [1, 2]), ([[2]], 1)])
def test_fill_takes_what_tensorflow_takes(dims, value):
    check_op(ops.Fill, {"dims": np.int32(dims), "value": np.int32(value)})


def test_pad(draw):
    for _ in range(CASES):
        x = draw.array(draw.shape())
        margins = draw.spoil(draw.pick([0, 0, 1, 2]) for _ in range(2 * x.ndim))
        inputs = {"input": x, "paddings": draw.integers(margins)[0].reshape(-1, 2)}
        check_op(ops.Pad, inputs)
        check_op(ops.PadV2, inputs | {"constant_values": draw.array([], x.dtype.type)})


def test_one_hot(draw):
    for _ in range(CASES):
        indices = draw.rng.integers(-1, 5, draw.shape(most_rank=3))
        dtype = draw.pick(MOVED)
        inputs = {
            "indices": np.asarray(indices).astype(draw.pick([np.uint8, np.int32, np.int64])),
            "depth": np.int32(draw.int(-1, 6)),
            "on_value": draw.array([], dtype),
            "off_value": draw.array([], dtype),
        }
        check_op(ops.OneHot, inputs, axis=draw.int(-1, np.ndim(indices) + draw.rarely()))


def test_tile_and_broadcast(draw):
    for _ in range(CASES):
        x = draw.array([draw.pick([1, size]) for size in draw.shape(most_rank=3)])
        wide = draw.shape(most_rank=1) + [draw.int(1, 4) if size == 1 else size for size in x.shape]
        multiples, shape = draw.integers(draw.spoil(draw.shape(x.ndim, x.ndim)), draw.spoil(wide))
        check_op(ops.Tile, {"input": x, "multiples": multiples})
        check_op(ops.BroadcastTo, {"input": x, "shape": shape})


def test_transpose_and_reverse(draw):
    for _ in range(CASES):
        x = draw.array(draw.shape(most_rank=5))
        order = [axis - x.ndim * draw.rarely() for axis in draw.rng.permutation(x.ndim)]
        perm, axes = draw.integers(draw.spoil(order), draw.spoil(order[: draw.int(0, x.ndim)]))
        check_op(ops.Transpose, {"x": x, "perm": perm})
        check_op(ops.ReverseV2, {"tensor": x, "axis": axes})


@pytest.mark.parametrize("shape", [[5, 67, 3], [2, 3, 6, 3], [4, 0, 3], [3, 9, 4]])
def test_flips(draw, shape):
    for dtype in [np.uint8, np.float32]:
        check(lambda x: (tf.reverse(x, [-2]), tf.reverse(x, [-3])), draw.array(shape, dtype))


@pytest.mark.parametrize("dtype", [np.int32, np.int64, *oracle.FLOATS])
def test_range(draw, dtype):
    def check_range(*bounds):
        check_op(
            ops.Range,
            dict(zip(["start", "limit", "delta"], np.array(bounds).astype(dtype), strict=True)),
        )

    for _ in range(8):
        start, limit = draw.rng.normal(0, 50, 2)
        check_range(start, limit, np.sign(limit - start) * draw.rng.uniform(0.3, 5))
    for bounds in [(3, 3, 1), (0, 5, 0), (5, 0, 1), (0, 5, -1)]:
        check_range(*bounds)


def test_ranges_that_span_their_dtype():
    (values,) = oracle.run(tf.range, *np.int64([-(2**63), 2**63 - 1, 2**62]))
    assert values.tolist() == [-(2**63), -(2**62), 0, 2**62]
    for bounds in [
        np.int64([-(2**63), 2**63 - 1, 1]),
        np.float32([0, np.inf, 1]),
        np.float32([0, np.nan, 1]),
    ]:
        with pytest.raises(oracle.Failure, match="cannot go from"):
            oracle.run(tf.range, *bounds)


def test_gather(draw):
    for _ in range(2 * CASES):
        params = draw.array(draw.shape(least_rank=1))
        axis = draw.axis(params.ndim)
        batch_dims = draw.int(0, axis % params.ndim)
        shape = [*params.shape[:batch_dims], *draw.shape(most_rank=2)]
        bound = max(1, params.shape[axis % params.ndim] + draw.rarely())
        (indices,) = draw.integers(draw.rng.integers(-draw.rarely(), bound, shape))
        if draw.rarely() and batch_dims:
            batch_dims -= len(shape)
        inputs = {"params": params, "indices": indices, "axis": np.int32(axis)}
        check_op(ops.GatherV2, inputs, batch_dims=batch_dims)


def test_gather_nd(draw):
    for _ in range(2 * CASES):
        params = draw.array(draw.shape())
        bounds = [max(1, size + draw.rarely()) for size in params.shape[: draw.int(0, params.ndim)]]
        shape = [*draw.shape(most_rank=2), len(bounds)]
        (indices,) = draw.integers(draw.rng.integers(0, np.int64(bounds), shape))
        policy = draw.pick(["", "ERROR", "IGNORE"])
        check_op(ops.GatherNd, {"params": params, "indices": indices}, bad_indices_policy=policy)


@pytest.mark.parametrize(
    "dtype", [np.bool_, np.int8, np.int64, np.float32, np.float64, *oracle.COMPLEX]
)
def test_where(draw, dtype):
    choices = np.array([0, -0.0, 1, -128]).astype(dtype)
    for rank in [1, 1, 2, 3, 5]:
        check_op(ops.Where, {"condition": draw.rng.choice(choices, draw.shape(rank, rank))})
