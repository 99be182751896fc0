"""What graphs may hold besides plain stages: state, delays, checks, and other services."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.data.experimental.ops import testing

from tests.support.client import (
    DYNAMIC,
    OFF,
    assert_same_elements,
    distribute,
    numbers,
    raises,
    take,
)
from tests.support.protocol import Client
from tests.support.services import OURS

Dataset = tf.data.Dataset
lookup = tf.lookup


def int64(values):
    return tf.constant(values, tf.int64)


def from_tensors(_):
    return lookup.KeyValueTensorInitializer(int64([0, 1]), int64([10, 11]))


def from_text(folder):
    (folder / "vocabulary").write_text("10\n11\n")
    index = lookup.TextFileIndex
    path = str(folder / "vocabulary")
    return lookup.TextFileInitializer(path, tf.int64, index.LINE_NUMBER, tf.int64, index.WHOLE_LINE)


def from_dataset(_):
    return tf.data.experimental.DatasetInitializer(Dataset.range(2).map(lambda x: (x, x + 10)))


@pytest.mark.parametrize("initializer", [from_tensors, from_text, from_dataset])
@pytest.mark.parametrize("mode", [OFF, DYNAMIC])
def test_static_tables(one, tmp_path, initializer, mode):
    table = lookup.StaticHashTable(initializer(tmp_path), -1)
    dataset = Dataset.range(3).map(table.lookup).concatenate(Dataset.range(1).map(table.lookup))
    remote = distribute(dataset, one, mode)
    assert [numbers(remote), numbers(remote)] == [[10, 11, -1, 10]] * 2


def test_a_vocabulary_with_buckets_for_other_words(one):
    words = lookup.KeyValueTensorInitializer(["a", "b"], int64([0, 1]))
    table = lookup.StaticVocabularyTable(words, num_oov_buckets=50)
    dataset = Dataset.from_tensor_slices([["b", "x"], ["y", "a"]]).map(table.lookup)
    assert_same_elements(distribute(dataset, one), dataset)


@pytest.mark.parametrize("shape", [(), (2,)])
def test_a_mutable_table_comes_as_it_was_at_registration(one, shape):
    table = lookup.experimental.MutableHashTable(tf.int64, tf.int64, np.full(shape, -1))
    table.insert(int64([0]), np.full((1, *shape), 7))
    remote = distribute(Dataset.range(2).map(table.lookup), one)
    table.insert(int64([1]), np.full((1, *shape), 8))
    assert [set(np.ravel(value)) for value in remote] == [{7}, {-1}]


def test_each_task_updates_its_own_copy_of_a_variable(one):
    total = tf.Variable(100, dtype=tf.int64)
    remote = distribute(Dataset.range(4).map(total.assign_add), one)
    total.assign(0)
    assert [numbers(remote), numbers(remote)] == [[100, 101, 103, 106]] * 2
    assert total.numpy() == 0


def test_a_program_for_tensorflow_1(one, tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        table = v1.lookup.StaticHashTable(from_text(tmp_path), -1)
        old, new = (v1.Variable(int64(100), use_resource=each) for each in (False, True))
        dataset = v1.data.Dataset.range(3).map(lambda x: table.lookup(x) + old + new)
        remote = distribute(dataset.shuffle(1).repeat(2), one, DYNAMIC).batch(6)
        iterator = v1.data.make_initializable_iterator(remote)
        session.run([v1.global_variables_initializer(), v1.tables_initializer()])
        session.run(iterator.initializer)
        assert session.run(iterator.get_next()).tolist() == [210, 211, 199] * 2


@pytest.mark.parametrize(
    "convert",
    [
        lambda rows: rows.ragged_batch(2),
        lambda rows: rows.sparse_batch(2, [4]),
        lambda rows: rows.map(tf.sparse.from_dense),
    ],
)
def test_sparse_and_ragged_elements(one, convert):
    dataset = convert(Dataset.range(5).map(tf.range))
    assert_same_elements(list(distribute(dataset, one)), dataset)


def test_workers_shuffle_alike_only_with_a_seed(three):
    def orders(seed):
        return {
            tuple(row.numpy())
            for row in distribute(Dataset.range(50).shuffle(50, seed).batch(50), three)
        }

    tf.random.set_seed(None)
    assert (len(orders(7)), len(orders(None))) == (1, 3)


def test_workers_draw_different_random_numbers(three):
    tf.random.set_seed(None)
    noise = Dataset.range(4).map(lambda _: tf.random.uniform([], 0, 2**60, tf.int64))
    assert len(set(numbers(distribute(noise, three)))) == 12


def test_a_failed_check_reaches_the_trainer(one):
    dataset = Dataset.from_tensor_slices([1.0, np.nan])
    checked = dataset.map(lambda x: tf.debugging.check_numerics(x, "the loss"))
    with raises(tf.errors.InvalidArgumentError, "the loss"):
        numbers(distribute(checked, one))
    assert numbers(distribute(checked.ignore_errors(), one)) == [1.0]


@pytest.fixture
def stall_on_zero(kind):
    """Makes a dataset of one value. TensorFlow's workers cannot stop in a sleep, so theirs ends."""
    microseconds = 10**9 if kind == OURS else 2 * 10**6

    def stalled(value):
        delay = tf.where(value == 0, int64(microseconds), 0)
        return Dataset.from_tensors(value).apply(testing.sleep(delay))

    return stalled


@pytest.mark.parametrize("by_option", [False, True])
def test_a_slow_element_is_overtaken_if_order_does_not_matter(one, stall_on_zero, by_option):
    dataset = Dataset.range(6).interleave(
        stall_on_zero,
        cycle_length=6,
        num_parallel_calls=6,
        deterministic=None if by_option else False,
    )
    options = tf.data.Options()
    options.deterministic = not by_option
    elements = iter(distribute(dataset.with_options(options), one))
    assert 0 not in take(elements, 5)


def test_a_slow_call_of_a_map_is_overtaken_too(one, stall_on_zero):
    dataset = Dataset.range(6).map(
        lambda x: stall_on_zero(x).get_single_element(), num_parallel_calls=3, deterministic=False
    )
    assert 0 not in take(iter(distribute(dataset, one)), 2)


def test_a_stuck_worker_does_not_hold_up_the_others(start, stall_on_zero):
    stuck = Dataset.range(60).flat_map(stall_on_zero)
    assert 0 not in take(iter(distribute(stuck, start(2).target, DYNAMIC)), 5)


def test_a_stuck_worker_tells_its_reader_to_skip(start, stall_on_zero):
    service = start(1)
    with Client(service.workers[0].address) as client:
        unread = iter(distribute(stall_on_zero(int64(0)), service.target))
        (task,) = client.GetWorkerTasks().tasks
        assert client.GetElement(task_id=task.task_id, allow_skip=True).skip_task
        del unread


@pytest.mark.parametrize("compression", ["AUTO", None])
def test_a_service_reads_from_another(one, three, compression):
    inner = distribute(Dataset.range(20), three, DYNAMIC, compression=compression)
    remote = distribute(inner.map(lambda x: x + 1).repeat(2), one)
    assert sorted(numbers(remote)) == sorted(list(range(1, 21)) * 2)


def test_a_service_reads_from_itself(one):
    assert numbers(distribute(distribute(Dataset.range(5), one), one)) == list(range(5))
