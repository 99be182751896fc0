"""Pipelines whose records are the numbers from 0 up, so that each can be accounted for."""

import functools
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import tensorflow as tf

Dataset = tf.data.Dataset

RECORDS = 360
RECORDS_IN_A_FILE = 10
SHUFFLE_BUFFER = 100


@dataclass(frozen=True)
class Pipeline:
    """`build` gets the folder of numbered files. It is a named function, to reach the trainer."""

    build: Callable[[Path], Dataset]
    records: int = RECORDS
    records_in_a_split: int = 1
    passes: int = 1
    zipped_sources: int = 1

    def __str__(self) -> str:
        return self.build.__name__


@functools.cache
def numbered_files() -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="headrace-")
    for first in range(0, RECORDS, RECORDS_IN_A_FILE):
        lines = (f"{record}\n" for record in range(first, first + RECORDS_IN_A_FILE))
        Path(folder.name, f"{first:05}").write_text("".join(lines))
    return folder


def counting(_: Path) -> Dataset:
    return Dataset.range(RECORDS)


def files(folder: Path) -> Dataset:
    paths = Dataset.from_tensor_slices(sorted(map(str, folder.iterdir())))
    lines = paths.interleave(tf.data.TextLineDataset, cycle_length=3, num_parallel_calls=3)
    return lines.map(lambda line: tf.strings.to_number(line, tf.int64)).shuffle(20).batch(4)


def repeated(_: Path) -> Dataset:
    return Dataset.range(RECORDS // 6).shuffle(10).repeat(6)


def zipped(_: Path) -> Dataset:
    return Dataset.zip(Dataset.range(RECORDS // 2), Dataset.range(RECORDS // 2, RECORDS))


def enumerated(_: Path) -> Dataset:
    return Dataset.range(RECORDS).enumerate().map(lambda _, record: record)


def concatenated(_: Path) -> Dataset:
    return Dataset.range(RECORDS // 4).concatenate(Dataset.range(RECORDS // 4, RECORDS))


def shuffled(_: Path) -> Dataset:
    return Dataset.range(RECORDS).shuffle(SHUFFLE_BUFFER)


def endless(_: Path) -> Dataset:
    return Dataset.range(RECORDS // 6).repeat()


COUNTING = Pipeline(counting)
FILES = Pipeline(files, records_in_a_split=RECORDS_IN_A_FILE)
SHUFFLED = Pipeline(shuffled)
ENDLESS = Pipeline(endless, RECORDS // 6)
SHAPES = [
    COUNTING,
    FILES,
    Pipeline(repeated, RECORDS // 6, passes=6),
    Pipeline(zipped, zipped_sources=2),
    Pipeline(enumerated),
    Pipeline(concatenated),
]
