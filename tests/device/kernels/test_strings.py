"""The string kernels."""

import time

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

    def hashes(x):
        keyed = tf.strings.to_hash_bucket_strong(x, buckets, key=[-5, 1 << 62])
        return (
            keyed,
            tf.strings.to_hash_bucket(x, buckets),
            tf.strings.to_hash_bucket_fast(x, buckets),
        )

    oracle.check(hashes, texts.reshape(-1, 3))


@pytest.mark.parametrize("dtype", [np.uint8, np.bool_, np.float16, np.complex128, oracle.STRING])
def test_fingerprint(dtype):
    rng = np.random.default_rng(0)
    shapes = [[], [0], [5], [3, 1], [2, 40], [2, 3, 2], [0, 2]]
    cases = [(oracle.random_array(rng, dtype, shape), "farmhash64") for shape in shapes]
    oracle.check_each(tf.fingerprint, [*cases, (cases[2][0], "md5")])


@pytest.mark.parametrize("shape", SHAPES)
def test_kernels_that_map_each_string(shape):
    rng = np.random.default_rng(0)

    def each(x):
        lengths = [tf.strings.length(x, unit) for unit in ("BYTE", "UTF8_CHAR")]
        return lengths, tf.strings.strip(x), tf.strings.lower(x), tf.strings.upper(x)

    oracle.check(each, random_text(rng, shape))
    oracle.check(each, oracle.random_array(rng, oracle.STRING, shape))
    oracle.check(each, b"\v\f" + bytes(range(256)) + b"\r")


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


@pytest.mark.parametrize("keeps_short", [False, True])
@pytest.mark.parametrize("padding", [-1, 0, 1, 3])
def test_ngrams(padding, keeps_short):
    def ngrams(tokens, splits):
        options = {"left_pad": "<", "right_pad": "/>", "preserve_short_sequences": keeps_short}
        return [
            tf.raw_ops.StringNGrams(
                data=tokens,
                data_splits=splits,
                separator=separator,
                ngram_widths=widths,
                pad_width=padding,
                **options,
            )
            for separator, widths in [(" ", [1, 2]), ("", [9]), ("||", [5, 3])]
        ]

    tokens = random_text(np.random.default_rng(0), [15])
    cases = [(tokens, splits) for splits in ([0, 0, 1, 3, 15], [1, 15], [0, 14], [0, 9, 8, 15])]
    oracle.check_each(ngrams, [*cases, (tokens[:0], [0, 0, 0])])


def test_segment_join():
    def join(x, ids, count):
        return tf.strings.unsorted_segment_join(x, ids, count, separator=", ")

    rng = np.random.default_rng(0)
    shapes = [([30], [30]), ([6, 4], [6]), ([2, 3, 2], [2, 3]), ([0], [0]), ([3], [2]), ([2], [])]
    cases = [(random_text(rng, shape), rng.integers(4, size=ids), 5) for shape, ids in shapes]
    cases += [(["a", "b"], np.int64(ids), 2) for ids in ([0, 2], [-1, 0])]
    oracle.check_each(join, [*cases, (["", "a", ""], np.int64([0, 0, 0]), 1)])


def test_base64():
    def both_ways(x):
        encoded = [tf.io.encode_base64(x, pad) for pad in (False, True)]
        return encoded, [tf.io.decode_base64(text) for text in encoded]

    oracle.check(both_ways, oracle.random_array(np.random.default_rng(0), oracle.STRING, [9, 9]))
    texts = ["QR", "QQ=", "Q", "QQ=A", "====", "Q===", "a+b/", "QUJD=", "QQ==QUJD", "é", "QU\nJ"]
    oracle.check_each(tf.io.decode_base64, [[text] for text in texts])


@pytest.mark.parametrize("dtype", [*oracle.REALS, oracle.STRING])
def test_format(dtype):
    def format_all(x):
        return [tf.strings.format("{} and {}.", [x, x], summarize=n) for n in (-1, 0, 1, 3)]

    rng = np.random.default_rng(0)
    oracle.check_each(format_all, [[oracle.random_array(rng, dtype, shape)] for shape in SHAPES])


@pytest.mark.parametrize(("template", "placeholder"), [("ab", ""), ("<{{}>", "{}")])
def test_placeholders(template, placeholder):
    oracle.check(
        lambda x: tf.raw_ops.StringFormat(inputs=[x], template=template, placeholder=placeholder),
        [True, False],
    )


def test_timestamp():
    before = time.time()
    first, second = (result[0] for result in oracle.run_many(tf.timestamp, runs=2))
    assert before - 1 < first < second < time.time() + 1
