"""Caches in files, and Dataset.snapshot: later passes read what the first one has written."""

import pytest
import tensorflow as tf

from tests.support.client import DYNAMIC, distribute, numbers
from tests.support.daemons import Cluster, wait_until

Dataset = tf.data.Dataset
COUNT = 300
STORES = {"cache": lambda dataset, path: dataset.cache(path), "snapshot": Dataset.snapshot}


@pytest.fixture
def source(tmp_path):
    """A file of the numbers up to COUNT. Once it is gone, only a stored copy can give them."""
    path = tmp_path / "source"
    path.write_text("".join(f"{number}\n" for number in range(COUNT)))
    return path


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "stored").mkdir()
    return tmp_path / "stored"


def read(source):
    lines = tf.data.TextLineDataset(str(source))
    return lines.map(lambda line: tf.strings.to_number(line, tf.int64))


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("store", STORES)
def test_a_later_job_reads_the_copy(cluster, source, folder, store):
    stored = distribute(STORES[store](read(source), f"{folder}/x").batch(64), cluster.target)
    assert numbers(stored) == list(range(COUNT))
    source.unlink()
    assert numbers(stored) == list(range(COUNT))


@pytest.mark.parametrize("store", STORES)
def test_a_pass_that_is_left_early_leaves_nothing(cluster, source, folder, store):
    stored = STORES[store](read(source), f"{folder}/x")
    assert numbers(distribute(stored.take(5), cluster.target)) == list(range(5))
    wait_until(lambda: not files_in(folder), "the draft to be removed")


@pytest.mark.parametrize("store", STORES)
def test_a_damaged_copy_is_an_error(cluster, source, folder, store):
    stored = distribute(STORES[store](read(source), f"{folder}/x").batch(64), cluster.target)
    numbers(stored)
    largest = max(files_in(folder), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-3])
    with pytest.raises(tf.errors.DataLossError):
        numbers(stored)


@pytest.mark.parametrize("store", STORES)
def test_no_share_is_taken_for_the_whole(folder, store):
    stored = STORES[store](Dataset.range(3000), f"{folder}/x").repeat(2).batch(50)
    with Cluster(workers=2) as pair:
        assert sorted(numbers(distribute(stored, pair.target, DYNAMIC))) == sorted(
            2 * list(range(3000))
        )
    assert not files_in(folder)


def test_a_cache_holds_what_was_drawn(check, folder):
    names = iter("abcd")

    def build():
        noise = Dataset.range(9).map(lambda x: (tf.random.uniform([x], seed=5), tf.as_string(x)))
        return noise.cache(f"{folder}/{next(names)}").repeat(3)

    check(build)
    check(build, mode=DYNAMIC)


def test_a_cache_needs_its_folder(cluster, folder):
    dataset = Dataset.range(3).cache(f"{folder}/missing/x")
    for reader in (dataset, distribute(dataset, cluster.target)):
        with pytest.raises(tf.errors.NotFoundError, match="missing/x"):
            numbers(reader)


@pytest.mark.parametrize("compression", ["AUTO", "GZIP", None])
@pytest.mark.parametrize("writer", ["ours", "TensorFlow's"])
def test_snapshots_are_tensorflows(cluster, source, folder, compression, writer):
    local = read(source).snapshot(
        str(folder), compression, lambda shards: shards.flat_map(lambda x: x), lambda x: x % 3
    )
    remote = distribute(local.batch(64), cluster.target)
    assert numbers(remote if writer == "ours" else local.batch(64)) == list(range(COUNT))
    source.unlink()
    by_shard = sorted(range(COUNT), key=lambda number: number % 3)
    assert numbers(local.batch(64) if writer == "ours" else remote) == by_shard
