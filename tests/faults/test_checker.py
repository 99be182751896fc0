"""With recovery turned off, the checks that the other tests pass must fail."""

import pytest

from tests.faults.ledger import BrokenPromise
from tests.faults.pipelines import FILES
from tests.faults.scene import SOON, Scene


def test_sigterm_without_a_drain() -> None:
    with Scene(drain_timeout=0, worker_timeout=SOON) as scene:
        trainer = scene.mid_epoch(FILES)
        scene.victim.stop()
        with pytest.raises(BrokenPromise, match="were lost"):
            trainer.ledger().check()


@pytest.mark.parametrize(
    ("policy", "promise", "complaint"),
    [("skip", "reissue", "were lost"), ("reissue", "skip", "were repeated")],
)
def test_each_policy_breaks_the_others_promise(policy: str, promise: str, complaint: str) -> None:
    with Scene(policy=policy) as scene:
        trainer = scene.train(FILES)
        trainer.read(40)
        scene.victim.restart()
        with pytest.raises(BrokenPromise, match=complaint):
            trainer.ledger().check_policy(promise, scene.dispatcher)


def test_a_killed_dispatcher_without_fault_tolerant_mode() -> None:
    with Scene() as scene:
        trainer = scene.mid_epoch(FILES)
        scene.dispatcher.restart()
        with pytest.raises(BrokenPromise, match="NotFoundError"):
            trainer.ledger().check()
