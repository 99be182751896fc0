"""Tensor lists against TensorFlow's."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle
from tests.device.cases import name_of, ops
from tests.device.oracle import STRING, check

UNKNOWN = -1


def stack(handle, dtype=tf.float32, shape=UNKNOWN, **attrs):
    return ops.TensorListStack(
        input_handle=handle, element_shape=shape, element_dtype=dtype, **attrs
    )


def reserve(count, shape=UNKNOWN, dtype=tf.float32):
    return ops.TensorListReserve(element_shape=shape, num_elements=count, element_dtype=dtype)


def put(handle, index, item, **attrs):
    return ops.TensorListSetItem(input_handle=handle, index=index, item=item, **attrs)


def get(handle, index, dtype=tf.float32, shape=UNKNOWN):
    return ops.TensorListGetItem(
        input_handle=handle, index=index, element_shape=shape, element_dtype=dtype
    )


def from_tensor(rows, shape=UNKNOWN):
    return ops.TensorListFromTensor(tensor=rows, element_shape=shape)


@pytest.mark.parametrize("dtype", [np.uint8, np.float64, STRING], ids=name_of)
def test_map_fn(draw, dtype):
    rows = draw.array([5, 3, 2], dtype)
    check(lambda rows: tf.map_fn(lambda row: row[::-1], rows), rows, known_ranks=True, runs=2)


def test_map_fn_with_ragged_results():
    def ranges(limits):
        spec = tf.RaggedTensorSpec([None], tf.int32, ragged_rank=0)
        return tf.map_fn(tf.range, limits, fn_output_signature=spec)

    check(ranges, np.int32([3, 0, 2]), known_ranks=True)


def test_a_write_leaves_the_old_list_as_it_was():
    def versions(rows, item):
        old = from_tensor(rows)
        new = put(old, 0, item)
        return stack(put(new, 1, item)), stack(new), stack(old)

    check(versions, np.float32([1, 2, 3]), np.float32(9))
    check(lambda i: stack(put(reserve(3, np.int32([])), i, 1.0)), np.int32(1), runs=2)


def test_a_loop_does_not_copy_its_list():
    """With a copy on each turn, this would take most of an hour."""

    def evens(count):
        def turn(i, found):
            return i + 1, tf.cond(i % 2 == 0, lambda: found.write(i // 2, i), lambda: found)

        start = tf.TensorArray(tf.int32, 0, dynamic_size=True)
        return tf.while_loop(lambda i, _: i < count, turn, (0, start))[1].stack()

    (ours,) = oracle.run(evens, np.int32(600_000), known_ranks=True)
    oracle.assert_same(ours, np.arange(0, 600_000, 2, np.int32))


def test_items_that_were_never_written(draw):
    item = draw.array([2, 3], np.float32)
    for shape in (UNKNOWN, [-1, 3], [2, 3], [2, 4], [2], -2):
        check(lambda shape: stack(reserve(2, shape)), np.int32(shape))
        check(lambda shape: get(reserve(2), 1, shape=shape), np.int32(shape))
        check(lambda shape, x: stack(put(reserve(3, shape), 1, x)), np.int32(shape), item)
    check(lambda x: get(put(reserve(3), 1, x), 0), item)
    check(lambda x: stack(put(reserve(3, dtype=tf.string), 1, x), tf.string), [b"a", b"bc"])


def test_indices_and_sizes(draw):
    rows = draw.array([3, 2], np.float32)
    for n in np.int32([-1, 0, 2, 3, 5]):
        check(lambda x, n: get(from_tensor(x), n), rows, n)
        check(lambda x, n: stack(put(from_tensor(x), n, x[0])), rows, n)
        check(lambda n: ops.TensorListLength(input_handle=reserve(n)), n)
        check(
            lambda x, n: stack(ops.TensorListResize(input_handle=from_tensor(x, [2]), size=n)),
            rows,
            n,
        )
    check(lambda x: stack(put(from_tensor(x), 5, x[0], resize_if_index_out_of_bounds=True)), rows)
    check(lambda x: stack(from_tensor(x), num_elements=4), rows)
    check(lambda x: stack(from_tensor(x)), np.float32(1))
    check(lambda x: stack(put(from_tensor(x), 0, x)), rows)


def test_pushing_and_popping():
    def pushed(most, x):
        handle = ops.EmptyTensorList(
            element_shape=UNKNOWN, max_num_elements=most, element_dtype=tf.float32
        )
        for item in (x, x + 1):
            handle = ops.TensorListPushBack(input_handle=handle, tensor=item)
        return handle

    def popped(handle):
        rest, last = ops.TensorListPopBack(
            input_handle=handle, element_shape=[1], element_dtype=tf.float32
        )
        return stack(rest), last

    for most in np.int32([-1, 1, 2]):
        check(lambda most, x: popped(pushed(most, x)), most, np.float32([4]))
    for count in np.int32([0, 2]):
        check(lambda count: popped(reserve(count, [1])), count)


def test_gather_and_scatter(draw):
    def gather(x, at):
        return ops.TensorListGather(
            input_handle=from_tensor(x), indices=at, element_shape=[2], element_dtype=tf.float32
        )

    def scatter(x, at):
        existing = ops.TensorListScatterIntoExistingList(
            input_handle=put(reserve(8), 1, x[0] + 1), tensor=x, indices=at
        )
        return stack(ops.TensorListScatter(tensor=x, indices=at, element_shape=[2])), stack(
            existing
        )

    def scatter_into_five(x, at):
        return stack(
            ops.TensorListScatterV2(tensor=x, indices=at, element_shape=[2], num_elements=5)
        )

    for indices in ([2, 0, 1], [4, 4, 0], [0, 1, 7], [0, 1], []):
        for fn in (gather, scatter, scatter_into_five):
            check(fn, draw.array([3, 2], np.float32), np.int32(indices))
    with pytest.raises(oracle.Failure, match="no item -1"):
        oracle.run(scatter, draw.array([1, 2], np.float32), np.int32([-1]))


def test_split_and_concat(draw):
    def rejoined(x, lengths, leading_dims):
        handle = ops.TensorListSplit(tensor=x, element_shape=[-1, 2], lengths=lengths)
        return ops.TensorListConcatV2(
            input_handle=ops.TensorListResize(input_handle=handle, size=3),
            element_shape=[-1, -1],
            leading_dims=leading_dims,
            element_dtype=x.dtype,
        )

    for lengths in ([1, 0, 5], [3, 3], [2, 4], [2, 2], [7, -1]):
        for leading_dims in ([], [0, 0, 4]):
            check(rejoined, draw.array([6, 2], STRING), np.int64(lengths), np.int64(leading_dims))


def test_joining_lists_and_asking_their_shape(draw):
    def joined(x, shape):
        both = ops.TensorListConcatLists(
            input_a=from_tensor(x, [-1]), input_b=from_tensor(-x, shape), element_dtype=tf.float32
        )
        return stack(both)

    for shape in (np.int32([-1]), np.int32([2]), np.int32(UNKNOWN)):
        check(joined, draw.array([3, 2], np.float32), shape)
        check(
            lambda s: ops.TensorListElementShape(input_handle=reserve(1, s), shape_type=tf.int64),
            shape,
        )


def test_a_list_that_a_client_made():
    made = put(put(reserve(5, [-1]), 1, [1.0, 2.0]), 3, [3.0, 4.0])
    check(lambda handle: stack(put(handle, 0, [5.0, 6.0])), made)


def test_a_list_cannot_hold_a_list():
    with pytest.raises(oracle.Failure, match="cannot hold a tensor list"):
        oracle.run(lambda n: put(reserve(n, dtype=tf.variant), 0, reserve(n)), np.int32(1))
