"""The ragged kernels, against TensorFlow's."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle
from tests.device.oracle import check, random_array

ops = tf.raw_ops
DTYPES = [np.uint8, np.float32, np.int64, oracle.STRING]


def random_ragged(rng, ragged_rank):
    """Its row splits and then its values."""
    parts, count = [], rng.integers(5)
    splits_dtype = rng.choice([np.int32, np.int64])
    for _ in range(ragged_rank):
        parts.append(np.cumsum([0, *rng.integers(4, size=count)], dtype=splits_dtype))
        count = parts[-1][-1]
    inner = rng.integers(1, 4, rng.integers(3))
    return [*parts, random_array(rng, rng.choice(DTYPES), [count, *inner])]


def encode(parts, batched):
    parts = [tf.convert_to_tensor(part) for part in parts]
    return ops.RaggedTensorToVariant(
        rt_nested_splits=parts[:-1], rt_dense_values=parts[-1], batched_input=batched
    )


def decode(variants, like, output_rank, input_rank=-1):
    return ops.RaggedTensorFromVariant(
        encoded_ragged=variants,
        input_ragged_rank=input_rank,
        output_ragged_rank=output_rank,
        Tvalues=tf.as_dtype(like[-1].dtype),
        Tsplits=tf.as_dtype(like[0].dtype) if len(like) > 1 else tf.int64,
    )


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("ragged_rank", [0, 1, 2, 3])
def test_variants_cross_the_wire_both_ways(ragged_rank, batched):
    rng = np.random.default_rng(ragged_rank)
    for _ in range(4):
        parts = random_ragged(rng, ragged_rank)
        theirs = encode(parts, batched)
        (ours,) = oracle.run(lambda *xs: encode(xs, batched), *parts)
        assert tf.io.serialize_tensor(ours) == tf.io.serialize_tensor(theirs)
        check(lambda variants, like=parts: decode(variants, like, ragged_rank), theirs)


@pytest.mark.parametrize("ragged_rank", [1, 2, 3])
@pytest.mark.parametrize("shape", [[6], [2, 3], [1, 3, 2], [0], [2, 0]], ids=str)
def test_variants_are_stacked(ragged_rank, shape):
    rng = np.random.default_rng([ragged_rank, *shape])
    parts = random_ragged(rng, ragged_rank)
    while len(parts[0]) < 3:
        parts = random_ragged(rng, ragged_rank)

    def stack(picks, *xs):
        return decode(tf.gather(encode(xs, True), picks), xs, ragged_rank - 1 + len(shape))

    check(stack, rng.integers(len(parts[0]) - 1, size=shape), *parts)


def test_variants_of_rank_three_give_nested_rows():
    """TensorFlow's second splits are too short to make a ragged tensor."""
    values = np.arange(24).reshape(2, 3, 2, 2)

    def stack(rows):
        return decode(tf.reshape(encode([rows], True), [2, 3, 2]), [rows], 3)

    *splits, flat = oracle.run(stack, values.reshape(12, 2))
    assert tf.RaggedTensor.from_nested_row_splits(flat, splits).to_list() == values.tolist()


@pytest.mark.parametrize("splits", [[], [1, 3], [0, 2, 1, 3], [0, 4], [0, 2], [[0, 3]]], ids=str)
def test_bad_splits(splits):
    failure = check(lambda *xs: tf.shape(encode(xs, True)), np.int64(splits), np.int32([1, 2, 3]))
    assert "row splits" in failure.message


def test_variants_that_do_not_fit():
    flat, wide = [np.int32([1, 2])], [np.int32([[1, 2]])]
    sparse = tf.io.serialize_sparse(tf.sparse.from_dense([1]), out_type=tf.variant)
    for variants, like, output_rank, input_rank in [
        (tf.stack([encode(flat, False), encode(wide, False)]), flat, 1, -1),
        (tf.stack([encode([np.int32(1)], False)]), flat, 1, -1),
        (encode(flat, False), [np.float32(0)], 0, -1),
        (encode(flat, False), flat, 1, -1),
        (encode(flat, False), flat, 1, 0),
        (sparse, flat, 1, -1),
    ]:
        with pytest.raises(oracle.Failure) as failure:
            oracle.run(lambda v, args=(like, output_rank, input_rank): decode(v, *args), variants)
        assert failure.value.code == tf.errors.INVALID_ARGUMENT


def check_to_tensor(shape, values, default, partitions, types):
    def to_tensor(shape, values, default, *partitions):
        return ops.RaggedTensorToTensor(
            shape=shape,
            values=values,
            default_value=default,
            row_partition_tensors=partitions,
            row_partition_types=types,
        )

    return check(to_tensor, np.int64(shape), values, default, *partitions)


@pytest.mark.parametrize("seed", range(40))
def test_to_tensor(seed):
    rng = np.random.default_rng(seed)
    *splits, values = random_ragged(rng, rng.integers(1, 4))
    dtype, inner = splits[0].dtype, values.shape[1:]
    partitions, types = [], []
    for level in splits:
        by_ids = rng.random() < 0.5
        if by_ids and not partitions:
            partitions, types = [np.array(len(level) - 1, dtype)], ["FIRST_DIM_SIZE"]
        ids = np.repeat(np.arange(len(level) - 1, dtype=dtype), np.diff(level))
        partitions.append(ids if by_ids else level)
        types.append("VALUE_ROWIDS" if by_ids else "ROW_SPLITS")
    shape = [*rng.choice([-1, -1, 1, 2, 5], len(splits) + 1), *(rng.choice([-1, n]) for n in inner)]
    default = random_array(rng, values.dtype, inner if seed % 2 else [])
    outcome = check_to_tensor(shape if seed % 4 else -1, values, default, partitions, types)
    assert not isinstance(outcome, oracle.Failure)


@pytest.mark.parametrize(
    ("shape", "default", "partitions", "types"),
    [
        ([2], 0, [[0, 3]], ["ROW_SPLITS"]),
        ([-2, 2], 0, [[0, 3]], ["ROW_SPLITS"]),
        (-1, [0, 0], [[0, 3]], ["ROW_SPLITS"]),
        (-1, 0, [[0, 4]], ["ROW_SPLITS"]),
        (-1, 0, [[0, 3, 2]], ["ROW_SPLITS"]),
        (-1, 0, [[]], ["ROW_SPLITS"]),
        (-1, 0, [[0, 1], [0, 1, 3]], ["ROW_SPLITS"] * 2),
        (-1, 0, [2, [0, 1, 2]], ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]),
        (-1, 0, [2, [1, 0, 1]], ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]),
        (-1, 0, [-1, []], ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]),
    ],
)
def test_to_tensor_refuses(shape, default, partitions, types):
    values, partitions = np.int32([1, 2, 3]), [np.int64(each) for each in partitions]
    failure = check_to_tensor(shape, values, np.int32(default), partitions, types)
    assert isinstance(failure, oracle.Failure)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32, np.float64])
@pytest.mark.parametrize(
    "bounds",
    [
        (0, [3, 0, -2, 5], 1),
        ([0.1, 9, 4], [37, -20, 4], [1.1, -3.3, 1]),
        (2, 7, 2),
        ([], 3, 1),
        (0, [1, 2], [1, 0]),
        ([0, 0], [1, 2, 3], 1),
        ([[0]], 1, 1),
    ],
    ids=str,
)
def test_range(dtype, bounds):
    def ranges(starts, limits, deltas):
        splits_dtype = tf.int32 if dtype == np.int32 else tf.int64
        return ops.RaggedRange(starts=starts, limits=limits, deltas=deltas, Tsplits=splits_dtype)

    check(ranges, *(np.array(bound).astype(dtype) for bound in bounds))


@pytest.mark.parametrize("ragged_rank", [1, 2, 3])
@pytest.mark.parametrize("shape", [[5], [0], [2, 3], [2, 1, 2]], ids=str)
def test_gather_and_to_sparse(ragged_rank, shape):
    def gather(indices, *parts):
        return ops.RaggedGather(
            params_nested_splits=parts[:-1],
            params_dense_values=parts[-1],
            indices=indices,
            OUTPUT_RAGGED_RANK=ragged_rank + len(shape) - 1,
        )

    def to_sparse(*parts):
        return ops.RaggedTensorToSparse(rt_nested_splits=parts[:-1], rt_dense_values=parts[-1])

    rng = np.random.default_rng([ragged_rank, *shape])
    for _ in range(3):
        parts = random_ragged(rng, ragged_rank)
        rows = len(parts[0]) - 1
        check(gather, rng.integers(max(rows, 1), size=shape), *parts)
        check(to_sparse, *parts)
    check(gather, np.full(shape, rows), *parts)
    check(to_sparse, *parts[:-1], np.zeros(parts[-2][-1] + 1))
