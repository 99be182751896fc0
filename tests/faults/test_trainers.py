"""A trainer that is killed."""

import signal

from tests.faults.ledger import Ledger, logged_splits
from tests.faults.pipelines import COUNTING, FILES
from tests.faults.scene import SOON, Scene, wait_until_idle

# The most that a client with this limit can have taken and not passed on.
BUFFERED = 2


def test_it_starts_again_from_the_beginning() -> None:
    with Scene() as scene:
        scene.mid_epoch(FILES).kill()
        scene.train(FILES).ledger().check()


def test_its_tasks_are_collected() -> None:
    with Scene("--client-timeout-ms", SOON, "--job-gc-check-interval-ms", 50) as scene:
        trainer = scene.train(COUNTING)
        trainer.read(10)
        trainer.kill()
        wait_until_idle(scene.victim)
        scene.victim.stop()
        assert "has timed out" in scene.dispatcher.log


def test_a_named_job_goes_on_without_what_it_had_taken() -> None:
    with Scene() as scene:
        killed = scene.train(COUNTING, job_name="shared", max_outstanding_requests=BUFFERED)
        killed.read(20)
        killed.kill()
        rest = scene.train(COUNTING, job_name="shared").finish()
        Ledger(COUNTING, killed.records + rest).check(lost_splits=BUFFERED)


def test_a_drain_gives_up_on_what_it_never_confirmed() -> None:
    with Scene(policy="reissue", drain_timeout=SOON, worker_timeout=SOON) as scene:
        trainer = scene.train(COUNTING, job_name="shared")
        trainer.read(10)
        killed = scene.train(COUNTING, job_name="shared", max_outstanding_requests=BUFFERED)
        killed.read(10)
        killed.kill()
        scene.add_worker()
        scene.victim.send(signal.SIGTERM)
        scene.dispatcher.wait_for_log("is draining")
        ledger = Ledger(COUNTING, killed.records + trainer.finish())
        ledger.check(lost_splits=BUFFERED, repeated_splits=logged_splits(scene.dispatcher)[1])
        assert scene.victim.wait() == 0
