"""A pipeline that cannot run says so before it reads, with everything that is missing."""

import pytest
import tensorflow as tf

from tests.fallback.library import Foreign, zeta
from tests.support.client import DYNAMIC, distribute, raises
from tests.support.daemons import Cluster

Dataset = tf.data.Dataset


@pytest.fixture(scope="module")
def native():
    with Cluster(workers=1) as running:
        yield running


def test_every_missing_op_is_named_with_the_way_out(native):
    def rarely(line):
        size = tf.strings.length(line)
        return tf.cond(size > 99, lambda: tf.math.igamma(zeta(size), 2), lambda: zeta(size))

    # Reading would fail with NOT_FOUND.
    dataset = Foreign(tf.data.TextLineDataset("/no/such/file").map(rarely))
    with raises(tf.errors.UnimplementedError, "--tensorflow-lib") as refusal:
        list(distribute(dataset, native.target, DYNAMIC))
    assert [refusal.value.message.count(op) for op in ("Zeta", "Igamma", "ChooseFastest")] == [
        1,
        1,
        1,
    ]


IN_PYTHON = {
    "py_function": lambda: Dataset.range(3).map(lambda x: tf.py_function(abs, [x], tf.int64)),
    "numpy_function": lambda: Dataset.range(3).map(lambda x: tf.numpy_function(abs, [x], tf.int64)),
    "from_generator": lambda: Dataset.from_generator(
        lambda: range(3), output_signature=tf.TensorSpec([], tf.int64)
    ),
}


@pytest.mark.parametrize("service", ["native", "cluster"])
@pytest.mark.parametrize("name", IN_PYTHON)
def test_python_callbacks_are_explained(request, name, service):
    target = request.getfixturevalue(service).target
    with raises(tf.errors.UnimplementedError, "move it after `distribute`"):
        list(distribute(IN_PYTHON[name](), target))
