"""A dispatcher that fails under a running epoch, alone or along with a worker.

tests/dispatcher/test_restart.py has the rest: the size of its state, and what it refuses to load.
"""

import signal
import time
from pathlib import Path

import pytest

from tests.faults.ledger import Ledger, logged_splits
from tests.faults.pipelines import COUNTING, FILES, SHAPES, Pipeline
from tests.faults.scene import POLICIES, SOON, Scene, wait_until_idle
from tests.support.daemons import Dispatcher, wait_until


@pytest.mark.parametrize("pipeline", SHAPES, ids=str)
def test_kills_lose_and_repeat_nothing(pipeline: Pipeline, tmp_path: Path) -> None:
    with Scene(work_dir=tmp_path) as scene:
        trainer = scene.mid_epoch(pipeline)
        for _ in range(2):
            scene.dispatcher.restart()
            trainer.read(20)
            trainer.read_on(40)
        trainer.ledger().check()


def test_two_trainers_of_one_job_outlive_a_stop(tmp_path: Path) -> None:
    with Scene(work_dir=tmp_path) as scene:
        first = scene.mid_epoch(FILES, job_name="shared")
        scene.dispatcher.stop()
        scene.dispatcher.restart()
        second = scene.train(FILES, job_name="shared")
        second.read(12)
        second.read_on()
        Ledger(FILES, first.finish() + second.finish()).check()


def test_a_finished_epoch_stays_finished(tmp_path: Path) -> None:
    with Scene(work_dir=tmp_path) as scene:
        scene.train(FILES, job_name="once").ledger().check()
        scene.dispatcher.restart()
        assert scene.train(FILES, job_name="once").finish() == []


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "paused"])
def test_its_own_absence_is_not_held_against_workers(
    number: signal.Signals, tmp_path: Path
) -> None:
    timeout = 3 * SOON
    with Scene(policy="reissue", work_dir=tmp_path, worker_timeout=timeout) as scene:
        trainer = scene.mid_epoch(FILES)
        scene.dispatcher.send(number)
        time.sleep(timeout / 1000 + 0.5)
        if number == signal.SIGKILL:
            scene.dispatcher.restart()
        scene.dispatcher.resume()
        trainer.ledger().check()
        assert "is dead" not in scene.dispatcher.log


def test_a_second_dispatcher_is_refused_and_disturbs_nothing(tmp_path: Path) -> None:
    with Scene(work_dir=tmp_path) as scene:
        trainer = scene.mid_epoch(COUNTING)
        with Dispatcher("--work-dir", tmp_path, "--fault-tolerant-mode", wait=False) as second:
            assert second.wait() == 1
        scene.dispatcher.restart()
        trainer.ledger().check()


def test_after_a_restart_without_state_old_trainers_fail_and_new_ones_work() -> None:
    with Scene() as scene:
        old = scene.mid_epoch(COUNTING)
        scene.dispatcher.restart()
        wait_until_idle(scene.victim)
        new = scene.train(COUNTING)
        old.read_on()
        outcome = wait_until(lambda: old.outcome, "the old trainer to fail")
        assert outcome.startswith("NotFoundError") and "the dispatcher has restarted" in outcome
        new.ledger().check()


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("returns", [False, True], ids=["gone", "restarted"])
def test_a_worker_is_killed_along_with_it(returns: bool, policy: str, tmp_path: Path) -> None:
    with Scene(policy=policy, work_dir=tmp_path, worker_timeout=SOON) as scene:
        trainer = scene.mid_epoch(FILES)
        scene.dispatcher.kill()
        scene.victim.kill()
        if returns:
            scene.victim.restart(wait=False)
        scene.dispatcher.restart()
        scene.check(trainer)
        assert sum(logged_splits(scene.dispatcher)) > 0


def test_a_drain_waits_for_it_to_return(tmp_path: Path) -> None:
    with Scene(work_dir=tmp_path) as scene:
        trainer = scene.mid_epoch(FILES)
        scene.dispatcher.kill()
        scene.victim.send(signal.SIGTERM)
        scene.victim.wait_for_log("draining")
        trainer.read_on()
        time.sleep(0.3)
        scene.dispatcher.restart()
        trainer.ledger().check()
        assert scene.victim.wait() == 0


@pytest.mark.parametrize("policy", POLICIES)
def test_a_drain_does_not_wait_for_it_past_the_timeout(policy: str, tmp_path: Path) -> None:
    with Scene(policy=policy, work_dir=tmp_path, worker_timeout=SOON, drain_timeout=300) as scene:
        trainer = scene.mid_epoch(FILES)
        scene.dispatcher.kill()
        scene.victim.stop()
        scene.dispatcher.restart()
        scene.check(trainer)
