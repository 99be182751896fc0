"""Every source that can be split, under every op that joins or repeats sources."""

import collections
import itertools

import pytest
import tensorflow as tf

from tests.support.client import (
    DYNAMIC,
    assert_same_elements,
    distribute,
    numbers,
    raises,
    record_number,
    take,
    write_numbered_files,
)
from tests.support.services import OURS

Dataset = tf.data.Dataset
VALUES = list(range(12))

# Each gives VALUES.
SOURCES = {
    "range": lambda _: Dataset.range(12),
    "falling range": lambda _: Dataset.range(40, 4, -3).map(lambda x: (40 - x) // 3),
    "slices": lambda _: Dataset.from_tensor_slices(tf.range(12, dtype=tf.int64)),
    "list": lambda _: tf.data.experimental.from_list([tf.constant(v, tf.int64) for v in VALUES]),
    "tensor": lambda _: Dataset.from_tensors(tf.range(12, dtype=tf.int64)).unbatch(),
    "datasets": lambda _: Dataset.from_tensor_slices(
        [Dataset.range(5), Dataset.range(5, 12)]
    ).flat_map(lambda part: part),
    "files": lambda paths: tf.data.TFRecordDataset(paths).map(record_number),
    "listed files": lambda paths: (
        Dataset.list_files(paths, shuffle=False)
        .interleave(tf.data.TFRecordDataset, 2, block_length=3, num_parallel_calls=2)
        .map(record_number)
    ),
}


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return write_numbered_files(tmp_path_factory.mktemp("records"), 4, 3)


@pytest.fixture(params=SOURCES)
def source(request, paths):
    return SOURCES[request.param](paths)


def read(dataset, target):
    return numbers(distribute(dataset, target, DYNAMIC))


def test_repeat_and_concatenate(three, source):
    others = source.map(lambda x: x + 12).shuffle(5).repeat(2)
    dataset = source.repeat(2).concatenate(others).repeat(2)
    assert sorted(read(dataset, three)) == sorted(list(range(24)) * 4)


def test_zip_and_enumerate_on_one_worker(one, source):
    dataset = Dataset.zip(source, Dataset.zip(Dataset.range(99), source.repeat())).enumerate()
    assert_same_elements(distribute(dataset, one, DYNAMIC), dataset)


def test_each_worker_counts_its_own_elements(three, source):
    pairs = read(source.enumerate().map(lambda *pair: tf.stack(pair)), three)
    assert sorted(pairs[1::2]) == VALUES
    counts = collections.Counter(pairs[::2])
    assert all(3 >= counts[place] >= counts[place + 1] for place in VALUES)


def test_choose_and_sample(three, source):
    parts = [source, source.map(lambda x: x + 12)]
    choices = Dataset.range(2).repeat()
    chosen = Dataset.choose_from_datasets(parts, choices, stop_on_empty_dataset=False)
    assert sorted(read(chosen, three)) == list(range(24))
    assert sorted(read(Dataset.sample_from_datasets(parts, [0.7, 0.3]), three)) == list(range(24))


@pytest.mark.parametrize(("short", "long"), [(0, 1), (1, 0)])
def test_a_zip_of_unequal_inputs_has_all_of_the_shorter(three, short, long):
    inputs = {short: Dataset.range(100), long: Dataset.range(110)}
    dataset = Dataset.zip(inputs[0], inputs[1]).map(lambda *pair: pair[short])
    assert sorted(read(dataset, three)) == list(range(100))


def test_a_repeated_zip_loses_no_pair_between_passes(kind, three):
    if kind != OURS:
        pytest.skip("TensorFlow's servers can lose a pair when a worker overtakes another")
    pairs = Dataset.zip(Dataset.range(4), Dataset.range(4, 8)).repeat(500)
    got = read(pairs.map(lambda *pair: tf.stack(pair)).batch(50), three)
    assert collections.Counter(got) == dict.fromkeys(range(8), 500)


def test_a_zip_of_inputs_that_run_at_different_rates(three):
    rare = Dataset.range(200).filter(lambda x: x % 20 == 0)
    assert len(read(Dataset.zip(Dataset.range(200), rare).map(lambda a, _: a), three)) == 10
    often = Dataset.range(7).repeat(20)
    assert len(read(Dataset.zip(Dataset.range(60), often).map(lambda a, _: a), three)) == 60


def test_every_worker_follows_all_the_choices(three):
    parts = [Dataset.from_tensors(value).repeat() for value in (10, 20, 30)]
    choices = Dataset.from_tensor_slices(tf.constant([2, 0, 0, 1, 2], tf.int64))
    got = read(Dataset.choose_from_datasets(parts, choices), three)
    assert sorted(got) == sorted([30, 10, 10, 20, 30] * 3)


def test_samples_keep_their_weights(three):
    parts = [Dataset.from_tensors(value).repeat() for value in (0, 1)]
    dataset = Dataset.sample_from_datasets(parts, [0.8, 0.2]).batch(20)
    assert 40 < sum(take(iter(distribute(dataset, three, DYNAMIC)), 20)) < 130


def test_datasets_inside_functions_are_not_split(three):
    nested = Dataset.range(4).flat_map(lambda x: Dataset.range(3 * x, 3 * x + 3).repeat(2))
    assert sorted(read(nested, three)) == sorted(VALUES * 2)
    windows = Dataset.range(12).group_by_window(
        lambda x: x % 2, lambda _, window: Dataset.zip(window, Dataset.range(5)), window_size=3
    )
    assert sorted(read(windows.map(lambda x, _: x), three)) == VALUES


def test_random_numbers_are_not_split(three):
    dataset = Dataset.random(seed=3).take(4)
    assert sorted(read(dataset, three)) == sorted(numbers(dataset) * 3)


def test_take_and_skip_count_on_one_worker(one):
    assert read(Dataset.range(20).skip(3).take(4), one) == [3, 4, 5, 6]


def test_an_endless_repeat_favours_no_element(three):
    counts = collections.Counter(
        take(iter(distribute(Dataset.range(12).repeat(), three, DYNAMIC)), 600)
    )
    assert sorted(counts) == VALUES
    assert min(counts.values()) > 25


def test_workers_that_get_nothing_in_a_pass_carry_on(start):
    service = start(3)
    elements = iter(distribute(Dataset.range(1).repeat().enumerate(), service.target, DYNAMIC))
    beginnings = (place for place, _ in elements if place == 0)
    assert len(list(itertools.islice(beginnings, 3))) == 3
    service.add_worker()
    assert next(beginnings) == 0


@pytest.mark.parametrize("count", [0, 1, 3])
def test_an_empty_source(three, count):
    assert read(Dataset.range(0).repeat(count), three) == []


def test_sources_that_cannot_be_split(one, three, tmp_path):
    (tmp_path / "table").write_text("1\n2\n")
    Dataset.range(3).save(str(tmp_path / "saved"))
    for dataset in (
        tf.data.experimental.CsvDataset(str(tmp_path / "table"), [tf.int64]),
        Dataset.load(str(tmp_path / "saved")),
        distribute(Dataset.range(3), three),
    ):
        with raises(tf.errors.UnimplementedError, "Cannot create split providers for dataset of"):
            read(dataset, one)


def test_a_local_snapshot_is_passed_by_where_tensorflow_refuses_it(kind, one, tmp_path):
    dataset = Dataset.range(3).snapshot(str(tmp_path / "snapshot"))
    if kind == OURS:
        assert numbers(distribute(dataset, one, DYNAMIC)) == [0, 1, 2]
        assert not (tmp_path / "snapshot").exists()
    else:
        with raises(tf.errors.UnimplementedError, "Splitting is not implemented for snapshot"):
            read(dataset, one)
