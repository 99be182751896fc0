"""parse_example_dataset on one worker, against plain tf.data."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device.kernels.test_parse_example import example, feature

FEATURES = {
    "words": tf.io.VarLenFeature(tf.string),
    "id": tf.io.FixedLenFeature([], tf.int64),
    "idé'\n": tf.io.FixedLenFeature([2], tf.float32, [0.5, 1.5]),
    "Rows": tf.io.RaggedFeature(tf.int64, row_splits_dtype=tf.int32),
    "padded": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True, default_value=-1),
}


def record(number):
    entries = [(b"id", feature(tf.int64, [number]))]
    entries += [(b"words", feature(tf.string, [b"w"] * (number % 3)))]
    entries += [(key, feature(tf.int64, range(number % 4))) for key in (b"Rows", b"padded")]
    return example(entries)


def parsed(records, features):
    batches = tf.data.Dataset.from_tensor_slices(np.array(records, object)).batch(7)
    return batches.apply(tf.data.experimental.parse_example_dataset(features, 2))


@pytest.mark.parametrize("keys", [list(FEATURES), ["id"], ["words"]])
def test_features_of_every_kind(check, keys):
    check(lambda: parsed([record(n) for n in range(30)], {key: FEATURES[key] for key in keys}))


def test_a_bad_record_fails_its_batch(check):
    records = [record(n) if n != 9 else b"" for n in range(30)]
    check(lambda: parsed(records, FEATURES))
    check(lambda: parsed(records, FEATURES).ignore_errors())
