"""Pipelines that fit in --memory-limit run in it, however many threads would like to work ahead."""

import psutil
import pytest
import tensorflow as tf

from tests.support.client import distribute, numbers
from tests.support.daemons import Cluster

MIB = 1 << 20
LIMIT = 96 * MIB


def peak_resident_bytes(pid):
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))


def large(mebibytes):
    return lambda x: tf.fill([mebibytes * MIB // 8], x) + 0 * x


PIPELINES = {
    "large elements": lambda: tf.data.Dataset.range(12).map(large(16), tf.data.AUTOTUNE),
    "large batches": lambda: tf.data.Dataset.range(96).map(large(2), tf.data.AUTOTUNE).batch(8),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_two_jobs_share_a_small_limit(name):
    dataset = PIPELINES[name]().prefetch(100)
    flags = ["--memory-limit", LIMIT, "--threads", 16]
    with Cluster(workers=1, worker_flags=flags) as cluster:
        pid = cluster.workers[0].pid
        idle = psutil.Process(pid).memory_info().rss
        both = tf.data.Dataset.zip(*(distribute(dataset, cluster.target) for _ in range(2)))
        sums = both.map(lambda a, b: tf.reduce_sum(a) + tf.reduce_sum(b))
        assert numbers(sums) == numbers(dataset.map(lambda a: 2 * tf.reduce_sum(a)))
        assert peak_resident_bytes(pid) - idle < LIMIT + 24 * MIB
