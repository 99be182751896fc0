import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle


def traced(fn, *dtypes):
    specs = [tf.TensorSpec(None, dtype) for dtype in dtypes]
    return tf.function(fn, autograph=False).get_concrete_function(*specs)


@pytest.mark.parametrize("op", [tf.raw_ops.If, tf.raw_ops.StatelessIf])
def test_if_takes_conditions_of_any_kind(op):
    first = traced(lambda x, y: [x, tf.reverse(y, [0])], tf.int32, tf.int32)
    second = traced(lambda x, y: [tf.concat([y, y], 0), x], tf.int32, tf.int32)

    def choose(condition, x, y):
        return op(
            cond=condition, input=[x, y], Tout=[tf.int32] * 2, then_branch=first, else_branch=second
        )

    scalars = [True, False, 0, -3, np.uint8(2), np.int64(0), 0.0, np.nan, np.float64(0.5), "", "0"]
    for condition in [*scalars, [False], np.zeros((2, 0))]:
        oracle.check(choose, condition, 7, np.arange(9, dtype=np.int32))


@pytest.mark.parametrize("index", [-1, 0, 1, 2, 3, 2**31 - 1])
def test_case_falls_back_on_its_last_branch(index):
    def choose(i, x):
        return tf.switch_case(i, [lambda: x, lambda: tf.tile(x, [2]), lambda: tf.constant(["c"])])

    oracle.check(choose, index, ["a", "b"], known_ranks=True)


def test_a_branch_fails_only_when_it_is_taken():
    def choose(condition, size):
        return tf.cond(condition, lambda: tf.fill([size], 1), lambda: tf.constant([2]))

    assert not isinstance(oracle.check(choose, False, -1), oracle.Failure)
    assert "Fill (node" in oracle.check(choose, True, -1).message


@pytest.mark.parametrize("turns", [0, 1, 2, 101])
def test_while_carries_its_variables(turns):
    def loop(n, numbers, words):
        return tf.while_loop(
            lambda i, *_: i < n,
            lambda i, a, b, grown, same: [i + 1, b, a * 3 + b, tf.concat([grown, same], 0), same],
            [0, numbers, numbers, words, words],
            [tf.TensorShape(None)] * 5,
        )

    oracle.check(loop, turns, np.arange(40), ["a", "a rather longer word"])


def test_while_does_not_write_over_what_it_was_given():
    def loop(x):
        return x, tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y + y * 2), [0, x])

    oracle.check(loop, np.arange(100))


def test_nested_loops_and_a_failure_within():
    def loops(limit, x):
        def inner(j, total):
            with tf.control_dependencies([tf.Assert(j < limit, ["too far:", j])]):
                return j + 1, total + x

        def outer(i, total):
            return i + 1, tf.while_loop(lambda j, _: j < i, inner, [0, total])[1]

        return tf.while_loop(lambda i, _: i < 6, outer, [0, x])

    oracle.check(loops, 9, np.arange(30))
    assert "assertion failed: [too far:] [3]" in oracle.check(loops, 3, np.arange(30)).message


@pytest.mark.parametrize("summarize", [-1, 1, 3, 4, 6, 100])
def test_assert_has_tensorflows_message(summarize):
    data = [
        np.arange(12).reshape(2, 2, 3),
        np.arange(6, dtype=np.uint8).reshape(2, 3),
        np.zeros((0, 2)),
        "é\n\x01'",
        ["a", "b"],
        [1.5, 1e-9, 1e20, 0.123456789],
        np.float64(0.1) + 0.2,
        np.float16(0.1),
        np.uint64(2**64 - 1),
        True,
    ]

    def check(condition, *values):
        return tf.raw_ops.Assert(condition=condition, data=values, summarize=summarize)

    with pytest.raises(tf.errors.InvalidArgumentError) as theirs:
        check(False, *map(tf.constant, data))
    message = oracle.check(check, False, *data).message
    assert message[message.index("assertion failed") :] + " [Op:" in theirs.value.message
    assert oracle.check(check, True, *data) == []


def test_assert_wants_a_scalar_and_keeps_its_message_short():
    def check(condition, value):
        return tf.raw_ops.Assert(condition=condition, data=[value], summarize=-1)

    assert isinstance(oracle.check(check, [True, True], 1), oracle.Failure)
    assert len(oracle.check(check, False, np.arange(5000)).message) < 5000


@pytest.mark.parametrize("shape", [None, [], [2, 3], [None, 3], [None, 2], [None]])
def test_ensure_shape(shape):
    oracle.check(lambda x: tf.ensure_shape(x, shape), np.ones((2, 3)))
