"""The benchmark's six pipelines give TensorFlow's values on three workers."""

import functools
import itertools
from collections import Counter
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import files
import workloads
from tests.support.client import DYNAMIC, OFF, assert_same_elements, collect, distribute
from tests.support.daemons import Cluster

# log1p may differ from TensorFlow's in the last places; all else is the same to the bit.
TOLERANCE = {"clicks": 1e-6, "clicks_tsv": 1e-6}
BATCHES = {"imagenet": 3, "clicks": 9, "clicks_tsv": 9, "tokens": 30, "tiny": 500, "bulk": 3}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workloads")
    with mock.patch.object(files, "SHARDS", 5):
        files.ensure(folder, seed=2)
    return folder


@pytest.fixture(scope="module")
def cluster():
    with Cluster(workers=3) as running:
        yield running


def seeded(name, data, calls):
    """The global seed reaches every random op but the crop, which wants its own."""
    tf.random.set_seed(11)
    crop = functools.partial(tf.image.sample_distorted_bounding_box, seed=12)
    with mock.patch.object(tf.image, "sample_distorted_bounding_box", crop):
        dataset = workloads.WORKLOADS[name].build(data, calls)
    tf.random.set_seed(None)
    return dataset


# In a parallel map, seeded random ops draw in any order, in TensorFlow too.
CASES = [
    case
    for case in itertools.product(workloads.WORKLOADS, [None, tf.data.AUTOTUNE])
    if case != ("imagenet", tf.data.AUTOTUNE)
]


@pytest.mark.parametrize(("name", "calls"), CASES)
def test_each_worker_gives_tensorflows_values(cluster, data, name, calls):
    def build():
        return seeded(name, data, calls).take(BATCHES[name]).enumerate()

    received = sorted(distribute(build(), cluster.target, OFF), key=lambda batch: int(batch[0]))
    expected = [batch for batch in build() for _ in cluster.workers]
    assert_same_elements(received, expected, TOLERANCE.get(name, 0))


def test_parallel_imagenet_has_the_same_labels_and_like_pixels(cluster, data):
    def build():
        return seeded("imagenet", data, tf.data.AUTOTUNE).take(3).enumerate()

    received = sorted(distribute(build(), cluster.target, OFF), key=lambda batch: int(batch[0]))
    for (_, (images, labels)), (_, (their_images, their_labels)) in zip(
        received[::3], build(), strict=True
    ):
        np.testing.assert_array_equal(labels, their_labels)
        assert images.shape == their_images.shape
        means, their_means = (np.mean(x, axis=(1, 2)).ravel() for x in (images, their_images))
        assert np.corrcoef(means, their_means)[0, 1] > 0.6


@pytest.mark.parametrize("name", ["clicks", "clicks_tsv", "bulk"])
def test_dynamic_gives_each_row_of_one_pass_once(cluster, data, name):
    # Every file fills whole batches, so no worker has a remainder to drop.
    with mock.patch.object(tf.data.Dataset, "repeat", lambda files: files):
        dataset = workloads.WORKLOADS[name].build(data, tf.data.AUTOTUNE)

    def rows(batches):
        elements, error = collect(batches)
        assert not error
        exact_component = 0 if name == "bulk" else 1
        return Counter(row.tobytes() for element in elements for row in element[exact_component])

    expected = rows(dataset)
    assert expected
    assert rows(distribute(dataset, cluster.target, DYNAMIC)) == expected
