"""Writes the benchmark's input files, the same bytes for the same seed."""

import fcntl
import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import skimage.data
import tensorflow as tf
from PIL import Image

from workloads import DENSE, SPARSE

SHARDS = 8


def _ints(values: Iterable[int | np.integer]) -> tf.train.Feature:
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def _example(features: dict[str, tf.train.Feature]) -> bytes:
    return bytes(tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString())


def _image_record(rng: np.random.Generator, photos: list[Image.Image]) -> bytes:
    """A real photograph at about ImageNet's usual size: 500 x 375, near 100 KB."""
    size = (int(rng.integers(440, 560)), int(rng.integers(330, 420)))
    pixels = np.asarray(photos[rng.integers(len(photos))].resize(size), np.float32)
    pixels = np.clip(pixels + rng.normal(0, 3, pixels.shape), 0, 255).astype(np.uint8)
    jpeg = io.BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", quality=95, subsampling=int(rng.choice([0, 2])))
    encoded = tf.train.Feature(bytes_list=tf.train.BytesList(value=[jpeg.getvalue()]))
    return _example({"jpeg": encoded, "label": _ints([rng.integers(1000)])})


def _click(rng: np.random.Generator) -> tuple[bytes, str]:
    label, dense, sparse = (
        rng.integers(2),
        rng.geometric(0.02, DENSE),
        rng.integers(1 << 32, size=SPARSE),
    )
    features = {"label": _ints([label])}
    for i, value in enumerate(dense):
        features[f"dense_{i}"] = tf.train.Feature(float_list=tf.train.FloatList(value=[value]))
    features |= {f"sparse_{i}": _ints([value]) for i, value in enumerate(sparse)}
    cells = [str(value) for value in dense] + [f"{value:08x}" for value in sparse]
    cells = ["" if rng.random() < 0.1 else cell for cell in cells]
    return _example(features), "\t".join([str(label), *cells]) + "\n"


def _write_records(path: Path, records: Iterable[bytes]) -> None:
    with tf.io.TFRecordWriter(str(path)) as writer:
        for record in records:
            writer.write(record)


def _write_all(folder: Path, seed: int) -> None:
    rng = np.random.default_rng(seed)
    shipped = (
        skimage.data.astronaut,
        skimage.data.chelsea,
        skimage.data.coffee,
        skimage.data.rocket,
    )
    photos = [Image.fromarray(load()) for load in shipped]
    for shard in range(SHARDS):
        _write_records(folder / f"images-{shard}", (_image_record(rng, photos) for _ in range(64)))
        rows = [_click(rng) for _ in range(4096)]
        _write_records(folder / f"clicks-{shard}", (record for record, _ in rows))
        (folder / f"tsv-{shard}").write_text("".join(line for _, line in rows))
        lengths = rng.lognormal(5.2, 0.9, 2048).astype(int) + 2
        _write_records(
            folder / f"tokens-{shard}",
            (_example({"ids": _ints(rng.zipf(1.2, length) % 50_000)}) for length in lengths),
        )
        (folder / f"raw-{shard}").write_bytes(rng.standard_normal(128 << 15, np.float32).tobytes())


def ensure(folder: Path, seed: int) -> None:
    """Writes the files unless they are there. Several processes may ask at once."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            _write_all(folder, seed)
            (folder / "done").touch()
