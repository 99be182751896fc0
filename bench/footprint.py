"""Measures how soon each daemon is ready and what it holds while idle: TensorFlow's and Headrace's.

A dispatcher is ready when it serves, and a worker when it has registered. Each daemon is a process
of its own, timed from its launch. The figures are medians.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

import servers

# Takes the flags that Headrace's daemons take.
STOCK = """
import os, sys, tensorflow as tf
service = tf.data.experimental.service
flags = dict(zip(sys.argv[1::2], sys.argv[2::2]))
if address := flags.get("--dispatcher-address"):
    server = service.WorkerServer(service.WorkerConfig(dispatcher_address=address))
    port = server._address.rsplit(":")[-1]
else:
    server = service.DispatchServer()
    port = server.target.rsplit(":")[-1]
with open(flags["--port-file"] + ".tmp", "w") as draft:
    draft.write(port)
os.rename(draft.name, flags["--port-file"])
server.join()
"""
START_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Footprint:
    ready_seconds: float
    idle_mib: float


@dataclass(frozen=True)
class Daemon:
    pid: int
    port: int
    ready_seconds: float

    def footprint(self) -> Footprint:
        return Footprint(self.ready_seconds, psutil.Process(self.pid).memory_info().rss / 2**20)


@contextmanager
def running(build: Path | None, role: str, *flags: str) -> Iterator[Daemon]:
    """The daemon found under `build`; TensorFlow's own for None."""
    stock = [sys.executable, "-c", STOCK]
    program = [servers.find_program(build, f"headrace-{role}")] if build else stock
    with tempfile.TemporaryDirectory() as folder:
        port_file = Path(folder, "port")
        command = [*program, "--port", "0", "--port-file", str(port_file), *flags]
        start = time.monotonic()
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                while not port_file.exists():
                    is_late = time.monotonic() - start > START_TIMEOUT_SECONDS
                    if is_late or process.poll() is not None:
                        raise SystemExit(f"the {role} did not start: {program[0]}")
                    time.sleep(0.001)
                yield Daemon(process.pid, int(port_file.read_text()), time.monotonic() - start)
            finally:
                process.kill()


def measure(build: Path | None, runs: int, idle_seconds: float) -> dict[str, Footprint]:
    samples = defaultdict(list)
    for _ in range(runs):
        with (
            running(build, "dispatcher") as dispatcher,
            running(
                build, "worker", "--dispatcher-address", f"localhost:{dispatcher.port}"
            ) as worker,
        ):
            time.sleep(idle_seconds)
            samples["dispatcher"].append(dispatcher.footprint())
            samples["worker"].append(worker.footprint())
    return {
        role: Footprint(
            statistics.median(sample.ready_seconds for sample in taken),
            statistics.median(sample.idle_mib for sample in taken),
        )
        for role, taken in samples.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--build", type=Path, help="Headrace's build folder; without it only TensorFlow runs"
    )
    parser.add_argument("--runs", type=int, default=3, help="starts of each daemon")
    parser.add_argument("--seconds", type=float, default=2, help="idle time before memory is read")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    args = parser.parse_args()
    if args.runs < 1:
        parser.error("--runs must be positive")
    os.environ.setdefault("NO_GCE_CHECK", "true")

    builds = {"tensorflow": None} | ({"headrace": args.build} if args.build else {})
    figures = {}
    print(f"{'server':<12}{'daemon':<12}{'ready, s':>10}{'idle MiB':>10}")
    for label, build in builds.items():
        footprints = measure(build, args.runs, args.seconds)
        for role, footprint in footprints.items():
            print(
                f"{label:<12}{role:<12}{footprint.ready_seconds:>10.3f}{footprint.idle_mib:>10.1f}"
            )
        figures[label] = {role: asdict(footprint) for role, footprint in footprints.items()}
    if args.json:
        args.json.write_text(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
