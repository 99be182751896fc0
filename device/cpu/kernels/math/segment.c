/* Reductions over the rows that have the same segment id. Rows are taken in order. */
#include <math.h>

#include "common/base/checked.h"
#include "common/base/macros.h"
#include "device/cpu/kernels/math/numeric.h"

typedef enum {
    SORTED,   /* data, segment_ids */
    UNSORTED, /* the same; ids may have any rank, and negative ones are left out */
    SPARSE,   /* data, indices of its rows, sorted segment_ids */
} segment_form;

typedef enum {
    UNDIVIDED,
    BY_COUNT,
    BY_ROOT_OF_COUNT,
} division;

typedef struct {
    segment_form form;
    hr_math_op op;
    division divides;
} segment_def;

typedef struct {
    const segment_def *def;
    const hr_tensor *data, *picks /* or NULL */, *ids;
    int64_t row; /* elements */
} segments;

/* `count` is the input that follows the ids, or NULL if the last id decides. */
static hr_status output_shape(const segments *self, const hr_tensor *count, hr_shape *out) {
    const hr_shape *data = &self->data->shape;
    const hr_tensor *ids = self->ids;
    HR_TRY(hr_expect_integers(ids, "segment_ids", self->def->form == UNSORTED ? -1 : 1));
    hr_shape leading = *data;
    leading.rank = ids->shape.rank;
    HR_REQUIRE(data->rank >= leading.rank && (self->picks || hr_shape_equal(&leading, &ids->shape)),
               "data of shape %s does not begin with the shape of segment_ids, %s",
               hr_shape_text(data).chars, hr_shape_text(&ids->shape).chars);
    if (self->picks)
        HR_TRY(hr_expect_integer_list(self->picks, "indices", ids->count));
    *out = (hr_shape){.rank = 1};
    if (count)
        HR_TRY(hr_tensor_get_int(count, "num_segments", &out->dims[0]));
    else if (ids->count > 0)
        HR_TRY(hr_checked_add(hr_index_at(ids, ids->count - 1), 1, &out->dims[0]));
    return hr_shape_extend(out, data, leading.rank, data->rank);
}

static hr_status check_id(int64_t id, int64_t i, const hr_tensor *output) {
    HR_REQUIRE(id >= 0 && id < output->shape.dims[0],
               "segment_ids[%jd] = %jd is out of range [0, %jd)", i, id, output->shape.dims[0]);
    return HR_OK;
}

static hr_status reduce_unsorted(const segments *self, hr_tensor *output) {
    const hr_loops *loops = hr_best_loops();
    hr_fill_neutral(self->def->op, output->dtype, hr_tensor_mutable(output), output->count);
    for (int64_t i = 0; self->row > 0 && i < self->ids->count; i++) {
        int64_t id = hr_index_at(self->ids, i);
        if (id < 0)
            continue;
        HR_TRY(check_id(id, i, output));
        hr_combine(loops, self->def->op, output->dtype,
                   hr_mutable_element_at(output, id * self->row),
                   hr_element_at(self->data, i * self->row), self->row);
    }
    return HR_OK;
}

static void divide_row(const segments *self, int64_t count, char *row) {
    const hr_loops *loops = hr_best_loops();
    hr_dtype dtype = self->data->dtype;
    size_t size = hr_dtype_size(dtype);
    _Alignas(16) char divisors[1024];
    if (self->def->divides == BY_COUNT)
        hr_loops_cast(loops, HR_INT64, &count, dtype, divisors, 1);
    else
        hr_loops_cast(loops, HR_FLOAT64, &(double){sqrt((double)count)}, dtype, divisors, 1);
    int64_t most = HR_MIN(self->row, (int64_t)(sizeof divisors / size));
    hr_fill(divisors + size, divisors, size, most - 1);
    for (int64_t first = 0; first < self->row; first += most)
        hr_combine(loops, HR_MATH_DIV, dtype, row + (size_t)first * size, divisors,
                   HR_MIN(most, self->row - first));
}

/* A segment without rows is 0, or 1 for a product. */
static hr_status reduce_sorted(const segments *self, hr_effort *effort, hr_tensor *output) {
    const hr_loops *loops = hr_best_loops();
    hr_math_op op = self->def->op;
    hr_fill_neutral(op == HR_MATH_MUL ? op : HR_MATH_ADD, output->dtype, hr_tensor_mutable(output),
                    output->count);
    for (int64_t i = 0, begin = 0; i < self->ids->count; i++) {
        int64_t id = hr_index_at(self->ids, i),
                pick = self->picks ? hr_index_at(self->picks, i) : i;
        int64_t next = i + 1 < self->ids->count ? hr_index_at(self->ids, i + 1) : INT64_MAX;
        HR_REQUIRE(next >= id, "segment ids are not increasing");
        HR_TRY(check_id(id, i, output));
        HR_REQUIRE(pick >= 0 && pick < self->data->shape.dims[0],
                   "indices[%jd] = %jd is out of range [0, %jd)", i, pick,
                   self->data->shape.dims[0]);
        char *to = hr_mutable_element_at(output, id * self->row);
        const char *from = hr_element_at(self->data, pick * self->row);
        if (i == begin)
            hr_copy_run(to, from, (size_t)self->row * hr_dtype_size(output->dtype));
        else
            hr_combine(loops, op, output->dtype, to, from, self->row);
        if (self->picks)
            HR_TRY(hr_effort_add(effort, self->row));
        if (next == id)
            continue;
        if (self->def->divides && self->row > 0)
            divide_row(self, i + 1 - begin, to);
        begin = i + 1;
    }
    return HR_OK;
}

static hr_status run_segments(hr_op_call *call) {
    const segment_def *def = call->op->data;
    size_t ids = def->form == SPARSE ? 2 : 1;
    segments self = {def, call->inputs[0], ids == 2 ? call->inputs[1] : NULL, call->inputs[ids], 0};
    bool compares = def->op == HR_MATH_MAXIMUM || def->op == HR_MATH_MINIMUM;
    HR_TRY(hr_expect_among(self.data, "data", compares ? HR_REALS : HR_NUMBERS));
    hr_shape shape;
    HR_TRY(output_shape(&self, call->input_count > ids + 1 ? call->inputs[ids + 1] : NULL, &shape));
    HR_TRY(hr_op_allocate(call, 0, self.data->dtype, &shape));
    self.row = hr_shape_product(&shape, 1, shape.rank);
    if (def->form == UNSORTED)
        return reduce_unsorted(&self, &call->outputs[0]);
    return reduce_sorted(&self, &(hr_effort){.context = call->context}, &call->outputs[0]);
}

#define SEGMENTS(op_name, input_count, form, op, divides)                                          \
    {                                                                                              \
        .name = (op_name), .inputs = (input_count), .run = run_segments,                           \
        .data = &(const segment_def){form, op, divides},                                           \
    }

const hr_op_def hr_math_segment_ops[] = {
    SEGMENTS("SegmentMax", 2, SORTED, HR_MATH_MAXIMUM, UNDIVIDED),
    SEGMENTS("SegmentMean", 2, SORTED, HR_MATH_ADD, BY_COUNT),
    SEGMENTS("SegmentMin", 2, SORTED, HR_MATH_MINIMUM, UNDIVIDED),
    SEGMENTS("SegmentProd", 2, SORTED, HR_MATH_MUL, UNDIVIDED),
    SEGMENTS("SegmentSum", 2, SORTED, HR_MATH_ADD, UNDIVIDED),
    SEGMENTS("SparseSegmentMean", 3, SPARSE, HR_MATH_ADD, BY_COUNT),
    SEGMENTS("SparseSegmentMeanWithNumSegments", 4, SPARSE, HR_MATH_ADD, BY_COUNT),
    SEGMENTS("SparseSegmentSqrtN", 3, SPARSE, HR_MATH_ADD, BY_ROOT_OF_COUNT),
    SEGMENTS("SparseSegmentSqrtNWithNumSegments", 4, SPARSE, HR_MATH_ADD, BY_ROOT_OF_COUNT),
    SEGMENTS("SparseSegmentSum", 3, SPARSE, HR_MATH_ADD, UNDIVIDED),
    SEGMENTS("SparseSegmentSumWithNumSegments", 4, SPARSE, HR_MATH_ADD, UNDIVIDED),
    SEGMENTS("UnsortedSegmentMax", 3, UNSORTED, HR_MATH_MAXIMUM, UNDIVIDED),
    SEGMENTS("UnsortedSegmentMin", 3, UNSORTED, HR_MATH_MINIMUM, UNDIVIDED),
    SEGMENTS("UnsortedSegmentProd", 3, UNSORTED, HR_MATH_MUL, UNDIVIDED),
    SEGMENTS("UnsortedSegmentSum", 3, UNSORTED, HR_MATH_ADD, UNDIVIDED),
    {0},
};
