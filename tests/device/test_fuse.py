"""Fused chains of elementwise ops give the bits and the errors of the separate ops."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle

MEAN, DEVIATION = np.float32([123.68, 116.78, 103.94]), np.float32([58.39, 57.12, 57.38])

# Each step takes the result of the one before, and the function's argument.
CHAINS = {
    "normalise": (np.float32, [lambda v, _: v - MEAN, lambda v, _: v / DEVIATION]),
    "scale": (
        np.uint8,
        [lambda v, _: tf.cast(v, tf.float32), lambda v, _: v / 255, lambda v, _: v - 0.5],
    ),
    "narrow": (np.float64, [lambda v, _: v * v, lambda v, _: tf.cast(v, tf.uint8)]),
    "halves": (np.float16, [lambda v, _: v * 0.1, lambda v, x: v + x, lambda v, _: tf.exp(v)]),
    "choose": (np.float32, [lambda v, _: v > 0, lambda v, x: tf.where(v, x, 0.0)]),
    "strings": (oracle.STRING, [lambda v, _: v + "", lambda v, x: v == x, lambda v, _: ~v]),
    "choose_strings": (np.int32, [lambda v, _: v > 0, lambda v, _: tf.where(v, "yes", "no")]),
    "buckets": (np.int64, [lambda v, _: v * 31, lambda v, _: v % 1000, lambda v, _: v + 1]),
    "widening": (np.float32, [lambda v, _: -v, lambda v, _: v + np.ones([2, 1, 1, 1], "f")]),
    "from_a_scalar": (
        np.float32,
        [lambda v, _: tf.reduce_sum(v) * 2, lambda v, x: v * x, lambda v, _: v - MEAN],
    ),
    "many_inputs": (np.float32, [lambda v, x: v - x, lambda v, _: v * 1.5] * 10),
    "many_steps": (np.float32, [lambda v, _: tf.abs(v), lambda v, _: tf.math.log1p(v)] * 10),
}


def every_value(steps, x):
    values = [x]
    for step in steps:
        values.append(step(values[-1], x))
    return values


@pytest.mark.parametrize("shape", [[], [3], [0, 3], [5, 3], [37, 41, 3]], ids=str)
@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_gives_the_bits_of_its_steps(name, shape):
    dtype, steps = CHAINS[name]
    x = oracle.random_array(np.random.default_rng(3), dtype, shape)
    (fused,) = oracle.run(lambda x: every_value(steps, x)[-1], x)
    separate = oracle.run(lambda x: every_value(steps, x), x)[-1]
    oracle.assert_same(fused, separate)


def test_normalising_an_image_matches_tensorflow():
    image = oracle.random_array(np.random.default_rng(3), np.uint8, [224, 224, 3])
    oracle.check(lambda x: (tf.cast(x, tf.float32) - MEAN) / DEVIATION, image, runs=2)


def test_a_chain_may_overwrite_an_input_that_it_reads_late():
    def fn(x):
        own = tf.cumsum(x)
        return (own * 3 + 1) * own

    oracle.check(fn, np.arange(5000))


def divide_twice(x, first, second):
    return tf.math.floormod(tf.math.floordiv(x, first, name="one"), second, name="two")


@pytest.mark.parametrize("size", [2, 5000])
def test_the_first_step_that_fails_is_named(size):
    x, ones = np.arange(size), np.ones(size, np.int64)
    late_zero = x[::-1].copy()
    for first, second, node in (
        (late_zero, x, "FloorDiv (node 'one')"),
        (ones, late_zero, "FloorMod (node 'two')"),
        (late_zero, ones[:0], "FloorDiv (node 'one')"),
        (ones, ones[:0], "FloorMod (node 'two')"),
    ):
        failure = oracle.check(divide_twice, x, first, second)
        assert failure.message.startswith(node)
        assert failure.message.count("(node") == 1


def test_a_chain_of_scalars_names_the_step_that_fails():
    assert "node 'two'" in oracle.check(divide_twice, 7, 1, 0).message


@pytest.mark.parametrize("size", [(), 2, 5000], ids=str)
@pytest.mark.parametrize(
    ("op", "dtypes", "complaint"),
    [
        ("Sub", [np.int64, np.int8], "int64 and int8"),
        ("LogicalAnd", [np.int64, np.int64], "cannot be int64"),
        ("SelectV2", [np.int64, np.int8, np.int8], "the condition cannot be int64"),
    ],
)
def test_dtypes_that_a_graph_gets_wrong_are_refused(op, dtypes, complaint, size):
    graph = tf.compat.v1.GraphDef()
    function = graph.library.function.add()
    function.signature.name = "wrong"
    names = [f"x{i}" for i in range(len(dtypes))]
    for name, dtype in zip(names, dtypes, strict=True):
        function.signature.input_arg.add(name=name, type=tf.as_dtype(dtype).as_datatype_enum)
    function.signature.output_arg.add(name="y", type=tf.int64.as_datatype_enum)
    function.node_def.add(name="first", op="Neg", input=names[:1])
    function.node_def.add(name="second", op=op, input=["first:y:0", *names[1:]])
    function.ret["y"] = "second:z:0"
    (failure,) = oracle.run_graph(graph, "wrong", [np.ones(size, dtype) for dtype in dtypes])
    assert failure.message.startswith(f"{op} (node 'second')")
    assert complaint in failure.message
