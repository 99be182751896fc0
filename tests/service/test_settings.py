"""The fields of TensorFlow's configs that no other file is about, and restarts on the old port."""

import time

import grpc
import pytest
import tensorflow as tf

from tests.support.client import DYNAMIC, OFF, distribute, numbers, raises, take
from tests.support.daemons import StartupError, free_ports, wait_until
from tests.support.protocol import Client
from tests.support.services import OURS, Service

Dataset = tf.data.Dataset


def read_three(service, **options):
    return numbers(distribute(Dataset.range(3), service.target, **options))


def advertised(service):
    """The worker's address, and its transfer servers by protocol, as clients learn them."""
    dataset_id = tf.data.experimental.service.register_dataset(service.target, Dataset.range(3))
    with Client(service.address) as client:
        job_id = client.GetOrCreateJob(dataset_id=dataset_id.numpy()).job_id
        client_id = client.GetOrCreateIteration(job_id=job_id).iteration_client_id
        (task,) = client.ClientHeartbeat(iteration_client_id=client_id).task_info
    return task.worker_address, {each.protocol: each.address for each in task.transfer_servers}


def test_ports_and_the_workers_address(start):
    dispatcher_port, port = free_ports(2)
    service = start(0, port=dispatcher_port)
    service.add_worker(port=port, worker_address="127.0.0.1:%port%")
    assert service.dispatcher.port == dispatcher_port
    assert advertised(service) == (f"127.0.0.1:{port}", {"grpc": f"127.0.0.1:{port}"})
    assert read_three(service) == [0, 1, 2]


def test_an_unknown_protocol_is_refused(start):
    with raises(StartupError, "pigeon"):
        start(0, protocol="pigeon")
    with raises(StartupError, "pigeon"):
        start(0).add_worker(protocol="pigeon")


def test_the_transfer_settings_of_tensorflows_python_api(start):
    config = {"data_transfer_protocol": "grpc", "data_transfer_address": "localhost:%dts_port%"}
    service = start(1, worker_config=config)
    assert read_three(service, data_transfer_protocol="grpc") == [0, 1, 2]
    with raises(tf.errors.NotFoundError, "pigeon"):
        read_three(service, data_transfer_protocol="pigeon")


def test_elements_may_travel_by_a_second_port():
    """TensorFlow's workers read these settings only for protocols that its wheels lack."""
    (port,) = free_ports(1)
    config = {"data_transfer_port": port, "data_transfer_address": "127.0.0.1:%dts_port%"}
    with Service(OURS, worker_config=config) as service:
        assert advertised(service) == (service.workers[0].address, {"grpc": f"127.0.0.1:{port}"})
        assert read_three(service) == [0, 1, 2]


def test_a_stopping_worker_waits_out_its_quiet_period(start):
    (worker,) = start(1, worker_config={"shutdown_quiet_period_ms": 700}).workers
    began = time.monotonic()
    worker.stop()
    assert time.monotonic() - began >= 0.7


def test_a_worker_gives_up_on_splits_after_the_dispatcher_timeout(start):
    service = start(1, worker_config={"dispatcher_timeout_ms": 300})
    elements = iter(distribute(Dataset.range(10**9).batch(10), service.target, DYNAMIC))
    next(elements)
    service.dispatcher.kill()
    with Client(service.workers[0].address) as client:
        (task,) = client.GetWorkerTasks().tasks
        with raises(grpc.RpcError, "split"):
            while True:
                client.GetElement(task_id=task.task_id)


@pytest.mark.parametrize("durable", [False, True])
def test_graphs_of_any_size_pass_through_a_work_dir(start, tmp_path, durable):
    service = start(0, work_dir=str(tmp_path / "new"), fault_tolerant_mode=durable)
    elements = iter(distribute(Dataset.from_tensors(tf.range(2_000_000)), service.target))
    service.add_worker()
    assert [int(row[-1]) for row in elements] == [1_999_999]


def test_workers_outlive_the_dispatcher(start, kind):
    service = start(1)
    elements = iter(distribute(Dataset.range(100), service.target))
    assert take(elements, 1) == [0]
    service.dispatcher.stop()
    assert take(elements, 99) == list(range(1, 100))
    service.dispatcher.restart()
    wait_until(service.worker_count, "the worker to register again")
    if kind == OURS:  # TensorFlow's gives the new task the old one's id, and so its reader too.
        assert read_three(service) == [0, 1, 2]


@pytest.mark.parametrize("mode", [OFF, DYNAMIC])
def test_a_fault_tolerant_dispatcher_restarts_in_mid_epoch(start, tmp_path, mode):
    service = start(1, work_dir=str(tmp_path), fault_tolerant_mode=True)
    remote = distribute(Dataset.range(60).repeat(2), service.target, mode)
    service.dispatcher.restart()
    elements = iter(remote)
    seen = take(elements, 40)
    # TensorFlow's dispatcher loses a split that is on its way, so let the buffers fill.
    time.sleep(0.3)
    service.dispatcher.restart()
    assert seen + numbers(elements) == list(range(60)) * 2


@pytest.mark.parametrize("same_port", [True, False])
def test_an_unsharded_job_starts_over_on_a_new_worker(start, same_port):
    service = start(1)
    elements = iter(distribute(Dataset.range(1000), service.target))
    assert take(elements, 10) == list(range(10))
    service.workers[0].stop()
    if same_port:
        service.workers[0].restart()
    else:
        service.add_worker()
    assert 0 in map(int, elements)
    assert take(elements, 5) == [1, 2, 3, 4, 5]


def test_workers_restart_before_the_first_read(start):
    service = start(2)
    elements = iter(distribute(Dataset.range(50), service.target))
    for worker in service.workers:
        worker.stop()
        worker.restart()
    assert sorted(numbers(elements)) == sorted(list(range(50)) * 2)
