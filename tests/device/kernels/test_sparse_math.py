"""Rearranging, combining, counting and crossing sparse tensors, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle
from tests.device.cases import apply, ops
from tests.device.oracle import STRING, Failure, check

ROUNDS = 10
NUMBERS = [np.int32, np.int64, np.float32, np.float64]


def small(draw, shape, dtype):
    """Numbers whose sums are exact in any order."""
    return draw.rng.integers(-4, 9, shape).astype(dtype)


def sparse(draw, shape, dtype=None, shuffled=False):
    """Indices, values and shape."""
    indices = np.argwhere(draw.rng.random(shape) < draw.pick([0, 0.3, 0.4, 0.6, 1]))
    if shuffled:
        indices = draw.rng.permutation(indices)
    make = small if dtype in NUMBERS else type(draw).array
    return [indices, make(draw, [len(indices)], dtype), np.int64(shape)]


def row_splits(draw, rows):
    return np.cumsum([0] + [draw.int(0, 3) for _ in range(rows)])


def check_named(name, *args, rtol=0, **attributes):
    return check(lambda *xs: apply(name, *xs, **attributes), *args, rtol=rtol)


def test_reorder(draw):
    for _ in range(ROUNDS):
        check_named("SparseReorder", *sparse(draw, draw.shape(1), shuffled=True))
    check_named("SparseReorder", *sparse(draw, [40, 30], STRING, shuffled=True))
    check_named("SparseReorder", np.int64([[0], [1]]), np.int32([1]), np.int64([2]))


def test_reshape(draw):
    for _ in range(2 * ROUNDS):
        indices, _, shape = sparse(draw, draw.shape(1))
        new = [*draw.rng.permutation(shape), 1][:: draw.pick([1, -1])]
        new[: draw.int(0, 2)] = [-1]
        check_named("SparseReshape", indices, shape, np.int64(draw.spoil(new)))


def test_concat(draw):
    for _ in range(ROUNDS):
        shape, dtype = draw.shape(1, 3), draw.pick([np.uint8, STRING, np.float32])
        axis, pieces = draw.axis(len(shape)), []
        for _ in range(3):
            shape[axis % len(shape)] = draw.int(0, 4)
            pieces += sparse(draw, [abs(size) for size in draw.spoil(shape)], dtype, shuffled=True)
        check(
            lambda *xs, axis=axis: apply("SparseConcat", xs[::3], xs[1::3], xs[2::3], axis), *pieces
        )


def test_slice(draw):
    for _ in range(ROUNDS):
        shape = draw.shape(1, 3)
        start, size = ([draw.int(low, 4) for _ in shape] for low in [-1, 0])
        parts = sparse(draw, shape, shuffled=True)
        check_named("SparseSlice", *parts, np.int64(start), np.int64(draw.spoil(size)))


def test_split(draw):
    for _ in range(ROUNDS):
        shape = [size + 1 for size in draw.shape(1, 3)]
        axis = np.int64(draw.axis(len(shape)))
        check_named("SparseSplit", axis, *sparse(draw, shape), num_split=draw.int(1, 3))


def test_fill_empty_rows(draw):
    for _ in range(ROUNDS):
        indices, values, shape = sparse(draw, draw.shape(1, 3), shuffled=draw.pick([False, True]))
        shape[0] += draw.pick([0, 0, 2, -1]) if shape[0] else 0
        fill = draw.array([], values.dtype.type)
        check_named("SparseFillEmptyRows", indices, values, shape, fill)
        if shape[0]:  # Without rows, TensorFlow gives the ids a second dimension.
            check_named("RaggedFillEmptyRows", indices[:, 0], values, shape[0], fill)


def test_arithmetic(draw):
    for _ in range(ROUNDS):
        shape, dtype = draw.shape(1, 3), draw.pick(NUMBERS)
        a, b = sparse(draw, shape, dtype), sparse(draw, np.abs(draw.spoil(shape)), dtype)
        check_named("SparseAdd", *a, *b, dtype(draw.pick([0, 3])))
        check_named(draw.pick(["SparseSparseMaximum", "SparseSparseMinimum"]), *a, *b)
        check_named("SparseTensorDenseAdd", *a, small(draw, b[2], dtype))
        dense = [draw.pick([size, size, 1]) for size in b[2][draw.int(0, len(shape) - 1) :]]
        op = "SparseDenseCwise" + draw.pick(["Add", "Mul", "Div"])
        check_named(op, *a, small(draw, dense, dtype) + 5, rtol=1e-6)


def test_matmul(draw):
    for _ in range(ROUNDS):
        rows, inner, columns = draw.shape(3, 3)
        dtype, adjoint_a, adjoint_b = draw.pick([np.int32, np.float32]), *(draw.rng.random(2) < 0.5)
        a = sparse(draw, [inner, rows] if adjoint_a else [rows, inner], dtype, shuffled=True)
        b = small(draw, np.abs(draw.spoil([inner, columns])), dtype)
        flags = {"adjoint_a": bool(adjoint_a), "adjoint_b": bool(adjoint_b)}
        check_named("SparseTensorDenseMatMul", *a, b.T if adjoint_b else b, **flags)
    values = np.complex64([1 + 2j, 3j])
    args = np.int64([[0, 1], [1, 1]]), values, np.int64([2, 2]), np.outer(values, values + 1)
    check_named("SparseTensorDenseMatMul", *args, adjoint_a=True, adjoint_b=True)
    check_named("SparseTensorDenseMatMul", args[0] * 2, *args[1:])


@pytest.mark.parametrize("normalize", [False, True])
def test_edit_distance(draw, normalize):
    def sequences(rank, dtype):
        indices, _, shape = sparse(draw, [draw.int(1, 3) for _ in range(rank - 1)] + [9])
        symbols = draw.rng.integers(3, size=len(indices))
        return indices, symbols.astype(bytes) if dtype == STRING else symbols.astype(dtype), shape

    for _ in range(ROUNDS):
        rank, dtype = draw.int(1, 3), draw.pick([STRING, np.int32, np.float64])
        both = *sequences(rank, dtype), *sequences(rank + draw.rarely(), dtype)
        check_named("EditDistance", *both, normalize=normalize)


def test_integer_division_by_zero_fails():
    with pytest.raises(Failure, match="division by zero"):
        oracle.run(lambda zero: apply("SparseDenseCwiseDiv", [[0]], [1], [1], zero), np.int32([0]))


@pytest.mark.parametrize("op", ["Sum", "Max", "SumSparse", "MaxSparse"])
def test_reduce(draw, op):
    for _ in range(ROUNDS):
        shape = [size + 1 for size in draw.shape(1)]
        axes = np.int32([draw.axis(len(shape)) for _ in range(draw.int(0, 2))])
        parts = sparse(draw, shape, draw.pick(NUMBERS), shuffled=True)
        check_named("SparseReduce" + op, *parts, axes, keep_dims=draw.pick([False, True]))


def test_softmax(draw):
    for _ in range(ROUNDS):
        parts = sparse(draw, draw.shape(1, 3), draw.pick([np.float32, np.float64]), shuffled=True)
        check_named("SparseSoftmax", *parts, rtol=1e-6)


@pytest.mark.parametrize("op", ["Sum", "Mean", "SqrtN"])
def test_segments(draw, op):
    for _ in range(ROUNDS):
        dtype, count = draw.pick([np.float16, np.float32, np.float64]), draw.int(0, 25)
        data = small(draw, [6, *draw.shape(0, 2)], dtype)
        rows, ids = draw.rng.integers(6, size=count), np.sort(draw.rng.integers(7, size=count))
        args = [data, *draw.integers(draw.spoil(rows), ids)]
        if data.size:
            check_named(f"SparseSegment{op}", *args, rtol=1e-3 if dtype == np.float16 else 1e-6)
            check_named(
                f"SparseSegment{op}WithNumSegments", *args, np.int32(draw.int(5, 9)), rtol=1e-3
            )
    falling = check_named(f"SparseSegment{op}", np.float32([1, 2]), [0, 1], [1, 0])
    assert isinstance(falling, Failure)


def test_counts(draw):
    for _ in range(ROUNDS):
        indices, _, shape = sparse(draw, [size + 1 for size in draw.shape(1, 2)])
        values = draw.rng.integers(9, size=len(indices))
        weights = small(draw, draw.pick([0, len(values)]), draw.pick(NUMBERS))
        splits = np.searchsorted(indices[:, 0], np.arange(shape[0] + 1))
        size, binary = np.int64(draw.int(1, 11)), {"binary_output": draw.rarely()}
        check_named("SparseBincount", indices, values, shape, size, weights, **binary)
        check_named("RaggedBincount", splits, values, size, weights, **binary)
        limits = binary | {"minlength": draw.pick([-1, 12]), "maxlength": draw.pick([-1, 5])}
        if len(values):
            check_named("SparseCountSparseOutput", indices, values, shape, weights, **limits)
            check_named("RaggedCountSparseOutput", splits, values, weights, **limits)
        dense = draw.rng.integers(9, size=shape)
        check_named("DenseCountSparseOutput", dense, small(draw, shape, np.float32), **limits)


@pytest.mark.parametrize("operation", ["a-b", "b-a", "intersection", "union"])
def test_sets(draw, operation):
    def members(shape, dtype):
        numbers = draw.rng.integers(-2, 12, shape)
        return numbers.astype(bytes).astype(STRING) if dtype == STRING else numbers.astype(dtype)

    for dtype in [np.int8, np.uint16, np.int64, STRING]:
        groups = [draw.int(1, 3) for _ in range(draw.int(1, 2))]
        dense, other = members([*groups, 7], dtype), members([*groups, 4], dtype)
        a, b = (sparse(draw, [*groups, 6], shuffled=draw.rarely()) for _ in range(2))
        a[1], b[1] = members(len(a[1]), dtype), members(len(b[1]), dtype)
        check_named("SetSize", *a)
        check_named("DenseToDenseSetOperation", dense, other, set_operation=operation)
        check_named("DenseToSparseSetOperation", dense, *a, set_operation=operation)
        check_named("SparseToSparseSetOperation", *a, *b, set_operation=operation)
    check_named("DenseToDenseSetOperation", [[1], [2]], [[1]], set_operation=operation)


def test_crosses(draw):
    def cross(indices, values, shape, splits, items, words, numbers):
        scattered = tf.SparseTensor(indices, values, shape)
        ragged = tf.RaggedTensor.from_row_splits(items, splits, validate=False)
        lists = [indices], [values], [shape]
        return [
            tf.sparse.cross([words, scattered, numbers], separator="+"),
            tf.sparse.cross_hashed([scattered, words, numbers], num_buckets=1000),
            tf.sparse.cross_hashed([numbers], hash_key=5),
            ops.SparseCross(
                indices=[indices],
                values=[values],
                shapes=[shape],
                dense_inputs=[words],
                hashed_output=False,
                num_buckets=0,
                hash_key=0,
                out_type=tf.string,
                internal_type=values.dtype,
            ),
            apply("SparseCrossHashed", *lists, [words, numbers], 0, False, [0, 0]),
            apply("SparseCrossHashed", *lists, [words], 77, True, [3, -4]),
            tf.ragged.cross([words, ragged, scattered]),
            tf.ragged.cross_hashed([scattered, numbers, ragged], num_buckets=50),
        ]

    for rows, other_rows in [(1, 1), (4, 4), (6, 6), (5, 5), (3, 2)]:
        splits, kinds = row_splits(draw, rows), draw.rng.permutation([STRING, np.int64])
        check(
            cross,
            *sparse(draw, [rows, 4], kinds[0]),
            splits,
            draw.array([splits[-1]], kinds[1]),
            draw.array([rows, 2], STRING),
            draw.array([other_rows, draw.int(1, 2)], np.int64),
            known_ranks=True,
        )


def test_deserialize_many(draw):
    packed = apply("SerializeManySparse", *sparse(draw, [3, 9], np.int32))
    check_named("DeserializeManySparse", packed, dtype=tf.int32)
