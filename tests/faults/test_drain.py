"""A worker that gets SIGTERM."""

import re
import signal
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
import tensorflow as tf

from tests.faults.ledger import Ledger, logged_splits
from tests.faults.pipelines import COUNTING, ENDLESS, FILES, SHAPES, SHUFFLED, Dataset, Pipeline
from tests.faults.scene import FOREVER, POLICIES, SOON, Scene, task_ids, wait_until_idle
from tests.support.client import OFF
from tests.support.protocol import Client


@pytest.mark.parametrize("pipeline", SHAPES, ids=str)
def test_nothing_is_lost_or_repeated(pipeline: Pipeline) -> None:
    with Scene() as scene:
        trainer = scene.mid_epoch(pipeline)
        scene.victim.send(signal.SIGTERM)
        scene.dispatcher.wait_for_log("is draining")
        trainer.ledger().check()
        assert scene.victim.wait() == 0
        assert logged_splits(scene.dispatcher) == (0, 0)


def test_two_trainers_of_one_job_get_every_record_once() -> None:
    with Scene() as scene:
        second = scene.train(FILES, job_name="shared")
        second.read(12)
        first = scene.mid_epoch(FILES, job_name="shared")
        scene.victim.send(signal.SIGTERM)
        scene.dispatcher.wait_for_log("is draining")
        second.read_on()
        Ledger(FILES, first.finish() + second.finish()).check()
        assert scene.victim.wait() == 0


def test_an_endless_repeat_stays_in_step() -> None:
    with Scene() as scene:
        trainer = scene.mid_epoch(ENDLESS)
        scene.victim.send(signal.SIGTERM)
        trainer.read_on(rest=0.005)
        assert scene.victim.wait() == 0
        trainer.read(3 * ENDLESS.records)
        # One worker is left, and it reads in order.
        records = trainer.records[:]
        whole_passes = records[: len(records) - records[-1] - 1]
        passes = len(whole_passes) // ENDLESS.records
        Ledger(replace(ENDLESS, passes=passes), whole_passes).check()


def test_every_worker_can_be_replaced_in_turn() -> None:
    with Scene() as scene:
        trainer = scene.train(FILES)
        for _ in range(3):
            trainer.read(12)
            leaving = scene.workers[-1]
            leaving.send(signal.SIGTERM)
            trainer.read_on(rest=0.02)
            assert leaving.wait() == 0
            scene.add_worker()
        trainer.ledger().check()


def test_a_worker_that_holds_nothing_goes_at_once() -> None:
    with Scene() as scene:
        scene.add_worker().stop()
        scene.train(COUNTING).finish()
        unread = scene.train(COUNTING)
        scene.victim.stop()
        scene.add_worker()
        unread.ledger().check()


def test_tasks_without_splits_have_nothing_to_drain() -> None:
    with Scene() as scene:
        trainer = scene.mid_epoch(COUNTING, mode=OFF)
        scene.victim.stop()
        assert set(Counter(trainer.finish()).values()) == {1, 2}
        assert not trainer.ledger().lost


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("drain_timeout", [0, 300, FOREVER], ids=["none", "timeout", "signal"])
def test_what_a_drain_leaves_counts_as_for_a_dead_worker(drain_timeout: int, policy: str) -> None:
    with Scene(policy=policy, drain_timeout=drain_timeout) as scene:
        trainer = scene.train(SHUFFLED)
        trainer.read(10)
        began = time.monotonic()
        scene.victim.send(signal.SIGTERM)
        if drain_timeout == FOREVER:
            scene.victim.wait_for_log("draining")
            scene.victim.send(signal.SIGTERM)
        assert scene.victim.wait() == 0
        assert drain_timeout == FOREVER or time.monotonic() - began >= drain_timeout / 1000
        assert ("draining" in scene.victim.log) == (drain_timeout > 0)
        # A new process at its address tells of its end, should its farewell have come too late.
        scene.victim.restart()
        scene.check(trainer)
        assert sum(logged_splits(scene.dispatcher)) > 0


def one_element(_: Path) -> Dataset:
    return Dataset.range(1)


def test_an_element_is_held_until_its_reader_asks_for_the_next() -> None:
    with Scene() as scene, Client(scene.victim.address) as reader:
        scene.train(Pipeline(one_element))
        (task,) = task_ids(scene.victim)
        assert reader.GetElement(task_id=task).HasField("uncompressed")
        scene.victim.send(signal.SIGTERM)
        scene.victim.wait_for_log("draining")
        time.sleep(0.3)
        assert reader.GetElement(task_id=task).end_of_sequence
        assert scene.victim.wait() == 0
        assert logged_splits(scene.dispatcher) == (0, 0)


def test_a_worker_that_was_taken_for_dead_can_still_drain() -> None:
    """Its reader has dropped it meanwhile, and asks for the next element over a new connection."""
    with Scene(worker_timeout=SOON) as scene:
        trainer = scene.train(COUNTING)
        trainer.read(10, rest=0.02)
        time.sleep(0.1)
        with scene.victim.paused():
            scene.wait_for_death(scene.victim)
            time.sleep(0.1)
        scene.victim.send(signal.SIGTERM)
        trainer.read_on(rest=0.02)
        assert scene.victim.wait() == 0
        scene.add_worker()
        trainer.ledger().check()


EMPTY_SPLITS, LATER_SPLITS = 5000, 2000
LONG_SPLIT = 200  # its records
SPARSITY = 10  # later splits for each record


def rush_then_crawl(_: Path) -> Dataset:
    """Empty splits go by so fast that the worker takes a reserve. Then comes one that lasts.

    Each record comes with its place in its task.
    """

    def records_of(split: tf.Tensor) -> Dataset:
        first = tf.where(split > 0, LONG_SPLIT + (split - 1) // SPARSITY, tf.zeros_like(split))
        end = tf.where(split < 0, tf.zeros_like(split), LONG_SPLIT + split // SPARSITY)
        return Dataset.range(first, end)

    return Dataset.range(-EMPTY_SPLITS, LATER_SPLITS + 1).flat_map(records_of).enumerate()


def test_unbegun_splits_go_back_and_get_new_tasks_if_the_others_have_ended() -> None:
    pipeline = Pipeline(rush_then_crawl, LONG_SPLIT + LATER_SPLITS // SPARSITY)
    with Scene() as scene:
        trainer = scene.train(pipeline)
        trainer.read(2)
        with scene.victim.paused():
            other = scene.add_worker()
            trainer.read_on()
            # The victim has taken only its fair share, so the last split is left for the other.
            trainer.wait_for(
                lambda: pipeline.records - 1 in trainer.records, "reach the last split"
            )
            wait_until_idle(other)
            scene.victim.send(signal.SIGTERM)
        places, records = trainer.finish()[::2], trainer.records[1::2]
        Ledger(pipeline, records).check()
        assert places.count(0) == 3, "the victim's task, the other's, and a new one"
        assert scene.victim.wait() == 0


def test_a_worker_holds_no_more_than_a_slow_reader_takes_in_a_second() -> None:
    with Scene() as scene:
        scene.train(COUNTING).read(75, rest=1 / 50)
        scene.victim.restart()
        scene.dispatcher.wait_for_log("splits lost")
        (held,) = re.findall(r"(\d+) splits lost", scene.dispatcher.log)
        assert int(held) <= 50
