"""Recipes from libraries and guides that lean on the rarer ops."""

from __future__ import annotations

import zlib
from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.random import Generator
from tensorflow import Tensor

from tests.conformance.checks import Close, Exact
from tests.conformance.fixtures import example, fixture, write_shards
from tests.conformance.pipelines import (
    AUTOTUNE,
    Dataset,
    Features,
    files,
    fit,
    pipeline,
    with_seeds,
)


def _documents(data: Path) -> Dataset:
    spec = {"inputs": tf.io.RaggedFeature(tf.int64)}
    records = tf.data.TFRecordDataset(files(data / "token_pairs"))
    return records.take(32).map(lambda record: tf.io.parse_single_example(record, spec)["inputs"])


def _clicks(data: Path) -> Dataset:
    spec = {"ids": tf.io.VarLenFeature(tf.int64), "tags": tf.io.VarLenFeature(tf.string)}
    records = tf.data.TFRecordDataset(files(data / "criteo_records"), "GZIP")
    return records.batch(12).map(lambda batch: tf.io.parse_example(batch, spec))


@fixture
def robot(folder: Path, rng: Generator) -> None:
    records = []
    for length in (6, 2, 9, 4):
        depth = rng.integers(2**16, size=(length, 4, 4), dtype=np.uint16)
        features = {
            "joints": tf.io.serialize_tensor(rng.normal(size=(length, 3)).astype("f")).numpy(),
            "depth": zlib.compress(depth.tobytes()),
            "reward": rng.random(length),
            "instruction": "öffne die Tür".encode("latin-1"),
        }
        records.append(example(features))
    write_shards(folder, records, shards=2)


def _trajectories(data: Path) -> Dataset:
    spec = {
        name: tf.io.FixedLenFeature([], tf.string) for name in ("joints", "depth", "instruction")
    }
    spec["reward"] = tf.io.RaggedFeature(tf.float32)

    def decode(record: Tensor) -> Features:
        parsed = tf.io.parse_single_example(record, spec)
        depth = tf.io.decode_raw(tf.io.decode_compressed(parsed["depth"], "ZLIB"), tf.uint8)
        return {
            "joints": tf.ensure_shape(tf.io.parse_tensor(parsed["joints"], tf.float32), [None, 3]),
            "depth": tf.bitcast(tf.reshape(depth, [-1, 4, 4, 2]), tf.uint16),
            "reward": parsed["reward"],
            "instruction": tf.strings.unicode_transcode(parsed["instruction"], "latin1", "UTF-8"),
        }

    return tf.data.TFRecordDataset(files(data / "robot")).map(decode, AUTOTUNE)


@pipeline(Close(atol=1e-5))
def octo_action_chunks(data: Path) -> Dataset:
    """Octo-style: TFDS' tensor encodings, windows of history, goals, and discounted returns."""

    def chunk(seed: Tensor, trajectory: Features) -> Features:
        length = tf.shape(trajectory["reward"])[0]
        steps = tf.range(length)
        history = steps[:, None] + tf.range(-1, 1)
        ahead = tf.random.stateless_uniform([length], seed) * tf.cast(length - steps, tf.float32)
        return {
            "depth": tf.gather(trajectory["depth"], tf.maximum(history, 0)),
            "is_padding": history < 0,
            "goal": tf.gather(trajectory["joints"], steps + tf.cast(ahead, tf.int32)),
            "return": tf.scan(
                lambda later, now: now + 0.9 * later, trajectory["reward"], reverse=True
            ),
            "instruction": tf.repeat(trajectory["instruction"], length),
        }

    return with_seeds(_trajectories(data), 2).map(chunk).unbatch().batch(6)


@pipeline(Close(atol=1e-5))
def rlds_episode_statistics(data: Path) -> Dataset:
    """RLDS' helpers on a dataset of steps: its length, its first step, padding, and a loop."""

    def summarize(trajectory: Features) -> Features:
        steps = Dataset.from_tensor_slices(trajectory["joints"])
        previous, travelled = steps.take(1).get_single_element(), 0.0
        for joints in steps.skip(1):
            previous, travelled = joints, travelled + tf.norm(joints - previous)
        padded = steps.concatenate(Dataset.from_tensors(tf.zeros([3])).repeat(5)).take(5)
        return {
            "length": steps.cardinality(),
            "travelled": travelled,
            "opening": padded.batch(5).get_single_element(),
        }

    return _trajectories(data).map(summarize).batch(2)


@pipeline(Exact())
def word2vec_negatives(data: Path) -> Dataset:
    """Skip-gram pairs from ragged ranges, with negatives drawn by Zipf's law."""

    def pairs(tokens: Tensor) -> Dataset:
        places = tf.range(tf.size(tokens))
        near = tf.ragged.range(tf.maximum(places - 2, 0), tf.minimum(places + 3, tf.size(tokens)))
        context = tf.ragged.boolean_mask(near, near != places[:, None])
        centres = tf.gather(tokens, context.value_rowids())
        return Dataset.from_tensor_slices((centres, tf.gather(tokens, context.values)))

    def add_negatives(centres: Tensor, contexts: Tensor) -> tuple[Tensor, ...]:
        drawn = tf.random.log_uniform_candidate_sampler(contexts[:, None], 1, 8, True, 900, seed=3)
        return centres, contexts, drawn.sampled_candidates

    return _documents(data).flat_map(pairs).batch(128).map(add_negatives)


@pipeline(Exact())
def t5_random_spans(data: Path) -> Dataset:
    """T5's random_spans_noise_mask, and BART's Poisson span lengths."""

    def segment(items: Tensor, segments: Tensor, seed: Tensor) -> Tensor:
        cuts = tf.cast(tf.range(items - 1) < segments - 1, tf.int32)
        order = tf.argsort(tf.random.stateless_uniform(tf.shape(cuts), seed))
        ids = tf.cumsum(tf.pad(tf.gather(cuts, order), [[1, 0]]))
        return tf.math.segment_sum(tf.ones_like(ids), ids)

    def mask(seed: Tensor, tokens: Tensor) -> Features:
        length = tf.size(tokens)
        noisy = tf.clip_by_value(tf.cast(tf.round(0.3 * float(length)), tf.int32), 1, length - 1)
        spans = tf.maximum(noisy // 2, 1)
        lengths = [segment(length - noisy, spans, seed), segment(noisy, spans, seed + 1)]
        starts = tf.cumsum(tf.reshape(tf.stack(lengths, 1), [-1]))[:-1]
        flips = tf.math.unsorted_segment_sum(tf.ones_like(starts), starts, length)
        return {
            "noise": tf.bitwise.bitwise_and(tf.cumsum(flips), 1),
            "infill": tf.random.stateless_poisson([spans], seed, 3.0),
            "kept": tf.random.stateless_binomial([], seed, float(length), 0.8),
        }

    documents = _documents(data).filter(lambda tokens: tf.size(tokens) > 3)
    return with_seeds(documents, 4).map(mask, AUTOTUNE).padded_batch(8)


@pipeline(Exact())
def term_counts(data: Path) -> Dataset:
    """Bags of tokens that are built out of order, and logged on the way."""

    def count(tokens: Tensor) -> tuple[tf.SparseTensor, Tensor]:
        terms, _, counts = tf.unique_with_counts(tokens % 16)
        bag = tf.sparse.reorder(tf.SparseTensor(terms[:, None], counts, [16]))
        return bag, tf.strings.format("{} terms: {}", (tf.size(terms), terms))

    def merge(bags: tf.SparseTensor, notes: Tensor) -> tuple[Tensor, ...]:
        low, high = tf.sparse.split(bags, num_split=2, axis=1)
        folded = tf.sparse.add(low, high)
        return tf.sparse.transpose(folded), tf.sparse.reduce_max(folded, axis=1), notes

    return _documents(data).map(count).batch(8).map(merge)


@pipeline(Close(atol=1e-5))
def pooled_embeddings(data: Path) -> Dataset:
    """Frozen embeddings of hashed tags, with crosses and overlaps between sparse features."""
    table = tf.constant(np.random.default_rng(0).normal(size=(32, 4)), tf.float32)

    def engineer(batch: Features) -> Features:
        tags = batch["tags"].with_values(tf.strings.to_hash_bucket_fast(batch["tags"].values, 32))
        both = tf.sparse.concat(1, [batch["ids"], tags])
        ragged = [tf.RaggedTensor.from_sparse(batch[name]) for name in ("tags", "ids")]
        return {
            "pooled": tf.nn.safe_embedding_lookup_sparse(table, tags, combiner="sqrtn"),
            "indicator": tf.sparse.to_indicator(both, 32),
            "shared": tf.sets.size(tf.sets.intersection(batch["ids"], tags)),
            "crossed": tf.ragged.cross_hashed(ragged, 100),
            "counts": tf.math.bincount(ragged[1], minlength=9, axis=-1),
        }

    return _clicks(data).map(engineer, AUTOTUNE)


@pipeline(Close(atol=1e-5))
def listwise_ranking(data: Path) -> Dataset:
    """Lists of candidates for each user: grouped, sampled, sorted and scored by gain."""

    def rank(seed: Tensor, items: Tensor) -> Features:
        relevance = tf.cast(items % 4, tf.float32)
        drawn = tf.random.stateless_categorical(relevance[None], 3, seed)[0]
        order = tf.argsort(relevance, direction="DESCENDING", stable=True)
        discounts = tf.math.log(2 + tf.range(tf.size(items), dtype=tf.float32)) / np.log(2)
        pairs = tf.linalg.band_part(tf.sign(relevance[:, None] - relevance), 0, -1)
        return {
            "drawn": tf.gather(items, drawn),
            "ideal": tf.reduce_sum((2 ** tf.gather(relevance, order) - 1) / discounts),
            "wins": fit(tf.reduce_sum(pairs, 1), 8),
            "weights": fit(tf.nn.softmax(relevance), 8),
            "worst": tf.argmin(relevance),
        }

    return with_seeds(_documents(data), 6).map(rank, AUTOTUNE).batch(8)


@pipeline(Close(atol=1e-4))
def anchor_matching(data: Path) -> Dataset:
    """RetinaNet-style targets: overlaps with a grid of anchors, suppression, and crops."""
    corners = ("ymin", "xmin", "ymax", "xmax")
    spec = {name: tf.io.RaggedFeature(tf.float32) for name in corners}
    spec["image"] = tf.io.FixedLenFeature([], tf.string)

    def area(boxes: Tensor) -> Tensor:
        return tf.reduce_prod(tf.nn.relu(boxes[..., 2:] - boxes[..., :2]), -1)

    def match(record: Tensor) -> Features:
        parsed = tf.io.parse_single_example(record, spec)
        boxes = tf.stack([parsed[name] for name in corners], -1)
        boxes = tf.gather(boxes, tf.image.non_max_suppression(boxes, area(boxes), 4, 0.6))
        centres = tf.reshape(tf.stack(tf.meshgrid(*[tf.linspace(0.2, 0.8, 3)] * 2), -1), [-1, 1, 2])
        anchors, padded = tf.concat([centres - 0.3, centres + 0.3], -1), fit(boxes, 4)
        low, high = tf.maximum(anchors, padded)[..., :2], tf.minimum(anchors, padded)[..., 2:]
        shared = area(tf.concat([low, high], -1))
        overlaps = shared / (area(anchors) + area(padded) - shared)
        image = tf.io.decode_jpeg(parsed["image"], 3)[None]
        crops = tf.image.crop_and_resize(image, padded, [0] * 4, (4, 4)) / 255
        small = tf.image.resize(image, (12, 12)) / 255
        return {
            "overlaps": overlaps,
            "crops": crops,
            "drawn": tf.image.draw_bounding_boxes(small, boxes[None], [[1.0, 0, 0]])[0],
        }

    return tf.data.TFRecordDataset(files(data / "coco")).map(match, AUTOTUNE).batch(4)


@pipeline(Close(atol=1e-4))
def video_augmentation(data: Path) -> Dataset:
    """A tf.random.Generator picks a stateful branch: JPEG noise, a blur in time or a colour mix."""
    generator = tf.random.Generator.from_seed(5)
    spec = {"frames": tf.io.FixedLenSequenceFeature([], tf.string)}

    def augment(record: Tensor) -> Tensor:
        encoded = tf.io.parse_single_sequence_example(record, sequence_features=spec)[1]["frames"]
        frames = tf.map_fn(
            lambda x: tf.io.decode_jpeg(x, 3), encoded[:3], fn_output_signature=tf.uint8
        )
        clip = tf.cast(frames, tf.float32) / 255

        def degrade() -> Tensor:
            quality = generator.uniform([], 30, 90, tf.int32)
            return tf.map_fn(lambda frame: tf.image.adjust_jpeg_quality(frame, quality), clip)

        def blur() -> Tensor:
            kernel = tf.broadcast_to(tf.eye(3) / 3, [3, 1, 1, 3, 3])
            return tf.nn.conv3d(clip[None], kernel, [1] * 5, "SAME")[0]

        def mix() -> Tensor:
            return tf.einsum("thwc,cd->thwd", clip, tf.linalg.diag(generator.normal([3], 1, 0.1)))

        return tf.switch_case(generator.uniform([], 0, 3, tf.int32), [degrade, blur, mix])

    return tf.data.TFRecordDataset(files(data / "video")).repeat(3).map(augment)


@pipeline(Close(atol=2e-3))
def spec_augment(data: Path) -> Dataset:
    """MFCCs with masked bands, and a phase-scrambled copy of the sound."""

    def featurize(seed: Tensor, path: Tensor) -> Features:
        samples = fit(tf.audio.decode_wav(tf.io.read_file(path), 1).audio[:, 0], 1024)
        spectrum = tf.signal.stft(samples[1:] - 0.97 * samples[:-1], 128, 64, pad_end=True)
        power = tf.math.real(spectrum * tf.math.conj(spectrum))
        mel = tf.tensordot(power, tf.signal.linear_to_mel_weight_matrix(12, 65), 1)
        cepstrum = tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log(mel + 0.01))
        start = tf.random.stateless_uniform([], seed, 0, 9, tf.int32)
        phase = tf.random.stateless_uniform(tf.shape(power), seed, 0, 2 * np.pi)
        turned = spectrum * tf.exp(tf.complex(0.0, phase))
        return {
            "cepstrum": tf.where(tf.abs(tf.range(12) - start) < 2, 0.0, cepstrum),
            "scrambled": tf.signal.inverse_stft(turned, 128, 64),
        }

    paths = Dataset.from_tensor_slices(files(data / "speech", "*/*.wav"))
    return with_seeds(paths, 8).map(featurize, AUTOTUNE).batch(3)


@pipeline(Close(atol=1e-4))
def rolling_features(data: Path) -> Dataset:
    """Time series: frames, moving averages, a fitted trend, and the season as an angle."""

    def describe(index: Tensor, span: Tensor) -> Features:
        frames = tf.signal.frame(span, 4, 2, axis=0)
        times = tf.stack([tf.ones([16]), tf.range(16.0) / 16], 1)
        angle = 2 * np.pi * tf.cast(index, tf.float32) / 7
        return {
            "spread": tf.math.reduce_std(frames, axis=1),
            "median": tf.sort(span, axis=0)[8],
            "smooth": tf.nn.avg_pool1d(span[None], 3, 1, "SAME")[0],
            "edges": tf.nn.conv1d(span[None], tf.stack([-tf.eye(3), tf.eye(3)]), 1, "VALID")[0],
            "trend": tf.matmul(times, span, transpose_a=True),
            "season": tf.atan2(tf.sin(angle), tf.cos(angle)),
        }

    series = Dataset.from_tensor_slices(np.load(data / "weather/readings.npy"))
    return series.batch(16, drop_remainder=True).enumerate().map(describe, AUTOTUNE).batch(2)


@pipeline(Exact())
def running_vocabulary(data: Path) -> Dataset:
    """State that a sequential map keeps: a mutable table of ids, and counts in a variable."""
    ids = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)
    seen = tf.Variable(tf.zeros([64], tf.int32))

    def renumber(tokens: Tensor) -> tuple[Tensor, Tensor]:
        tokens %= 64
        fresh = tf.unique(tf.boolean_mask(tokens, tf.reshape(ids.lookup(tokens), [-1]) < 0)).y
        ids.insert(fresh, ids.size() + tf.range(tf.size(fresh, tf.int64)))
        seen.scatter_nd_add(tokens[:, None], tf.ones_like(tokens, tf.int32))
        return tf.reshape(ids.lookup(tokens), [-1]), tf.gather(seen, tokens)

    return _documents(data).map(renumber).padded_batch(8)


@pipeline(Exact())
def deterministic_evaluation(data: Path) -> Dataset:
    """An order that is computed from the index, and padding to a whole number of batches."""
    lines = tf.strings.split(tf.io.read_file(str(data / "text/0.txt")), "\n")

    def fetch(index: Tensor) -> Features:
        place = tf.random.experimental.index_shuffle(index, [3, 4], np.int64(19))
        return {"line": lines[place], "id": tf.io.encode_base64(tf.io.serialize_tensor(place))}

    examples = Dataset.range(20).map(fetch, AUTOTUNE)
    return examples.apply(tf.data.experimental.pad_to_cardinality(24)).batch(8)
