"""The string kernels."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle

SHAPES = [[], [0], [7], [3, 4], [2, 0, 2], [2, 3, 2]]


def random_text(rng, shape, pieces=("a", "B", "é", "€", "😀", " ", "\t", ",", ",,", "\n")):
    texts = ["".join(rng.choice(pieces, rng.integers(9))) for _ in range(int(np.prod(shape)))]
    return np.array([text.encode() for text in texts], oracle.STRING).reshape(shape)


@pytest.mark.parametrize("buckets", [1, 2, 3, 1_000_000, 1 << 32, (1 << 62) + 1, (1 << 63) - 1])
def test_hash_buckets(buckets):
    rng = np.random.default_rng(0)
    texts = np.array([rng.bytes(size) for size in range(300) for _ in range(3)], oracle.STRING)
    oracle.check(lambda x: tf.strings.to_hash_bucket_fast(x, buckets), texts.reshape(-1, 3))


@pytest.mark.parametrize("shape", SHAPES)
def test_kernels_that_map_each_string(shape):
    rng = np.random.default_rng(0)

    def each(x):
        lengths = [tf.strings.length(x, unit) for unit in ("BYTE", "UTF8_CHAR")]
        return lengths, tf.strings.strip(x), tf.strings.lower(x), tf.strings.upper(x)

    oracle.check(each, random_text(rng, shape))
    oracle.check(each, oracle.random_array(rng, oracle.STRING, shape))
    oracle.check(each, b"\v\f" + bytes(range(256)) + b"\r")


def test_case_is_not_changed_for_utf8():
    with pytest.raises(oracle.Failure, match="utf-8") as caught:
        oracle.run(lambda x: tf.strings.lower(x, "utf-8"), "É")
    assert caught.value.code == tf.errors.UNIMPLEMENTED
    oracle.check(lambda x: tf.strings.upper(x, "latin-1"), "a")


@pytest.mark.parametrize("unit", ["BYTE", "UTF8_CHAR"])
def test_substr(unit):
    rng = np.random.default_rng(0)

    def substr(x, position, length):
        return tf.raw_ops.Substr(input=x, pos=position, len=length, unit=unit)

    text = "aé€😀b"
    pairs = np.mgrid[-5:6, 0:8].reshape(2, -1)
    assert not isinstance(oracle.check(substr, [text], *pairs), oracle.Failure)
    for position, length in [(6, 1), (-6, 1), (11, 1), (12, 1), (-12, 1), (1, -1), (-2, -1)]:
        oracle.check(substr, text, position, length)
    for shape, other in [
        ([2, 3], [3]),
        ([3], [2, 1]),
        ([], [2]),
        ([2], [3]),
        ([0], []),
        ([1], [0]),
    ]:
        texts = np.asarray(random_text(rng, shape) + b"xyz", oracle.STRING)
        oracle.check(substr, texts, rng.integers(-3, 4, other), rng.integers(5, size=other))
    oracle.check(substr, text, [1], [1, 2])


@pytest.mark.parametrize("limit", [-1, 0, 1, 3])
def test_split(limit):
    def split(x, separator):
        return tf.raw_ops.StringSplitV2(input=x, sep=separator, maxsplit=limit)

    texts = random_text(np.random.default_rng(0), [200])
    for separator in ("", ",", ",,", " ", "é"):
        oracle.check(split, texts, separator)
    oracle.check(split, texts[:0], "")
    oracle.check(split, "a", "")
    oracle.check(split, ["a"], [""])


@pytest.mark.parametrize("shapes", [[[]], [[], []], [[], [2, 3], [2, 3]], [[0], []], [[2], [1]]])
@pytest.mark.parametrize("separator", ["", ", "])
def test_join(shapes, separator):
    rng = np.random.default_rng(0)
    parts = [random_text(rng, shape) for shape in shapes]
    oracle.check(lambda *xs: tf.strings.join(list(xs), separator), *parts)


@pytest.mark.parametrize("shape", SHAPES)
def test_reduce_join(shape):
    texts = random_text(np.random.default_rng(0), shape)
    for axes in ([], 0, [-1], [0, 1], [1, 0], [2, 0], [1, 2, 0], [0, 0]):
        oracle.check(
            lambda x, a: [
                tf.raw_ops.ReduceJoin(inputs=x, reduction_indices=a),
                tf.raw_ops.ReduceJoin(inputs=x, reduction_indices=a, keep_dims=True, separator="-"),
            ],
            texts,
            np.array(axes, np.int32),
        )


@pytest.mark.parametrize("dtype", oracle.ALL_DTYPES)
def test_as_string(dtype):
    values = oracle.random_array(np.random.default_rng(0), dtype, [8])
    styles = [{}] + [{"width": 12, "fill": fill} for fill in ("", *" +-0#")]
    if dtype not in [*oracle.INTEGERS, np.bool_]:
        styles += [{"precision": 0}, {"precision": 3, "width": 9}, {"scientific": True}]
        styles += [{"shortest": True}, {"shortest": True, "precision": 20, "fill": "#"}]
    if dtype in oracle.FLOATS:
        values[:5] = [np.nan, -np.nan, -np.inf, -0.0, 2.5]
    oracle.check(lambda x: [tf.raw_ops.AsString(input=x, **style) for style in styles], values)


@pytest.mark.parametrize(
    "style",
    [{"fill": "n"}, {"fill": "00"}, {"precision": 1}, {"shortest": True}, {"scientific": True}],
)
def test_as_string_refuses(style):
    assert isinstance(oracle.check(lambda x: tf.as_string(x, **style), 1), oracle.Failure)


@pytest.mark.parametrize("skip_empty", [False, True])
@pytest.mark.parametrize("delimiter", [b"", b",", b" ,a"])
def test_split_at_bytes(delimiter, skip_empty):
    def split(texts):
        return tf.raw_ops.StringSplit(input=texts, delimiter=delimiter, skip_empty=skip_empty)

    for shape in [[60], [0], [2, 2]]:
        oracle.check(split, random_text(np.random.default_rng(0), shape))
