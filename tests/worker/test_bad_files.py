"""Damaged and oversized files of every format, on a worker that has little memory."""

import gzip
import os

import pytest
import tensorflow as tf

from tests.support.client import distribute, numbers, raises
from tests.support.daemons import Cluster

MIB = 1 << 20
READERS = {
    "TFRecordDataset": lambda path, packing: tf.data.TFRecordDataset(path, packing),
    "TextLineDataset": lambda path, packing: tf.data.TextLineDataset(path, packing),
    "FixedLengthRecordDataset": lambda path, packing: tf.data.FixedLengthRecordDataset(
        path, 4, compression_type=packing
    ).map(tf.strings.strip),
    "CSVDataset": lambda path, packing: tf.data.experimental.CsvDataset(path, [""], packing).map(
        lambda field: field
    ),
}


@pytest.fixture(scope="module")
def cluster():
    with Cluster(workers=1, worker_flags=["--memory-limit", "200MiB"]) as running:
        yield running


def two_members(op, folder):
    """Of the records "one" and "two". The boundary lies inside the second."""
    contents = b"one\ntwo\n"
    if op == "TFRecordDataset":
        with tf.io.TFRecordWriter(str(folder / "plain")) as writer:
            writer.write(b"one")
            writer.write(b"two")
        contents = (folder / "plain").read_bytes()
    return gzip.compress(contents[:-2]) + gzip.compress(contents[-2:])


@pytest.mark.parametrize("op", READERS)
def test_gzip_members_are_all_read_and_a_cut_is_an_error(cluster, tmp_path, op):
    whole = two_members(op, tmp_path)
    (tmp_path / "whole").write_bytes(whole)
    (tmp_path / "cut").write_bytes(whole[:-13])
    dataset = READERS[op]([str(tmp_path / name) for name in ("cut", "whole")], "GZIP")
    assert numbers(distribute(dataset.ignore_errors(), cluster.target)) == [b"one", b"one", b"two"]
    message = rf"{op}\w*: .*/cut: bad GZIP data at offset {len(whole) - 13}: .* truncated"
    with pytest.raises(tf.errors.DataLossError, match=message):
        list(distribute(dataset, cluster.target))


def test_a_bad_csv_record_is_located(cluster, tmp_path):
    (tmp_path / "table").write_text("1,2\n3,x\n5,6\n")
    dataset = tf.data.experimental.CsvDataset(str(tmp_path / "table"), [0, 0])
    message = r"CSVDataset\w*: .*/table: the record at offset 4: field 1"
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        list(distribute(dataset, cluster.target))


@pytest.mark.parametrize(
    ("contents", "header", "fragment"),
    [
        (b"a;1\n", False, "Expect 2 fields but have 1 in record 'a;1'"),
        (b"a,1\n\n", False, "offset 4: Expect 2 fields but have 1 in record ''"),
        (b'"a""b",1,5\r\n', False, """have more in record '"a""b",1,5'"""),
        ("a,1°".encode("latin-1"), False, r"'1\xb0' is not a valid int32"),
        ("a,1".encode("utf-16-le"), False, r"'\x001\x00' is not a valid int32"),
        ('"a",n'.encode("utf-8-sig"), True, "(with a UTF-8 byte-order mark)"),
        ("a\tn".encode("utf-16"), False, "(with a UTF-16 byte-order mark)"),
    ],
)
def test_a_table_in_another_form_shows_the_cause(cluster, tmp_path, contents, header, fragment):
    (tmp_path / "table").write_bytes(contents)
    dataset = tf.data.experimental.CsvDataset(str(tmp_path / "table"), ["", 0], header=header)
    with raises(tf.errors.InvalidArgumentError, fragment):
        list(distribute(dataset, cluster.target))


def test_a_name_that_is_not_utf8_reaches_the_client(cluster, tmp_path):
    dataset = tf.data.TextLineDataset(bytes(tmp_path) + b"/caf\xe9")
    with raises(tf.errors.NotFoundError, r"/caf\xe9"):
        list(distribute(dataset, cluster.target))


def test_a_marked_vocabulary_is_read_as_it_is_with_a_warning(cluster, tmp_path):
    path = tmp_path / "words"
    path.write_bytes("one\ntwo\n".encode("utf-8-sig"))
    words = tf.lookup.TextFileInitializer(str(path), tf.string, -2, tf.int64, -1)
    table = tf.lookup.StaticHashTable(words, -1)
    dataset = tf.data.Dataset.from_tensors(["one", "two"]).map(table.lookup)
    assert numbers(distribute(dataset, cluster.target)) == numbers(dataset) == [-1, 1]
    cluster.workers[0].wait_for_log("(with a UTF-8 byte-order mark)")


@pytest.mark.parametrize("packing", ["", "GZIP"])
@pytest.mark.parametrize("op", ["TextLineDataset", "CSVDataset"])
def test_long_lines_are_read_whole(cluster, tmp_path, op, packing):
    line = b'"' + b"x" * (19 * MIB) + b"\n" * (op == "CSVDataset") + b"x" * MIB + b'"'
    contents = b"a\n" + line + b"\nbc\n" + line
    (tmp_path / "long").write_bytes(gzip.compress(contents, 1) if packing else contents)
    lengths = READERS[op](str(tmp_path / "long"), packing).map(tf.strings.length)
    size = len(line) - 2 * (op == "CSVDataset")
    assert numbers(distribute(lengths, cluster.target)) == [1, size, 2, size]


@pytest.mark.parametrize(("op", "packing"), [("TextLineDataset", "GZIP"), ("CSVDataset", "")])
def test_a_line_past_the_limit_takes_no_memory(cluster, tmp_path, op, packing):
    path = tmp_path / "bomb"
    if packing:
        path.write_bytes(gzip.compress(b"a\n") + gzip.compress(bytes(MIB)) * 1025)
    else:
        path.write_bytes(b'a\n"an open quote\n')
        os.truncate(path, 1025 * MIB)
    message = rf"{op}\w*: .*/bomb: the record at offset 2 is longer than the limit of {1024 * MIB}"
    with pytest.raises(tf.errors.ResourceExhaustedError, match=message):
        list(distribute(READERS[op](str(path), packing), cluster.target))
