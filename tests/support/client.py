"""Reading from a service with TensorFlow's own client."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.data.experimental.ops import data_service_ops

OFF = tf.data.experimental.service.ShardingPolicy.OFF
DYNAMIC = tf.data.experimental.service.ShardingPolicy.DYNAMIC


def distribute(dataset: tf.data.Dataset, target: str, mode: Any = OFF, **options: Any) -> Any:
    """`distribute`, but the client asks often whether the epoch is over, not once a second."""
    return dataset.apply(
        data_service_ops._distribute(mode, target, task_refresh_interval_hint_ms=10, **options)
    )


def numbers(dataset: Iterable[tf.Tensor]) -> list[int]:
    """All values of all elements, in order."""
    return [value for element in dataset for value in np.ravel(element.numpy()).tolist()]


def collect(dataset: Iterable[Any]) -> tuple[list[list[np.ndarray]], type | None]:
    """The flattened elements up to the end or the first error, and that error's class."""
    elements = []
    try:
        for element in dataset:
            tensors = tf.nest.flatten(element, expand_composites=True)
            elements.append([np.asarray(t.numpy(), t.dtype.as_numpy_dtype) for t in tensors])
    except tf.errors.OpError as error:
        return elements, type(error)
    return elements, None


def assert_same_elements(ours: Iterable[Any], theirs: Iterable[Any], rtol: float = 0) -> None:
    """A client drops what it has buffered when an error comes, so then a prefix will do."""
    (got, our_error), (expected, their_error) = collect(ours), collect(theirs)
    assert our_error == their_error
    assert len(got) == len(expected) or (their_error and len(got) < len(expected))
    for index, pair in enumerate(zip(got, expected, strict=False)):
        for a, b in zip(*pair, strict=True):
            assert (a.dtype, a.shape) == (b.dtype, b.shape), f"element {index}"
            if rtol and a.dtype.kind == "f":
                np.testing.assert_allclose(a, b, rtol=rtol, err_msg=f"element {index}")
            else:
                np.testing.assert_array_equal(a, b, err_msg=f"element {index}")
