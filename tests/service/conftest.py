"""A test that uses one of these services runs twice: on our daemons, and on TensorFlow's."""

import uuid
from contextlib import ExitStack

import pytest

from tests.support.services import OURS, STOCK, Service


@pytest.fixture(scope="module", params=[OURS, STOCK])
def kind(request):
    return request.param


@pytest.fixture
def start(kind):
    """Starts a `Service`, which outlives the test's iterators."""
    with ExitStack() as services:
        yield lambda *args, **config: services.enter_context(Service(kind, *args, **config))


@pytest.fixture(scope="module")
def one(kind):
    """The target of a service with one worker, which a file's tests share."""
    with Service(kind, workers=1) as service:
        yield service.target


@pytest.fixture(scope="module")
def three(kind):
    """The same with three workers."""
    with Service(kind, workers=3) as service:
        yield service.target


@pytest.fixture
def name():
    """For a job or a dataset; no other test of a shared service uses it."""
    return str(uuid.uuid4())
