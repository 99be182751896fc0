"""Non-maximum suppression takes the boxes that TensorFlow takes, in its order."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle

ops = tf.raw_ops


def crowded_boxes(rng, *shape):
    """Some are flipped, flat or outside the unit square."""
    corners = rng.integers(-1, 9, (*shape, 2))
    return np.concatenate([corners, corners + rng.integers(-2, 7, corners.shape)], -1) / 9


def assert_only_failures(outcomes, failures):
    assert [isinstance(x, oracle.Failure) for x in outcomes].count(True) == failures


def suppressed(boxes, scores, most, overlap, least, softness):
    v2 = {"boxes": boxes, "scores": scores, "max_output_size": most, "iou_threshold": overlap}
    v3 = v2 | {"score_threshold": least}
    results = [ops.NonMaxSuppressionV2(**v2), ops.NonMaxSuppressionV3(**v3)]
    for pad in (False, True):
        results += ops.NonMaxSuppressionV4(**v3, pad_to_max_output_size=pad)
        results += ops.NonMaxSuppressionV5(
            **v3, soft_nms_sigma=softness, pad_to_max_output_size=pad
        )
    if boxes.dtype == tf.float32:
        results.append(ops.NonMaxSuppression(**(v2 | {"iou_threshold": 0.3})))
    return results


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_one_class(dtype):
    rng = np.random.default_rng(0)
    cases = []
    for count in [0, 1, *rng.integers(2, 90, 30)]:
        scores = rng.choice([*rng.normal(1, 1, count // 2), np.nan, -np.inf], count)
        settings = [0, 0.2, 0.5, 1], [-np.inf, 0, 0.4], [0, 0.1, 0.5]
        thresholds = [dtype(rng.choice(values)) for values in settings]
        most = np.int32(rng.choice([0, 5, 100, 100]))
        cases.append([crowded_boxes(rng, count).astype(dtype), dtype(scores), most, *thresholds])
    sound = cases[-1]
    faults = [(0, sound[0][:, :3]), (0, sound[0][0]), (1, sound[1][1:]), (2, -1), (2, [1])]
    faults += [(3, 1.5), (3, np.nan), (4, [0]), (5, -1)]
    cases += [[*sound[:place], value, *sound[place + 1 :]] for place, value in faults]
    assert_only_failures(oracle.check_each(suppressed, cases), len(faults))


def test_given_overlaps():
    rng = np.random.default_rng(1)
    shapes = [(0, 0), (1, 1), (9, 9), (40, 40), (40, 40), (3, 4), (3,)]
    cases = [
        [rng.random(shape, np.float32) * 3, rng.random(shape[0], np.float32), 12, 2.5, 0.2]
        for shape in shapes
    ]
    assert_only_failures(oracle.check_each(tf.image.non_max_suppression_overlaps, cases), 2)


def combined(*inputs):
    return [
        tf.image.combined_non_max_suppression(*inputs, pad_per_class=flag, clip_boxes=flag)
        for flag in (False, True)
    ]


def test_batches_of_classes():
    rng = np.random.default_rng(2)

    def case(batch, count, classes, kinds, per_class=4, total=15, overlap=0.3):
        boxes = np.float32(crowded_boxes(rng, batch, count, kinds))
        scores = rng.random((batch, count, classes), np.float32)
        return boxes, scores, per_class, total, overlap, 0.25

    cases = [case(2, 30, 5, 1), case(3, 20, 3, 3), case(1, 2, 2, 2), case(2, 60, 2, 1, 50, 200)]
    cases += [case(0, 3, 2, 1), case(2, 0, 2, 1), case(2, 3, 0, 1)]
    cases += [case(1, 3, 3, 2), case(1, 3, 1, 1, 0), case(1, 3, 1, 1, 1, 0)]
    cases += [case(1, 3, 1, 1, overlap=-1)]
    assert_only_failures(oracle.check_each(combined, cases), 4)
