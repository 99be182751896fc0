"""Sorting, searching and finding equal items, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device.cases import apply, check_op, each_op, name_of, ops
from tests.device.oracle import REALS, STRING, check

WIDE = [np.int32, np.int64, np.float32, np.float64]
EDGES = [np.inf, 0.0, -0.0, -np.inf, 1.0, -1.0, 0.0]


def with_ties(draw, shape, dtype):
    return draw.rng.choice(draw.array([draw.pick([3, 40, 500])], dtype), shape)


@pytest.mark.parametrize("dtype", REALS, ids=name_of)
def test_top_k(draw, dtype):
    for shape, k in (([3, 20], 20), ([2, 300], 5), ([300], 300), ([2, 2, 200], 90), ([70], 1)):
        check(each_op(["TopKV2"]), with_ties(draw, shape, dtype), np.int32(k))


def test_top_k_edges():
    for x, k in ((EDGES, 7), (EDGES * 9, 63), (EDGES, 0), (EDGES, 8), (EDGES, -1), (1, 1), ([], 0)):
        check(lambda x, k: apply("TopKV2", x, k, index_type=tf.int64), np.float32(x), np.int32(k))


def test_sort_and_argsort(draw):
    def orders(x):
        return [
            fn(x, axis, direction)
            for fn in (tf.sort, tf.argsort)
            for axis, direction in ((0, "ASCENDING"), (-1, "DESCENDING"))
        ]

    check(orders, with_ties(draw, [60, 7], np.float32), known_ranks=True)
    check(orders, with_ties(draw, [60, 7], np.int64), known_ranks=True)


def test_nth_element_and_in_top_k(draw):
    for n in (0, 3, 70, 99, 100, -1):
        x = with_ties(draw, [4, 100], draw.pick(WIDE))
        check_op(ops.NthElement, {"input": x, "n": np.int32(n)}, reverse=n % 2 == 1)
        scores = with_ties(draw, [40, 6], np.float32)
        scores[3, 2] = np.nan
        targets = draw.rng.integers(-1, 7, 40 - (n == 70))
        check(each_op(["InTopKV2"]), scores, targets, np.int64(n % 7))


@pytest.mark.parametrize("dtype", [*WIDE, np.uint8, np.float16], ids=name_of)
def test_bounds(draw, dtype):
    bounds = each_op(["LowerBound", "UpperBound"])
    for length in (0, 1, 37):
        values = with_ties(draw, [3, 50], dtype)
        check(bounds, np.sort(values[:, :length]), values)
    check(bounds, values, values)
    check(bounds, values[:2], values)


def test_bounds_of_nan():
    values = np.float32([[*EDGES, np.nan]])
    check(each_op(["LowerBound", "UpperBound"]), np.sort(values), values)


@pytest.mark.parametrize("dtype", WIDE, ids=name_of)
def test_bucketize(draw, dtype):
    lists = [[], [1], [-4, 0, 0, 2.5, 9, 2**24 + 4], list(range(-20, 20, 3))]
    x = np.append(draw.array([200], np.float32), [0, 1, 9, 2**24 + 3]).astype(dtype)
    if dtype in (np.float32, np.float64):
        x = np.append(x, np.array([*EDGES, np.nan], dtype))
    check(lambda x: [ops.Bucketize(input=x, boundaries=bounds) for bounds in lists], x)


def test_unsorted_boundaries():
    check(lambda x: ops.Bucketize(input=x, boundaries=[2, 1]), np.float32([1]))


@pytest.mark.parametrize("dtype", WIDE, ids=name_of)
def test_histogram(draw, dtype):
    values = np.append(draw.rng.normal(0, 30, 900), np.arange(-60, 300, 0.1)).astype(dtype)
    cases = [
        ([0, 255], 256),
        ([-7, 13], 10),
        ([0, 1], 10),
        ([-50, 0], 7),
        ([0, 3], 1),
        ([3, 9], 60),
    ]
    for limits, bins in [*cases, ([1, 1], 4), ([0, 1], 0), ([0], 2)]:
        check(each_op(["HistogramFixedWidth"]), values, np.array(limits, dtype), np.int32(bins))


def test_histogram_of_nan():
    check(each_op(["HistogramFixedWidth"]), np.float32([np.nan]), np.float32([0, 1]), np.int32(2))


@pytest.mark.parametrize("dtype", [*WIDE, np.uint8, np.bool_, STRING], ids=name_of)
def test_unique(draw, dtype):
    for shape in ([0], [1], [300], [2, 2]):
        check(each_op(["Unique", "UniqueWithCounts"]), with_ties(draw, shape, dtype))
    for shape, axis in (([40, 2], [0]), ([2, 40, 1], [-2]), ([9], []), ([2, 2], [2])):
        x = draw.rng.choice(draw.array([3], dtype), shape)
        check_op(ops.UniqueWithCountsV2, {"x": x, "axis": np.int64(axis)}, out_idx=tf.int64)


def test_unique_zeroes_and_nans():
    x = np.float32([np.nan, *EDGES, np.nan])
    check(each_op(["UniqueWithCounts"]), x)
    check(each_op(["UniqueV2"]), x[:, None], np.int32([0]))


@pytest.mark.parametrize("dtype", [np.int64, np.float32, STRING], ids=name_of)
def test_list_diff(draw, dtype):
    x = with_ties(draw, [80], dtype)
    for pair in ((x, x[:9]), (x, x[:0]), (x[:0], x), (x[None], x)):
        check(each_op(["ListDiff"]), *pair)
