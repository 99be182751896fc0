"""WAV files are TensorFlow's, and so are spectra, to within rounding."""

import struct

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle

ops = tf.raw_ops

COMPLEX_OF = {np.float32: np.complex64, np.float64: np.complex128}
SMOOTH_LENGTHS = [1, 2, 3, 4, 5, 6, 8, 15, 50, 256, 400, 2048]
ROUGH_LENGTHS = [7, 14, 97, 441, 882, 1021]


def chunk(name, data):
    return name + struct.pack("<I", len(data)) + data


def wav(samples, channels=2, before=b"", after=b"", extra=b"", encoding=1, bits=16, rate=8000):
    size = channels * bits // 8
    header = struct.pack("<HHIIHH", encoding, channels, rate, rate * size, size, bits) + extra
    return chunk(
        b"RIFF", b"WAVE" + before + chunk(b"fmt ", header) + chunk(b"data", samples) + after
    )


def decoded(file):
    choices = [(-1, -1), (1, 3), (3, 50), (0, -1), (2, 0)]
    return [ops.DecodeWav(contents=file, desired_channels=c, desired_samples=n) for c, n in choices]


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"channels": 1},
        {"channels": 3},
        {"channels": 0},
        {"extra": bytes(2)},
        {"extra": bytes(24)},
        {"before": chunk(b"JUNK", bytes(6)) + chunk(b"bext", b"")},
        {"before": chunk(b"LIST", bytes(4))},
        {"after": chunk(b"LIST", bytes(8))[:-2]},
        {"after": chunk(b"data", b"")},
        {"after": b"\0"},
        {"encoding": 3},
        {"bits": 8},
    ],
    ids=str,
)
def test_wav_forms(form):
    oracle.check(decoded, wav(np.random.default_rng(0).bytes(80), **form))


def test_damaged_wavs():
    file = wav(np.random.default_rng(1).bytes(40))
    decode = lambda x: ops.DecodeWav(contents=x)  # noqa: E731
    for place in range(0, 48, 4):
        oracle.check(decode, file[:place])
        oracle.check(decode, file[:place] + bytes([file[place] ^ 4]) + file[place + 1 :])


@pytest.mark.parametrize(
    ("shape", "rate"),
    [((90, 1), 16000), ((9, 3), 1), ((0, 2), 8), ((3, 0), 8), ((3,), 8), ((3, 1), 0)],
)
def test_encoded_wavs(shape, rate):
    audio = np.random.default_rng(2).integers(-80000, 80000, shape) / 65536
    oracle.check(
        lambda x, r: ops.EncodeWav(audio=x, sample_rate=r), np.float32(audio), np.int32(rate)
    )


def transformed(rank, real):
    """Each transform of that rank, scaled so that all have results of about the input's size."""
    suffix = {1: "", 2: "2D", 3: "3D"}[rank]
    forward, inverse, from_real, to_real = (
        getattr(ops, name + suffix) for name in ("FFT", "IFFT", "RFFT", "IRFFT")
    )
    return lambda reals, numbers, lengths, root: [
        forward(input=numbers) / root,
        inverse(input=numbers) * root,
        from_real(input=reals, fft_length=lengths, Tcomplex=numbers.dtype) / root,
        to_real(input=numbers * root, fft_length=lengths, Treal=real),
    ]


def check_transforms(rng, real, shape, lengths):
    numbers = oracle.random_array(rng, COMPLEX_OF[real], shape) / 10
    root = COMPLEX_OF[real](np.sqrt(max(np.prod(lengths), 1)))
    arguments = numbers.real.copy(), numbers, np.int32(lengths), root
    return oracle.check(transformed(len(lengths), real), *arguments, atol=64 * np.finfo(real).eps)


@pytest.mark.parametrize("real", COMPLEX_OF)
def test_transforms(real):
    rng = np.random.default_rng(3)
    cases = [((rng.integers(1, 12), n), [n]) for n in SMOOTH_LENGTHS + ROUGH_LENGTHS]
    cases += [((2, 3, 20), [12]), ((2, 6, 8), [6, 8]), ((9, 11), [7, 9]), ((2, 4, 5, 7), [3, 5, 6])]
    for shape, lengths in cases:
        assert not isinstance(check_transforms(rng, real, shape, lengths), oracle.Failure)


@pytest.mark.parametrize(
    ("shape", "lengths"),
    [((0, 8), [8]), ((2, 0), [0]), ((2, 4), [8]), ((4,), [-1]), ((4,), [4, 4])],
)
def test_odd_transforms(shape, lengths):
    check_transforms(np.random.default_rng(4), np.float32, shape, lengths)


def test_a_line_leaves_its_neighbours_alone():
    lines = np.float32([[np.nan], [0], [1e30], [0], [0]]) * np.ones(400, np.float32)
    (spectra,) = oracle.run(lambda x: ops.RFFT(input=x, fft_length=[400]), lines)
    assert not spectra[[1, 3, 4]].any()


def test_short_time_transforms():
    def analyse(signal):
        return [tf.signal.stft(signal, 400, 160, length) for length in (400, 512)]

    signal = np.random.default_rng(5).uniform(-1, 1, 4000).astype(np.float32)
    assert not isinstance(
        oracle.check(analyse, signal, atol=2e-5, known_ranks=True), oracle.Failure
    )


@pytest.mark.parametrize("shape", [(3000, 1), (700, 3), (5, 2), (700, 0), (700,)])
def test_spectrograms(shape):
    def analyse(audio):
        return [
            ops.AudioSpectrogram(
                input=audio, window_size=size, stride=stride, magnitude_squared=power
            )
            for size, stride, power in [(480, 160, True), (256, 300, False), (2, 1, False)]
        ]

    audio = np.random.default_rng(6).uniform(-1, 1, shape).astype(np.float32)
    oracle.check(analyse, audio, rtol=2e-7, atol=1e-12)


@pytest.mark.parametrize(
    ("shape", "rate", "attributes"),
    [
        ((2, 5, 257), 16000, {}),
        ((1, 3, 129), 8000, {"lower_frequency_limit": 0, "dct_coefficient_count": 40}),
        ((1, 3, 17), 44100, {"upper_frequency_limit": 7600, "filterbank_channel_count": 64}),
        ((1, 3, 129), 4000, {}),
        ((1, 0, 129), 16000, {}),
        ((1, 3, 1), 16000, {}),
        ((3, 129), 16000, {}),
        ((1, 3, 129), 0, {}),
        ((1, 3, 129), 16000, {"dct_coefficient_count": 41}),
        ((1, 3, 129), 16000, {"lower_frequency_limit": 4000}),
    ],
)
def test_mfcc(shape, rate, attributes):
    powers = np.random.default_rng(7).exponential(1, shape).astype(np.float32)
    describe = lambda x, r: ops.Mfcc(spectrogram=x, sample_rate=r, **attributes)  # noqa: E731
    oracle.check(describe, powers, np.int32(rate), rtol=2e-7, atol=1e-12)
