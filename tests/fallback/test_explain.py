"""`headrace explain` and `headrace ops`."""

import json

import pytest
import tensorflow as tf

from tests.fallback.library import TENSORFLOW, Foreign, headrace, saved_graph, zeta
from tests.support.paths import ROOT

Dataset = tf.data.Dataset


def mixed():
    odd = Dataset.range(9).map(lambda x: x * 2 + 1)
    return Foreign(odd.filter(lambda x: x > 2)).map(zeta).batch(2)


def parts(listed):
    return [(part["device"], part["ops"]) for part in listed]


def test_the_plan_has_stages_fusions_and_devices(tmp_path):
    words = ["explain", saved_graph(mixed(), tmp_path), "--tensorflow-lib", TENSORFLOW]
    plan = json.loads(headrace(*words, "--json").stdout)
    assert parts(plan["stages"]) == [
        ("cpu", ["RangeDataset"]),
        ("cpu", ["MapDataset", "FilterDataset"]),
        ("tensorflow", ["ChooseFastestBranchDataset"]),
        ("cpu", ["MapDataset"]),
        ("cpu", ["BatchDatasetV2"]),
    ]
    (function,) = plan["stages"][3]["functions"]
    assert parts(plan["functions"][function]) == [
        ("cpu", ["Cast", "AddV2"]),
        ("tensorflow", ["Zeta"]),
        ("cpu", ["Mul"]),
    ]
    lines = [" ".join(line.split()) for line in headrace(*words).stdout.splitlines()]
    assert "2 cpu MapDataset + FilterDataset (fused) <- 1" in lines
    assert "tensorflow Zeta" in lines


def test_a_pipeline_that_would_be_refused(tmp_path):
    result = headrace("explain", saved_graph(mixed(), tmp_path), "--json")
    error = json.loads(result.stdout)["error"]
    assert (result.returncode, error["code"]) == (1, "UNIMPLEMENTED")
    assert all(word in error["message"] for word in ("Zeta", "ChooseFastest", "--tensorflow-lib"))


def test_a_registered_dataset_is_planned_without_reading_it(cluster):
    dataset = tf.data.TFRecordDataset("/no/such/file").batch(2)
    tf.data.experimental.service.register_dataset(cluster.target, dataset, dataset_id="records")
    words = ["explain", "--dispatcher-address", cluster.address, "--dataset"]
    result = headrace(*words, "records")
    assert result.returncode == 0, result.stderr
    assert "TFRecordDataset" in result.stdout
    assert "CompressElement" not in result.stdout
    result = headrace(*words, "others")
    assert result.returncode == 1
    assert "others" in result.stderr


@pytest.mark.parametrize("content", [b"", b"node { name: 'a' }", b"\x0a\xff\xff\xff\x7f"])
def test_a_file_that_holds_no_dataset(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    result = headrace("explain", tmp_path / "file")
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)


@pytest.mark.parametrize("words", [[], ["a", "--dataset", "b"], ["a", "--jsno"], ["--dataset"]])
def test_bad_usage(words):
    result = headrace("explain", *words)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)


def test_the_manual_lists_the_native_ops():
    assert (ROOT / "docs/ops.md").read_text() == headrace("ops", "--markdown").stdout


def test_every_listed_op_is_one_of_tensorflows():
    listed = json.loads(headrace("ops", "--json").stdout)
    assert listed == sorted(set(listed))
    assert {"Const", "MapDataset", "DecodeJpeg"} <= set(listed)
    assert [op for op in listed if not hasattr(tf.raw_ops, op)] == []
