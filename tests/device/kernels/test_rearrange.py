"""The rarer kernels that move elements, against TensorFlow's."""

import numpy as np
import tensorflow as tf

from tests.device.cases import apply, each_op, ops, with_attrs
from tests.device.oracle import STRING, check, check_each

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


def test_space_and_depth(draw):
    for size, dtype in ((2, np.uint8), (3, STRING)):
        shapes = (
            [2, 2 * size, 3 * size, 2 * size**2],
            [0, size, size, size**2],
            [1, 5, 6, 5],
            [6, 6, 36],
        )
        for name in ("SpaceToDepth", "DepthToSpace"):
            cases = [[draw.array(shape, dtype)] for shape in shapes]
            check_each(with_attrs(name, block_size=size), cases)


def test_space_and_batch(draw):
    spaces, batches = [], []
    for _ in range(3 * CASES):
        block = [draw.int(1, 3) for _ in range(draw.int(0, 3))]
        margins = np.int32([draw.int(0, size) for size in np.repeat(block, 2)]).reshape(-1, 2)
        counts, rest = [draw.int(2, 3) for _ in block], draw.shape(0, 2)
        sizes = np.multiply(counts, block).astype(int) - margins.sum(1)
        space = draw.array([2, *(sizes + draw.rarely()), *rest], np.float32)
        batch = draw.array(
            [2 * np.prod(block, dtype=int) + draw.rarely(), *counts, *rest], np.float32
        )
        margins = np.int32(draw.spoil(margins.ravel())).reshape(-1, 2)
        spaces.append([space, np.int32(block), margins])
        batches.append([batch, np.int32(block), margins])
    for name, cases in (("SpaceToBatchND", spaces), ("BatchToSpaceND", batches)):
        for case in cases:  # These cannot be traced without the length of the block's shape.
            x, block, margins = case
            check(lambda x, m, n=name, b=block: apply(n, x, b, m), x, margins)
    cases = [[draw.array(shape, np.int32), [[1, 0], [0, 2]]] for shape in ([4, 3, 4, 2], [4, 3, 4])]
    for name in ("SpaceToBatch", "BatchToSpace"):
        check_each(with_attrs(name, block_size=2), cases)


def test_partition_and_stitch(draw):
    def stitch(op):
        return lambda i, j, x, y: op(indices=[i, j], data=[x, y])

    for dtype in (np.uint8, np.float64, STRING):
        partitions, stitches = [], []
        for _ in range(CASES):
            shape, row = draw.shape(0, 2), draw.shape(0, 1)
            x = draw.array([2] * draw.rarely() + shape + row, dtype)
            partitions.append([x, np.int32(draw.rng.integers(0, 3 + draw.rarely(), shape))])
            count = np.prod(shape, dtype=int)
            order = np.int32(draw.rng.permutation(count + 2))
            y = draw.array([2, *row] + [2] * draw.rarely(), dtype)
            stitches.append([order[2:].reshape(shape), order[:2], x, y])
        check_each(with_attrs("DynamicPartition", num_partitions=3), partitions)
        check_each(stitch(ops.DynamicStitch), stitches)
    check_each(stitch(ops.ParallelDynamicStitch), stitches)
    check_each(stitch(ops.DynamicStitch), [[[1, 0], [j], [5, 6], [7]] for j in (1, -1)])


def test_invert_permutation(draw):
    orders = draw.rng.permutation(50), [], [0, 0], [0, 2], [-1], [[0]]
    for dtype in (np.int32, np.int64):
        check_each(each_op(["InvertPermutation"]), [[np.array(x, dtype)] for x in orders])


def test_unravel_index():
    cases = [
        (7, [2, 4]),
        ([0, 23, 9], [2, 3, 4]),
        ([8], [2, 4]),
        ([0], [2, 0]),
        ([[1]], [2]),
        ([], [2]),
    ]
    for dtype in (np.int32, np.int64):
        check_each(
            each_op(["UnravelIndex"]), [[np.array(x, dtype) for x in case] for case in cases]
        )
