"""The benchmark's six input pipelines. `calls` is AUTOTUNE, as the guides advise, or None."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

import tensorflow as tf

DENSE, SPARSE = 13, 26

Reader = Callable[[tf.Tensor], tf.data.Dataset]


class Folder(Protocol):
    """A Path, or what stands for one in a bucket."""

    def glob(self, pattern: str) -> Iterable[object]: ...


@dataclass(frozen=True)
class Workload:
    build: Callable[[Folder, int | None], tf.data.Dataset]
    examples_per_element: int


def _read(folder: Folder, pattern: str, reader: Reader, calls: int | None) -> tf.data.Dataset:
    files = sorted(str(path) for path in folder.glob(pattern))
    shards = tf.data.Dataset.from_tensor_slices(files).repeat()
    return shards.interleave(reader, cycle_length=4, num_parallel_calls=calls)


def imagenet(folder: Folder, calls: int | None) -> tf.data.Dataset:
    """ResNet training: random crop, flip, resize to 224, normalise."""
    spec = {
        "jpeg": tf.io.FixedLenFeature([], tf.string),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }

    def prepare(record: tf.Tensor) -> tuple[tf.Tensor, ...]:
        example = tf.io.parse_single_example(record, spec)
        begin, size, _ = tf.image.sample_distorted_bounding_box(
            tf.image.extract_jpeg_shape(example["jpeg"]),
            tf.zeros([1, 0, 4]),
            area_range=(0.08, 1.0),
            min_object_covered=0.1,
            use_image_if_no_bounding_boxes=True,
        )
        window = tf.stack([begin[0], begin[1], size[0], size[1]])
        image = tf.io.decode_and_crop_jpeg(example["jpeg"], window, channels=3)
        image = tf.image.resize(tf.image.random_flip_left_right(image), [224, 224])
        image = (image - [123.68, 116.78, 103.94]) / [58.39, 57.12, 57.38]
        return image, tf.cast(example["label"], tf.int32)

    records = _read(folder, "images-*", tf.data.TFRecordDataset, calls).shuffle(256)
    return records.map(prepare, num_parallel_calls=calls).batch(32, drop_remainder=True)


def clicks(folder: Folder, calls: int | None) -> tf.data.Dataset:
    """Recommendation: 40 scalar features in tf.Example records, parsed by the batch."""
    spec = {"label": tf.io.FixedLenFeature([], tf.int64)}
    spec |= {f"dense_{i}": tf.io.FixedLenFeature([], tf.float32) for i in range(DENSE)}
    spec |= {f"sparse_{i}": tf.io.FixedLenFeature([], tf.int64) for i in range(SPARSE)}

    def prepare(records: tf.Tensor) -> tuple[tf.Tensor, ...]:
        row = tf.io.parse_example(records, spec)
        dense = tf.stack([row[f"dense_{i}"] for i in range(DENSE)], axis=1)
        sparse = tf.stack([row[f"sparse_{i}"] for i in range(SPARSE)], axis=1)
        return tf.math.log1p(dense), sparse % 1_000_000, row["label"]

    batches = _read(folder, "clicks-*", tf.data.TFRecordDataset, calls).batch(
        4096, drop_remainder=True
    )
    return batches.map(prepare, num_parallel_calls=calls)


def clicks_tsv(folder: Folder, calls: int | None) -> tf.data.Dataset:
    """The same rows as tab-separated text, with hashed categories."""
    defaults = [[0]] + [[0.0]] * DENSE + [[""]] * SPARSE

    def prepare(lines: tf.Tensor) -> tuple[tf.Tensor, ...]:
        fields = tf.io.decode_csv(lines, defaults, field_delim="\t")
        dense = tf.math.log1p(tf.stack(fields[1 : 1 + DENSE], axis=1))
        sparse = tf.strings.to_hash_bucket_fast(tf.stack(fields[1 + DENSE :], axis=1), 1_000_000)
        return dense, sparse, fields[0]

    batches = _read(folder, "tsv-*", tf.data.TextLineDataset, calls).batch(
        4096, drop_remainder=True
    )
    return batches.map(prepare, num_parallel_calls=calls)


def tokens(folder: Folder, calls: int | None) -> tf.data.Dataset:
    """Language model: token lists of varying length, filtered, shifted and padded."""
    spec = {"ids": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)}

    def prepare(record: tf.Tensor) -> dict[str, tf.Tensor]:
        ids = tf.cast(tf.io.parse_single_example(record, spec)["ids"][:513], tf.int32)
        return {"inputs": ids[:-1], "targets": ids[1:]}

    rows = _read(folder, "tokens-*", tf.data.TFRecordDataset, calls).map(
        prepare, num_parallel_calls=calls
    )
    rows = rows.filter(lambda row: tf.size(row["inputs"]) >= 16).shuffle(1024)
    return rows.padded_batch(128, {"inputs": [512], "targets": [512]}, drop_remainder=True)


def tiny(folder: Folder, calls: int | None) -> tf.data.Dataset:
    """One scalar for each request: the cost of the protocol itself."""
    return tf.data.Dataset.range(1 << 40).map(lambda x: x * 2)


def bulk(folder: Folder, calls: int | None) -> tf.data.Dataset:
    """Stored float features in 8 MiB batches: the cost of moving bytes."""
    records = _read(
        folder, "raw-*", lambda name: tf.data.FixedLengthRecordDataset(name, 1 << 17), calls
    )
    rows = records.map(
        lambda record: tf.io.decode_raw(record, tf.float32), num_parallel_calls=calls
    )
    return rows.batch(64, drop_remainder=True)


WORKLOADS = {
    "imagenet": Workload(imagenet, 32),
    "clicks": Workload(clicks, 4096),
    "clicks_tsv": Workload(clicks_tsv, 4096),
    "tokens": Workload(tokens, 128),
    "tiny": Workload(tiny, 1),
    "bulk": Workload(bulk, 64),
}
