"""Our workers under TensorFlow's dispatcher, and TensorFlow's under ours, beside its own kind."""

import itertools

import pytest
import tensorflow as tf

from tests.support.client import (
    DYNAMIC,
    OFF,
    assert_same_elements,
    distribute,
    numbers,
    read_in_step,
    record_number,
    take,
    write_numbered_files,
)
from tests.support.daemons import wait_until
from tests.support.services import OURS, STOCK, Service

Dataset = tf.data.Dataset
Policy = tf.data.experimental.service.ShardingPolicy


@pytest.fixture
def other(kind):
    return STOCK if kind == OURS else OURS


@pytest.fixture(scope="module")
def mixed(kind, tmp_path_factory):
    """With a work_dir, TensorFlow's dispatcher sends a file's name in place of the graph."""
    config = {"work_dir": str(tmp_path_factory.mktemp("work")), "fault_tolerant_mode": True}
    with Service(kind, workers=0, worker_addresses=["localhost"] * 2, **config) as service:
        service.add_worker(OURS)
        service.add_worker(STOCK)
        yield service.target


@pytest.mark.parametrize("compression", ["AUTO", "SNAPPY", None])
def test_both_kinds_give_the_same_elements(mixed, compression):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["1"], [9]), 0)

    def describe(x):
        text = tf.strings.as_string(x)
        return x, text, table.lookup(text), tf.ragged.range([x, 2])

    dataset = Dataset.range(6).shuffle(6, seed=1).map(describe).batch(6)
    first, second = distribute(dataset, mixed, compression=compression)
    assert_same_elements([first], [second])


def test_an_element_that_is_one_ragged_tensor(mixed):
    dataset = Dataset.from_tensors(tf.ragged.constant([[1], [2, 3]]))
    assert_same_elements(distribute(dataset, mixed), dataset.repeat(2))


def test_stock_workers_under_a_dispatcher_that_compresses():
    with Service(OURS, worker_kind=STOCK, compression="WIRE_COMPRESSION_SNAPPY") as service:
        assert numbers(distribute(Dataset.range(3), service.target)) == [0, 1, 2]


def test_both_kinds_share_the_splits(mixed):
    parts = [
        Dataset.range(100, 300, 2).repeat(2),
        Dataset.from_tensor_slices(tf.range(100, dtype=tf.int64)),
    ]
    dataset = Dataset.sample_from_datasets(parts).concatenate(Dataset.range(-1, -50, -1))
    assert sorted(numbers(distribute(dataset, mixed, DYNAMIC))) == sorted(numbers(dataset))


def test_both_kinds_go_on_through_an_endless_repeat(mixed):
    elements = iter(distribute(Dataset.range(5).repeat().enumerate(), mixed, DYNAMIC))
    milestones = (place for place, _ in elements if place == 40)
    assert numbers(itertools.islice(milestones, 2)) == [40, 40]


@pytest.mark.parametrize("policy", [Policy.FILE, Policy.DATA, Policy.FILE_OR_DATA, Policy.HINT])
def test_both_kinds_cut_the_same_shards(mixed, tmp_path, policy):
    files = Dataset.list_files(write_numbered_files(tmp_path, 5, 4), seed=3)
    if policy == Policy.HINT:
        files = files.shard(tf.data.experimental.SHARD_HINT, tf.data.experimental.SHARD_HINT)
    dataset = files.interleave(tf.data.TFRecordDataset, 2).map(record_number).batch(3)
    assert sorted(numbers(distribute(dataset, mixed, policy))) == list(range(20))


def test_coordinated_reads_take_in_a_worker_of_the_other_kind(start, other):
    service = start(1)
    steps = read_in_step(Dataset.range(10**9).repeat(), service.target, consumers=2)
    assert take(steps, 5) == list(range(10))
    service.add_worker(other)
    for first, second in map(numbers, steps):
        assert (first % 2, second) == (0, first + 1)
        if first == 0:
            break


def test_the_cache_works_on_a_worker_of_the_other_kind(start, other):
    service = start(1, other)
    for trainer_id in "ab":
        cache = tf.data.experimental.service.CrossTrainerCache(trainer_id)
        options = {"job_name": "job", "cross_trainer_cache": cache}
        elements = iter(distribute(Dataset.range(9).repeat(), service.target, **options))
        assert take(elements, 9) == list(range(9))


@pytest.mark.parametrize("mode", [OFF, DYNAMIC])
def test_a_worker_of_the_other_kind_finishes_and_drops_its_tasks(start, other, mode):
    service = start(
        1, other, job_gc_check_interval_ms=20, job_gc_timeout_ms=20, gc_dynamic_sharding_jobs=True
    )
    remote = distribute(Dataset.range(200), service.target, mode)
    assert numbers(remote) == list(range(200))
    assert take(iter(remote), 3) == [0, 1, 2]
    wait_until(lambda: service.task_counts() == [0], "the tasks to go")


def test_a_worker_is_replaced_by_the_other_kind_at_its_address(start, other):
    service = start(1)
    elements = iter(distribute(Dataset.range(500), service.target))
    assert take(elements, 5) == list(range(5))
    service.workers[0].stop()
    service.add_worker(other, port=service.workers[0].port)
    assert numbers(elements)[-500:] == list(range(500))
