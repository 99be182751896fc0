"""CSV, numbers in text, raw bytes and serialised tensors."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle

CSV_DTYPES = [np.int32, np.int64, np.float32, np.float64, oracle.STRING]
NUMBER_DTYPES = [tf.int32, tf.int64, tf.uint32, tf.uint64, tf.float32, tf.float64]
RAW_DTYPES = [tf.float32, tf.float64, tf.int32, tf.uint16, tf.uint8, tf.int16, tf.int8, tf.int64]


def strings(values):
    return np.array(values, oracle.STRING)


def random_cell(rng, dtype, oddity):
    if rng.random() < 0.15:
        return rng.choice(["", "", "-99", "0"])
    if dtype is oracle.STRING:
        text = "".join(rng.choice(list("abc 019é"), rng.integers(20)))
        return f'"{text}""\n,;\t{text}"' if rng.random() < oddity else text
    digits = str(rng.integers(10 ** rng.integers(1, 10 if dtype is np.int32 else 19)))
    forms = ["{}", "{}", "{}", "-{}", "+{}", " {} ", "00{}"]
    forms += ["{}.25", "0.{}", "{}e-3", "inf"] if dtype in oracle.FLOATS else []
    return rng.choice(['"{}"'] if rng.random() < oddity else forms).format(digits)


@pytest.mark.parametrize("seed", range(24))
def test_csv(seed):
    rng = np.random.default_rng(seed)
    dtypes = [CSV_DTYPES[i] for i in rng.integers(5, size=[2, 5, 12, 70][seed % 4])]
    delimiter, oddity = ",;\t"[seed % 3], [0, 0.02][seed // 12]
    shape = [[150], [], [2, 0], [7, 10], [33]][seed % 5]
    lines = [
        delimiter.join(random_cell(rng, dtype, oddity) for dtype in dtypes).encode()
        for _ in range(int(np.prod(shape)))
    ]
    selected = sorted(rng.permutation(len(dtypes))[: rng.integers(3) * 2].tolist())
    defaults = [oracle.random_array(rng, dtypes[i], [1]) for i in selected or range(len(dtypes))]
    outcome = oracle.check(
        lambda x: tf.raw_ops.DecodeCSV(
            records=x,
            record_defaults=[tf.constant(default) for default in defaults],
            field_delim=delimiter,
            na_value=["", "-99", "0"][seed // 4 % 3],
            select_cols=selected,
        ),
        strings(lines).reshape(shape),
    )
    assert not isinstance(outcome, oracle.Failure)


@pytest.mark.parametrize("quotes", [True, False])
@pytest.mark.parametrize("selected", [[], [0, 1], [1, 2]])
def test_csv_punctuation(quotes, selected):
    rng = np.random.default_rng(len(selected))
    pieces = [",", ",", '"', '""', '"a"', "\n", "\r", "b", "c" * 33]
    for _ in range(30):
        line = "".join(rng.choice(pieces, rng.integers(7)))
        oracle.check(
            lambda x: tf.raw_ops.DecodeCSV(
                records=x, record_defaults=["x", "y"], use_quote_delim=quotes, select_cols=selected
            ),
            line,
        )


def test_csv_that_is_too_wide_for_a_group():
    line = ",".join(map(str, range(5000)))
    outcome = oracle.check(lambda x: tf.io.decode_csv(x, [0, 0], select_cols=[1, 4999]), [line] * 2)
    assert outcome[1].tolist() == [4999, 4999]


@pytest.mark.parametrize(
    ("line", "fragment"),
    [
        ("12345678,x", "record 1: field 1: 'x' is not a valid int32"),
        ("12345678,2147483648", "record 1: field 1"),
        ("12345678,", "record 1: field 1: it is required"),
        ('12345678,"1', "record 1: field 1 of '12345678,\"1': the closing quote"),
        ("12345678,2,3", "record 1 has 3 fields instead of 2: '12345678,2,3'"),
        ("12345678,1\xa0000", r"field 1: '1\xc2\xa0000' is not a valid int32"),
        ("12345678," + "9" * 99, f"field 1: '{'9' * 60}'... is not"),
        ("12345678", "record 1 has 1 fields"),
    ],
)
def test_csv_errors_name_the_record_and_the_field(line, fragment):
    failure = oracle.check(
        lambda x: tf.io.decode_csv(x, [0, tf.constant([], tf.int32)]), ["1,2", line]
    )
    assert fragment in failure.message


def test_csv_refuses_bad_defaults():
    for default in ([1, 2], [[1]]):
        outcome = oracle.check(lambda x, d: tf.io.decode_csv(x, [d]), "1", default)
        assert isinstance(outcome, oracle.Failure)


@pytest.mark.parametrize("dtype", [tf.float32, tf.float64])
def test_floats_are_rounded_exactly(dtype):
    rng = np.random.default_rng(0)
    texts = [
        f"{rng.normal() * 10.0 ** rng.integers(-span, span):.{rng.integers(20)}{form}}"
        for span in (3, 50, 308)
        for form in "efg"
        for _ in range(1000)
    ]
    floats = rng.normal(size=3000).astype(np.float32)
    midpoints = (floats.astype(np.float64) + np.nextafter(floats, np.float32(9))) / 2
    texts += [f"{value:.{digits}g}" for value in midpoints for digits in (15, 16, 40)]
    texts += ["16777217", "16777219", "9007199254740993", "1e999", "-1e999", "1e-999", "-0", "-0e5"]
    texts += ["inf", "-Infinity", "+INF", "nan", "NaN(1)", "0x1p3", "0X.8", "1.", ".5", "\t1\n"]
    outcome = oracle.check(lambda x: tf.io.decode_csv(x, [tf.zeros([], dtype)]), texts[:-1])
    assert not isinstance(outcome, oracle.Failure)
    outcome = oracle.check(lambda x: tf.strings.to_number(x, dtype), texts)
    assert not isinstance(outcome, oracle.Failure)


@pytest.mark.parametrize("dtype", NUMBER_DTYPES)
def test_numbers_at_the_edge_of_being_accepted(dtype):
    texts = ["", " ", "+", "-", "+-1", "-+1", "- 1", "-0", "+7", " 7 ", "1 2", "1\0", "1.0", "."]
    texts += ["1e", "1e+", "e1", "1e2", "0x", "0x10", "1f", "infi", "1_0", "0" * 70 + "1"]
    texts += [str(edge + step) for edge in (1 << 31, 1 << 32, 1 << 63, 1 << 64) for step in (-1, 0)]
    texts += [str(-edge - step) for edge in (1 << 31, 1 << 63) for step in (0, 1)]
    for text in texts:
        oracle.check(lambda x: tf.strings.to_number(x, dtype), text)


@pytest.mark.parametrize("little_endian", [True, False])
@pytest.mark.parametrize("dtype", [*RAW_DTYPES, tf.half, tf.bfloat16, tf.complex64, tf.complex128])
def test_decode_raw(dtype, little_endian):
    rng = np.random.default_rng(0)
    wholes = [rng.bytes(48), [rng.bytes(16)], [[rng.bytes(32)], [rng.bytes(32)]], [], [b"", b""]]
    for value in [*wholes, b"abc", [b"a" * 16, b"a" * 32]]:
        oracle.check(lambda x: tf.io.decode_raw(x, dtype, little_endian), strings(value))


def test_decode_raw_of_bools_and_of_unaligned_bytes():
    oracle.check(lambda x: tf.io.decode_raw(x, tf.bool), b"\0\1\1\0")
    for start in range(8):
        oracle.check(
            lambda x, at: tf.io.decode_raw(tf.strings.substr(x, at, 32), tf.int64) + 1,
            bytes(range(40)),
            start,
        )


def test_bytes_that_are_viewed_as_numbers_stay_as_they_are():
    def change_a_view(text):
        return tf.io.decode_raw(tf.strings.substr([text], 0, 64), tf.uint8) + 1, text

    oracle.check(change_a_view, bytes(range(64)), runs=2)


@pytest.mark.parametrize("little_endian", [True, False])
@pytest.mark.parametrize("dtype", RAW_DTYPES)
def test_decode_padded_raw(dtype, little_endian):
    rng = np.random.default_rng(0)
    for shape, length in [([], 8), ([2, 3], 8), ([4], 24), ([0], 8), ([2], 3), ([2], 0), ([], -8)]:
        oracle.check(
            lambda x, n: tf.raw_ops.DecodePaddedRaw(
                input_bytes=x, fixed_length=n, out_type=dtype, little_endian=little_endian
            ),
            oracle.random_array(rng, oracle.STRING, shape),
            length,
        )


@pytest.mark.parametrize("dtype", oracle.ALL_DTYPES)
def test_serialised_tensors(dtype):
    rng = np.random.default_rng(0)
    for shape in ([], [0], [2, 0, 3], [3, 200]):
        value = oracle.random_array(rng, dtype, shape)
        oracle.check(tf.io.serialize_tensor, value)
        for proto in (tf.io.serialize_tensor(value), tf.make_tensor_proto(value)):
            text = proto if tf.is_tensor(proto) else proto.SerializeToString()
            oracle.check(lambda x: tf.io.parse_tensor(x, dtype), text)


def test_parse_tensor_refuses_bad_input():
    floats = tf.io.serialize_tensor([1.0, 2.0]).numpy()
    ints = tf.io.serialize_tensor([1, 2]).numpy()
    for text in (floats, ints[:-1], [ints], b"", b"\xff"):
        outcome = oracle.check(lambda x: tf.io.parse_tensor(x, tf.int32), strings(text))
        assert isinstance(outcome, oracle.Failure)


def test_read_file(tmp_path):
    (tmp_path / "full").write_bytes(bytes(range(256)) * 99)
    (tmp_path / "empty").touch()
    for name in ("full", "empty", "absent", "."):
        oracle.check(tf.io.read_file, str(tmp_path / name))
    oracle.check(tf.io.read_file, [str(tmp_path / "full")])
