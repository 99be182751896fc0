"""Dataset ops on one worker, against plain tf.data."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support.client import DYNAMIC, OFF, assert_same_elements, distribute, numbers

Dataset = tf.data.Dataset
AUTOTUNE = tf.data.AUTOTUNE


def slow(x):
    """Costs enough for chunks to be spread over threads."""
    return x + tf.reduce_min(tf.range(tf.cast(30_000 + x % 7, tf.int64)) % 5)


def fail_at(*values):
    def check(x):
        tf.debugging.Assert(tf.reduce_all(x != tf.constant(values, tf.int64)), [x])
        return x

    return check


def draws(count):
    return Dataset.range(count).map(lambda _: tf.random.uniform([], seed=5))


def words():
    return Dataset.from_tensor_slices([b"", b"a", b"\0\xff", b"b" * 5000, b"last"])


def rising(count):
    return Dataset.range(count).map(lambda n: tf.range(n % 6))


PIPELINES = {
    "range backwards": lambda: Dataset.range(10, -20, -7),
    "empty range": lambda: Dataset.range(5, 5),
    "range of floats": lambda: Dataset.range(3, 9, 2, output_type=tf.float32),
    "range of int32": lambda: Dataset.range(-3, 3, output_type=tf.int32),
    "range at the limits": lambda: Dataset.range(-(2**63), 2**63 - 2, 2**62).take(4),
    "slices": lambda: Dataset.from_tensor_slices(
        {"a": np.arange(60.0).reshape(5, 4, 3), "b": [[b"x", b"yy"]] * 5, "c": np.zeros((5, 0))}
    ),
    "one element": lambda: Dataset.from_tensors((1, [b"two"], np.ones((3, 3), np.float16))),
    "list": lambda: tf.data.experimental.from_list([(1, [b"a"]), (2, [b"b"]), (3, [b"c"])]),
    "strings in batches": lambda: words().repeat(3).batch(4).batch(2, drop_remainder=True),
    "batch of neighbours": lambda: Dataset.from_tensor_slices(np.arange(700).reshape(7, 100))
    .repeat(2)
    .batch(3),
    "batch past the length": lambda: Dataset.range(5).map(lambda x: tf.fill([999], x)).batch(2**20),
    "batch of empty rows": lambda: Dataset.range(5).map(lambda _: tf.zeros([0, 2])).batch(2),
    "batch of unlike shapes": lambda: rising(9).batch(2),
    "parallel batch": lambda: Dataset.range(11).batch(4, num_parallel_calls=2),
    "rows written in place": lambda: Dataset.range(90)
    .map(lambda x: (tf.fill([40, 50], slow(x)) * 2, x, tf.fill([600], b"s")), AUTOTUNE)
    .batch(8),
    "rows that change size": lambda: Dataset.range(64)
    .map(lambda x: tf.fill([300 + 200 * (x // 8 % 3)], slow(x)), AUTOTUNE)
    .batch(8),
    "rows that change dtype's shape": lambda: Dataset.range(32)
    .map(lambda x: tf.reshape(tf.range(1200) + tf.cast(x, tf.int32), [1 + x // 8, -1]))
    .batch(4),
    "map and batch": lambda: Dataset.range(50).apply(
        tf.data.experimental.map_and_batch(slow, 8, drop_remainder=True)
    ),
    "padded to the longest": lambda: rising(20).padded_batch(3),
    "padded to a size": lambda: rising(20).padded_batch(3, [7], tf.constant(-1, tf.int64), True),
    "padded too short": lambda: rising(20).padded_batch(3, [4]),
    "padded strings and scalars": lambda: rising(9)
    .map(lambda v: (tf.fill([tf.size(v), 2], b"s"), tf.size(v)))
    .padded_batch(4, ([None, 3], []), (b"pad", 0)),
    "maps and filters": lambda: Dataset.range(3000)
    .map(lambda x: (x, x * 2, x * 3))
    .filter(lambda a, b, c: a % 3 > 0)
    .map(lambda a, b, c: slow(a + b + c), AUTOTUNE)
    .filter(lambda x: x % 4 == 0)
    .batch(100),
    "nothing passes": lambda: Dataset.range(5000).filter(lambda x: x < 0).batch(2),
    "captured values": lambda: Dataset.range(4).flat_map(
        lambda x: Dataset.range(3).map(lambda y: y + x).filter(lambda y: y != 2 * x)
    ),
    "failing map": lambda: Dataset.range(500).map(slow, 4).map(fail_at(300)).batch(7),
    "seeded stream across passes": lambda: Dataset.range(40)
    .map(lambda _: tf.random.uniform([2], seed=5))
    .take(7)
    .repeat(3),
    "seeded stream, filtered": lambda: draws(400).filter(lambda v: v < 0.9).take(7).repeat(3),
    "seeded stream in lanes": lambda: Dataset.range(4).interleave(
        lambda _: draws(9).filter(lambda v: v < 0.9), 2
    ),
    "seeded streams, zipped": lambda: Dataset.zip(draws(50), Dataset.range(5), draws(50)).repeat(3),
    "shuffle": lambda: Dataset.range(1000).shuffle(37, seed=1).batch(100),
    "shuffle of all": lambda: Dataset.range(100).shuffle(tf.data.UNKNOWN_CARDINALITY, seed=2),
    "shuffle then repeat": lambda: Dataset.range(20).shuffle(7, seed=3).repeat(3),
    "shuffle, map, repeat": lambda: Dataset.range(9).shuffle(4, seed=4).map(slow).repeat(3),
    "shuffle in nested repeats": lambda: Dataset.range(6).shuffle(6, seed=5).repeat(2).repeat(2),
    "shuffle and batch in nested repeats": lambda: Dataset.range(6)
    .shuffle(6, seed=5)
    .batch(2)
    .repeat(2)
    .repeat(2),
    "shuffle and prefetch in nested repeats": lambda: Dataset.range(6)
    .shuffle(6, seed=5)
    .prefetch(1)
    .repeat(2)
    .repeat(2),
    "same shuffle each pass": lambda: Dataset.range(9).shuffle(5, 6, False).batch(3).repeat(2),
    "same shuffle, repeated": lambda: Dataset.range(9).shuffle(5, 6, False).repeat(3),
    "shuffled strings": lambda: words().repeat(9).shuffle(8, seed=7),
    "no repeat": lambda: Dataset.range(3).repeat(0),
    "endless repeat of nothing": lambda: Dataset.range(0).repeat(),
    "take, skip and shard": lambda: Dataset.range(2000).skip(300).shard(7, 3).take(200).batch(50),
    "skip all": lambda: Dataset.range(9).skip(-1),
    "take all": lambda: Dataset.range(9).take(-1),
    "zip": lambda: Dataset.zip((Dataset.range(9), words(), Dataset.range(7).map(lambda x: (x, x)))),
    "enumerate": lambda: words().enumerate(5),
    "concatenate": lambda: Dataset.range(3).concatenate(Dataset.range(0)).concatenate(rising(1).map(
        lambda v: tf.size(v, tf.int64))),
    "choose": lambda: Dataset.choose_from_datasets(
        [Dataset.range(3), Dataset.range(10, 19)], Dataset.range(2).repeat(20), False
    ),
    "choose until one is empty": lambda: Dataset.choose_from_datasets(
        [Dataset.range(3), Dataset.range(10, 19)], Dataset.range(2).repeat(), True
    ),
    "choose what is not there": lambda: Dataset.choose_from_datasets(
        [Dataset.range(3)], Dataset.range(2)
    ),
    "ragged": lambda: rising(9).map(lambda v: tf.RaggedTensor.from_row_splits(v, [0, 0, len(v)])),
    "ragged batches": lambda: rising(9).ragged_batch(4).enumerate(),
    "sparse": lambda: rising(9).map(tf.sparse.from_dense).enumerate(),
}  # fmt: skip

# Splitting changes what these give, on TensorFlow's workers too.
NOT_SPLIT_ALIKE = {"endless repeat of nothing", "seeded streams, zipped"}


@pytest.mark.parametrize("name", PIPELINES)
def test_pipeline_gives_tensorflows_elements(check, name):
    check(PIPELINES[name])
    if name not in NOT_SPLIT_ALIKE:
        check(PIPELINES[name], mode=DYNAMIC)


@pytest.mark.parametrize("calls", [None, AUTOTUNE])
@pytest.mark.parametrize(
    ("cycle", "block"), [(1, 1), (2, 1), (3, 2), (4, 5), (50, 3), (None, None)]
)
def test_interleave_keeps_tensorflows_order(check, cycle, block, calls):
    def lane(x):
        return Dataset.range(x * 1000, x * 1000 + x * 37 % 50 * (x % 4)).map(slow)

    check(lambda: Dataset.range(14).interleave(lane, cycle, block, calls).batch(64))


def random_pipeline(rng):
    def size(high):
        return int(rng.integers(1, high))

    def lanes(x):
        return Dataset.range(x % 5).map(lambda y: y + x)

    steps = [
        lambda d: d.map(lambda x: x * 3 + 1),
        lambda d: d.map(slow, AUTOTUNE),
        lambda d: d.filter(lambda x: x % 5 != 1),
        lambda d: d.take(size(700)),
        lambda d: d.skip(size(40)),
        lambda d: d.shard(3, size(3)),
        lambda d: d.repeat(2),
        lambda d: d.batch(size(9)).flat_map(Dataset.from_tensor_slices),
        lambda d: d.interleave(lanes, size(5), size(4), rng.choice([None, AUTOTUNE])),
        lambda d: d.concatenate(Dataset.range(size(300))),
        lambda d: Dataset.zip(d, Dataset.range(size(900))).map(lambda a, b: a - b),
        lambda d: d.prefetch(2),
    ]
    dataset = Dataset.range(size(400))
    for index in rng.integers(len(steps), size=5):
        dataset = steps[index](dataset)
    return dataset.shuffle(size(300), seed=1).batch(size(300))


@pytest.mark.parametrize("seed", range(20))
def test_random_pipelines(check, seed):
    check(lambda: random_pipeline(np.random.default_rng(seed)), mode=[OFF, DYNAMIC][seed % 2])


def test_unseeded_shuffles_differ_and_lose_nothing(cluster):
    remote = distribute(Dataset.range(200).shuffle(200).batch(200), cluster.target)
    first, second = numbers(remote), numbers(remote)
    assert first != second
    assert sorted(first) == sorted(second) == list(range(200))


@pytest.mark.parametrize("stage", ["map", "interleave"])
def test_any_order_loses_nothing(cluster, stage):
    source = Dataset.range(600)
    if stage == "map":
        dataset = source.map(slow, 4, deterministic=False)
    else:
        dataset = source.batch(40).interleave(
            lambda part: Dataset.from_tensor_slices(part).map(slow), 5, 2, 5, deterministic=False
        )
    assert sorted(numbers(distribute(dataset.batch(50), cluster.target))) == list(range(600))


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_record_files(check, tmp_path, compression):
    rng = np.random.default_rng(1)
    paths = [str(tmp_path / name) for name in "abc"]
    for path, count in zip(paths, [700, 0, 30], strict=True):
        with tf.io.TFRecordWriter(path, compression) as writer:
            for _ in range(count):
                writer.write(rng.bytes(int(rng.choice([0, 9, 900, 40_000]))))
    check(lambda: tf.data.TFRecordDataset(paths, compression).batch(64), mode=DYNAMIC)
    check(lambda: tf.data.TFRecordDataset(paths, compression, num_parallel_reads=2).batch(64))


def test_text_and_fixed_length_files(check, tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"first\r\n\nthird line\nno end")
    check(lambda: tf.data.TextLineDataset([str(path)] * 2))
    check(lambda: tf.data.FixedLengthRecordDataset(str(path), 7, header_bytes=3, footer_bytes=1))


def test_the_comparison_can_fail(cluster):
    with pytest.raises(AssertionError):
        assert_same_elements(distribute(Dataset.range(3), cluster.target), Dataset.range(1, 4))
