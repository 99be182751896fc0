"""The installed TensorFlow, and things in it that Headrace lacks."""

import subprocess
from pathlib import Path

import psutil
import tensorflow as tf
from tensorflow.python.data.ops import dataset_ops, structured_function

from tests.support.daemons import Daemon, run

TENSORFLOW = Path(tf.__file__).parent


def zeta(x):
    """An op that runs in TensorFlow, between native ones."""
    return tf.math.zeta(tf.cast(x, tf.float64) + 2, tf.constant(1.5, tf.float64)) * 2


class Foreign(dataset_ops.UnaryUnchangedStructureDataset):
    """A dataset op that runs in TensorFlow. It negates the int64 components of each element."""

    def __init__(self, dataset):
        def negate(*components):
            negated = tuple(
                -x if isinstance(x, tf.Tensor) and x.dtype == tf.int64 else x for x in components
            )
            return negated if len(negated) > 1 else negated[0]

        self._input_dataset = dataset
        self._branch = structured_function.StructuredFunctionWrapper(
            lambda inner: inner.map(negate),
            "Foreign",
            input_structure=tf.data.DatasetSpec(dataset.element_spec),
        )
        handle = tf.raw_ops.ChooseFastestBranchDataset(
            input_dataset=dataset._variant_tensor,
            ratio_numerator=1,
            ratio_denominator=1,
            other_arguments=[],
            num_elements_per_branch=2,
            branches=[self._branch.function] * 2,
            other_arguments_lengths=[0, 0],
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
    return run("headrace", *words)
