"""In each step, the consumers get neighbouring elements of one worker."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf
from tensorflow.python.data.experimental.ops import testing

from tests.support.client import DYNAMIC, OFF, distribute, numbers, raises, read_in_step, take
from tests.support.services import OURS

Dataset = tf.data.Dataset
CONSUMERS = 3
# A worker that is told to stop finishes the round that it has begun to answer.
GENTLE = {"shutdown_quiet_period_ms": 200}


def counted(consumers=CONSUMERS):
    """Each worker counts from 0, under either policy."""
    return (
        Dataset.range(1000)
        .repeat()
        .enumerate()
        .flat_map(lambda step, _: Dataset.range(step * consumers, (step + 1) * consumers))
    )


def step_numbers(steps):
    """Checks each step, and gives its place among those of its worker."""
    for step in steps:
        values = step.numpy().tolist()
        place = values[0] // len(values)
        assert values == list(range(place * len(values), (place + 1) * len(values)))
        yield place


def advance(places, count=15):
    return list(itertools.islice(places, count))


@pytest.mark.parametrize("mode", [OFF, DYNAMIC])
@pytest.mark.parametrize("consumers", [1, 2, 5])
def test_every_worker_is_read_in_order(three, name, mode, consumers):
    seen = []
    for place in step_numbers(read_in_step(counted(consumers), three, consumers, mode, name)):
        seen.append(place)
        assert seen.count(place) <= (seen.count(place - 1) if place > 0 else 3)
        if seen.count(8) == 3:
            break


def test_consumers_get_batches_of_one_bucket(three, name):
    lengths = Dataset.range(1, 30, output_type=tf.int32).shuffle(30).repeat().map(tf.range)
    batches = lengths.bucket_by_sequence_length(
        lambda row: tf.shape(row)[0], [10, 20, 30], [4] * 4, pad_to_bucket_boundary=True
    )
    grouped = batches.group_by_window(
        lambda batch: tf.shape(batch, tf.int64)[1], lambda _, window: window, CONSUMERS
    )
    # Steps are stacked, which fails unless their shapes agree.
    steps = advance(read_in_step(grouped, three, CONSUMERS, job_name=name), 40)
    assert {tuple(step.shape) for step in steps} == {(3, 4, 9), (3, 4, 19), (3, 4, 29)}


def test_a_slow_worker_loses_nothing_by_skipping_rounds(one, name):
    slow = counted().apply(testing.sleep(60_000))
    assert advance(step_numbers(read_in_step(slow, one, CONSUMERS, job_name=name)), 3) == [0, 1, 2]


@pytest.mark.parametrize("mode", [OFF, DYNAMIC])
def test_workers_join_on_the_way(start, mode):
    service = start(1)
    places = step_numbers(read_in_step(counted(), service.target, CONSUMERS, mode))
    assert advance(places) == list(range(15))
    for _ in range(3):
        service.add_worker()
    assert advance((place for place in places if place == 0), 3) == [0, 0, 0]
    assert 0 not in advance(places)


def test_the_first_worker_may_come_late(start):
    service = start(0)
    options = {"job_name": "job", "num_consumers": 1, "consumer_index": 0}
    elements = iter(distribute(counted(1), service.target, **options))
    service.add_worker()
    assert take(elements, 3) == [0, 1, 2]


@pytest.mark.parametrize("mode", [OFF, DYNAMIC])
def test_workers_leave_and_return_on_the_way(start, mode):
    service = start(2, worker_config=GENTLE)
    places = step_numbers(read_in_step(counted(), service.target, CONSUMERS, mode))
    advance((place for place in places if place == 0), 2)
    for worker in service.workers:
        with ThreadPoolExecutor() as pool:
            stopped = pool.submit(worker.stop)
            while not stopped.done():
                assert 0 not in advance(places, 1)
            stopped.result()
        assert 0 not in advance(places, 60)
        worker.restart()
        assert 0 in places


@pytest.mark.parametrize("kind", [OURS], indirect=True)
@pytest.mark.parametrize("same_port", [True, False])
def test_the_only_worker_is_replaced(start, same_port):
    """TensorFlow's dispatcher leaves the consumers without a task, from which few recover."""
    service = start(1, worker_config=GENTLE)
    places = step_numbers(read_in_step(counted(), service.target, CONSUMERS))
    advance(places)
    service.workers[0].stop()
    service.add_worker(port=service.workers[0].port if same_port else 0)
    assert 0 in places
    assert advance(places, 3) == [1, 2, 3]


def test_the_dispatcher_restarts_while_a_worker_joins(start, tmp_path):
    service = start(1, worker_config=GENTLE, work_dir=str(tmp_path), fault_tolerant_mode=True)
    places = step_numbers(read_in_step(counted(), service.target, CONSUMERS))
    advance(places)
    service.add_worker()
    service.dispatcher.restart()
    assert 0 in places
    service.workers[0].stop()
    assert 0 not in advance(places, 60)


def test_consumers_cannot_start_again_under_the_same_name(one, name):
    steps = read_in_step(counted(), one, CONSUMERS, job_name=name)
    advance(steps)
    with raises(tf.errors.FailedPreconditionError, "current round has already reached"):
        advance(read_in_step(counted(), one, CONSUMERS, job_name=name))


@pytest.mark.parametrize(
    ("hide_the_end", "fragment"),
    [
        (False, "input dataset has infinite cardinality, but the dataset has cardinality 7"),
        (True, "Encountered end of sequence on a round-robin read iterator"),
    ],
)
def test_the_dataset_must_be_endless(one, name, hide_the_end, fragment):
    dataset = Dataset.range(7).filter(lambda _: True) if hide_the_end else Dataset.range(7)
    with raises(tf.errors.FailedPreconditionError, fragment):
        numbers(distribute(dataset, one, job_name=name, num_consumers=1, consumer_index=0))
