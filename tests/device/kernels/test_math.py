"""Elementwise ops, casts and reductions against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle
from tests.device.cases import EPSILON, apply, each_op, name_of
from tests.device.oracle import COMPLEX, FLOATS, INTEGERS, NUMBERS, REALS, SIGNED, STRING

ops = tf.raw_ops
INEXACT = FLOATS + COMPLEX
WIDE = [np.int32, np.int64, np.float32, np.float64]
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -2.5, 6.0, 1000.0]

# For each op, the dtypes that TensorFlow has kernels for.
EXACT_BINARY = {
    **dict.fromkeys(["AddV2", "Sub", "Mul", "Div", "FloorDiv", "FloorMod", "TruncateDiv"], REALS),
    **dict.fromkeys(["Maximum", "Minimum", "Less", "LessEqual", "Greater", "GreaterEqual"], REALS),
    **dict.fromkeys(["Equal", "NotEqual"], oracle.ALL_DTYPES),
    **dict.fromkeys(["RealDiv", "DivNoNan", "MulNoNan"], FLOATS),
    **dict.fromkeys(["Mod", "TruncateMod", "SquaredDifference"], WIDE),
    **dict.fromkeys(["BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"], INTEGERS),
    **dict.fromkeys(["LogicalAnd", "LogicalOr"], (np.bool_,)),
    "Add": [*WIDE, STRING],
}
EXACT_UNARY = {
    **dict.fromkeys(["Neg", "Abs", "Sign"], SIGNED + FLOATS),
    **dict.fromkeys(["Square", "Relu", "Relu6"], REALS),
    **dict.fromkeys(["Floor", "Ceil", "IsNan", "IsInf", "IsFinite"], FLOATS),
    "Round": [np.int32, np.int64, *FLOATS],
    "Rint": [np.float32, np.float64],
    "Invert": INTEGERS,
    "LogicalNot": [np.bool_],
}
ROUNDED_UNARY = ["Sqrt", "Rsqrt", "Reciprocal", "Exp", "Expm1", "Log", "Log1p"]
ROUNDED_UNARY += ["Sin", "Cos", "Tan", "Tanh", "Sigmoid"]


def taking(dtype, table):
    return [name for name, dtypes in table.items() if dtype in dtypes]


def nonzero(values):
    return np.where(values == 0, 1, values).astype(values.dtype)


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.mark.parametrize("dtype", oracle.ALL_DTYPES, ids=name_of)
def test_exact_binary_ops(rng, dtype):
    x, y = (oracle.random_array(rng, dtype, [701]) for _ in range(2))
    y[:50] = x[:50]
    if dtype in INTEGERS:
        y[50:400] = rng.integers(-70, 70, 350).astype(dtype)
        x[400], y[400] = np.iinfo(dtype).min, np.array(-1).astype(dtype)
        y = nonzero(y)
    oracle.check(each_op(taking(dtype, EXACT_BINARY)), x, y)
    oracle.check(each_op(taking(dtype, EXACT_BINARY)), x[60], y[60])


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_special_floats(dtype):
    x, y = (grid.astype(dtype) for grid in np.meshgrid(SPECIAL, SPECIAL))
    oracle.check(each_op(taking(dtype, EXACT_BINARY)), x, y, atol=1e-300)
    oracle.check(each_op(taking(dtype, EXACT_UNARY)), x, atol=1e-300)
    oracle.check(each_op(["Pow"]), x, y, rtol=4 * EPSILON[dtype], atol=1e-37)
    oracle.check(each_op(ROUNDED_UNARY), x, rtol=8 * EPSILON[dtype], atol=1e-37)


@pytest.mark.parametrize("dtype", [*REALS, np.bool_], ids=name_of)
def test_exact_unary_ops(rng, dtype):
    oracle.check(each_op(taking(dtype, EXACT_UNARY)), oracle.random_array(rng, dtype, [701]))


@pytest.mark.parametrize("dtype", INEXACT, ids=name_of)
def test_rounded_ops(rng, dtype):
    x, y = ((oracle.random_array(rng, dtype, [701]) / 8).astype(dtype) for _ in range(2))
    tolerance = (64 if dtype in COMPLEX else 8) * EPSILON[dtype]
    binary = ["AddV2", "Sub", "Mul", "RealDiv", "DivNoNan", "MulNoNan", "SquaredDifference", "Pow"]
    oracle.check(each_op([*ROUNDED_UNARY, "Neg", "Sign", "Square"]), x, rtol=tolerance)
    oracle.check(each_op(binary), x, y, rtol=tolerance)


@pytest.mark.parametrize("dtype", SIGNED, ids=name_of)
def test_division_by_a_scalar(rng, dtype):
    limits = np.iinfo(dtype)
    x = oracle.random_array(rng, dtype, [1001])
    x[:7] = [limits.min, limits.min + 1, -1, 0, 1, limits.max - 1, limits.max]
    divisors = [1, 2, 3, 7, 64, 1_000_000, 2**32 + 1, 2**62, 2**62 + 1, limits.max, -1, -7]
    divisors = [dtype(divisor) for divisor in divisors if divisor <= limits.max]
    oracle.check(lambda x: [(x // divisor, x % divisor) for divisor in divisors], x)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64], ids=name_of)
def test_modulo_around_the_limit_of_doubles(rng, dtype):
    for divisor in (2, 3, 49, 1_000_000, 2**26 + 1, 2**50 + 1, 2**51 - 1, 2**51):
        for limit in (2**32, 2**51, 2**52):
            multiples = rng.integers(0, limit, 500) // divisor * divisor
            near = multiples + rng.choice([-1, 0, 1, divisor // 2], 500)
            x = np.append(near.clip(0, limit - 1), limit - 1).astype(dtype)
            (ours,) = oracle.run(each_op(["FloorMod"]), x, dtype(divisor))
            oracle.assert_same(ours, x % dtype(divisor))


@pytest.mark.parametrize("name", ["Div", "FloorDiv", "FloorMod", "Mod"])
def test_integer_division_by_zero(name):
    for divisor in (np.int64(0), np.arange(-900, 100)):
        failure = oracle.check(each_op([name]), np.arange(1000), divisor)
        assert "Integer division by zero" in failure.message
    oracle.check(each_op([name]), np.zeros([0], np.int64), np.int64(0))


@pytest.mark.parametrize("dtype", SIGNED, ids=name_of)
def test_integer_powers(rng, dtype):
    bases = oracle.random_array(rng, dtype, [100])
    oracle.check(each_op(["Pow"]), bases, np.arange(100, dtype=dtype))
    assert "negative" in oracle.check(each_op(["Pow"]), bases, dtype(-1)).message


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.int64, STRING], ids=name_of)
def test_broadcasting(rng, dtype):
    pairs = [([50, 41, 3], [3]), ([7], [999, 7]), ([5, 2000], [2000]), ([1500, 1], [1, 3])]
    pairs += [([3, 1], [3, 4001]), ([4001], []), ([0, 3], [3]), ([1, 0], [2, 1]), ([2], [3])]
    for _ in range(25):
        shape = rng.integers(1, 9, rng.integers(6))
        masks = [rng.random(len(shape)) < 0.4 for _ in range(2)]
        pairs.append(
            (np.where(masks[0], 1, shape), np.where(masks[1], 1, shape)[rng.integers(3) :])
        )
    for shapes in pairs:
        operands = [oracle.random_array(rng, dtype, shape) for shape in shapes]
        oracle.check(each_op(["Add" if dtype is STRING else "Sub"]), *operands)


def test_equality_of_shapes_that_do_not_broadcast():
    for strict in (True, False):
        for name in ("Equal", "NotEqual"):
            oracle.check(
                lambda x, y, n=name, s=strict: apply(n, x, y, incompatible_shape_error=s),
                np.int32([1, 2]),
                np.int32([1, 2, 3]),
            )


@pytest.mark.parametrize("dtype", [*NUMBERS, np.bool_], ids=name_of)
def test_casts(rng, dtype):
    x = oracle.random_array(rng, dtype, [515])
    if dtype in INEXACT:
        x = np.where(x.real < 0, -x, x).astype(dtype)
    oracle.check(lambda x: [ops.Cast(x=x, DstT=to) for to in [*NUMBERS, bool]], x)
    if dtype in REALS:
        oracle.check(lambda x: [ops.Cast(x=x, DstT=to, Truncate=True) for to in FLOATS], x)


def test_casts_out_of_range():
    """A multiple of 64 elements, as TensorFlow's last few wrap where the rest saturate."""
    values = [np.nan, np.inf, -np.inf, -1.5, 300.7, -300.7, 7e4, 3e9, -3e9, 1e10, 1e19, -1e19, 1e20]
    x = np.repeat(np.float32(values), 64)
    oracle.check(lambda x: [tf.cast(x, to) for to in [*REALS, bool]], x)


def test_casts_of_strings():
    assert isinstance(oracle.check(lambda x: ops.Cast(x=x, DstT=tf.int32), b"1"), oracle.Failure)
    assert isinstance(oracle.check(lambda x: ops.Cast(x=x, DstT=tf.string), 1), oracle.Failure)


@pytest.mark.parametrize("dtype", [np.bool_, np.float16, np.int32, np.float64, STRING], ids=name_of)
@pytest.mark.parametrize("name", ["Select", "SelectV2"])
def test_select(rng, name, dtype):
    for shapes in (
        ([], [], []),
        ([], [40, 30], [40, 30]),
        ([40], [40, 30], [40, 30]),
        ([30], [40, 30], [40, 30]),
        ([40, 30], [40, 30], [40, 30]),
        ([40, 1], [30], []),
    ):
        choices = [oracle.random_array(rng, dtype, shape) for shape in shapes[1:]]
        oracle.check(each_op([name]), oracle.random_array(rng, np.bool_, shapes[0]), *choices)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float16, np.float32], ids=name_of)
def test_clip_and_add_n(rng, dtype):
    for shapes in (([99], [], []), ([99], [99], []), ([99], [99], [99]), ([9, 2], [2], [])):
        arrays = [oracle.random_array(rng, dtype, shape) for shape in shapes]
        oracle.check(each_op(["ClipByValue"]), *arrays)
        oracle.check(lambda *terms: ops.AddN(inputs=terms), *arrays)


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_check_numerics(dtype):
    for tail, found in (([], ""), ([np.nan], "NaN"), ([np.inf, np.nan], "Inf and NaN")):
        x = np.array([1] * 4000 + tail, dtype)
        outcome = oracle.check(lambda x: tf.debugging.check_numerics(x, "input"), x)
        assert not found or f"input : Tensor had {found} values" in outcome.message


def reductions(names, axes, keep_dims=False):
    return lambda x: [apply(name, x, np.int32(axes), keep_dims=keep_dims) for name in names]


@pytest.mark.parametrize("dtype", [*NUMBERS, np.bool_], ids=name_of)
def test_reductions(rng, dtype):
    names = ["Sum", "Mean", "Prod"] + ["Min", "Max"] * (dtype in REALS)
    cases = [([5, 4, 3], [0, 2]), ([20, 3], [-1]), ([17], [0]), ([3, 1], [1]), ([3, 0], [1])]
    for shape, axes in cases:
        x = oracle.random_array(rng, dtype, shape)
        if dtype in INEXACT:
            x = (1 + x / 100).astype(dtype)
        fn = reductions(["All", "Any"] if dtype is np.bool_ else names, axes, len(shape) == 3)
        oracle.check(fn, x, rtol=16 * EPSILON.get(dtype, 0))


def test_reductions_over_random_axes(rng):
    cases = [([3000, 3], [0]), ([3000, 3], [1]), ([3, 3000], [0]), ([3, 3000], [1])]
    cases += [([2, 2], [0, -2]), ([2, 2], [2]), ([], [0]), ([], []), ([0, 3], [1])]
    for _ in range(30):
        shape = rng.integers(1, 8, rng.integers(1, 6))
        cases.append((shape, np.flatnonzero(rng.random(len(shape)) < 0.5)))
    for shape, axes in cases:
        x = oracle.random_array(rng, np.int32, shape)
        oracle.check(reductions(["Sum", "Mean", "Max"], axes), x)


def test_all_and_any_of_a_whole_tensor():
    for values in ([], [True] * 9, [False] * 9, [True] * 8 + [False]):
        oracle.check(reductions(["All", "Any"], [0]), np.array(values, bool))


def test_extremes_pass_on_nan():
    oracle.check(reductions(["Min", "Max"], [0]), np.float32([1] * 50 + [np.nan] + [2] * 50))


def test_sums_are_accurate(rng):
    x = rng.uniform(1, 2, 1_000_003).astype(np.float32)
    (total,) = oracle.run(reductions(["Sum"], [0]), x)
    assert total == np.float32(x.sum(dtype=np.float64))


@pytest.mark.parametrize("dtype", [*REALS, np.bool_], ids=name_of)
def test_arg_max_and_arg_min(rng, dtype):
    def positions(x):
        return [
            apply(name, x, axis, output_type=index)
            for name in ("ArgMax", "ArgMin")
            for axis, index in ((0, tf.int32), (1, tf.int64), (-1, tf.int64))
        ]

    oracle.check(positions, oracle.random_array(rng, dtype, [4, 30, 5]))


def test_arg_max_edges():
    for x, axis in (
        ([1, np.nan, 2], 0),
        ([np.nan] * 2, 0),
        ([], 0),
        ([[]], 0),
        ([1], 1),
        ([1], [0]),
    ):
        oracle.check(each_op(["ArgMax"]), np.float32(x), np.int32(axis))


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float16, np.float32], ids=name_of)
def test_running_totals(rng, dtype):
    def totals(x, axis):
        return [
            apply(name, x, axis, exclusive=exclusive, reverse=reverse)
            for name in ("Cumsum", "Cumprod")
            for exclusive in (False, True)
            for reverse in (False, True)
        ]

    for shape, axis in (([9], 0), ([3, 4, 5], 1), ([3, 4], -1), ([0, 2], 0), ([2], 1)):
        oracle.check(totals, oracle.random_array(rng, dtype, shape), np.int32(axis))
