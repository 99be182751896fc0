"""DecodeCompressed."""

import gzip
import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle
from tests.device.kernels.test_parse_example import strings

MIB = 1 << 20


def zstd_run(byte, count, claimed=None):
    """A frame that states its size, of one block that repeats a byte."""
    header = struct.pack("<IBQ", 0xFD2FB528, 0xE0, count if claimed is None else claimed)
    return header + (count << 3 | 0b011).to_bytes(3, "little") + byte


def decoder(compression):
    return lambda x: tf.io.decode_compressed(x, compression)


@pytest.mark.parametrize(
    ("compression", "pack"), [("GZIP", gzip.compress), ("ZLIB", zlib.compress)]
)
def test_sound_and_damaged_strings(compression, pack):
    rng = np.random.default_rng(0)
    packed = [pack(text) for text in (b"", b"a", rng.bytes(5000), b"ab" * 100_000)]
    sound = packed[2]
    cases = [strings(packed).reshape(2, 2), strings([]), b"", sound + packed[3], sound + b"junk"]
    cases += [b"junk", sound[:-1] + bytes([sound[-1] ^ 1]), pack(bytes(range(256)) * 70_000, 1)]
    oracle.check_each(decoder(compression), [[case] for case in cases])


@pytest.mark.parametrize(
    ("compression", "pack"), [("GZIP", gzip.compress), ("ZLIB", zlib.compress)]
)
@pytest.mark.parametrize("cut", [1, 9])
def test_a_cut_string_is_an_error(compression, pack, cut):
    with pytest.raises(oracle.Failure, match="truncated") as caught:
        oracle.run(decoder(compression), pack(b"TensorFlow returns what it has")[:-cut])
    assert caught.value.code == tf.errors.DATA_LOSS


def test_other_types():
    frames = [zstd_run(b"x", 1000), zstd_run(b"x", 0), zstd_run(b"x", 9)[:-1], b"junk", b""]
    assert oracle.check_each(decoder("ZSTD"), [[frame] for frame in frames])[0][0] == b"x" * 1000
    oracle.check(decoder(""), strings([b"as it is"]))
    oracle.check(decoder("LZMA"), b"")


def test_bombs_are_refused_by_the_stated_limit():
    members = gzip.compress(bytes(MIB)) * 1025
    for compression, bomb in [("GZIP", members), ("ZSTD", zstd_run(b"x", 9, claimed=1 << 40))]:
        with pytest.raises(oracle.Failure, match=f"limit of {1024 * MIB} bytes") as caught:
            oracle.run(decoder(compression), bomb)
        assert caught.value.code == tf.errors.RESOURCE_EXHAUSTED
