import pytest

from tests.support.client import assert_same_elements, distribute
from tests.support.daemons import Cluster


@pytest.fixture(scope="module")
def cluster():
    with Cluster(workers=1, worker_flags=["--threads", 4]) as running:
        yield running


@pytest.fixture
def check(cluster):
    """Asserts that the worker gives what plain tf.data does. `build` makes the dataset afresh."""

    def compare(build, **options):
        assert_same_elements(distribute(build(), cluster.target, **options), build())

    return compare
