"""Shows that each pipeline's check can fail, by giving it deliberately damaged results."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tests.conformance.checks import (
    Array,
    Check,
    Close,
    Element,
    Fails,
    Mismatch,
    Multiset,
    Random,
    Read,
    Result,
    fingerprint,
    is_float,
)


def verify(check: Check, expected: Result, read: Read) -> None:
    """Raises Mismatch if `check` rejects an honest result or accepts a damaged one."""
    first = read()
    second = read() if isinstance(check, Random) else first
    check.verify(expected, iter([first, second]).__next__)

    trials = {name: [damaged, second] for name, damaged in _damaged_copies(check, first)}
    if isinstance(check, Random):
        trials["the same values on every pass"] = [first, first]
    for name, passes in trials.items():
        try:
            check.verify(expected, iter(passes).__next__)
        except Mismatch:
            continue
        raise Mismatch(f"the check accepted {name}")


def _damaged_copies(check: Check, result: Result) -> Iterator[tuple[str, Result]]:
    yield "a wrong error", replace(result, error="UnknownError")
    if result.error:
        yield "a swallowed error", replace(result, error=None)
    for name, elements in _damaged_elements(check, result.elements):
        yield name, replace(result, elements=elements)


def _damaged_elements(check: Check, elements: list[Element]) -> Iterator[tuple[str, list[Element]]]:
    yield "an extra element", [*elements, elements[-1] if elements else {}]
    if not elements:
        return
    *rest, last = elements
    if not isinstance(check, Fails):
        yield "a lost element", rest
    for name, array in last.items():
        yield f"a new shape for {name}", [*rest, last | {name: array[None]}]
        retyped = np.zeros(array.shape, np.longdouble)
        yield f"a new dtype for {name}", [*rest, last | {name: retyped}]
        if array.size and not isinstance(check, Random):
            yield f"one wrong value in {name}", [*rest, last | {name: _nudge(check, array)}]
    if isinstance(check, Random):
        stuck = {name: np.full_like(array, array.flat[0]) for name, array in last.items()}
        kept = check.conserved
        yield "a stuck generator", [stuck | {name: e[name] for name in kept} for e in elements]
    elif not isinstance(check, Multiset) and any(
        fingerprint(a) != fingerprint(b) for a, b in itertools.pairwise(elements)
    ):
        yield "a wrong order", [last, *rest]


def _nudge(check: Check, array: Array) -> Array:
    """Returns a copy with its last value moved a little further than the check tolerates."""
    tolerance = check if isinstance(check, Close) else Close(atol=0)
    flat = array.flatten()
    value = flat[-1]
    if array.dtype == object:
        flat[-1] = value + b"?"
    elif is_float(array):
        flat[-1] = float(value) + 2 * (tolerance.atol + tolerance.rtol * abs(float(value)))
        flat[-1:] = np.nextafter(flat[-1:], np.full(1, np.inf, array.dtype))
    elif array.dtype == np.uint8:
        flat[-1] = (int(value) + tolerance.levels + 1) % 256
    else:
        flat[-1] = value - 1 if value else 1
    return flat.reshape(array.shape)
