"""Trains a small image classifier whose input pipeline runs on Headrace's workers.

Nothing here is particular to Headrace but the address: this is TensorFlow's own client.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import keras
import tensorflow as tf

BATCH_SIZE = 32
IMAGE_SIZE = 96
FEATURES = {
    "jpeg": tf.io.FixedLenFeature([], tf.string),
    "label": tf.io.FixedLenFeature([], tf.int64),
}


def prepare(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The usual ImageNet augmentation: a random crop and flip, then resize and normalise."""
    example = tf.io.parse_single_example(record, FEATURES)
    begin, size, _ = tf.image.sample_distorted_bounding_box(
        tf.image.extract_jpeg_shape(example["jpeg"]),
        bounding_boxes=tf.zeros([1, 0, 4]),
        area_range=(0.25, 1.0),
        use_image_if_no_bounding_boxes=True,
    )
    window = tf.stack([begin[0], begin[1], size[0], size[1]])
    image = tf.io.decode_and_crop_jpeg(example["jpeg"], window, channels=3)
    image = tf.image.resize(tf.image.random_flip_left_right(image), [IMAGE_SIZE, IMAGE_SIZE])
    image = (image - [123.68, 116.78, 103.94]) / [58.39, 57.12, 57.38]
    return image, tf.cast(example["label"], tf.int32)


def make_dataset(files: list[str], service: str) -> tf.data.Dataset:
    dataset = (
        tf.data.Dataset.from_tensor_slices(files)
        .repeat()
        .interleave(tf.data.TFRecordDataset, cycle_length=4, num_parallel_calls=tf.data.AUTOTUNE)
        .shuffle(256)
        .map(prepare, num_parallel_calls=tf.data.AUTOTUNE)
        .batch(BATCH_SIZE, drop_remainder=True)
    )
    # Everything above this line runs on the workers, which share the files among them.
    dataset = dataset.apply(
        tf.data.experimental.service.distribute(
            tf.data.experimental.service.ShardingPolicy.DYNAMIC, service
        )
    )
    return dataset.prefetch(tf.data.AUTOTUNE)


def make_model(classes: int) -> keras.Model:
    model = keras.Sequential(
        [
            keras.Input([IMAGE_SIZE, IMAGE_SIZE, 3]),
            keras.layers.Conv2D(16, 3, strides=2, activation="relu"),
            keras.layers.Conv2D(32, 3, strides=2, activation="relu"),
            keras.layers.Conv2D(32, 3, strides=2, activation="relu"),
            keras.layers.GlobalAveragePooling2D(),
            keras.layers.Dense(max(classes, 2)),
        ]
    )
    model.compile(
        optimizer=keras.optimizers.Adam(0.005),
        loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        metrics=["accuracy"],
    )
    return model


def delivery_rate(dataset: tf.data.Dataset, steps: int) -> float:
    """Images a second when no model holds the service back."""
    batches = iter(dataset)
    next(batches)
    start = time.monotonic()
    for _ in range(steps):
        next(batches)
    return steps * BATCH_SIZE / (time.monotonic() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path, help="the folder that make_records.py wrote")
    parser.add_argument("--service", default="grpc://localhost:5050", help="the dispatcher")
    parser.add_argument("--steps", type=int, default=100)
    args = parser.parse_args()
    if args.steps < 1:
        parser.error("--steps must be positive")

    # The workers open the files, and they have their own working directories.
    files = sorted(str(path) for path in args.records.resolve().glob("*.tfrecord"))
    if not files:
        sys.exit(f"There are no records in {args.records}; make_records.py writes them")
    classes = json.loads((args.records / "classes.json").read_text())
    dataset = make_dataset(files, args.service)

    model = make_model(len(classes))
    start = time.monotonic()
    result = model.fit(dataset, steps_per_epoch=args.steps, shuffle=False)
    rate = args.steps * BATCH_SIZE / (time.monotonic() - start)
    accuracy = result.history["accuracy"][-1]
    print(f"Trained for {args.steps} steps at {rate:,.0f} images/s; mean accuracy {accuracy:.0%}")
    print(
        f"Without the model, the service gives {delivery_rate(dataset, args.steps):,.0f} images/s"
    )


if __name__ == "__main__":
    main()
