"""The registry of pipelines. The pipelines themselves are in the pipelines_*.py files."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import tensorflow as tf

from tests.conformance.checks import Check

AUTOTUNE = tf.data.AUTOTUNE
Dataset: TypeAlias = tf.data.Dataset
Features = dict[str, tf.Tensor]
Build = Callable[[Path], Dataset]
"""Makes a dataset, given the folder that holds the fixtures."""

BUILT_IN = sorted(Path(__file__).parent.glob("pipelines_*.py"))


@dataclass(frozen=True)
class Pipeline:
    build: Build
    check: Check
    limit: int | None
    no_dynamic: str | None


REGISTRY: dict[str, Pipeline] = {}


def pipeline(
    check: Check, *, limit: int | None = None, no_dynamic: str | None = None
) -> Callable[[Build], Build]:
    """Registers a pipeline under the name of the decorated function.

    Args:
        check: How the service's output is compared with the oracle's.
        limit: For an endless pipeline, the number of elements after which the client leaves.
        no_dynamic: Why the pipeline is skipped under dynamic sharding, if it is.
    """

    def register(build: Build) -> Build:
        if build.__name__ in REGISTRY:
            raise ValueError(f"two pipelines are called {build.__name__}")
        REGISTRY[build.__name__] = Pipeline(build, check, limit, no_dynamic)
        return build

    return register


def load(files: Iterable[Path]) -> None:
    """Imports files of pipelines, which register themselves."""
    for file in files:
        spec = importlib.util.spec_from_file_location(file.stem, file)
        if spec is None or spec.loader is None:
            raise ValueError(f"{file} is not a Python file")
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


def files(folder: Path, pattern: str = "*") -> list[str]:
    """Returns the sorted paths in `folder` that match `pattern`."""
    paths = sorted(str(path) for path in folder.glob(pattern))
    if not paths:
        raise FileNotFoundError(folder / pattern)
    return paths


def with_seeds(dataset: Dataset, seed: int) -> Dataset:
    """Turns each element into (seed pair, element), for use with stateless random ops."""
    return dataset.enumerate().map(lambda index, element: (tf.stack([index, seed]), element))


def fit(tensor: tf.Tensor, length: int, fill: float = 0) -> tf.Tensor:
    """Trims or pads the first axis to `length`."""
    tensor = tensor[:length]
    padding = [[0, length - tf.shape(tensor)[0]]] + [[0, 0]] * (tensor.shape.rank - 1)
    padded = tf.pad(tensor, padding, constant_values=fill)
    return tf.ensure_shape(padded, [length, *tensor.shape[1:]])
