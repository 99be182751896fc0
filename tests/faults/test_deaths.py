"""A worker that is killed, falls silent, or comes back."""

import re
import signal
import time
from pathlib import Path

import pytest

from tests.faults.ledger import Ledger, logged_splits
from tests.faults.pipelines import (
    COUNTING,
    FILES,
    RECORDS,
    SHAPES,
    SHUFFLE_BUFFER,
    SHUFFLED,
    Dataset,
    Pipeline,
)
from tests.faults.scene import FOREVER, POLICIES, SOON, Scene
from tests.faults.trainer import Trainer
from tests.support.client import OFF
from tests.support.daemons import Cluster

# Longer than a worker keeps the news of finished splits to itself.
REPORT_TIME = 0.4


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("pipeline", SHAPES, ids=str)
def test_the_epoch_ends_and_the_log_covers_the_damage(pipeline: Pipeline, policy: str) -> None:
    with Scene(policy=policy, worker_timeout=SOON) as scene:
        trainer = scene.mid_epoch(pipeline)
        scene.victim.kill()
        scene.check(trainer)
        assert sum(logged_splits(scene.dispatcher)) > 0


@pytest.mark.parametrize("policy", POLICIES)
def test_two_trainers_of_one_job_outlive_a_worker(policy: str) -> None:
    with Scene(policy=policy, worker_timeout=SOON) as scene:
        second = scene.train(FILES, job_name="shared")
        second.read(12)
        first = scene.mid_epoch(FILES, job_name="shared")
        second.read_on(40)
        scene.victim.kill()
        second.read_on()
        Ledger(FILES, first.finish() + second.finish()).check_policy(policy, scene.dispatcher)


def test_an_unsharded_epoch_ends_without_the_dead_worker() -> None:
    with Scene(worker_timeout=SOON) as scene:
        trainer = scene.mid_epoch(COUNTING, mode=OFF)
        scene.victim.kill()
        assert not trainer.ledger().lost


def batches_of_a_shuffle(_: Path) -> Dataset:
    return Dataset.range(RECORDS).shuffle(50).batch(7)


def shuffle_of_batches(_: Path) -> Dataset:
    return Dataset.range(RECORDS).map(lambda n: [n]).padded_batch(7).shuffle(20)


def unbatched(_: Path) -> Dataset:
    return Dataset.range(RECORDS).batch(50).unbatch().shuffle(50)


def windows(_: Path) -> Dataset:
    return Dataset.range(RECORDS).window(40).flat_map(lambda window: window.batch(3)).shuffle(10)


def groups(_: Path) -> Dataset:
    return Dataset.range(RECORDS).group_by_window(lambda n: n % 7, lambda _, run: run.batch(3), 9)


def parallel_stages(_: Path) -> Dataset:
    records = Dataset.range(RECORDS).map(lambda n: n + 0, 4, deterministic=False).prefetch(8)
    return records.batch(5).flat_map(Dataset.from_tensor_slices).shuffle(50)


HOLDERS = batches_of_a_shuffle, shuffle_of_batches, unbatched, windows, groups, parallel_stages


@pytest.mark.parametrize("pipeline", [FILES, *map(Pipeline, HOLDERS)], ids=str)
def test_a_split_is_finished_only_once_all_of_it_is_delivered(pipeline: Pipeline) -> None:
    with Scene(policy="reissue") as scene:
        trainer = scene.train(pipeline)
        trainer.read(60)
        time.sleep(REPORT_TIME)
        scene.victim.restart()
        scene.check(trainer)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "drained"])
def test_with_no_worker_left_the_epoch_waits_for_one(number: signal.Signals) -> None:
    with Scene(policy="reissue", worker_timeout=SOON) as scene:
        trainer = scene.train(COUNTING)
        trainer.read(20, rest=0.01)
        scene.victim.send(number)
        trainer.read_on(rest=0.01)
        scene.dispatcher.wait_for_log("is waiting for a worker")
        time.sleep(0.3)
        assert trainer.outcome is None
        scene.add_worker()
        scene.check(trainer)


def fall_silent_and_return(scene: Scene) -> Ledger:
    trainer = scene.train(SHUFFLED)
    trainer.read(10)
    with scene.victim.paused():
        trainer.read_on(10)
        scene.wait_for_death(scene.victim)
    return trainer.ledger()


def test_a_slow_worker_carries_on_with_its_splits() -> None:
    with Scene(policy="skip", worker_timeout=SOON) as scene:
        fall_silent_and_return(scene).check()
        assert logged_splits(scene.dispatcher) == (0, 0)


def test_a_slow_worker_carries_on_without_what_was_reissued() -> None:
    with Scene(policy="reissue", worker_timeout=SOON) as scene:
        # Only what the trainer had been sent may come again, and not the whole shuffle buffer.
        fall_silent_and_return(scene).check(repeated_splits=SHUFFLE_BUFFER // 2)
        assert logged_splits(scene.dispatcher)[1] >= SHUFFLE_BUFFER


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("release", [signal.SIGKILL, signal.SIGCONT], ids=["killed", "resumed"])
def test_a_frozen_worker_holds_up_only_the_last_read(release: signal.Signals, policy: str) -> None:
    """The client's call to it has no deadline, and the client ends only when all its calls have."""
    with Scene(policy=policy, worker_timeout=SOON) as scene:
        trainer = scene.train(FILES)
        trainer.read(20)
        scene.victim.pause()
        trainer.read_on()
        scene.add_worker()
        scene.dispatcher.wait_for_log("ended with")
        time.sleep(0.2)
        assert trainer.outcome is None
        scene.victim.send(release)
        scene.check(trainer)


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("worker_timeout", [FOREVER, SOON], ids=["quick", "late"])
def test_a_restart_at_the_same_address(worker_timeout: int, policy: str) -> None:
    with Scene(policy=policy, worker_timeout=worker_timeout) as scene:
        trainer = scene.train(FILES)
        trainer.read(60)
        trainer.read_on(60, rest=0.001)
        scene.victim.kill()
        if worker_timeout == SOON:
            scene.wait_for_death(scene.victim)
        scene.victim.restart()
        scene.check(trainer)
        assert sum(logged_splits(scene.dispatcher)) > 0


def test_by_default_a_death_is_noticed_in_about_ten_seconds() -> None:
    with Cluster(workers=1) as cluster, Trainer(cluster.target, FILES) as trainer:
        trainer.read(20)
        cluster.workers[0].kill()
        cluster.add_worker()
        cluster.dispatcher.wait_for_log("is dead")
        (silence,) = re.findall(r"no heartbeat for (\d+) ms", cluster.dispatcher.log)
        assert 10_000 <= int(silence) < 15_000
        trainer.ledger().check_policy("skip", cluster.dispatcher)
