"""TensorFlow's own servers, with the part of `Daemon`'s interface that they can offer.

    with StockDispatcher(work_dir="...") as dispatcher, StockWorker(dispatcher.address):
        dataset.apply(distribute("parallel_epochs", dispatcher.target))

Keywords are fields of TensorFlow's configs. The servers share one child process, as importing
TensorFlow is slow, and as a client bypasses gRPC for a worker in its own process. They listen on
every interface and cannot be told otherwise; tests dial them on loopback.
"""

import atexit
import functools
import json
import select
import subprocess
import sys
from typing import Any, Self

from tests.support.daemons import PATIENCE, StartupError, process_group
from tests.support.paths import ROOT


@functools.cache
def _host() -> subprocess.Popen[str]:
    host = subprocess.Popen(
        [sys.executable, "-m", "tests.support.stock_host"],
        cwd=ROOT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        process_group=process_group(),
    )
    atexit.register(host.communicate)
    return host


def _ask(host: subprocess.Popen[str], **request: Any) -> Any:
    """A host that hangs or dies fails one test. The next gets a new one."""
    assert host.stdin and host.stdout
    print(json.dumps(request), file=host.stdin, flush=True)
    ready, _, _ = select.select([host.stdout], [], [], 2 * PATIENCE)
    line = host.stdout.readline() if ready else ""
    if not line:
        host.kill()
        host.wait()
        _host.cache_clear()
    assert line, f"TensorFlow's servers did not answer {request}"
    return json.loads(line)


class StockServer:
    """Starts at once, and serves when that returns; a worker has registered by then."""

    def __init__(self, kind: str, config: dict[str, Any]) -> None:
        self._kind = kind
        self._config = {"protocol": "grpc", "port": 0} | config
        self._launch()

    def _launch(self) -> None:
        host = _host()
        reply = _ask(host, kind=self._kind, config=self._config)
        if "error" in reply:
            raise StartupError(reply["error"])
        self._host: subprocess.Popen[str] | None = host
        self.port = self._config["port"] = reply["port"]

    @property
    def address(self) -> str:
        return f"localhost:{self.port}"

    @property
    def target(self) -> str:
        return f"grpc://{self.address}"

    def stop(self) -> None:
        host, self._host = self._host, None
        if host and host.poll() is None:
            _ask(host, stop=self.port)

    # They share a process, so there is no harsher way.
    kill = stop

    def restart(self) -> None:
        """Stops it if it runs, and starts it on the same port."""
        self.stop()
        self._launch()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class StockDispatcher(StockServer):
    def __init__(self, **config: Any) -> None:
        super().__init__("dispatcher", config)


class StockWorker(StockServer):
    def __init__(self, dispatcher_address: str, **config: Any) -> None:
        addresses = {"dispatcher_address": dispatcher_address, "worker_address": "localhost:%port%"}
        super().__init__("worker", addresses | config)
