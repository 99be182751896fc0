"""ParseExampleV2, on records that are written by hand so that every encoding occurs."""

import struct

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle

DTYPES = [tf.string, tf.float32, tf.int64]
KEY_SIZES = [0, 1, 3, 4, 6, 7, 8, 9, 14, 15, 16, 17, 22, 23, 31, 54, 55, 130]


def varint(value):
    value &= (1 << 64) - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def feature(dtype, values, packed=True):
    if dtype == tf.string:
        return field(1, b"".join(field(1, value) for value in values))
    if dtype == tf.float32:
        number, tag, items = 2, b"\x0d", [struct.pack("f", value) for value in values]
    else:
        number, tag, items = 3, b"\x08", [varint(value) for value in values]
    run = field(1, b"".join(items)) if packed else b"".join(tag + item for item in items)
    return field(number, run)


def example(entries):
    return field(1, b"".join(field(1, field(1, key) + field(2, value)) for key, value in entries))


def random_values(rng, dtype, count):
    if dtype == tf.string:
        return [rng.bytes(rng.choice([0, 1, 5, 9, 100, 200])) for _ in range(count)]
    if dtype == tf.float32:
        return rng.normal(size=count).tolist()
    return (oracle.random_array(rng, np.int64, [count]) >> rng.integers(64, size=count)).tolist()


def strings(values):
    return np.array(values, oracle.STRING)


def parse(records, dense=(), sparse=(), ragged=(), names=(), keys=None):
    """Rows are (key, dtype, shape, default), (key, dtype) and (key, dtype, dtype of splits)."""
    return tf.raw_ops.ParseExampleV2(
        serialized=records,
        names=tf.constant(names, tf.string),
        sparse_keys=tf.constant([row[0] for row in sparse], tf.string),
        dense_keys=tf.constant([row[0] for row in dense], tf.string) if keys is None else keys,
        ragged_keys=tf.constant([row[0] for row in ragged], tf.string),
        dense_defaults=[tf.constant(row[3], row[1]) for row in dense],
        num_sparse=len(sparse),
        sparse_types=[row[1] for row in sparse],
        ragged_value_types=[row[1] for row in ragged],
        ragged_split_types=[row[2] for row in ragged],
        dense_shapes=[row[2] for row in dense],
    )


class Schema:
    """Random features of every kind, and records that fit them."""

    def __init__(self, rng, count):
        self.rng = rng
        self.dense, self.sparse, self.ragged, self.written = [], [], [], []
        for key in sorted({rng.bytes(rng.choice(KEY_SIZES)) for _ in range(count)}):
            dtype = DTYPES[rng.integers(3)]
            kind = rng.choice(["scalar"] * 5 + ["fixed", "padded", "sparse", "ragged", "unused"])
            shape = [] if kind == "scalar" else rng.integers(1, 3, rng.integers(3)).tolist()
            size = int(np.prod(shape))
            if kind in ("scalar", "fixed"):
                default = np.array(random_values(rng, dtype, size), object).reshape(shape)
                self.dense.append((key, dtype, shape, default.tolist()))
            elif kind == "padded":
                self.dense.append((key, dtype, [None, *shape], random_values(rng, dtype, 1)[0]))
            elif kind == "sparse":
                self.sparse.append((key, dtype))
            elif kind == "ragged":
                self.ragged.append((key, dtype, [tf.int32, tf.int64][rng.integers(2)]))
            self.written.append((key, dtype, size, kind not in ("scalar", "fixed")))

    def record(self, order, oddity):
        rng, entries = self.rng, []
        for key, dtype, size, varies in (self.written[i] for i in order):
            while not oddity or rng.random() > oddity:
                values = random_values(rng, dtype, size * (rng.integers(12) if varies else 1))
                value = feature(dtype, values, packed=rng.random() >= oddity)
                entries.append((key, b"" if rng.random() < oddity else value))
                if rng.random() >= oddity:
                    break
        if rng.random() >= oddity:
            return example(entries)
        cut = rng.integers(len(entries) + 1)
        unknown = b"\x10\x81\x01" + field(3, b"abc") + b"\x251234" + b"\x2912345678"
        return example(entries[:cut]) + unknown + example(entries[cut:])

    def check(self, records):
        return oracle.check(
            lambda x: parse(x, self.dense, self.sparse, self.ragged), strings(records)
        )


@pytest.mark.parametrize("seed", range(12))
def test_random_features_in_one_or_many_orders(seed):
    rng = np.random.default_rng(seed)
    schema = Schema(rng, 90 if seed == 0 else rng.integers(3, 14))
    orders = [rng.permutation(len(schema.written)) for _ in range([1, 3, 12][seed % 3])]
    oddity = [0, 0.01, 0.05, 0.3][seed % 4]
    records = [schema.record(orders[i % len(orders)], oddity) for i in range(rng.integers(60, 100))]
    for part in (records, records[0], records[1], records[:1], []):
        assert not isinstance(schema.check(part), oracle.Failure)


@pytest.mark.parametrize("size", KEY_SIZES[1:])
def test_a_key_that_differs_in_one_byte_is_another_key(size):
    key = b"k" * size
    others = [key[:i] + b"j" + key[i + 1 :] for i in range(size)]
    keys = [name for other in others for name in (key, key, other)] + [key] * 4
    records = [example([(name, feature(tf.int64, [i]))]) for i, name in enumerate(keys)]
    oracle.check(lambda x: parse(x, [(key, tf.int64, [], -1)]), strings(records))


@pytest.mark.parametrize("seed", range(2))
def test_a_damaged_record_among_sound_ones(seed):
    rng = np.random.default_rng(seed)
    dense = [("count", tf.int64, [], 7), ("a_longer_name_than_most", tf.float32, [], 0.5)]
    dense += [("text", tf.string, [], "none"), ("list", tf.int64, [None], 0)]
    entries = [(b"count", feature(tf.int64, [1 << 30])), (b"text", feature(tf.string, [b"abc"]))]
    entries += [(b"a_longer_name_than_most", feature(tf.float32, [2.0]))]
    entries += [(b"list", feature(tf.int64, [1, 300, -1, 1 << 40] * 3, packed=seed % 2))]
    sound = example([entries[i] for i in rng.permutation(4)])
    for _ in range(40):
        damaged, at = bytearray(sound), rng.integers(len(sound))
        if rng.random() < 0.2:
            del damaged[at:]
        else:
            damaged[at] = (damaged[at] + int(rng.choice([1, -1, 2, 8, 128]))) % 256
        oracle.check(lambda x: parse(x, dense), strings([sound] * 4 + [bytes(damaged)]))


@pytest.mark.parametrize(
    "record",
    [
        b"",
        b"\x0a\x00",
        b"\x0b",
        field(1, field(1, field(2, feature(tf.int64, [5])) + field(1, b"x"))),
        field(1, field(1, field(1, b"x"))),
        field(1, field(2, b"")),
        example([(b"x", field(3, b""))]),
        example([(b"x", field(3, field(1, b"\x01") + field(1, b"\x02")))]),
        example([(b"x", field(3, field(1, b"\x80" * 10 + b"\x01")))]),
        example([(b"x", field(3, field(1, b"\x01" * 40 + b"\x80" * 10 + b"\x01")))]),
        example([(b"x", field(3, field(1, b"\x01" * 40 + b"\x80")))]),
        example([(b"x", field(4, b"")), (b"x", feature(tf.int64, [5]))]),
        example([(b"x", feature(tf.float32, [1])), (b"x", feature(tf.int64, [5]))]),
        example([(b"x", feature(tf.int64, [5])), (b"x", b"")]),
    ],
)
def test_unusual_encodings(record):
    for records in (record, [record] * 5):
        oracle.check(lambda x: parse(x, [("x", tf.int64, [], 9)]), strings(records))
        oracle.check(lambda x: parse(x, sparse=[("x", tf.int64)]), strings(records))


@pytest.mark.parametrize(
    ("wrong", "shape", "fragment"),
    [
        ([], [], "is required"),
        ([(b"age", feature(tf.float32, [1]))], [], "is float32, not int64"),
        ([(b"age", feature(tf.int64, [1, 2]))], [], "has 2 values"),
        ([(b"age", feature(tf.int64, [1, 2, 3]))], [None, 2], "has 3 values"),
    ],
)
def test_errors_name_the_key_and_the_record(wrong, shape, fragment):
    records = [example([(b"age", feature(tf.int64, [1, 2] if shape else [1]))])] * 50
    records[41] = example(wrong)
    dense = [("age", tf.int64, shape, 0 if shape else [])]
    names = [f"name{i}" for i in range(50)]
    failure = oracle.check(lambda x: parse(x, dense, names=names), strings(records))
    assert "record 41 (name41): feature 'age'" in failure.message
    assert fragment in failure.message


def test_keys_that_are_not_constant():
    records = strings([example([(b"a", feature(tf.int64, [1])), (b"b", feature(tf.int64, [2]))])])
    dense = [("", tf.int64, [], 0)] * 2
    for keys in ([b"b", b"a"], [b"a"]):
        oracle.check(lambda x, k: parse(x, dense, keys=k), records, strings(keys))
    with pytest.raises(oracle.Failure, match="twice"):
        oracle.run(lambda x, k: parse(x, dense, keys=k), records, strings([b"a", b"a"]))


@pytest.mark.parametrize(
    ("records", "shape", "default", "names"),
    [
        ([[b""]], [], 0, []),
        ([b""], [], 0, ["a", "b"]),
        ([b""], [2], [1, 2, 3], []),
        ([b""], [None], [1, 2], []),
    ],
)
def test_bad_arguments(records, shape, default, names):
    dense = [("x", tf.int64, shape, default)]
    outcome = oracle.check(lambda x: parse(x, dense, names=names), strings(records))
    assert isinstance(outcome, oracle.Failure)
