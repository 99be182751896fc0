"""Measures how soon a dispatcher that has given out a million splits serves again after a kill.

The splits are fetched one call each, in fault-tolerant mode, which takes some minutes. A restart is
timed from the launch until the next split has arrived. Fails if one takes more than a second.
"""

import argparse
import statistics
import struct
import sys
import tempfile
import time
from collections import deque
from pathlib import Path
from typing import Any

from footprint import running

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.dispatcher.calls import graph, next_split, range_nodes, start_task
from tests.support.protocol import Client, message

LIMIT_SECONDS = 1
CALLS_IN_FLIGHT = 256


def take_splits(client: Client, task: Any, count: int) -> None:
    request = message("GetSplitRequest", iteration_id=task.iteration_id).SerializeToString()
    get_split = client.GetSplit
    calls: deque[Any] = deque()
    total = 0
    for sent in range(count + CALLS_IN_FLIGHT):
        if sent < count:
            calls.append(get_split.future(request))
        if sent >= CALLS_IN_FLIGHT:
            total += struct.unpack("<q", calls.popleft().result().split.tensor_content)[0]
    if total != sum(range(count)):
        raise SystemExit("the dispatcher did not give out each split once")


def time_restart(build: Path, flags: list[str], task: Any, expected: int) -> float:
    start = time.monotonic()
    with running(build, "dispatcher", *flags) as dispatcher:
        with Client(f"localhost:{dispatcher.port}") as client:
            split = next_split(client, task)
        seconds = time.monotonic() - start
    if split != expected:
        raise SystemExit(f"after a restart came split {split}, not {expected}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="Headrace's build folder")
    parser.add_argument("--splits", type=int, default=1_000_000, help="given out before the kill")
    parser.add_argument("--runs", type=int, default=5, help="kills and restarts")
    parser.add_argument("--folder", help="where to make the work_dir, to choose the disk")
    args = parser.parse_args()
    if args.runs < 1 or args.splits < 0:
        parser.error("--runs must be positive, and --splits not negative")

    with tempfile.TemporaryDirectory(dir=args.folder) as work_dir:
        flags = ["--work-dir", work_dir, "--fault-tolerant-mode"]
        with (
            running(args.build, "dispatcher", *flags) as dispatcher,
            Client(f"localhost:{dispatcher.port}") as client,
        ):
            task = start_task(client, graph(*range_nodes(0, args.splits + args.runs)))
            take_splits(client, task, args.splits)
        size = sum(path.stat().st_size for path in Path(work_dir).iterdir())
        times = [time_restart(args.build, flags, task, args.splits + i) for i in range(args.runs)]

    print(f"{args.splits:,} splits left {size / 2**10:,.0f} KiB in the work_dir")
    print(
        f"serving again after {times[0]:.3f} s; over {args.runs} restarts, "
        f"median {statistics.median(times):.3f} s and worst {max(times):.3f} s"
    )
    if max(times) > LIMIT_SECONDS:
        raise SystemExit(f"a restart took more than {LIMIT_SECONDS} s")


if __name__ == "__main__":
    main()
