"""Runs workloads on Headrace from local files, and from an S3 server on loopback.

The server is SeaweedFS, which scripts/test installs. Its CPU time is not counted, but it shares the
machine's cores, so the last column shows how many it kept busy. The figures are medians.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("NO_GCE_CHECK", "true")

import psutil

import files
from compare import Setup, measure
from workloads import WORKLOADS, Folder

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.support.seaweed import KEYS, Seaweed, storage_environment

Figures = dict[str, float]


class Mirror:
    """A folder in a bucket. Each file is uploaded when it is first asked for."""

    def __init__(self, folder: Path, store: Seaweed) -> None:
        self._folder, self._store = folder, store
        self._urls: dict[Path, str] = {}

    def glob(self, pattern: str) -> list[str]:
        paths = list(self._folder.glob(pattern))
        for path in set(paths) - self._urls.keys():
            self._urls[path] = self._store.put(path.name, path.read_bytes())
        return [self._urls[path] for path in paths]


def run(name: str, folder: Folder, store: Seaweed, build: Path, seconds: float) -> Figures:
    WORKLOADS[name].build(folder, None)  # keeps the uploads out of the store's time
    process = psutil.Process(store.process.pid)
    cpu, start = sum(process.cpu_times()[:2]), time.monotonic()
    figures = asdict(measure(WORKLOADS[name], folder, Setup(build), seconds))
    cores = (sum(process.cpu_times()[:2]) - cpu) / (time.monotonic() - start)
    return figures | {"store_cores": cores}


def medians(runs: list[Figures]) -> Figures:
    return {key: statistics.median(each[key] for each in runs) for key in runs[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="Headrace's build folder")
    parser.add_argument("--only", default="imagenet", help="workloads, separated by commas")
    parser.add_argument("--runs", type=int, default=3, help="from each place, in turns")
    parser.add_argument("--seconds", type=float, default=6, help="measured time of each run")
    parser.add_argument("--seed", type=int, default=1, help="of the input files")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    args = parser.parse_args()
    if unknown := set(args.only.split(",")) - set(WORKLOADS):
        parser.error(f"unknown workloads {sorted(unknown)}: choose from {','.join(WORKLOADS)}")
    if args.runs < 1:
        parser.error("--runs must be positive")

    data = Path(tempfile.gettempdir()) / f"headrace-bench-{args.seed}"
    files.ensure(data, args.seed)
    figures: dict[str, dict[str, Figures]] = {}
    with Seaweed() as store:
        os.environ.update(storage_environment(store.endpoint) | KEYS)
        places: dict[str, Folder] = {"local": data, "s3": Mirror(data, store)}
        heading = f"{'examples/CPU-s':>15}{'examples/s':>13}{'MiB':>7}{'store cores':>13}"
        print(f"{'workload':<11}{'files':<7}{heading}")
        for name in args.only.split(","):
            runs: dict[str, list[Figures]] = {place: [] for place in places}
            for place in list(places) * args.runs:
                runs[place].append(run(name, places[place], store, args.build, args.seconds))
            figures[name] = {place: medians(taken) for place, taken in runs.items()}
            for place, row in figures[name].items():
                rates = f"{row['per_cpu_second']:>15,.0f}{row['per_second']:>13,.0f}"
                costs = f"{row['resident_mib']:>7.0f}{row['store_cores']:>13.2f}"
                print(f"{name:<11}{place:<7}{rates}{costs}")
    if args.json:
        args.json.write_text(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
