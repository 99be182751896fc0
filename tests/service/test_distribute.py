"""The public client API against three real workers."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support.client import (
    DYNAMIC,
    OFF,
    assert_same_elements,
    distribute,
    numbers,
    write_numbered_files,
)
from tests.support.daemons import Cluster, Dispatcher, Worker, wait_until
from tests.support.protocol import Client

service = tf.data.experimental.service
Dataset = tf.data.Dataset


@pytest.fixture(scope="module")
def cluster():
    with Cluster(workers=3) as running:
        yield running


def test_dynamic_gives_each_element_once(cluster):
    remote = Dataset.range(5000).apply(service.distribute("distributed_epoch", cluster.target))
    assert sorted(numbers(remote.batch(1000))) == list(range(5000))


def test_dynamic_gives_each_record_once_through_shuffles_and_batches(cluster, tmp_path):
    paths = Dataset.from_tensor_slices(write_numbered_files(tmp_path, 40, 500))
    records = paths.interleave(tf.data.TFRecordDataset, 4, num_parallel_calls=tf.data.AUTOTUNE)
    dataset = records.shuffle(300).map(lambda r: tf.io.decode_raw(r, tf.int64)).batch(64)
    remote = distribute(dataset, cluster.target, DYNAMIC)
    for _ in range(2):
        assert sorted(numbers(remote)) == list(range(20_000))


def test_dynamic_gives_each_element_once_for_each_repeat(cluster):
    remote = distribute(Dataset.range(100_000).repeat(3).batch(999), cluster.target, DYNAMIC)
    assert np.bincount(numbers(remote)).tolist() == [3] * 100_000


def test_dynamic_spreads_the_work(cluster):
    # Each worker counts its own elements, so each that takes part gives one zero.
    dataset = Dataset.range(3000).enumerate().map(lambda place, _: place)
    assert numbers(distribute(dataset, cluster.target, DYNAMIC).batch(500)).count(0) == 3


def test_off_gives_each_element_once_for_each_worker(cluster):
    remote = Dataset.range(100).apply(service.distribute("parallel_epochs", cluster.target))
    assert sorted(numbers(remote)) == sorted(list(range(100)) * 3)


def test_registered_dataset(cluster):
    dataset = Dataset.range(50).map(lambda x: {"x": x, "square": x * x})
    dataset_id = service.register_dataset(cluster.target, dataset)
    remote = service.from_dataset_id(DYNAMIC, cluster.target, dataset_id)
    assert remote.element_spec == dataset.element_spec
    pairs = sorted((int(row["x"]), int(row["square"])) for row in remote)
    assert pairs == [(x, x * x) for x in range(50)]


def every_kind_of_component():
    names = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 half bfloat16 float32 double"
    grid = np.arange(18).reshape(3, 2, 3)
    columns = {name: tf.cast(grid, name) for name in [*names.split(), "complex64", "complex128"]}
    columns["strings"] = [[b"", b"\0"], [b"\xff\xfe", b"a" * 9000], [b"", b""]]
    columns["empty"] = np.zeros((3, 2, 0))
    columns["no strings"] = tf.zeros([3, 0], tf.string)
    columns["ragged"] = tf.ragged.constant([[[b"a"], []], [], [[b"b", b"c"]]])
    return Dataset.from_tensor_slices(columns)


@pytest.mark.parametrize("on_the_wire", ["none", "snappy"])
def test_every_compression(on_the_wire):
    with Cluster(workers=1, dispatcher_flags=["--compression", on_the_wire]) as cluster:
        for compression in ("AUTO", "SNAPPY", None):
            remote = distribute(every_kind_of_component(), cluster.target, compression=compression)
            assert_same_elements(remote, every_kind_of_component())


@pytest.mark.parametrize("on_the_wire", ["none", "snappy"])
def test_messages_far_above_four_mebibytes(on_the_wire):
    rows = np.random.default_rng(1).integers(256, size=(2, 40 << 20), dtype=np.uint8)
    with Cluster(workers=1, dispatcher_flags=["--compression", on_the_wire]) as cluster:
        dataset = Dataset.from_tensor_slices(rows)
        assert_same_elements(distribute(dataset, cluster.target), dataset)


@pytest.mark.parametrize("mode", [OFF, DYNAMIC])
def test_a_worker_joins_in_mid_epoch(mode):
    with Cluster(workers=1) as cluster:
        elements = iter(distribute(Dataset.range(4000).enumerate(), cluster.target, mode))
        seen = [next(elements)]
        cluster.add_worker()
        while sum(int(place) == 0 for place, _ in seen) < 2:
            seen.append(next(elements))
        values = sorted(int(value) for _, value in [*seen, *elements])
        assert values == sorted(list(range(4000)) * (2 if mode == OFF else 1))


def test_a_job_waits_for_its_first_worker():
    with Cluster(workers=0) as cluster:
        elements = iter(distribute(Dataset.range(9), cluster.target, DYNAMIC))
        cluster.add_worker(wait=False)
        assert numbers(elements) == list(range(9))


def test_a_worker_may_start_before_the_dispatcher():
    with Dispatcher() as dispatcher:
        dispatcher.kill()
        with Worker(dispatcher, wait=False) as worker:
            worker.wait_for_log("waiting for the dispatcher")
            dispatcher.restart()
            worker.wait_ready()
            assert numbers(distribute(Dataset.range(3), dispatcher.target)) == [0, 1, 2]


def test_workers_hold_their_tasks_once_an_iterator_exists_and_drop_them_after():
    with Cluster(workers=2, worker_flags=["--heartbeat-interval-ms", 20]) as cluster:

        def task_counts():
            counts = []
            for worker in cluster.workers:
                with Client(worker.address) as client:
                    counts.append(len(client.GetWorkerTasks().tasks))
            return counts

        readers = [iter(distribute(Dataset.range(5), cluster.target)) for _ in range(3)]
        assert task_counts() == [3, 3]
        assert [len(numbers(reader)) for reader in readers] == [10] * 3
        del readers
        wait_until(lambda: task_counts() == [0, 0], "the finished tasks to go")
