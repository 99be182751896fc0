"""Encodings, scripts and the case of letters."""

import itertools
import unicodedata

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle
from tests.device.kernels.test_parse_example import strings

SAMPLE = "a\tz\0é€Жあ中한😀\ufffd"
POLICIES = [
    {"errors": errors, "replacement_char": replacement}
    for errors, replacement in [("replace", 0xFFFD), ("replace", 0x1F600), ("ignore", 63)]
]
INPUT_ENCODINGS = [
    *("UTF-8", "utf8", "UTF-16", "UTF-16-LE", "UTF-16-BE", "UTF-32", "UTF-32-LE", "US-ASCII"),
    *("latin-1", "ISO-8859-15", "windows-1252", "cp1251", "KOI8-R"),
    *("Shift_JIS", "EUC-JP", "ISO-2022-JP", "EUC-KR", "GBK", "Big5"),
]
OUTPUT_ENCODINGS = ["UTF-8", "UTF-16-BE", "UTF-32-BE"]


def assigned_code_points():
    """Python's tables are older than both sides', so all three know these."""
    kinds = ((code, unicodedata.category(chr(code))) for code in range(0x20000))
    return [code for code, kind in kinds if kind not in ("Cn", "Cs", "Co")]


def damaged_texts(rng, encoding):
    texts = []
    for _ in range(60):
        letters = (SAMPLE[i] for i in rng.integers(len(SAMPLE), size=rng.integers(12)))
        text = bytearray("".join(letters).encode(encoding, "ignore"))
        for _ in range(rng.integers(3)):
            at = rng.integers(len(text) + 1)
            text[at : at + rng.integers(2)] = rng.bytes(rng.integers(3))
        texts.append(bytes(text))
    return strings(texts).reshape(-1, 2)


@pytest.mark.parametrize("encoding", INPUT_ENCODINGS)
def test_decoding_damaged_text(encoding):
    def decode(x):
        results = []
        for policy, output, controls in zip(
            POLICIES, OUTPUT_ENCODINGS, [False, True, False], strict=True
        ):
            options = {"input_encoding": encoding, "replace_control_characters": controls, **policy}
            results += tf.raw_ops.UnicodeDecodeWithOffsets(input=x, **options)
            results += tf.raw_ops.UnicodeDecode(input=x, Tsplits=tf.int32, **options)
            results += [tf.raw_ops.UnicodeTranscode(input=x, output_encoding=output, **options)]
        return results

    texts = damaged_texts(np.random.default_rng(0), encoding)
    for outcome in oracle.check_each(decode, [[texts], [texts[:0]], [b""]]):
        assert not isinstance(outcome, oracle.Failure)


@pytest.mark.parametrize("controls", [False, True])
@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16-BE"])
def test_strict_decoding(encoding, controls):
    options = {"errors": "strict", "replace_control_characters": controls}
    texts = [text.encode(encoding) for text in ("é\ufffd", "a\n")] + [b"\xd8\x00\xff"]
    for op in (
        lambda x: tf.raw_ops.UnicodeDecode(input=x, input_encoding=encoding, **options),
        lambda x: tf.strings.unicode_transcode(x, encoding, "UTF-8", **options),
    ):
        oracle.check_each(op, [[text] for text in texts])


@pytest.mark.parametrize(
    "options",
    [{"input_encoding": name} for name in ("", "nothing", "../UTF-8x")]
    + [{"input_encoding": "UTF-8", "replacement_char": code} for code in (-1, 0x110000)],
)
def test_bad_attributes(options):
    outcome = oracle.check(lambda x: tf.raw_ops.UnicodeDecode(input=x, **options), "a")
    assert isinstance(outcome, oracle.Failure)


@pytest.mark.parametrize("policy", [*POLICIES, {"errors": "strict"}, {"replacement_char": 0xD800}])
def test_encoding(policy):
    def encode(codes, splits):
        return [
            tf.raw_ops.UnicodeEncode(
                input_values=codes, input_splits=splits, output_encoding=output, **policy
            )
            for output in OUTPUT_ENCODINGS
        ]

    edges = [0, 0x7F, 0x80, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFD, 0x10000, 0x10FFFD]
    odd = [-1, 0xD800, 65, 0xDFFF, 0xFDD0, 0xFFFE, 0xFFFF, 0x10FFFF, 0x110000, 1 << 30]
    splits = [[0, 3, 3, 10], [0, 10], [1, 10], [0, 9], [0, 11, 10], [0, 5, 4, 10], []]
    cases = [(np.int32(c), np.int64(s)) for c, s in itertools.product([edges, odd], splits)]
    oracle.check_each(encode, [*cases, (np.int32([]), np.int64([0]))])


def test_scripts():
    codes = np.int32([*assigned_code_points(), -1, 0xD800, 0x10FFFF, 0x110000])
    oracle.check(tf.strings.unicode_script, codes)


def test_case_of_every_letter_and_in_context():
    def both(x):
        return tf.strings.lower(x, "utf-8"), tf.strings.upper(x, "utf-8")

    # Unicode 16 gave these two their capitals.
    letters = [chr(code) for code in assigned_code_points() if chr(code) not in "\0ƛɤ"]
    runs = ["".join(letters[i : i + 50]).encode() for i in range(0, len(letters), 50)]
    words = [word.encode() for word in ["ΔΩΣ ΩΣ.Ω Σ", "İstanbul", "ΐ" * 999, "Abc", "", "É\0a"]]
    damaged = damaged_texts(np.random.default_rng(0), "UTF-8")
    oracle.check_each(both, [[strings(runs + words)], [damaged]])
    oracle.check(lambda x: tf.strings.upper(x, "latin-1"), "a")


def test_splitting_into_characters():
    texts = strings([SAMPLE.encode(), b"", b"a\xffb"])
    oracle.check(lambda x: tf.strings.unicode_split(x, "UTF-8"), texts, known_ranks=True)
