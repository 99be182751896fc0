"""TensorFlow Text's tokenisers, on a worker that has no Python."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tests.fallback.library import TENSORFLOW
from tests.support.client import DYNAMIC, assert_same_elements, distribute, raises
from tests.support.daemons import Cluster

text = pytest.importorskip("tensorflow_text", reason="none has been released for this TensorFlow")

LINES = ["The quickest fox.", "", "Héllo, wörld!", "unknown words"]
WORDS = ["[UNK]", "the", "quick", "##est", "fox", ".", "hello", ",", "world", "!", "word", "##s"]


def bert():
    pairs = tf.lookup.KeyValueTensorInitializer(WORDS, np.arange(len(WORDS)))
    return text.BertTokenizer(tf.lookup.StaticVocabularyTable(pairs, 1), lower_case=True)


def sentencepiece():
    """A unigram model, written field by field: pieces, each with a score and a type."""

    def field(number, payload):
        return bytes([number << 3 | 2, len(payload)]) + payload

    def piece(letters, kind):
        score = b"\x15" + np.float32(-1 / len(letters)).tobytes()
        return field(1, field(1, letters.encode()) + score + bytes([3 << 3, kind]))

    normal, unknown = 1, 2
    pieces = [piece(each, normal) for each in ["▁", "▁fox", "quick", "est", *"Theworlds."]]
    return text.SentencepieceTokenizer(b"".join([piece("<unk>", unknown), *dict.fromkeys(pieces)]))


TOKENIZERS = {
    "whitespace": lambda: text.WhitespaceTokenizer(),
    "bert": bert,
    "fast_wordpiece": lambda: text.FastWordpieceTokenizer(WORDS),
    "sentencepiece": sentencepiece,
}


@pytest.fixture(scope="module")
def with_text():
    libraries = Path(text.__file__).parent / "python/ops"
    flags = ["--tensorflow-lib", TENSORFLOW, "--tensorflow-op-libs", libraries]
    with Cluster(workers=1, worker_flags=flags) as running:
        yield running


def tokenized(name):
    tokenizer = TOKENIZERS[name]()
    return tf.data.Dataset.from_tensor_slices(LINES).batch(2).map(tokenizer.tokenize)


@pytest.mark.parametrize("name", TOKENIZERS)
def test_tokens_equal_tensorflows(with_text, name):
    dataset = tokenized(name)
    assert_same_elements(distribute(dataset, with_text.target, DYNAMIC), dataset)


def test_without_the_library_the_refusal_names_its_flag(cluster):
    with raises(tf.errors.UnimplementedError, "--tensorflow-op-libs"):
        list(distribute(tokenized("whitespace"), cluster.target))
