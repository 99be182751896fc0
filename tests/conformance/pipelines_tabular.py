"""Ranking, recommendation and CSV pipelines."""

from __future__ import annotations

from pathlib import Path

import tensorflow as tf
from tensorflow import Tensor

from tests.conformance.checks import Close, Exact
from tests.conformance.pipelines import AUTOTUNE, Dataset, Features, files, pipeline

UNSPLITTABLE = "a CsvDataset source has no split provider"


def _people(data: Path) -> Dataset:
    defaults = [tf.int32, "unknown", tf.string, 0.0, tf.int32]
    return tf.data.experimental.CsvDataset(files(data / "people"), defaults, header=True)


@pipeline(Close(atol=1e-6, rtol=1e-6))
def criteo_tsv(data: Path) -> Dataset:
    """DLRM on raw logs: batch the lines first, then parse 40 columns with gaps."""
    paths = Dataset.list_files(str(data / "criteo_tsv/day_*"), shuffle=False)

    @tf.function
    def parse(lines: Tensor) -> tuple[dict[str, Tensor | Features], Tensor]:
        label, *columns = tf.io.decode_csv(lines, [0] + [0.0] * 13 + [""] * 26, field_delim="\t")
        dense = tf.math.log1p(tf.nn.relu(tf.stack(columns[:13], axis=1)))
        ids = {str(i): tf.strings.to_hash_bucket_fast(c, 1000) for i, c in enumerate(columns[13:])}
        return {"dense": dense, "ids": ids}, tf.reshape(label, [-1, 1])

    def read(shard: Tensor) -> Dataset:
        lines = tf.data.TextLineDataset(paths.shard(2, shard))
        return lines.batch(16, drop_remainder=True).map(parse, AUTOTUNE)

    return Dataset.range(2).interleave(read, 2, num_parallel_calls=AUTOTUNE).prefetch(AUTOTUNE)


@pipeline(Exact())
def criteo_batched_parse(data: Path) -> Dataset:
    """GZIP records parsed a batch at a time into dense, sparse and ragged features."""
    spec = {f"dense{i}": tf.io.FixedLenFeature([], tf.float32, -1.0) for i in range(13)} | {
        "label": tf.io.FixedLenFeature([], tf.int64),
        "ids": tf.io.FixedLenFeature([2, 2], tf.int64),
        "tags": tf.io.VarLenFeature(tf.string),
        "clicks": tf.io.RaggedFeature(tf.int64),
    }
    records = tf.data.TFRecordDataset(files(data / "criteo_records"), "GZIP", num_parallel_reads=3)
    return records.batch(16).map(lambda batch: tf.io.parse_example(batch, spec), AUTOTUNE)


@pipeline(Exact())
def multi_hot_sparse_batches(data: Path) -> Dataset:
    """Sparse tensors made one example at a time, and so batched as variants."""
    spec = {"ids": tf.io.FixedLenFeature([4], tf.int64), "tags": tf.io.VarLenFeature(tf.string)}

    def parse(record: Tensor) -> Features:
        parsed = tf.io.parse_single_example(record, spec)
        return {"ids": tf.sparse.from_dense(parsed["ids"]), "tags": parsed["tags"]}

    def fill(batch: Features) -> Features:
        return batch | {"tags": tf.sparse.fill_empty_rows(batch["tags"], "none")[0]}

    records = tf.data.TFRecordDataset(files(data / "criteo_records"), "GZIP")
    return records.map(parse, AUTOTUNE).batch(8).map(fill)


@pipeline(Exact())
def make_csv_dataset(data: Path) -> Dataset:
    """The guide's CSV reader: inferred types, quoted commas, quotes and newlines."""
    return tf.data.experimental.make_csv_dataset(
        files(data / "people"),
        batch_size=16,
        label_name="label",
        num_epochs=2,
        shuffle_buffer_size=25,
        shuffle_seed=8,
        num_parallel_reads=2,
    )


@pipeline(Close(atol=1e-5), no_dynamic=UNSPLITTABLE)
def wide_and_deep_features(data: Path) -> Dataset:
    """Feature engineering: an in-memory table, buckets, a hashed cross and a z-score."""
    initializer = tf.lookup.KeyValueTensorInitializer(["Ely", "Hull", "Köln"], [1, 2, 3])
    towns = tf.lookup.StaticHashTable(initializer, default_value=0)

    def engineer(age: Tensor, job: Tensor, town: Tensor, income: Tensor, label: Tensor) -> Features:
        cross = tf.sparse.cross_hashed([job[:, None], town[:, None]], num_buckets=64)
        log_income = tf.math.log(income + 1)
        mean, variance = tf.nn.moments(log_income, [0])
        return {
            "town": tf.one_hot(towns.lookup(town), 4),
            "age": tf.raw_ops.Bucketize(input=age, boundaries=[25, 40, 65]),
            "band": tf.searchsorted([1e4, 3e4, 1e5], income),
            "job_by_town": tf.sparse.to_dense(cross),
            "income": (log_income - mean) * tf.math.rsqrt(variance + 1e-6),
            "label": tf.cast(label, tf.bool),
        }

    return _people(data).batch(20).map(engineer, AUTOTUNE)


@pipeline(Exact())
def purchase_histories(data: Path) -> Dataset:
    """ZLIB SequenceExamples with a ragged list of items for each visit."""

    def parse(records: Tensor) -> Features:
        context, steps, lengths = tf.io.parse_sequence_example(
            records,
            {"user": tf.io.FixedLenFeature([], tf.int64)},
            {
                "baskets": tf.io.RaggedFeature(tf.int64),
                "dwell": tf.io.FixedLenSequenceFeature([], tf.float32),
            },
        )
        items = steps["baskets"].merge_dims(1, 2)
        return {
            "user": context["user"],
            "baskets": steps["baskets"],
            "recent": items[:, -4:].to_tensor(-1, shape=[None, 4]),
            "dwell": steps["dwell"],
            "visits": lengths["dwell"],
        }

    return tf.data.TFRecordDataset(files(data / "histories"), "ZLIB").batch(4).map(parse)


@pipeline(Exact(), no_dynamic=UNSPLITTABLE)
def rebalance_classes(data: Path) -> Dataset:
    """The guide's rejection resampling, which estimates the class balance as it goes."""
    ages = _people(data).repeat(2).map(lambda age, job, town, income, label: age)
    return ages.rejection_resample(lambda age: age % 3, [0.1, 0.45, 0.45], seed=4).batch(16)
