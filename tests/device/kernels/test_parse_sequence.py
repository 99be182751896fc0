"""The ops that parse SequenceExamples, and the forerunners of ParseExampleV2."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle
from tests.device.kernels.test_parse_example import (
    DTYPES,
    example,
    feature,
    field,
    random_values,
    strings,
)

SHAPES = [[], [3], [2, 2]]
DENSE = [(f"dense{i}", DTYPES[i % 3], SHAPES[i // 3]) for i in range(9)]
SPARSE = [(f"sparse{i}", dtype, None) for i, dtype in enumerate(DTYPES)]
RAGGED = [(f"ragged{i}", dtype, None) for i, dtype in enumerate(DTYPES)]
DENSE_KEYS, DENSE_TYPES, DENSE_SHAPES = map(list, zip(*DENSE, strict=True))
SPARSE_KEYS = [row[0] for row in SPARSE]


def steps(features):
    return b"".join(field(1, step) for step in features)


def sequence_example(context, lists):
    return example(context) + b"\x12" + example(lists)[1:]


def random_record(rng):
    def values(dtype, shape):
        count = rng.integers(4) if shape is None else int(np.prod(shape))
        if count == 0 and rng.random() < 0.5:
            return b""
        return feature(dtype, random_values(rng, dtype, count), packed=rng.random() < 0.8)

    def some():
        """Some are missing, and some come twice."""
        rows = [*DENSE, *SPARSE, *RAGGED, ("unused", tf.int64, None)]
        return [rows[i] for i in rng.integers(len(rows), size=2 * len(rows))]

    context = [(key.encode(), values(*kind)) for key, *kind in some()]
    lists = [
        (key.encode(), steps(values(*kind) for _ in range(rng.integers(5))))
        for key, *kind in some()
    ]
    return sequence_example(context, lists) + b"\x18\x01"


def defaults():
    rng = np.random.default_rng(0)
    return [
        tf.constant(random_values(rng, dtype, int(np.prod(shape))), dtype, shape)
        for _, dtype, shape in DENSE
    ]


def parse(records):
    uneven = {key: tf.io.VarLenFeature(dtype) for key, dtype, _ in SPARSE}
    for (key, dtype, _), splits in zip(RAGGED, [tf.int32, tf.int64, tf.int32], strict=True):
        uneven[key] = tf.io.RaggedFeature(dtype, row_splits_dtype=splits)
    context, lists = dict(uneven), dict(uneven)
    for (key, dtype, shape), default in zip(DENSE, defaults(), strict=True):
        context[key] = tf.io.FixedLenFeature(shape, dtype, default)
        lists[key] = tf.io.FixedLenSequenceFeature(shape, dtype, allow_missing=True)
    if records.shape.rank == 0:
        return tf.io.parse_single_sequence_example(records, context, lists)
    return tf.io.parse_sequence_example(records, context, lists)


def assert_all_parse(fn, cases, **options):
    for outcome in oracle.check_each(fn, [[strings(case)] for case in cases], **options):
        assert not isinstance(outcome, oracle.Failure)


def test_random_records():
    rng = np.random.default_rng(0)
    records = [random_record(rng) for _ in range(40)]
    assert_all_parse(parse, [records, records[:1], [b""], []], known_ranks=True)
    assert_all_parse(parse, [*records[:10], b""], known_ranks=True)


def test_older_sequence_ops():
    def options():
        return {
            "feature_list_dense_missing_assumed_empty": DENSE_KEYS,
            "context_dense_defaults": defaults(),
            "feature_list_dense_types": DENSE_TYPES,
            **{
                f"{part}_{name}": value
                for part in ("context", "feature_list")
                for name, value in [
                    ("sparse_keys", SPARSE_KEYS),
                    ("sparse_types", DTYPES),
                    ("dense_keys", DENSE_KEYS),
                    ("dense_shapes", DENSE_SHAPES),
                ]
            },
        }

    def batch(x):
        counts = {"Ncontext_sparse": 3, "Nfeature_list_sparse": 3}
        counts |= {"Ncontext_dense": 9, "Nfeature_list_dense": 9}
        names = tf.constant([], tf.string)
        return tf.raw_ops.ParseSequenceExample(
            serialized=x, debug_name=names, **counts, **options()
        )

    def single(x):
        return tf.raw_ops.ParseSingleSequenceExample(serialized=x, debug_name="it", **options())

    rng = np.random.default_rng(1)
    records = [random_record(rng) for _ in range(8)]
    assert_all_parse(batch, [records, []])
    assert_all_parse(single, records)


def test_older_example_ops():
    def options():
        keys = {"sparse_keys": SPARSE_KEYS, "dense_keys": DENSE_KEYS, "dense_defaults": defaults()}
        return {"sparse_types": DTYPES, "dense_shapes": DENSE_SHAPES, **keys}

    def batch(x):
        return tf.raw_ops.ParseExample(serialized=x, names=tf.constant([], tf.string), **options())

    def single(x):
        return tf.raw_ops.ParseSingleExample(serialized=x, num_sparse=3, **options())

    rng = np.random.default_rng(2)
    records = [random_record(rng) for _ in range(8)]
    assert_all_parse(batch, [records, []])
    assert_all_parse(single, records)


def parse_required(records):
    context = {"id": tf.io.FixedLenFeature([], tf.int64, 0)}
    lists = {"x": tf.io.FixedLenSequenceFeature([2], tf.int64), "y": tf.io.VarLenFeature(tf.string)}
    lists["z"] = tf.io.VarLenFeature(tf.float32)
    return tf.io.parse_sequence_example(records, context, lists)


PAIR = feature(tf.int64, [1, 300])
SOUND = sequence_example(
    [(b"id", feature(tf.int64, [7]))],
    [
        (b"x", steps([PAIR, feature(tf.int64, [-1, 2], packed=False)])),
        (b"y", steps([feature(tf.string, [b"ab", b""]), b""])),
        (b"z", steps([feature(tf.float32, [1, 2]), feature(tf.float32, [])])),
    ],
)


@pytest.mark.parametrize(
    ("context", "lists", "fragment"),
    [
        ([], [], "feature 'x' (a list of int64) is required"),
        ([], [(b"x", steps([PAIR, feature(tf.int64, [1])]))], "has 1 values at step 1"),
        ([], [(b"x", steps([PAIR, b""]))], "has 0 values at step 1"),
        ([], [(b"x", steps([feature(tf.float32, [1, 2])]))], "is float32, not int64"),
        ([], [(b"x", steps([PAIR]) + b"\x10\x01")], "feature 'x' is malformed"),
        ([], [(b"x", b""), (b"y", steps([field(3, b"")]))], "is int64, not string"),
        ([(b"id", b"")], [(b"x", b"")], "feature 'id' has no values"),
    ],
)
def test_errors_name_the_key_and_the_record(context, lists, fragment):
    records = strings([SOUND, sequence_example(context, lists)])
    failure = oracle.check(parse_required, records, known_ranks=True)
    assert "record 1: " in failure.message
    assert fragment in failure.message


def test_mutated_records():
    rng = np.random.default_rng(0)
    cases = [[strings([SOUND, oracle.mutate(rng, SOUND)])] for _ in range(300)]
    outcomes = oracle.check_each(parse_required, cases, known_ranks=True, may_refuse="is malformed")
    assert {isinstance(outcome, oracle.Failure) for outcome in outcomes} == {False, True}
