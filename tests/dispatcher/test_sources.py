"""How graphs are split, and passed on."""

import itertools
from typing import Any

import pytest
import tensorflow as tf

from tests.dispatcher.calls import constant, graph, next_split, node, range_nodes, start_task
from tests.support.protocol import Client, fails_with

Dataset = tf.data.Dataset
LOWEST, HIGHEST = -(2**63), 2**63 - 1
MOST = 8


def first_splits(client: Client, definition: bytes) -> list[list[int]]:
    task = start_task(client, definition)
    return [
        list(itertools.islice(iter(lambda i=i: next_split(client, task, i), None), MOST))
        for i in range(task.num_split_providers)
    ]


def test_sources_of_tensorflows_graphs(client: Client) -> None:
    two, three = Dataset.range(2), Dataset.range(10, 16, 2)
    endless = list(range(MOST))
    cases: list[tuple[Any, list[list[int]]]] = [
        (three.shuffle(2).repeat(2).batch(2), [[10, 12, 14]]),
        (Dataset.from_tensor_slices({"a": [[1], [2], [3]], "b": ["x", "y", "z"]}), [[0, 1, 2]]),
        (Dataset.from_tensor_slices(tf.ragged.constant([[1], [2, 3]])), [[0, 1]]),
        (Dataset.from_tensor_slices([two, three, two]), [[0, 1, 2]]),
        (Dataset.from_tensors(three), [[0]]),
        (tf.data.experimental.from_list([(1, "a"), (2, "b")]), [[0, 1]]),
        (tf.data.TFRecordDataset(["a", "b"]), [[0, 1]]),
        (Dataset.zip(two.concatenate(three), two), [[0, 1], [10, 12, 14], [0, 1]]),
        (two.flat_map(lambda _: three), [[0, 1]]),
        (three.enumerate(), [endless, [10, 12, 14]]),
        (Dataset.choose_from_datasets([three, two], two), [[0, 1], [10, 12, 14], [0, 1]]),
        (Dataset.sample_from_datasets([three, two]), [endless, [10, 12, 14], [0, 1]]),
    ]
    for dataset, expected in cases:
        assert first_splits(client, dataset._as_serialized_graph().numpy()) == expected, dataset


def test_devices_are_cleared_and_nothing_else_is_changed(client: Client) -> None:
    def placed(number: Any) -> Any:
        with tf.device("/job:trainer/task:3/CPU:0"):
            return tf.cond(number > 1, lambda: number + 1, lambda: number)

    sent = Dataset.range(3).map(placed)._as_serialized_graph().numpy()
    assert b"/job:trainer" in sent
    expected = tf.compat.v1.GraphDef.FromString(sent)
    for nodes in expected.node, *(function.node_def for function in expected.library.function):
        for each in nodes:
            each.ClearField("device")
    assert tf.compat.v1.GraphDef.FromString(start_task(client, sent).dataset_def.graph) == expected


def test_ranges_do_not_overflow(client: Client) -> None:
    edges = [LOWEST, -3, 0, 5, HIGHEST]
    for bounds in itertools.product(edges, edges, [LOWEST, -2, 1, 2**62, HIGHEST]):
        assert first_splits(client, graph(*range_nodes(*bounds))) == [list(range(*bounds)[:MOST])]


def test_a_long_chain_is_walked(client: Client) -> None:
    names = ["range", *map(str, range(50_000))]
    chain = [node(name, "SkipDataset", before) for before, name in itertools.pairwise(names)]
    assert first_splits(client, graph(*range_nodes(0, 2), *chain)) == [[0, 1]]


def doubling(levels: int) -> list[dict[str, Any]]:
    pairs = itertools.pairwise(["range", *map(str, range(levels))])
    return [*range_nodes(0, 2), *(node(name, "ZipDataset", last, last) for last, name in pairs)]


@pytest.mark.parametrize(
    ("nodes", "code", "fragment"),
    [
        ([constant("files", 1), node("csv", "CSVDatasetV2", "files")], "UNIMPLEMENTED", "CSVData"),
        (range_nodes(0, 5, 0), "INVALID_ARGUMENT", "RangeDataset: step"),
        ([node("range", "RangeDataset")], "INVALID_ARGUMENT", "not a constant"),
        ([constant("a", 1), node("b", "TensorSliceDataset", "a")], "INVALID_ARGUMENT", "1-dim"),
        ([constant("a", 1), node("b", "ListDataset", "a")], "INVALID_ARGUMENT", "0 components"),
        (doubling(80), "INVALID_ARGUMENT", "sources"),
    ],
)
def test_a_graph_that_cannot_be_split_fails_its_own_iteration(
    client: Client, nodes: list[dict[str, Any]], code: str, fragment: str
) -> None:
    with fails_with(code, fragment):
        start_task(client, graph(*nodes))
    assert next_split(client, start_task(client)) == 0
