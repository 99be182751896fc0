"""The installed TensorFlow, and things in it that Headrace lacks."""

import subprocess
from pathlib import Path

import psutil
import tensorflow as tf
from tensorflow.python.data.ops import dataset_ops

from tests.support.daemons import PATIENCE, Daemon, environment
from tests.support.paths import BUILD

TENSORFLOW = Path(tf.__file__).parent


def zeta(x):
    """An op that runs in TensorFlow, between native ones."""
    return tf.math.zeta(tf.cast(x, tf.float64) + 2, tf.constant(1.5, tf.float64)) * 2


class AutoSharded(dataset_ops.UnaryUnchangedStructureDataset):
    """A dataset op that runs in TensorFlow. It keeps one element in every `shards`."""

    def __init__(self, dataset, shards=1):
        self._input_dataset = dataset
        handle = tf.raw_ops.AutoShardDataset(
            input_dataset=dataset._variant_tensor,
            num_workers=shards,
            index=0,
            auto_shard_policy=tf.data.experimental.AutoShardPolicy.DATA,
            **self._flat_structure,
        )
        super().__init__(dataset, handle)


def saved_graph(dataset: tf.data.Dataset, folder: Path) -> Path:
    path = folder / "graph.pb"
    path.write_bytes(dataset._as_serialized_graph().numpy())
    return path


def children(worker: Daemon) -> list[psutil.Process]:
    return [each for each in psutil.Process(worker.pid).children() if each.status() != "zombie"]


def headrace(*words: object) -> subprocess.CompletedProcess[str]:
    command = [BUILD / "headrace", *map(str, words)]
    return subprocess.run(
        command, env=environment(), capture_output=True, text=True, timeout=PATIENCE
    )
