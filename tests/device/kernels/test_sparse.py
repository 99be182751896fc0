"""The sparse kernels, against TensorFlow's."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle
from tests.device.oracle import check, random_array

ops = tf.raw_ops
DTYPES = [np.uint8, np.float32, np.int64, oracle.STRING]
PACKINGS = pytest.mark.parametrize("out_type", [tf.variant, tf.string], ids=["variant", "string"])


def random_sparse(rng, rank, dtype):
    shape = rng.integers(1, 5, rank)
    indices = np.argwhere(rng.random(shape) < 0.4)
    return indices, random_array(rng, dtype, [len(indices)]), shape


def serializer(op, out_type):
    def serialize(indices, values, shape):
        return op(
            sparse_indices=indices, sparse_values=values, sparse_shape=shape, out_type=out_type
        )

    return serialize


def deserializer(dtype):
    return lambda packed: ops.DeserializeSparse(serialized_sparse=packed, dtype=tf.as_dtype(dtype))


@PACKINGS
@pytest.mark.parametrize("op", ["SerializeSparse", "SerializeManySparse"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_they_cross_the_wire_both_ways(op, out_type, dtype):
    rng = np.random.default_rng(DTYPES.index(dtype))
    serialize = serializer(getattr(ops, op), out_type)
    for rank in [2, 3]:
        parts = random_sparse(rng, rank, dtype)
        theirs = serialize(*parts)
        (ours,) = oracle.run(serialize, *parts)
        assert tf.io.serialize_tensor(ours) == tf.io.serialize_tensor(theirs)
        check(deserializer(dtype), theirs)


@PACKINGS
@pytest.mark.parametrize("batch", [[1], [4], [2, 3]], ids=str)
@pytest.mark.parametrize("rank", [1, 2])
def test_they_are_stacked(out_type, batch, rank):
    rng = np.random.default_rng([rank, *batch])
    serialize, dtype = serializer(ops.SerializeSparse, out_type), rng.choice(DTYPES)
    packed = [serialize(*random_sparse(rng, rank, dtype)) for _ in range(np.prod(batch))]
    check(deserializer(dtype), tf.reshape(tf.stack(packed), [*batch, 3]))


@PACKINGS
def test_deserialize_refuses(out_type):
    rng = np.random.default_rng(0)
    serialize = serializer(ops.SerializeSparse, out_type)
    vector, matrix = (serialize(*random_sparse(rng, rank, np.float32)) for rank in [1, 2])
    uneven = serialize(np.int64([[0], [1]]), np.float32([1]), np.int64([2]))
    for packed, dtype in [
        (tf.stack([vector, matrix]), np.float32),
        (tf.stack([vector, uneven]), np.float32),
        (tf.stack([vector])[:0], np.float32),
        (tf.stack([vector]), np.int32),
        (tf.stack([vector[::-1]]), np.float32),
        (vector[:2], np.float32),
        (vector[0], np.float32),
        (tf.constant([["not", "a", "tensor"]]), np.float32),
    ]:
        assert isinstance(check(deserializer(dtype), packed), oracle.Failure)


@pytest.mark.parametrize(
    ("indices", "shape"),
    [
        ([[1, 0], [0, 0]], [2, 2]),
        ([[0, 1], [0, 1]], [2, 2]),
        ([[0, 0], [2, 0]], [2, 2]),
        ([[0, 0], [0, -1]], [2, 2]),
        ([[0, 0]], [2, 2]),
        ([[0], [1]], [2]),
        ([0, 1], [2, 2]),
    ],
)
def test_serialize_many_refuses(indices, shape):
    serialize = serializer(ops.SerializeManySparse, tf.string)
    failure = check(serialize, np.int64(indices), np.int32([1, 2]), np.int64(shape))
    assert isinstance(failure, oracle.Failure)


def check_to_dense(*args, validate):
    def to_dense(indices, shape, values, default):
        return ops.SparseToDense(
            sparse_indices=indices,
            output_shape=shape,
            sparse_values=values,
            default_value=default,
            validate_indices=validate,
        )

    check(to_dense, *args)


@pytest.mark.parametrize("dtype", DTYPES)
def test_to_dense(dtype):
    rng = np.random.default_rng(DTYPES.index(dtype))
    for rank in [1, 2, 4]:
        indices, values, shape = random_sparse(rng, rank, dtype)
        check_to_dense(indices, shape, values, random_array(rng, dtype, []), validate=True)


@pytest.mark.parametrize("validate", [False, True])
@pytest.mark.parametrize(
    ("indices", "shape", "values"),
    [
        (2, [4], 7),
        ([0, 3], [4], 7),
        ([3, 0], [4], [1, 2]),
        ([1, 1], [4], [1, 2]),
        ([0, 4], [4], [1, 2]),
        ([[0, -1]], [4, 4], [1]),
        ([0, 1], [4], [1]),
        ([0, 1], [4, 4], [1, 2]),
        ([], [-1], []),
    ],
)
def test_to_dense_edges(indices, shape, values, validate):
    check_to_dense(
        np.int32(indices), np.int32(shape), np.int32(values), np.int32(-1), validate=validate
    )


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("shape", [[0], [30], [4, 9]], ids=str)
def test_bincount(dtype, shape):
    def count(values, size, weights):
        return [
            ops.Bincount(arr=values, size=size, weights=weights),
            ops.DenseBincount(input=values, size=size, weights=weights, binary_output=False),
            ops.DenseBincount(input=values, size=size, weights=weights, binary_output=True),
        ]

    rng = np.random.default_rng(shape)
    values = rng.integers(9, size=shape, dtype=np.int32)
    weights = rng.integers(-50, 50, shape).astype(dtype)
    for args in [
        (values, 7, weights),
        (values, 12, weights[:0]),
        (values - 5, 7, weights),
        (values, -1, weights),
        (values, 7, weights[1:]),
    ]:
        check(count, args[0], np.int32(args[1]), args[2])
