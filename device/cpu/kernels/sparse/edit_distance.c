/* Levenshtein distances between the innermost rows of two sparse tensors. */
#include <math.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/math/numeric.h"
#include "device/cpu/kernels/sparse/sparse.h"
#include "device/cpu/kernels/state/entries.h"

/* The entries [begin, end) are those of the current row. */
typedef struct {
    hr_sparse sparse;
    int64_t begin, end;
} sequence;

static int64_t length_of(const sequence *row) {
    return row->end - row->begin;
}

/* Rows come in the order of their places in the output. */
static hr_status advance(sequence *row, const hr_shape *shape, int64_t place) {
    const hr_sparse *sparse = &row->sparse;
    for (row->begin = row->end; row->end < sparse->count; row->end++) {
        int64_t at;
        HR_REQUIRE(hr_locate(sparse->indices, row->end * sparse->shape.rank, shape->dims,
                             shape->rank, &at) == shape->rank &&
                       at >= place,
                   "entry %jd is out of bounds or out of order", row->end);
        if (at > place)
            break;
    }
    return HR_OK;
}

/* `costs` has room for one more than the length of `b`. */
static hr_status measure(const sequence *a, const sequence *b, int64_t *costs, hr_effort *effort) {
    const hr_tensor *left = a->sparse.values, *right = b->sparse.values;
    size_t size = hr_dtype_size(left->dtype);
    for (int64_t j = 0; j <= length_of(b); j++)
        costs[j] = j;
    for (int64_t i = a->begin; i < a->end; i++) {
        int64_t diagonal = costs[0]++;
        for (int64_t j = 1; j <= length_of(b); j++) {
            bool same =
                hr_same_elements(hr_element_at(left, i), hr_element_at(right, b->begin + j - 1),
                                 size, left->dtype == HR_STRING);
            int64_t gap = HR_MIN(costs[j], costs[j - 1]) + 1, swap = diagonal + !same;
            diagonal = costs[j];
            costs[j] = HR_MIN(gap, swap);
        }
        HR_TRY(hr_effort_add(effort, length_of(b)));
    }
    return HR_OK;
}

static hr_status prepare_distance(hr_op_setup *setup) {
    *(bool *)setup->state = hr_attr_bool(setup->node, "normalize", true);
    return HR_OK;
}

static hr_status run_distance(hr_op_call *call) {
    sequence guess = {0}, truth = {0};
    HR_TRY(hr_sparse_input(call, 0, &guess.sparse));
    HR_TRY(hr_sparse_input(call, HR_SPARSE_PARTS, &truth.sparse));
    HR_TRY(hr_expect_plain(guess.sparse.values, "hypothesis_values"));
    HR_TRY(hr_tensor_expect(truth.sparse.values, "truth_values", guess.sparse.values->dtype, 1));
    hr_shape shape = truth.sparse.shape;
    HR_REQUIRE(shape.rank >= 2 && shape.rank == guess.sparse.shape.rank,
               "the ranks must be equal and at least 2, but are %d and %d", guess.sparse.shape.rank,
               shape.rank);
    shape.rank--;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = HR_MAX(shape.dims[axis], guess.sparse.shape.dims[axis]);
    HR_TRY(hr_op_allocate(call, 0, HR_FLOAT32, &shape));
    HR_REQUIRE(call->outputs[0].count > 0, "there are no sequences to compare");

    HR_SCOPED(hr_tensor) scratch = {0};
    HR_TRY(hr_op_scratch(call, HR_INT64, HR_SHAPE(truth.sparse.count + 1), &scratch));
    int64_t *costs = hr_tensor_mutable(&scratch);
    float *out = hr_tensor_mutable(&call->outputs[0]);
    hr_effort effort = {.context = call->context};
    for (int64_t place = 0; place < call->outputs[0].count; place++) {
        HR_TRY(advance(&guess, &shape, place));
        HR_TRY(advance(&truth, &shape, place));
        HR_TRY(measure(&guess, &truth, costs, &effort));
        int64_t length = length_of(&truth);
        out[place] = (float)costs[length];
        if (*(const bool *)call->state && costs[length] > 0)
            out[place] = length > 0 ? out[place] / (float)length : INFINITY;
    }
    return HR_OK;
}

const hr_op_def hr_sparse_edit_distance_ops[] = {
    {.name = "EditDistance",
     .inputs = 6,
     .state_size = sizeof(bool),
     .prepare = prepare_distance,
     .run = run_distance},
    {0},
};
