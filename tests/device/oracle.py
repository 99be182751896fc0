"""Runs a function on TensorFlow and on our cpu device, and compares the two.

    from tests.device import oracle

    oracle.check(lambda x, y: tf.raw_ops.AddV2(x=x, y=y), np.int32([1, 2]), np.int32(3))

The arguments are parameters of unknown shape, so nothing is folded and a bad shape fails in the
kernel. What the function closes over is constant. Our side is the program tests/device/run_function
in the build under test.
"""

import atexit
import functools
import os
import re
import struct
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework import tensor_pb2

from tests.support.paths import BUILD

BFLOAT16 = tf.bfloat16.as_numpy_dtype
SIGNED = [np.int8, np.int16, np.int32, np.int64]
UNSIGNED = [np.uint8, np.uint16, np.uint32, np.uint64]
INTEGERS = SIGNED + UNSIGNED
FLOATS = [np.float16, BFLOAT16, np.float32, np.float64]
COMPLEX = [np.complex64, np.complex128]
REALS = INTEGERS + FLOATS
NUMBERS = REALS + COMPLEX
STRING = np.object_
ALL_DTYPES = [*NUMBERS, np.bool_, STRING]

# Rewrites would put other kernels in the place of those that are asked about.
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})


class Failure(Exception):
    """A status. Its code is one of tf.errors.INVALID_ARGUMENT and the like."""

    def __init__(self, code: int, message: str):
        super().__init__(f"code {code}: {message}")
        self.code = code
        self.message = message


Outcome = list[np.ndarray] | Failure


class _Child:
    """The process that runs our side."""

    def __init__(self) -> None:
        self._log, path = tempfile.mkstemp(prefix="run_function-")
        os.unlink(path)
        self._process = subprocess.Popen(
            [BUILD / "tests/device/run_function"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={"UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1", **os.environ},
        )

    def ask(self, request: bytes, runs: int) -> list[Outcome]:
        assert self._process.stdin
        self._process.stdin.write(request)
        self._process.stdin.flush()
        outcomes = [self._read_outcome() for _ in range(runs)]
        self._read(1)
        return outcomes

    def stop(self) -> str:
        """Returns what went wrong in it, if anything did."""
        try:
            self._process.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        output = os.pread(self._log, 1 << 16, 0).decode(errors="replace")
        os.close(self._log)
        code = self._process.returncode
        return f"run_function ended with {code}:\n{output}" if code else ""

    def _read(self, size: int) -> bytes:
        assert self._process.stdout
        data = self._process.stdout.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def _read_number(self) -> int:
        return struct.unpack("Q", self._read(8))[0]

    def _read_frame(self) -> bytes:
        return self._read(self._read_number())

    def _read_outcome(self) -> Outcome:
        if code := self._read_number():
            return Failure(code, self._read_frame().decode(errors="replace"))
        frames = [self._read_frame() for _ in range(self._read_number())]
        return _to_arrays([_parse_tensor(frame) for frame in frames])


def _parse_tensor(proto: bytes) -> tf.Tensor:
    return tf.io.parse_tensor(proto, tf.as_dtype(tensor_pb2.TensorProto.FromString(proto).dtype))


_child = functools.cache(_Child)


def _stop_child() -> str:
    complaint = _child().stop() if _child.cache_info().currsize else ""
    _child.cache_clear()
    return complaint


@atexit.register
def finish() -> None:
    """Ends the child, which is when a leak checker speaks. The next run starts another."""
    complaint = _stop_child()
    assert not complaint, complaint


def run_graph(graph_def: Any, name: str = "", args: Sequence = (), runs: int = 1) -> list[Outcome]:
    """Our outcome of each run of a function in a GraphDef's library, or of its outer graph."""
    frames = [graph_def.SerializeToString(), name.encode()]
    frames += [tf.io.serialize_tensor(arg).numpy() for arg in args]
    request = struct.pack("QQ", runs, len(args))
    request += b"".join(struct.pack("Q", len(frame)) + frame for frame in frames)
    try:
        return _child().ask(request, runs)
    except (EOFError, BrokenPipeError):
        raise AssertionError(_stop_child()) from None
    except BaseException:
        _stop_child()
        raise


class _Traced:
    def __init__(self, fn: Callable, args: Sequence, known_ranks: bool):
        self._fn = fn
        self._args = [tf.convert_to_tensor(arg) for arg in args]
        specs = [
            tf.TensorSpec([None] * arg.shape.rank if known_ranks else None, arg.dtype)
            for arg in self._args
        ]
        function = tf.function(lambda *xs: self._flat(*xs), autograph=False)
        self._concrete = function.get_concrete_function(*specs)
        self._graph_def = tf.compat.v1.GraphDef(library=self._concrete.graph.as_graph_def().library)
        self._graph_def.library.function.append(self._concrete.function_def)

    def set_args(self, args: Sequence) -> None:
        pairs = zip(args, self._args, strict=True)
        self._args = [tf.convert_to_tensor(new, old.dtype) for new, old in pairs]

    def _flat(self, *args: tf.Tensor) -> list[tf.Tensor]:
        results = tf.nest.flatten(self._fn(*args), expand_composites=True)
        return [
            tf.convert_to_tensor(result)
            for result in results
            if result is not None and not isinstance(result, tf.Operation)
        ]

    def ours(self, runs: int) -> list[Outcome]:
        name = self._concrete.function_def.signature.name
        return run_graph(self._graph_def, name, self._args + self._concrete.captured_inputs, runs)

    def tensorflows(self) -> Outcome:
        functions = self._graph_def.library.function
        if len(functions) == 1 and not functions[0].signature.is_stateful:
            # Eager execution is much quicker, but Python's own checks can get ahead of a kernel's.
            try:
                return _to_arrays(self._flat(*self._args))
            except (tf.errors.OpError, ValueError, TypeError, IndexError):
                pass
        try:
            return _to_arrays(self._concrete(*self._args))
        except tf.errors.OpError as error:
            return Failure(error.error_code, error.message)
        except UnicodeDecodeError as error:  # of a message that quotes its input
            return Failure(tf.errors.INVALID_ARGUMENT, str(error))


def _to_arrays(tensors: Sequence[tf.Tensor]) -> list[np.ndarray]:
    """Variants stay tensors, since NumPy has nothing like them."""
    return [
        tensor
        if tensor.dtype == tf.variant
        else np.array(tensor.numpy(), tensor.dtype.as_numpy_dtype)
        for tensor in tensors
    ]


def assert_same(ours: np.ndarray, theirs: np.ndarray, rtol: float = 0, atol: float = 0) -> None:
    """NaN equals NaN. The tolerances are for floats; without any, zeroes must agree in sign."""
    assert ours.dtype == theirs.dtype, f"ours is {ours.dtype}, not {theirs.dtype}"
    assert ours.shape == theirs.shape, f"ours has shape {ours.shape}, not {theirs.shape}"
    if ours.dtype == STRING:
        assert ours.tolist() == theirs.tolist(), f"ours is {ours!r}, not {theirs!r}"
    elif ours.tobytes() == theirs.tobytes():
        return
    elif ours.dtype in COMPLEX and not (rtol or atol):
        assert_same(ours.real, theirs.real)
        assert_same(ours.imag, theirs.imag)
    elif ours.dtype in FLOATS + COMPLEX:
        wide = np.complex128 if ours.dtype in COMPLEX else np.float64
        with np.errstate(invalid="ignore"):
            ours, theirs = ours.astype(wide), theirs.astype(wide)
        np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=atol, equal_nan=True)
        if not (rtol or atol):
            zeroes = theirs == 0
            np.testing.assert_array_equal(
                np.signbit(ours[zeroes]), np.signbit(theirs[zeroes]), "zeroes differ in sign"
            )
    else:
        np.testing.assert_array_equal(ours, theirs)


def check(
    fn: Callable, *args: Any, rtol: float = 0, atol: float = 0, runs: int = 1, known_ranks=False
) -> Outcome:
    """Asserts that each run gives TensorFlow's results, or its error code. Returns our last.

    Results are flattened. `known_ranks` is for functions that cannot be traced without.
    """
    traced = _Traced(fn, args, known_ranks)
    for ours in traced.ours(runs):
        _assert_same_outcome(ours, traced.tensorflows(), rtol, atol)
    return ours


def check_each(
    fn: Callable,
    cases: Sequence[Sequence],
    rtol: float = 0,
    atol: float = 0,
    known_ranks=False,
    may_refuse: str | None = None,
) -> list[Outcome]:
    """`check` for each list of arguments, with one trace. They all have the first one's dtypes.

    A failure of ours that matches the pattern `may_refuse` is not compared.
    """
    traced = _Traced(fn, cases[0], known_ranks)
    outcomes = []
    for args in cases:
        traced.set_args(args)
        try:
            (ours,) = traced.ours(runs=1)
            if not (
                may_refuse and isinstance(ours, Failure) and re.search(may_refuse, ours.message)
            ):
                _assert_same_outcome(ours, traced.tensorflows(), rtol, atol)
            outcomes.append(ours)
        except AssertionError as error:
            error.add_note(f"for the arguments {args!r}")
            raise
    return outcomes


def _assert_same_outcome(ours: Outcome, theirs: Outcome, rtol: float, atol: float) -> None:
    if isinstance(ours, Failure) or isinstance(theirs, Failure):
        codes = [getattr(outcome, "code", 0) for outcome in (ours, theirs)]
        assert codes[0] == codes[1], f"ours: {ours}\nTensorFlow's: {theirs}"
    else:
        for our_result, their_result in zip(ours, theirs, strict=True):
            assert_same(our_result, their_result, rtol, atol)


def run_many(fn: Callable, *args: Any, runs: int, known_ranks=False) -> list[Outcome]:
    """Our outcome of each run of one executable."""
    return _Traced(fn, args, known_ranks).ours(runs)


def run(fn: Callable, *args: Any, known_ranks=False) -> list[np.ndarray]:
    """Our results, flattened. Raises Failure."""
    (outcome,) = run_many(fn, *args, runs=1, known_ranks=known_ranks)
    if isinstance(outcome, Failure):
        raise outcome
    return outcome


def random_array(rng: np.random.Generator, dtype: Any, shape: Sequence[int]) -> np.ndarray:
    """Integers from their whole range, finite floats around 0, or up to 11 random bytes."""
    dtype = np.dtype(dtype.as_numpy_dtype if isinstance(dtype, tf.DType) else dtype)
    shape = tuple(shape)
    if dtype == STRING:
        strings = [rng.bytes(rng.integers(12)) for _ in range(np.prod(shape, dtype=int))]
        return np.array(strings, STRING).reshape(shape)
    if dtype == np.bool_:
        return np.asarray(rng.random(shape) < 0.5)
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))
    values: Any = rng.normal(0, 10, shape)
    if dtype in COMPLEX:
        values = values + 1j * rng.normal(0, 10, shape)
    return np.asarray(values).astype(dtype)


def mutate(rng: np.random.Generator, sound: bytes) -> bytes:
    """Changes, inserts or removes a few bytes, or cuts off the end."""
    data = bytearray(sound)
    for _ in range(rng.integers(1, 3)):
        at, kind = rng.integers(len(data) + 1), rng.integers(8)
        if kind < 5 and at < len(data):
            data[at] = (data[at] + int(rng.choice([1, -1, 2, 8, 128]))) % 256
        elif kind < 7:
            data[at : at + rng.integers(3)] = rng.choice(list(sound), rng.integers(3)).tolist()
        else:
            del data[at:]
    return bytes(data)
