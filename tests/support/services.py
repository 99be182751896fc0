"""A cluster of our daemons, of TensorFlow's servers, or of both, set up by TensorFlow's configs.

    with Service(STOCK, workers=0, job_gc_timeout_ms=20) as service:
        service.add_worker(OURS, worker_tags=["COLOCATED"])

Keywords are fields of the dispatcher's config, or in `add_worker` of the worker's.
"""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tests.support.daemons import Daemon
from tests.support.protocol import Client, message
from tests.support.stock import StockDispatcher, StockServer, StockWorker

OURS, STOCK = "ours", "stock"

Server = Daemon | StockServer

# TensorFlow's workers would otherwise take 30 s to notice anything.
QUICK_WORKER = {"heartbeat_interval_ms": 100}


class Service(ExitStack):
    """All its servers are ready. Workers are of the dispatcher's kind, unless told otherwise."""

    def __init__(
        self,
        kind: str,
        workers: int = 1,
        worker_kind: str | None = None,
        worker_config: Mapping[str, Any] | None = None,
        **config: Any,
    ) -> None:
        super().__init__()
        self._worker_kind = worker_kind or kind
        self._worker_config = QUICK_WORKER | dict(worker_config or {})
        self.workers: list[Server] = []
        with ExitStack() as on_failure:
            on_failure.push(self)
            self.dispatcher: Server = self.enter_context(
                StockDispatcher(**config) if kind == STOCK else self._daemon("dispatcher", config)
            )
            self.address, self.target = self.dispatcher.address, self.dispatcher.target
            for _ in range(workers):
                self.add_worker()
            on_failure.pop_all()

    def _daemon(self, role: str, config: Mapping[str, Any]) -> Daemon:
        file = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="headrace-")), "config")
        file.write_bytes(message(f"{role.title()}Config", **config).SerializeToString())
        return Daemon(f"headrace-{role}", "--config", file, port=None)

    def add_worker(self, kind: str | None = None, **config: Any) -> Server:
        config = {"dispatcher_address": self.address, **self._worker_config, **config}
        is_stock = (kind or self._worker_kind) == STOCK
        worker: Server = self.enter_context(
            StockWorker(**config) if is_stock else self._daemon("worker", config)
        )
        self.workers.append(worker)
        return worker

    def task_counts(self) -> list[int]:
        """How many tasks each worker holds."""
        counts = []
        for worker in self.workers:
            with Client(worker.address) as client:
                counts.append(len(client.GetWorkerTasks().tasks))
        return counts

    def worker_count(self) -> int:
        """How many workers the dispatcher lists."""
        with Client(self.address) as client:
            return len(client.GetWorkers().workers)
