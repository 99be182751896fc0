"""Scattering and segment reductions against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device.cases import apply, each_op, name_of
from tests.device.oracle import STRING, check

DTYPES = [np.uint8, np.int32, np.int64, np.float32, np.float64]
TENSOR_SCATTERS = [f"TensorScatter{kind}" for kind in ("Update", "Add", "Sub", "Min", "Max")]


def scatter_case(draw, dtype):
    shape = [draw.int(1, 4) for _ in range(draw.int(1, 3))]
    depth = draw.int(1, len(shape))
    batch = draw.shape(1, 2)
    indices = draw.rng.integers(0, np.add(shape[:depth], draw.rarely()), [*batch, depth])
    updates = draw.array(batch + shape[depth:] + [2] * draw.rarely(), dtype)
    return draw.array(shape, dtype), indices.astype(draw.pick([np.int32, np.int64])), updates


@pytest.mark.parametrize("dtype", [*DTYPES, np.bool_], ids=name_of)
def test_scatters(draw, dtype):
    names = TENSOR_SCATTERS[:1] if dtype is np.bool_ else TENSOR_SCATTERS
    for _ in range(8):
        tensor, indices, updates = scatter_case(draw, dtype)
        check(each_op(names), tensor, indices, updates)
        check(each_op(["ScatterNd"]), indices, updates, np.array(tensor.shape, indices.dtype))


def test_scatter_edges(draw):
    update = each_op(["TensorScatterUpdate"])
    check(update, draw.array([4], STRING), [[3], [0]], draw.array([2], STRING))
    check(update, np.int32([]), np.zeros([0, 1], np.int32), np.int32([]))
    check(update, np.int32([]), [[0]], [1])
    check(update, [1, 2], [[0, 0]], [1])
    check(each_op(["ScatterNd"]), [2, 0], [5, 6], [3])
    check(
        lambda *args: apply("TensorScatterAdd", *args, bad_indices_policy="IGNORE"),
        [1, 2],
        [[-1], [1], [2]],
        [10, 20, 30],
    )


def test_a_scatter_leaves_a_shared_tensor_alone():
    def both(x):
        doubled = x * 2
        return tf.tensor_scatter_nd_update(doubled, [[1]], [7]), doubled

    check(both, np.arange(50, dtype=np.int32))


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_sorted_segments(draw, dtype):
    names = [f"Segment{kind}" for kind in ("Sum", "Prod", "Min", "Max", "Mean")]
    for ids in ([], [0, 0, 1], [2, 2, 2, 5, 6, 6], [1, 0], [-1, 0]):
        data = draw.array([len(ids), *draw.pick([[], [3], [2, 200]])], dtype)
        check(each_op(names), data, np.int64(ids), rtol=1e-5, atol=1e-5)
    check(each_op(names), draw.array([3], dtype), np.int32([0, 1]))


@pytest.mark.parametrize("dtype", [*DTYPES, np.float16], ids=name_of)
def test_unsorted_segments(draw, dtype):
    names = [f"UnsortedSegment{kind}" for kind in ("Sum", "Prod", "Min", "Max")]
    for _ in range(8):
        ids = draw.rng.integers(-1, 6, draw.shape(0, 2))
        data = draw.array([2] * draw.rarely() + [*ids.shape, *draw.shape(0, 1)], dtype)
        check(each_op(names), data, ids, np.int32(draw.pick([9, 9, 9, 3, -1])))


def test_sparse_segments(draw):
    names = [f"SparseSegment{kind}" for kind in ("Sum", "Mean", "SqrtN")]
    data = draw.array([5, 7], np.float32)
    for picks, ids in (([4, 0, 4, 1], [1, 1, 1, 3]), ([], []), ([5], [0]), ([0, 1], [1, 0])):
        args = data, np.int64(picks), np.int32(ids)
        check(each_op(names), *args, rtol=1e-5)
        for count in np.int32([2, 6]):
            check(each_op([name + "WithNumSegments" for name in names]), *args, count, rtol=1e-5)
