"""Pipelines about tf.data itself: ordering, randomness, the wire format and errors."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from tests.conformance.checks import Exact, Fails, Multiset, Random
from tests.conformance.pipelines import AUTOTUNE, Dataset, Features, files, pipeline


@pipeline(Multiset())
def unordered_reading(data: Path) -> Dataset:
    """Tuned for throughput: any order will do, but each record comes once an epoch."""
    options = tf.data.Options()
    options.deterministic = False
    shards = Dataset.list_files(str(data / "bert/part-*")).repeat(2)
    records = shards.interleave(tf.data.TFRecordDataset, num_parallel_calls=AUTOTUNE)
    digests = records.map(lambda record: tf.fingerprint(record[None])[0], 4, deterministic=False)
    return digests.with_options(options)


@pipeline(
    Random(
        statistics={"displacement": lambda e: e["1"] - e["0"]},
        conserved=["1"],
    )
)
def unseeded_shuffle(data: Path) -> Dataset:
    """A shuffle buffer loses nothing, and moves elements as far as TensorFlow's does."""
    return Dataset.range(600).shuffle(60).enumerate()


@pipeline(
    Random(
        statistics={
            "uniform": lambda e: e["uniform"],
            "integer": lambda e: e["integer"],
            "normal": lambda e: e["normal"],
            "truncated": lambda e: e["truncated"],
            "beta": lambda e: e["beta"],
            "category": lambda e: e["category"],
            "permutation": lambda e: e["permutation"] - np.arange(64),
            "independence": lambda e: e["uniform"] * e["integer"],
        },
        ranges={"uniform": (0, 1), "integer": (-3, 3), "truncated": (-2, 2), "category": (0, 2)},
    )
)
def unseeded_noise(data: Path) -> Dataset:
    """The samplers behind augmentation, called from a parallel map."""

    def sample(_: Tensor) -> Features:
        heads, tails = tf.unstack(tf.random.gamma([2, 64], 0.8))
        return {
            "uniform": tf.random.uniform([64]),
            "integer": tf.random.uniform([64], -3, 4, tf.int32),
            "normal": tf.random.normal([64], 1.0, 2.0),
            "truncated": tf.random.truncated_normal([64]),
            "beta": heads / (heads + tails),
            "category": tf.random.categorical(tf.math.log([[0.7, 0.2, 0.1]]), 64),
            "permutation": tf.random.shuffle(tf.range(64)),
        }

    return Dataset.range(200).map(sample, AUTOTUNE)


@pipeline(Exact())
def every_dtype_and_size(data: Path) -> Dataset:
    """Every common dtype, empty tensors, binary strings and a tensor over gRPC's 4 MiB default."""
    names = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 half bfloat16 float32 double"
    grid = np.arange(18).reshape(3, 2, 3)
    columns = {name: tf.cast(grid, name) for name in [*names.split(), "complex64"]}
    columns["special"] = [[np.nan, -0.0], [np.inf, -np.inf], [3e38, 1.0]]
    columns["string"] = [[b"", b"\0"], [b"\xff\xfe", b"a" * 300], [b"", b""]]

    def add_extremes(index: Tensor, row: Features) -> Features:
        large = tf.range(tf.where(index == 1, 1_200_000, 0))
        return row | {"large": large, "no_strings": tf.zeros([2, 0], tf.string)}

    return Dataset.from_tensor_slices(columns).enumerate().map(add_extremes)


@pipeline(Exact())
def combinators(data: Path) -> Dataset:
    """The small transformations, at their edges."""
    squares = Dataset.range(3, 90, 4).map(lambda x: x * x % 10).unique()
    countdown = Dataset.range(40, -40, -7).take_while(lambda x: x > -20)
    empty = Dataset.range(5).skip(99)
    turns = Dataset.range(3).repeat(12)
    chosen = Dataset.choose_from_datasets([squares, countdown, empty], turns, False)
    tail = Dataset.random(seed=2).take(5)
    return chosen.concatenate(tail).batch(7).rebatch([3, 1])


@pipeline(Exact())
def nothing_survives_filter(data: Path) -> Dataset:
    """A job that ends without producing an element."""
    lines = tf.data.TextLineDataset(files(data / "text", "*.txt"))
    return lines.filter(lambda line: line == "no such line").batch(4)


@pipeline(Fails("DataLossError"))
def corrupt_record(data: Path) -> Dataset:
    """A record with a bad checksum stops the job."""
    return tf.data.TFRecordDataset(files(data / "corrupt"))


@pipeline(Exact())
def corrupt_record_ignored(data: Path) -> Dataset:
    """With ignore_errors, reading goes on at the next file."""
    return tf.data.TFRecordDataset(files(data / "corrupt")).ignore_errors().batch(4)


@pipeline(Fails("NotFoundError"))
def missing_shard(data: Path) -> Dataset:
    """The second of two files does not exist."""
    return tf.data.TFRecordDataset([str(data / "bert/part-0"), str(data / "bert/part-9")])


@pipeline(Fails("InvalidArgumentError"))
def failed_assertion(data: Path) -> Dataset:
    """An assertion that no output depends on must still run."""

    def validate(label: Tensor) -> Tensor:
        tf.debugging.assert_less(label, tf.constant(10, tf.int64), "label out of range")
        return label

    return Dataset.range(20).map(validate, AUTOTUNE).batch(3)
