"""Worker tags, target_workers and the deployment mode."""

import pytest
import tensorflow as tf

from tests.support.client import DYNAMIC, distribute, numbers, raises
from tests.support.daemons import StartupError
from tests.support.services import Service

Dataset = tf.data.Dataset
DATA = tf.data.experimental.service.ShardingPolicy.DATA


@pytest.fixture(scope="module")
def target(kind):
    with Service(kind, workers=0) as service:
        for tags in (["COLOCATED"], ["other", "colocated"], ["other"]):
            service.add_worker(worker_tags=tags)
        yield service.target


@pytest.mark.parametrize(("choice", "workers"), [("AUTO", 1), ("ANY", 3)])
def test_workers_on_other_trainers_hosts_are_read_only_on_request(target, choice, workers):
    remote = distribute(Dataset.range(5), target, target_workers=choice)
    for _ in range(2):
        assert sorted(numbers(remote)) == sorted(list(range(5)) * workers)


def test_a_worker_that_is_not_read_takes_no_splits(target):
    assert numbers(distribute(Dataset.range(200), target, DYNAMIC)) == list(range(200))


def test_local_reads_need_a_worker_in_the_process(target):
    with raises(tf.errors.InvalidArgumentError, "no local worker is found"):
        numbers(distribute(Dataset.range(5), target, target_workers="LOCAL"))


def test_a_colocated_deployment_reads_static_shards_locally(start):
    service = start(1, worker_addresses=["localhost"], deployment_mode="DEPLOYMENT_MODE_COLOCATED")
    with raises(tf.errors.InvalidArgumentError, "no local worker is found"):
        numbers(distribute(Dataset.range(5), service.target, DATA))
    remote = distribute(Dataset.range(3), service.target, DATA, target_workers="ANY")
    assert numbers(remote) == [0, 1, 2]


@pytest.mark.parametrize("mode", ["DEPLOYMENT_MODE_REMOTE", "DEPLOYMENT_MODE_HYBRID"])
def test_other_deployments_read_static_shards_remotely(start, mode):
    service = start(2, worker_addresses=["localhost"] * 2, deployment_mode=mode)
    assert sorted(numbers(distribute(Dataset.range(4), service.target, DATA))) == [0, 1, 2, 3]


def test_a_tag_cannot_be_empty(start):
    with raises(StartupError, "Worker tags cannot be empty."):
        start(0).add_worker(worker_tags=["fine", ""])
