"""Named jobs, their repetitions, and datasets that are registered under an id."""

import pytest
import tensorflow as tf

from tests.support.client import DYNAMIC, OFF, distribute, from_dataset_id, numbers, raises, take

Dataset = tf.data.Dataset
register = tf.data.experimental.service.register_dataset
TEN = list(range(10))


@pytest.mark.parametrize(("mode", "copies"), [(OFF, 3), (DYNAMIC, 1)])
def test_trainers_share_the_elements_of_a_named_job(three, name, mode, copies):
    dataset = Dataset.range(300).shuffle(50)
    trainers = [iter(distribute(dataset, three, mode, job_name=name)) for _ in range(3)]
    seen = [value for _ in range(20) for trainer in trainers for value in take(trainer, 1)]
    seen += [value for trainer in trainers for value in numbers(trainer)]
    assert sorted(seen) == sorted(list(range(300)) * copies)


def test_other_jobs_share_nothing(one, name):
    names = [name, name + "2", None, None]
    readers = [iter(distribute(Dataset.range(10), one, job_name=each)) for each in names]
    assert [take(reader, 4) for reader in readers] == [TEN[:4]] * 4
    assert [numbers(reader) for reader in readers] == [TEN[4:]] * 4


@pytest.mark.parametrize("mode", [OFF, DYNAMIC])
def test_each_repetition_is_read_once_by_whoever_comes_first(one, name, mode):
    first, second = (distribute(Dataset.range(10), one, mode, job_name=name) for _ in range(2))
    assert [numbers(reader) for reader in (first, second, second, first)] == [TEN, [], TEN, []]


@pytest.mark.parametrize("mode", [OFF, DYNAMIC])
def test_trainers_share_each_pass_of_a_later_repeat(one, name, mode):
    dataset = Dataset.range(100)
    trainers = [iter(distribute(dataset, one, mode, job_name=name).repeat(3)) for _ in range(2)]
    seen = [value for trainer in trainers for value in take(trainer, 30)]
    seen += [value for trainer in trainers for value in numbers(trainer)]
    assert sorted(seen) == sorted(list(range(100)) * 3)


def test_a_trainer_that_lags_gets_past_the_finished_repetitions(one, name):
    early, late = (distribute(Dataset.range(10), one, job_name=name) for _ in range(2))
    assert [numbers(early) for _ in range(3)] == [TEN] * 3
    assert take(iter(late.repeat()), 10) == TEN


def test_a_named_job_keeps_its_first_dataset(one, name):
    first = iter(distribute(Dataset.range(1000), one, job_name=name))
    second = iter(distribute(Dataset.range(-9, 0), one, job_name=name))
    assert take(second, 3) == [0, 1, 2]
    assert next(first) >= 3


@pytest.mark.parametrize(
    ("difference", "fragment"),
    [
        ({"mode": DYNAMIC}, "Existing processing mode: <"),
        ({"target_workers": "ANY"}, "Existing target workers: <AUTO>; got <ANY>"),
    ],
)
def test_a_named_job_must_be_read_in_one_way(one, name, difference, fragment):
    assert numbers(distribute(Dataset.range(10), one, job_name=name)) == TEN
    opening = f"Tried to create job with name {name}, but found an existing job with different "
    with raises(tf.errors.InvalidArgumentError, f"{opening}parameters: {fragment}"):
        numbers(distribute(Dataset.range(10), one, job_name=name, **difference))


def test_a_job_name_belongs_to_a_registered_dataset(three, name):
    ids = [register(three, Dataset.range(first, first + 10)) for first in (0, 10)]
    read = tf.data.experimental.service.from_dataset_id
    readers = [read(DYNAMIC, three, each, job_name=name) for each in ids * 2]
    together = Dataset.from_tensor_slices(readers).interleave(lambda reader: reader, 4)
    assert sorted(numbers(together)) == list(range(20))


def test_equal_datasets_get_ids_of_their_own(one):
    assert register(one, Dataset.range(10)) != register(one, Dataset.range(10))


def test_an_explicit_id_keeps_its_first_dataset(one, name):
    for dataset in (Dataset.range(10), Dataset.range(10, 20)):
        assert register(one, dataset, dataset_id=name) == name
    assert numbers(from_dataset_id(name, one)) == TEN


@pytest.mark.parametrize(
    "other",
    [
        lambda: {"dataset": Dataset.range(10).batch(1)},
        lambda: {"dataset": Dataset.range(11)},
        lambda: {"dataset": Dataset.range(10), "compression": None},
    ],
    ids=["element_spec", "cardinality", "compression"],
)
def test_an_explicit_id_keeps_its_structure(one, name, other):
    register(one, Dataset.range(10), dataset_id=name)
    fragment = "Datasets with the same ID should have the same structure"
    with raises(tf.errors.InvalidArgumentError, fragment):
        register(one, dataset_id=name, **other())


def test_an_unknown_id(one):
    with raises(tf.errors.NotFoundError, "Dataset id absent not found"):
        numbers(from_dataset_id("absent", one, element_spec=tf.TensorSpec([], tf.int64)))
    with raises(ValueError, "Failed to fetch element spec"):
        from_dataset_id("absent", one)


@pytest.mark.parametrize("compression", ["AUTO", "SNAPPY", None])
def test_the_structure_comes_from_the_dispatcher(one, compression):
    dataset = Dataset.range(3).map(lambda x: {"b": (x, None), "a": tf.ragged.range([x, 1])})
    remote = from_dataset_id(register(one, dataset, compression), one)
    assert remote.element_spec == dataset.element_spec
    assert [row["a"].to_list() for row in remote] == [[[], [0]], [[0], [0]], [[0, 1], [0]]]


def test_the_cardinality_comes_from_the_dispatcher(one):
    endless, empty = Dataset.range(3).repeat(), Dataset.range(0)
    known = [distribute(each, one).cardinality() for each in (endless, empty, Dataset.range(3))]
    assert known == [tf.data.INFINITE_CARDINALITY, 0, tf.data.UNKNOWN_CARDINALITY]


def test_a_wrong_structure_is_an_error(one):
    wrong = tf.TensorSpec([], tf.string)
    with pytest.raises(tf.errors.OpError, match="string"):
        numbers(from_dataset_id(register(one, Dataset.range(3)), one, element_spec=wrong))


def test_registering_and_reading_inside_a_function(three):
    @tf.function
    def total():
        dataset_id = register(three, Dataset.range(10))
        remote = from_dataset_id(dataset_id, three, element_spec=tf.TensorSpec([], tf.int64))
        return remote.reduce(tf.constant(0, tf.int64), tf.add)

    assert [total(), total()] == [135, 135]


def test_each_inner_dataset_may_be_a_job(one):
    dataset = Dataset.range(3).interleave(lambda x: distribute(Dataset.range(x, 9, 3), one), 3)
    assert numbers(dataset) == list(range(9))
