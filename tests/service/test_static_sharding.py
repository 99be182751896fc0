"""The policies FILE, DATA, FILE_OR_DATA and HINT, and the list of workers that they need."""

import pytest
import tensorflow as tf

from tests.support.client import (
    DYNAMIC,
    OFF,
    distribute,
    numbers,
    raises,
    record_number,
    write_numbered_files,
)
from tests.support.daemons import StartupError, free_ports
from tests.support.services import OURS, Service

Dataset = tf.data.Dataset
Policy = tf.data.experimental.service.ShardingPolicy
FILE, DATA, FILE_OR_DATA, HINT = Policy.FILE, Policy.DATA, Policy.FILE_OR_DATA, Policy.HINT
SHARD_HINT = tf.data.experimental.SHARD_HINT
UNREAD = {"worker_tags": ["COLOCATED"]}

# Seven files of two records. The second of three workers gets files 1 and 4.
EVERY_RECORD = list(range(14))
FILE_SHARE = [2, 3, 8, 9]


@pytest.fixture(scope="module")
def target(kind):
    """A client reads only the second of these three workers, unless it asks for ANY."""
    with Service(kind, workers=0, worker_addresses=["localhost"] * 3) as service:
        for config in (UNREAD, {}, UNREAD):
            service.add_worker(**config)
        yield service.target


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return write_numbered_files(tmp_path_factory.mktemp("records"), 7, 2)


def records(files):
    return files.flat_map(tf.data.TFRecordDataset).map(record_number)


def read(paths):
    return records(Dataset.from_tensor_slices(paths))


def with_any_option(dataset):
    options = tf.data.Options()
    options.deterministic = True
    return dataset.with_options(options)


FILE_CASES = {
    "flat_map": (read, FILE_SHARE),
    "reader": (lambda p: tf.data.TFRecordDataset(p).map(record_number), FILE_SHARE),
    "parallel reader": (
        lambda p: tf.data.TFRecordDataset(p, num_parallel_reads=2).map(record_number),
        [2, 8, 3, 9],
    ),
    "interleave": (
        lambda p: (
            Dataset.list_files(p, shuffle=False)
            .interleave(tf.data.TFRecordDataset, 4, num_parallel_calls=tf.data.AUTOTUNE)
            .map(record_number)
        ),
        [2, 8, 3, 9],
    ),
    "fixed length": (
        lambda p: tf.data.FixedLengthRecordDataset(p, 8, header_bytes=12, footer_bytes=28).map(
            record_number
        ),
        [2, 8],
    ),
    "later stages": (
        lambda p: with_any_option(read(p).filter(lambda x: x > 2).repeat(2).batch(4).prefetch(1)),
        [3, 8, 9, 3, 8, 9],
    ),
    "zip": (
        lambda p: Dataset.zip(read(p), read(p[::-1])).map(lambda a, b: 100 * a + b),
        [210, 311, 804, 905],
    ),
    "concatenate": (lambda p: read(p).concatenate(read(p[1:])), [*FILE_SHARE, 4, 5, 10, 11]),
    "assert_cardinality": (
        lambda p: read(p).apply(tf.data.experimental.assert_cardinality(14)),
        FILE_SHARE,
    ),
    "repeated files": (
        lambda p: records(Dataset.from_tensor_slices(p).repeat(2)),
        [*FILE_SHARE, 0, 1, 6, 7, 12, 13],
    ),
}


@pytest.mark.parametrize("case", FILE_CASES)
def test_files_are_dealt_out_ahead_of_their_reader(target, paths, case):
    build, share = FILE_CASES[case]
    for policy in (FILE, FILE_OR_DATA):
        assert numbers(distribute(build(paths), target, policy)) == share


def test_text_files_are_dealt_out(target, tmp_path):
    for index in range(5):
        (tmp_path / str(index)).write_text(f"{index}0\n{index}1\n")
    lines = tf.data.TextLineDataset(sorted(map(str, tmp_path.iterdir())))
    assert numbers(distribute(lines.map(tf.strings.to_number), target, FILE)) == [10, 11, 40, 41]


def test_files_are_dealt_out_before_they_are_shuffled(target, paths):
    dataset = records(Dataset.list_files(paths, shuffle=True))
    assert sorted(numbers(distribute(dataset, target, FILE))) == FILE_SHARE


@pytest.mark.parametrize("policy", [FILE, DATA, FILE_OR_DATA])
def test_the_shards_make_up_the_whole(target, paths, policy):
    remote = distribute(read(paths).batch(3), target, policy, target_workers="ANY")
    for _ in range(2):
        assert sorted(numbers(remote)) == EVERY_RECORD


@pytest.mark.parametrize("policy", [DATA, FILE_OR_DATA])
@pytest.mark.parametrize("compression", ["AUTO", None])
def test_data_is_dealt_out_after_batching(target, policy, compression):
    dataset = Dataset.range(9).batch(2).prefetch(1)
    assert numbers(distribute(dataset, target, policy, compression=compression)) == [2, 3, 8]


def test_data_ignores_files(target, paths):
    assert numbers(distribute(read(paths[:2]), target, DATA)) == [1]


@pytest.mark.parametrize("kind", [OURS], indirect=True)
def test_file_or_data_falls_back_if_any_input_has_no_files(target, paths):
    """TensorFlow shards the files and then the data too, which loses records."""
    dataset = Dataset.zip(read(paths), Dataset.range(99)).map(lambda a, b: 100 * a + b)
    assert numbers(distribute(dataset, target, FILE_OR_DATA)) == [101, 404, 707, 1010, 1313]


def test_file_needs_files(target):
    with raises(tf.errors.NotFoundError, "Found an unshardable source dataset"):
        numbers(distribute(Dataset.range(9), target, FILE))


def test_a_lone_worker_needs_no_files(start):
    service = start(1, worker_addresses=["localhost"])
    for policy in (FILE, DATA, FILE_OR_DATA):
        assert numbers(distribute(Dataset.range(3), service.target, policy)) == [0, 1, 2]


@pytest.mark.parametrize("policy", [FILE, FILE_OR_DATA, DATA, HINT])
def test_fewer_items_than_workers_fail_those_that_get_one(target, paths, policy):
    def share_of(count):
        files = Dataset.from_tensor_slices(paths[:count])
        dataset = files.shard(SHARD_HINT, SHARD_HINT) if policy == HINT else files
        return numbers(distribute(records(dataset).batch(2), target, policy))

    assert share_of(1) == []
    with raises(tf.errors.InvalidArgumentError, "not enough for the required 3 shards/workers."):
        share_of(2)


def test_no_items_at_all(target):
    assert numbers(distribute(Dataset.range(0), target, DATA, target_workers="ANY")) == []


def test_a_hint_says_where_to_shard(target, paths):
    files = Dataset.from_tensor_slices(paths)
    early = records(files.shard(SHARD_HINT, SHARD_HINT))
    late = records(files).shard(SHARD_HINT, SHARD_HINT)
    assert numbers(distribute(early, target, HINT)) == FILE_SHARE
    assert numbers(distribute(late, target, HINT)) == EVERY_RECORD[1::3]
    assert numbers(distribute(late.concatenate(early), target, HINT))[4:] == [13, *FILE_SHARE]


def test_a_shard_without_a_hint_is_left_alone(target):
    assert numbers(distribute(Dataset.range(6).shard(2, 0), target, HINT)) == [0, 2, 4]


@pytest.mark.parametrize("policy", [OFF, DYNAMIC, DATA])
def test_a_hint_needs_its_policy(target, policy):
    fragment = "service with `tf.data.experimental.service.ShardingPolicy.HINT` processing mode."
    with raises(tf.errors.FailedPreconditionError, fragment):
        numbers(distribute(Dataset.range(9).shard(SHARD_HINT, SHARD_HINT), target, policy))


def test_the_index_is_the_place_in_the_list(start):
    ports = free_ports(3)
    service = start(0, worker_addresses=[f"localhost:{port}" for port in ports])
    service.add_worker(port=ports[2])
    service.add_worker(port=ports[0], **UNREAD)
    assert numbers(distribute(Dataset.range(9), service.target, DATA)) == [2, 5, 8]


@pytest.mark.parametrize("entry", ["localhost", "localhost:%port%", "localhost:%port_name%"])
def test_a_worker_keeps_the_open_entry_that_it_took(start, entry):
    service = start(0, worker_addresses=[entry] * 2)
    service.add_worker(**UNREAD)
    service.add_worker().restart()
    assert numbers(distribute(Dataset.range(6), service.target, DATA)) == [1, 3, 5]
    with raises(StartupError, "other workers are already running at the configured host"):
        service.add_worker()


def test_a_worker_that_is_not_listed_does_not_start(start):
    service = start(0, worker_addresses=["127.0.0.1"])
    with raises(StartupError, "The worker's address is not configured"):
        service.add_worker()


def test_static_sharding_needs_the_list(start):
    service = start(1)
    fragment = f"Worker {service.workers[0].address} is not in the workers list."
    with raises(tf.errors.NotFoundError, fragment):
        numbers(distribute(Dataset.range(9), service.target, DATA))
