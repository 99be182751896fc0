/* Stages that pass elements on as they are, and watch over their pace or number. */
#include "common/base/macros.h"
#include "common/system/clock.h"
#include "worker/datasets/stage.h"

typedef struct {
    hr_dataset base;
    int64_t pause; /* before each element of a sleep */
} watching_dataset;

typedef struct {
    hr_stage stage;
    int64_t count;
} watching_iterator;

static hr_status next_after_sleep(hr_iterator *base, HR_UNUSED size_t max, hr_chunk *out) {
    HR_TRY(hr_pipeline_sleep(base->pipeline, ((watching_dataset *)base->dataset)->pause));
    return hr_iterator_next(((hr_stage *)base)->input.iterator, 1, out);
}

static hr_status miscounted(int64_t expected, const char *bound, int64_t found) {
    const char *plural = found == 1 ? "" : "s";
    if (expected == HR_INFINITE_CARDINALITY)
        return hr_error(HR_FAILED_PRECONDITION,
                        "Input dataset was expected to contain an infinite number of elements but "
                        "contained %s %jd element%s.",
                        bound, found, plural);
    return hr_error(HR_FAILED_PRECONDITION,
                    "Input dataset was expected to contain %jd element%s but contained %s %jd "
                    "element%s.",
                    expected, expected == 1 ? "" : "s", bound, found, plural);
}

static hr_status next_counted(hr_iterator *base, size_t max, hr_chunk *out) {
    watching_iterator *iterator = (watching_iterator *)base;
    hr_iterator *input = iterator->stage.input.iterator;
    int64_t expected = base->dataset->cardinality;
    if (input->ended)
        return HR_OK;
    if (expected == HR_INFINITE_CARDINALITY || iterator->count < expected) {
        size_t before = hr_chunk_count(out);
        HR_TRY(hr_iterator_next(input, HR_MIN(max, (uint64_t)(expected - iterator->count)), out));
        iterator->count += (int64_t)(hr_chunk_count(out) - before);
    } else {
        hr_element *excess;
        HR_TRY(hr_cursor_next(&iterator->stage.input, 1, &excess));
        if (excess) {
            hr_element_clear(excess, out->arity);
            return miscounted(expected, "at least", ++iterator->count);
        }
    }
    if (input->ended && iterator->count != expected && !hr_stage_was_cut_short(&iterator->stage))
        return miscounted(expected, "only", iterator->count);
    return HR_OK;
}

#define WATCHING_VTABLE(next_elements)                                                             \
    {                                                                                              \
        .dataset_size = sizeof(watching_dataset), .iterator_size = sizeof(watching_iterator),      \
        .open = hr_stage_open, .next = (next_elements), .close = hr_stage_close,                   \
    }
static const hr_dataset_vtable sleep_vtable = WATCHING_VTABLE(next_after_sleep);
static const hr_dataset_vtable count_vtable = WATCHING_VTABLE(next_counted);

static hr_status make_sleep(hr_op_call *call) {
    int64_t microseconds;
    HR_TRY(hr_tensor_get_int(call->inputs[1], "sleep_microseconds", &microseconds));
    HR_REQUIRE(microseconds >= 0, "sleep_microseconds cannot be %jd", microseconds);
    watching_dataset *dataset;
    HR_TRY(hr_op_new_dataset(call, &sleep_vtable, 1, &dataset));
    dataset->pause = hr_milliseconds(microseconds / 1000) + microseconds % 1000 * HR_MICROSECOND;
    return HR_OK;
}

static hr_status make_assert_cardinality(hr_op_call *call) {
    hr_dataset *dataset;
    HR_TRY(hr_op_new_dataset(call, &count_vtable, 1, &dataset));
    HR_TRY(hr_tensor_get_int(call->inputs[1], "cardinality", &dataset->cardinality));
    HR_REQUIRE(dataset->cardinality >= HR_UNKNOWN_CARDINALITY, "a cardinality cannot be %jd",
               dataset->cardinality);
    return HR_OK;
}

const hr_op_def hr_watching_dataset_ops[] = {
    HR_DATASET_OP("SleepDataset", 2, make_sleep, NULL),
    HR_DATASET_OP("ExperimentalSleepDataset", 2, make_sleep, NULL),
    HR_DATASET_OP("AssertCardinalityDataset", 2, make_assert_cardinality, NULL),
    {0},
};
