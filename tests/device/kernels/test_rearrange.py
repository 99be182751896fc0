"""The rarer kernels that move elements, against TensorFlow's."""

import numpy as np
import tensorflow as tf

from tests.device.cases import each_op, with_attrs
from tests.device.oracle import STRING, check

CASES = 20
NUMERIC = [np.uint8, np.float16, np.int32, np.float64, np.complex128]
ALIGNMENTS = ["LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"]


def test_roll(draw):
    for _ in range(CASES):
        x = draw.array([draw.int(1, 5) for _ in range(draw.int(1, 4))])
        axes = [draw.axis(x.ndim) for _ in range(draw.int(1, 3))]
        check(each_op(["Roll"]), x, *draw.integers([draw.int(-9, 9) for _ in axes], axes))
    for x, shift, axis in (([1, 2, 3], 1, 0), ([1, 2, 3], [1], 0), (1, 1, 0), ([[], []], 1, 1)):
        check(each_op(["Roll"]), np.int32(x), shift, axis)


def test_mirror_pad(draw):
    for mode in ["REFLECT", "SYMMETRIC"] * CASES:
        x = draw.array(draw.shape(), draw.pick([*NUMERIC, STRING]))
        margins = draw.spoil(draw.int(0, max(size - 1, 0)) for size in np.repeat(x.shape, 2))
        check(with_attrs("MirrorPad", mode=mode), x, np.int32(margins).reshape(-1, 2))


def test_reverse_sequence(draw):
    for _ in range(CASES):
        x = draw.array(draw.shape(2), draw.pick([*NUMERIC, STRING]))
        sequence, batch = draw.rng.permutation(x.ndim)[:2]
        lengths = draw.spoil(draw.int(0, x.shape[sequence]) for _ in range(x.shape[batch]))
        fn = with_attrs("ReverseSequence", seq_dim=sequence, batch_dim=batch)
        check(fn, x, *draw.integers(lengths))


def test_bands_of_diagonals(draw):
    for align in ALIGNMENTS * (CASES // 2):
        rows, columns = draw.int(1, 5), draw.int(1, 5)
        x = draw.array([*draw.shape(0, 1), rows, columns], draw.pick(NUMERIC))
        k = draw.spoil(sorted(draw.int(1 - rows, columns - 1) for _ in range(draw.int(1, 2))))
        padding = draw.array([], x.dtype)
        outcome = check(with_attrs("MatrixDiagPartV3", align=align), x, k, padding)
        if isinstance(outcome, list):
            band = draw.array(outcome[0].shape, x.dtype)
            check(with_attrs("MatrixSetDiagV3", align=align), x, band, k)
            size = draw.pick([(rows, columns), (-1, -1), (rows, -1), (-1, columns + 1)])
            check(with_attrs("MatrixDiagV3", align=align), band, k, *size, padding)


def test_main_diagonals(draw):
    for shape in ([], [3], [2, 2], [2, 3], [2, 3, 2, 3], [0, 0]):
        x = draw.array(shape, np.float32)
        for name in ("Diag", "DiagPart", "MatrixDiag", "MatrixDiagPart"):
            check(each_op([name]), x)
    check(each_op(["MatrixSetDiag"]), draw.array([2, 3], np.int32), [1, 2])
    check(each_op(["MatrixSetDiag"]), draw.array([2, 3], np.int32), [1, 2, 3])
    check(lambda n: tf.eye(n, n + 1), np.int32(3), known_ranks=True)


def test_band_part(draw):
    for _ in range(CASES):
        x = draw.array(draw.shape(1, 3), draw.pick(NUMERIC))
        check(each_op(["MatrixBandPart"]), x, *draw.integers(draw.int(-1, 2), draw.int(-1, 2)))
