"""CsvDataset on one worker, against plain tf.data."""

import gzip

import numpy as np
import pytest
import tensorflow as tf

from tests.support.client import DYNAMIC, distribute, numbers

CsvDataset = tf.data.experimental.CsvDataset


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"header": True, "na_value": "a"},
        {"use_quote_delim": False, "field_delim": "a"},
        {"select_cols": [0, 2]},
        {"exclude_cols": [1]},
    ],
    ids=str,
)
def test_random_text_gives_the_same_good_records(check, tmp_path, options):
    rng = np.random.default_rng(1)
    pieces = [",", ",", ",", "\n", "\n", "\r\n", "\r", "a", "7", '"', '"x,\n"', '"y""z"', '""']
    paths = [tmp_path / str(number) for number in range(20)]
    for path in paths:
        path.write_bytes(("h,i\n" + "".join(rng.choice(pieces, 300))).encode())
    files = [str(path) for path in paths]
    check(lambda: CsvDataset(files, ["-", "+"], **options).ignore_errors().batch(99))


def test_typed_columns_of_a_long_file(check, tmp_path):
    path = tmp_path / "file"
    rows = (f'{n},{n / 8 if n % 3 else ""},{-n},"{"w" * (n % 40)}"\r\n' for n in range(30_000))
    path.write_bytes(gzip.compress("".join(rows).encode(), 1))
    defaults = [tf.int32, 0.5, tf.int64, "none"]
    check(lambda: CsvDataset(str(path), defaults, "GZIP").batch(5000))


@pytest.mark.parametrize("text", ["1,x", "1,", "1", "1,2,3", '1,"2'])
def test_bad_records(check, tmp_path, text):
    (tmp_path / "file").write_text(text)
    check(lambda: CsvDataset(str(tmp_path / "file"), [tf.int32, tf.int32]))


def test_files_are_split_but_records_are_not(check, cluster, tmp_path):
    (tmp_path / "file").write_text("a,b\n1,x\n2,y\n3,z\n")
    path = str(tmp_path / "file")
    check(lambda: tf.data.experimental.make_csv_dataset(path, 2, num_epochs=2, shuffle=False))
    with pytest.raises(tf.errors.UnimplementedError, match="CSVDataset"):
        numbers(distribute(CsvDataset(path, [""], select_cols=[0]), cluster.target, DYNAMIC))
