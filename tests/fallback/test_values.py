"""What runs in TensorFlow gives TensorFlow's values, inside a pipeline that is otherwise native."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
import tensorflow as tf

from tests.fallback.library import TENSORFLOW, Foreign, headrace, zeta
from tests.support.client import DYNAMIC, OFF, assert_same_elements, distribute, numbers, raises
from tests.support.daemons import Cluster

Dataset = tf.data.Dataset
both_modes = pytest.mark.parametrize("mode", [OFF, DYNAMIC], ids=["off", "dynamic"])


def test_the_ops_that_stand_for_missing_ones_are_missing():
    used = {
        "Zeta",
        "ChooseFastestBranchDataset",
        "Svd",
        "SqlDataset",
        "DecodeJSONExample",
        "MapDefun",
    }
    used |= {"NextAfter", "TensorListConcat"}
    assert not used & set(headrace("ops").stdout.split())


def in_a_branch(x):
    return tf.cond(x % 2 == 0, lambda: zeta(x), lambda: tf.cast(x, tf.float64))


def in_a_loop(x):
    return tf.map_fn(zeta, tf.range(x), fn_output_signature=tf.float64)


def of_several_outputs(x):
    matrix = tf.cast(tf.reshape(tf.range(6, dtype=tf.int64) + x, [2, 3]), tf.float64)
    return tf.linalg.svd(matrix)


def of_strings(x):
    feature = '{"features": {"feature": {"x": {"int64List": {"value": [' + tf.as_string(x)
    return tf.io.decode_json_example(tf.stack([feature + "]}}}}}", "{}"]))


def of_large_tensors(x):
    return tf.math.nextafter(tf.fill([3 << 20], tf.cast(x, tf.float32)), 99.0)


def of_a_tensor_list(x):
    items = tf.TensorArray(tf.int64, 2, element_shape=[None], infer_shape=False)
    items = items.write(0, tf.range(x)).write(1, [7])
    return tf.raw_ops.TensorListConcat(input_handle=items.flow, element_dtype=tf.int64)


def with_a_function(x):
    @tf.function(input_signature=[tf.TensorSpec([], tf.int64)])
    def square(value):
        return value * value

    return tf.raw_ops.MapDefun(
        arguments=[tf.range(x + 1)],
        captured_inputs=[],
        output_types=[tf.int64],
        output_shapes=[[]],
        f=square.get_concrete_function(),
    )[0]


@both_modes
@pytest.mark.parametrize(
    "function",
    [
        zeta,
        in_a_branch,
        in_a_loop,
        of_several_outputs,
        of_strings,
        of_large_tensors,
        of_a_tensor_list,
        with_a_function,
    ],
)
def test_an_op_in_a_function(check, function, mode):
    check(lambda: Dataset.range(5).map(function, num_parallel_calls=2), mode)


DATASETS = {
    "between native stages": lambda: Foreign(Dataset.range(40).map(tf.square)).batch(4),
    "last": lambda: Foreign(Dataset.range(9)),
    "twice": lambda: Foreign(Foreign(Dataset.range(30)).map(zeta)),
    "under a repeat": lambda: Foreign(Dataset.range(7)).repeat(3),
    "over a repeat": lambda: Foreign(Dataset.range(7).repeat(3)),
    "left early": lambda: Foreign(Dataset.range(1 << 40)).take(5),
    "empty": lambda: Foreign(Dataset.range(0)),
    "in a function": lambda: Dataset.range(6).flat_map(lambda n: Foreign(Dataset.range(n))),
    "in a zip": lambda: Dataset.zip(Foreign(Dataset.range(9)), Dataset.range(5)),
    "of ragged and sparse tensors": lambda: Foreign(
        Dataset.range(1, 6).map(
            lambda n: (tf.ragged.range([n, 2]), tf.sparse.from_dense(tf.range(n)), tf.as_string(n))
        )
    ),
    "over a failure": lambda: Foreign(Dataset.range(9).map(lambda x: 1 // (x - 4))),
}


@both_modes
@pytest.mark.parametrize("name", DATASETS)
def test_a_dataset(check, name, mode):
    check(DATASETS[name], mode)


def test_a_source_runs_whole_and_cannot_be_split(cluster, check, tmp_path):
    path = str(tmp_path / "rows.db")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("create table rows(n)")
        database.executemany("insert into rows values (?)", [(n,) for n in range(5)])

    def rows():
        return tf.data.experimental.SqlDataset("sqlite", path, "select n from rows", (tf.int64,))

    check(rows)
    with raises(tf.errors.UnimplementedError, "SqlDataset"):
        numbers(distribute(rows(), cluster.target, DYNAMIC))


def test_three_workers_give_each_element_once():
    def build():
        return Foreign(Dataset.range(300).map(lambda x: (x, zeta(x % 9)))).batch(7)

    with Cluster(workers=3, worker_flags=["--tensorflow-lib", TENSORFLOW]) as cluster:
        got = distribute(build(), cluster.target, DYNAMIC).unbatch().as_numpy_iterator()
        assert sorted(got) == sorted(build().unbatch().as_numpy_iterator())


def test_an_error_keeps_its_code_and_names_the_op(cluster):
    dataset = Dataset.from_tensor_slices(["{}", "{"]).map(tf.io.decode_json_example)
    with raises(tf.errors.InvalidArgumentError, "DecodeJSONExample"):
        list(distribute(dataset, cluster.target))
    assert len(list(distribute(dataset.ignore_errors(), cluster.target))) == 1


FORCED = "LookupTableFindV2,ReadVariableOp,RandomUniform,ShuffleDatasetV3,RepeatDataset,ScanDataset"


@pytest.fixture(scope="module")
def forcing():
    flags = ["--tensorflow-lib", TENSORFLOW, "--tensorflow-ops", FORCED]
    with Cluster(workers=1, worker_flags=flags) as running:
        yield running


def looked_up():
    pairs = tf.lookup.KeyValueTensorInitializer(np.int64([1, 3]), ["one", "three"])
    return Dataset.range(5).map(tf.lookup.StaticHashTable(pairs, "?").lookup)


def scaled():
    scale = tf.Variable(np.int64(7))
    return Dataset.range(5).map(lambda x: x * scale)


STATEFUL = {
    "a native table": looked_up,
    "a native variable": scaled,
    "a seeded stream": lambda: Dataset.range(5).map(lambda _: tf.random.uniform([2], seed=3)),
    "a shuffle": lambda: Dataset.range(20).shuffle(8, seed=5),
    "a repeat": lambda: Dataset.range(4).repeat(3),
    "an endless repeat": lambda: Dataset.range(4).repeat().take(10),
    "a scan": lambda: Dataset.range(6).scan(np.int64(0), lambda total, x: (total + x, total)),
}


@both_modes
@pytest.mark.parametrize("name", STATEFUL)
def test_ops_that_are_sent_to_tensorflow(forcing, name, mode):
    tf.random.set_seed(1)
    try:
        assert_same_elements(distribute(STATEFUL[name](), forcing.target, mode), STATEFUL[name]())
    finally:
        tf.random.set_seed(None)
    assert "started TensorFlow" in forcing.workers[0].log
