"""A service's dataset as the source of a pipeline that a service runs."""

import pytest
import tensorflow as tf
from tensorflow.python.data.experimental.ops import compression_ops, data_service_ops, testing

from tests.support.client import DYNAMIC, OFF, assert_same_elements, distribute, numbers
from tests.support.daemons import Cluster, wait_until
from tests.support.services import OURS, STOCK, Service
from tests.worker.test_datasets import fail_at

Dataset = tf.data.Dataset


def assorted():
    return Dataset.range(20).map(
        lambda n: {
            "flag": n % 2 == 0,
            "numbers": tf.range(n),
            "words": tf.strings.as_string(tf.range(n % 3) * 1000),
            "ragged": tf.RaggedTensor.from_row_lengths(tf.range(n), [0, n]),
        }
    )


@pytest.fixture(scope="module")
def one_thread():
    with Cluster(workers=1, worker_flags=["--threads", 1]) as running:
        yield running


@pytest.mark.parametrize("compression", [None, "AUTO"])
def test_from_tensorflows_servers(cluster, compression):
    with Service(STOCK) as first:
        inner = distribute(assorted(), first.target, compression=compression)
        assert_same_elements(distribute(inner, cluster.target), assorted())


def test_from_its_own_cluster_on_one_thread(one_thread):
    inner = distribute(assorted(), one_thread.target, DYNAMIC).repeat(2)
    assert_same_elements(distribute(inner, one_thread.target), assorted().repeat(2))


def test_all_workers_are_read_and_a_named_job_is_shared():
    with Cluster(workers=2, dispatcher_flags=["--compression", "snappy"]) as pair:
        inner = distribute(Dataset.range(500), pair.target, job_name="shared")
        given = numbers(distribute(inner.batch(7), pair.target))
    assert sorted(given) == sorted(2 * list(range(500)))


def test_within_a_function(cluster):
    source = assorted()
    dataset_id = data_service_ops.register_dataset(cluster.target, source)
    dataset = Dataset.range(2).flat_map(
        lambda _: data_service_ops.from_dataset_id(
            OFF, cluster.target, dataset_id, source.element_spec
        )
    )
    assert_same_elements(distribute(dataset, cluster.target), source.repeat(2))


def test_a_failure_keeps_its_code(cluster):
    inner = distribute(Dataset.range(9).map(fail_at(5)), cluster.target)
    with pytest.raises(tf.errors.InvalidArgumentError, match="reading dataset"):
        numbers(distribute(inner, cluster.target))


def test_it_outlasts_a_restart_of_the_first_worker(cluster):
    with Cluster(workers=1) as first:
        inner = distribute(Dataset.range(10**9).apply(testing.sleep(1000)), first.target)
        elements = iter(distribute(inner, cluster.target))
        assert next(elements) == 0
        first.workers[0].kill()
        first.workers[0].restart()
        assert any(element == 0 for element in elements)


def test_a_pass_that_is_given_up_is_released():
    with Service(OURS, job_gc_check_interval_ms=20, job_gc_timeout_ms=20) as service:
        stuck = Dataset.range(1).concatenate(Dataset.range(1).apply(testing.sleep(10**9)))
        elements = iter(distribute(distribute(stuck, service.target), service.target))
        assert next(elements) == 0
        assert service.task_counts() == [2]
        del elements
        wait_until(lambda: service.task_counts() == [0], "both tasks to go")


@pytest.mark.parametrize(
    ("options", "mode", "message"),
    [
        ({}, DYNAMIC, "of type DataServiceDataset"),
        ({"job_name": "rounds", "consumer_index": 0, "num_consumers": 1}, OFF, "coordinated"),
    ],
)
def test_what_is_not_supported_says_so(cluster, options, mode, message):
    inner = distribute(Dataset.range(3).repeat(), cluster.target, **options)
    with pytest.raises(tf.errors.UnimplementedError, match=message):
        numbers(distribute(inner, cluster.target, mode))


def test_compression_in_a_map_is_undone(check):
    spec = assorted().element_spec
    packed = assorted().map(compression_ops.compress)
    check(lambda: packed.map(lambda element: compression_ops.uncompress(element, spec)))
