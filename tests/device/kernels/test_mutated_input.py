"""Damaged records give TensorFlow's values or its error. Under ASan, this also checks each read."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle
from tests.device.kernels.test_parse import CSV_DTYPES, random_cell
from tests.device.kernels.test_parse_example import Schema, parse, strings

MUTANTS = 150


def check_mutants(rng, fn, records, may_refuse=None):
    """Each mutant follows sound records, which lead a parser onto its fast path."""
    cases = [
        [strings([*records, oracle.mutate(rng, records[i % len(records)])])] for i in range(MUTANTS)
    ]
    outcomes = oracle.check_each(fn, cases, may_refuse=may_refuse)
    assert {isinstance(outcome, oracle.Failure) for outcome in outcomes} == {False, True}


@pytest.mark.parametrize("seed", range(4))
def test_examples(seed):
    rng = np.random.default_rng(seed)
    schema = Schema(rng, 6)
    order = rng.permutation(len(schema.written))
    records = [schema.record(order, oddity=[0, 0.2][seed % 2]) for _ in range(5)]
    check_mutants(rng, lambda x: parse(x, schema.dense, schema.sparse, schema.ragged), records)


@pytest.mark.parametrize("seed", range(4))
def test_csv_lines(seed):
    rng = np.random.default_rng(seed)
    dtypes = [CSV_DTYPES[i] for i in rng.permutation(5)]
    lines = [
        ",".join(random_cell(rng, dtype, [0, 0.4][seed % 2]) for dtype in dtypes).encode()
        for _ in range(5)
    ]
    selected = [0, 1, 3] if seed % 4 >= 2 else None
    defaults = [oracle.random_array(rng, dtypes[i], [1]) for i in selected or range(5)]
    check_mutants(rng, lambda x: tf.io.decode_csv(x, defaults, select_cols=selected), lines)


@pytest.mark.parametrize("dtype", [np.int32, np.float16, np.complex64, oracle.STRING])
def test_serialised_tensors(dtype):
    rng = np.random.default_rng(0)
    packed = tf.io.serialize_tensor(oracle.random_array(rng, dtype, [2, 3])).numpy()
    listed = tf.make_tensor_proto(oracle.random_array(rng, dtype, []), shape=[4])
    records = [packed, listed.SerializeToString()]
    # TensorFlow overlooks some contradictions between a shape and the data, and skips a field of
    # the wrong wire type.
    refusals = "cannot parse|unknown rank|0. cannot be|shape .0"
    check_mutants(rng, lambda x: tf.io.parse_tensor(x[-1], dtype), records, refusals)
