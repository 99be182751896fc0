import pytest

from tests.fallback.library import TENSORFLOW
from tests.support.client import OFF, assert_same_elements, distribute
from tests.support.daemons import Cluster


@pytest.fixture(scope="module")
def cluster():
    with Cluster(workers=1, worker_flags=["--tensorflow-lib", TENSORFLOW]) as running:
        yield running


@pytest.fixture
def check(cluster):
    """Asserts that the worker gives what plain tf.data does. `build` makes the dataset afresh."""

    def compare(build, mode=OFF):
        assert_same_elements(distribute(build(), cluster.target, mode), build())

    return compare
