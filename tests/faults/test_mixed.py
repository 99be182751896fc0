"""Faults in a cluster of Headrace's daemons and TensorFlow's servers."""

import signal
import time

from tests.faults.pipelines import FILES
from tests.faults.scene import SOON, Scene
from tests.faults.trainer import Trainer
from tests.support.daemons import Worker
from tests.support.stock import StockDispatcher, StockWorker


def test_a_drain_under_tensorflows_dispatcher_loses_nothing_but_needs_a_successor() -> None:
    with (
        StockDispatcher() as dispatcher,
        Worker(dispatcher.address) as leaving,
        Trainer(dispatcher.target, FILES) as trainer,
    ):
        trainer.read(20)
        leaving.send(signal.SIGTERM)
        leaving.wait_for_log("draining")
        with Worker(dispatcher.address):
            trainer.read_on()
            assert leaving.wait() == 0
            trainer.wait_for(lambda: len(trainer.records) == FILES.records, "get every record")
            time.sleep(0.3)
            assert trainer.outcome is None
            leaving.restart()
            trainer.ledger().check()


def test_the_epoch_ends_without_a_tensorflow_worker_that_has_gone() -> None:
    with Scene(policy="reissue", worker_timeout=3 * SOON) as scene:
        scene.victim.stop()
        with StockWorker(scene.address, heartbeat_interval_ms=50):
            trainer = scene.train(FILES)
            trainer.read(20)
        scene.add_worker()
        ledger = trainer.ledger()
        assert ledger.lost and not ledger.repeated
