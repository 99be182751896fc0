"""Trainers that share a sliding window of elements."""

import pytest
import tensorflow as tf

from tests.support.client import DYNAMIC, OFF, distribute, numbers, raises, take

Dataset = tf.data.Dataset
Cache = tf.data.experimental.service.CrossTrainerCache


def endless():
    return Dataset.range(10**9).repeat()


def trainer(target, trainer_id, job_name="cached", dataset=None, mode=OFF, **options):
    dataset = endless() if dataset is None else dataset
    options |= {"job_name": job_name, "cross_trainer_cache": Cache(trainer_id)}
    # A prefetch would let a trainer run ahead by an unknown distance.
    plain = tf.data.Options()
    plain.experimental_optimization.inject_prefetch = False
    return iter(distribute(dataset, target, mode, **options).with_options(plain))


def sized(size):
    return {"cross_trainer_cache_size_bytes": size}


@pytest.mark.parametrize("mode", [OFF, DYNAMIC])
@pytest.mark.parametrize("compression", ["AUTO", None])
def test_trainers_see_the_same_elements(one, name, mode, compression):
    dataset = endless().shuffle(100)
    first, second = (
        take(trainer(one, each, name, dataset, mode, compression=compression), 50) for each in "ab"
    )
    assert first == second
    assert len(set(first)) == 50


def test_trainers_share_the_work_of_several_workers(three, name):
    first = take(trainer(three, "a", name, mode=DYNAMIC), 60)
    assert len(set(first)) == 60
    missing = set(first)
    second = trainer(three, "b", name, mode=DYNAMIC)
    while missing:
        missing.discard(int(next(second)))


def test_readers_with_one_id_are_one_trainer(one, name):
    assert take(trainer(one, "a", name), 10) == list(range(10))
    assert next(trainer(one, "a", name)) >= 10


def test_each_job_has_its_own_window(one, name):
    assert take(trainer(one, "a", name), 10) == take(trainer(one, "a", name + "2"), 10)


def test_trainers_in_step_fit_a_small_window(start):
    service = start(1, worker_config=sized(18_000))
    trainers = [trainer(service.target, str(each), max_outstanding_requests=1) for each in range(4)]
    for step in range(60):
        assert numbers(map(next, trainers)) == [step] * 4


@pytest.mark.parametrize(("size", "kept"), [(500, range(1, 2)), (18_000, range(35, 50))])
def test_a_trainer_that_lags_starts_at_the_oldest_element_kept(start, size, kept):
    service = start(1, worker_config=sized(size))
    assert take(trainer(service.target, "a", max_outstanding_requests=1), 100) == list(range(100))
    got = take(trainer(service.target, "b"), 80)
    assert got == list(range(got[0], got[0] + 80))
    # On a busy machine TensorFlow's client fetches a few more than max_outstanding_requests.
    assert any(fetched - got[0] in kept for fetched in range(100, 112))


def test_an_element_must_fit_the_window(start):
    service = start(1, worker_config=sized(1000))
    noise = Dataset.random(seed=1).batch(500)
    with raises(tf.errors.InvalidArgumentError, "element size is larger than cache size"):
        next(trainer(service.target, "a", dataset=noise))


def test_the_dataset_must_be_endless(one, name):
    for dataset in (Dataset.range(5), Dataset.range(5).filter(lambda _: True)):
        with raises(tf.errors.InvalidArgumentError, "requires the input dataset to be infinite"):
            numbers(trainer(one, "a", name, dataset))


def test_a_job_is_cached_for_all_or_for_none(one, name):
    next(trainer(one, "a", name))
    fragment = "Existing cross-trainer cache: <enabled>; got <disabled>"
    with raises(tf.errors.InvalidArgumentError, fragment):
        numbers(distribute(endless(), one, job_name=name))


def test_the_window_outlasts_the_dispatcher_but_not_the_worker(start, tmp_path):
    service = start(1, work_dir=str(tmp_path), fault_tolerant_mode=True)
    first = trainer(service.target, "a")
    assert take(first, 30) == list(range(30))
    service.dispatcher.restart()
    assert take(trainer(service.target, "b"), 5) == list(range(5))
    assert take(first, 30) == list(range(30, 60))
    service.workers[0].restart()
    assert 0 in map(int, first)
    assert take(first, 5) == [1, 2, 3, 4, 5]
