"""Jobs that nobody reads, and clients and workers that fall silent."""

import time

import pytest
import tensorflow as tf

from tests.support.client import DYNAMIC, OFF, distribute, numbers, raises, take
from tests.support.daemons import wait_until
from tests.support.services import OURS

Dataset = tf.data.Dataset
EAGER = {"job_gc_check_interval_ms": 20, "job_gc_timeout_ms": 20}
# Many rounds of collection and of heartbeats.
A_WHILE = 0.4


def wait_for_tasks(service, counts):
    wait_until(lambda: service.task_counts() == counts, f"the workers to hold {counts} tasks")


def read_a_little(service, mode=OFF, job_name="job"):
    """Leaves the job unfinished, and returns its first value."""
    remote = distribute(Dataset.range(10**6), service.target, mode, job_name=job_name)
    return take(iter(remote), 5)[0]


@pytest.mark.parametrize("job_name", [None, "job"])
def test_a_job_without_readers_is_collected_and_starts_afresh(start, job_name):
    service = start(2, **EAGER)
    for _ in range(2):
        assert read_a_little(service, job_name=job_name) == 0
        wait_for_tasks(service, [0, 0])


def test_one_reader_keeps_a_job(start):
    service = start(1, **EAGER)
    readers = [iter(distribute(Dataset.range(9), service.target, job_name=name)) for name in "abb"]
    assert service.task_counts() == [2]
    del readers[:2]
    wait_for_tasks(service, [1])
    time.sleep(A_WHILE)
    assert numbers(readers[0]) == list(range(9))


@pytest.mark.parametrize(
    ("mode", "config"),
    [
        (DYNAMIC, EAGER),
        (OFF, EAGER | {"job_gc_timeout_ms": -1}),
        (OFF, EAGER | {"job_gc_timeout_ms": 600_000}),
        (OFF, EAGER | {"job_gc_check_interval_ms": 600_000}),
    ],
    ids=["dynamic", "never", "long timeout", "rare checks"],
)
def test_a_job_that_is_kept_goes_on_where_it_was(start, mode, config):
    service = start(1, **config)
    assert read_a_little(service, mode) == 0
    time.sleep(A_WHILE)
    assert read_a_little(service, mode) >= 5


def test_dynamic_jobs_are_collected_on_request(start):
    service = start(1, gc_dynamic_sharding_jobs=True, **EAGER)
    assert read_a_little(service, DYNAMIC) == 0
    wait_for_tasks(service, [0])
    assert read_a_little(service, DYNAMIC) == 0


def test_a_silent_client_is_released(start):
    service = start(1, client_timeout_ms=50, **EAGER)
    remote = distribute(Dataset.range(10**6), service.target, task_refresh_interval_hint_ms=1000)
    with raises(tf.errors.NotFoundError, "Unknown iteration client id"):
        numbers(remote)
    wait_for_tasks(service, [0])


def test_a_clients_clock_starts_with_its_first_read(start):
    service = start(1, client_timeout_ms=1500, **EAGER)
    elements = iter(distribute(Dataset.range(9), service.target))
    time.sleep(1.6)
    assert numbers(elements) == list(range(9))


@pytest.mark.parametrize("kind", [OURS], indirect=True)
def test_a_silent_worker_is_unlisted_until_it_returns(start):
    """TensorFlow's dispatcher lists a worker for ever."""
    service = start(2, worker_timeout_ms=200, **EAGER)
    service.workers[0].kill()
    wait_until(lambda: service.worker_count() == 1, "the worker to be missed")
    service.workers[0].restart()
    wait_until(lambda: service.worker_count() == 2, "the worker to be back")


def test_a_timeout_below_the_heartbeat_interval_does_no_harm(start):
    service = start(1, worker_config={"heartbeat_interval_ms": 600_000}, worker_timeout_ms=200)
    time.sleep(A_WHILE)
    assert numbers(distribute(Dataset.range(3), service.target)) == [0, 1, 2]
