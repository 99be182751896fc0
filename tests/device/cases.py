"""What the tests of kernels make their cases with."""

import numpy as np
import tensorflow as tf

from tests.device import oracle
from tests.device.oracle import BFLOAT16, check, random_array

ops = tf.raw_ops
# One of each size, which is all that moving them depends on.
MOVED = [np.uint8, np.float16, np.int32, np.float64, np.complex128, np.bool_, oracle.STRING]
EPSILON = {np.float16: 2**-10, BFLOAT16: 2**-7, np.float32: 2**-23, np.float64: 2**-52}
EPSILON |= {np.complex64: 2**-23, np.complex128: 2**-52}


class Draw:
    """Random arguments, of which some are invalid."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def int(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def pick(self, choices):
        return choices[self.int(0, len(choices) - 1)]

    def rarely(self):
        return self.rng.random() < 0.12

    def shape(self, least_rank=0, most_rank=4):
        rank = self.int(least_rank, most_rank)
        return [0 if self.rng.random() < 0.04 else self.int(1, 5) for _ in range(rank)]

    def array(self, shape, dtype=None):
        return random_array(self.rng, dtype or self.pick(MOVED), shape)

    def axis(self, rank):
        if rank == 0 or self.rarely():
            return self.pick([rank, -rank - 1])
        return self.int(-rank, rank - 1)

    def integers(self, *lists):
        dtype = self.pick([np.int32, np.int64])
        return [np.array(values, dtype) for values in lists]

    def spoil(self, values):
        """Rarely changes one of them."""
        values = list(values)
        if values and self.rarely():
            values[self.int(0, len(values) - 1)] += self.pick([-7, -1, 1, 7])
        return values


def name_of(dtype):
    return np.dtype(dtype).name


def apply(name, *args, **attrs):
    op = getattr(ops, name)
    return op(**dict(zip(op.__wrapped__.__code__.co_varnames, args, strict=False)), **attrs)


def with_attrs(name, **attrs):
    return lambda *args: apply(name, *args, **attrs)


def each_op(names):
    return lambda *args: [apply(name, *args) for name in names]


def check_op(op, inputs, **attributes):
    def call(*args):
        return op(**dict(zip(inputs, args, strict=True)), **attributes)

    return check(call, *inputs.values())
