/* Sums of chosen rows, one for each segment: how embeddings are looked up and pooled. */
#include <math.h>

#include "device/cpu/kernels/math/numeric.h"
#include "device/cpu/kernels/sparse/sparse.h"

typedef enum {
    SUM,
    MEAN,
    ROOT_MEAN, /* divides by the square root of the number of rows */
} pooling;

static hr_status count_segments(const hr_op_call *call, int64_t *count) {
    const hr_tensor *rows = call->inputs[1], *ids = call->inputs[2];
    HR_TRY(hr_expect_integers(rows, "indices", 1));
    HR_TRY(hr_expect_integer_list(ids, "segment_ids", rows->count));
    int64_t last = -1, available = call->inputs[0]->shape.dims[0];
    for (int64_t i = 0; i < ids->count; i++) {
        int64_t id = hr_index_at(ids, i), row = hr_index_at(rows, i);
        HR_REQUIRE(id >= 0 && id >= last && id < INT64_MAX,
                   "segment ids must not be negative or fall, but id %jd is %jd", i, id);
        HR_REQUIRE(row >= 0 && row < available, "indices[%jd] = %jd is not in [0, %jd)", i, row,
                   available);
        last = id;
    }
    *count = last + 1;
    if (call->input_count > 3)
        HR_TRY(hr_tensor_get_int(call->inputs[3], "num_segments", count));
    HR_REQUIRE(*count > last, "segment ids must be < num_segments, which is %jd", *count);
    return HR_OK;
}

/* Pools the rows at places [begin, end). `scratch` has two rows of the dtype that is summed in. */
static void pool(hr_op_call *call, int64_t begin, int64_t end, hr_tensor *scratch, void *out) {
    const hr_loops *loops = hr_best_loops();
    const hr_tensor *data = call->inputs[0];
    hr_dtype wide = scratch->dtype;
    int64_t width = scratch->shape.dims[1];
    void *total = hr_tensor_mutable(scratch), *operand = hr_mutable_element_at(scratch, width);
    hr_fill(total, NULL, hr_dtype_size(wide), width);
    for (int64_t i = begin; i < end; i++) {
        const void *row = hr_element_at(data, hr_index_at(call->inputs[1], i) * width);
        if (wide != data->dtype)
            hr_loops_cast(loops, data->dtype, row, wide, operand, (size_t)width);
        hr_combine(loops, HR_MATH_ADD, wide, total, wide == data->dtype ? row : operand, width);
    }
    pooling kind = *(const pooling *)call->op->data;
    if (kind != SUM && end - begin > 1) {
        double count = (double)(end - begin), divisor = kind == MEAN ? count : sqrt(count);
        hr_fill(operand, wide == HR_FLOAT64 ? (void *)&divisor : &(float){(float)divisor},
                hr_dtype_size(wide), width);
        hr_combine(loops, HR_MATH_DIV, wide, total, operand, width);
    }
    hr_loops_cast(loops, wide, total, data->dtype, out, (size_t)width);
}

static hr_status run_pool(hr_op_call *call) {
    const hr_tensor *data = call->inputs[0], *ids = call->inputs[2];
    HR_TRY(hr_expect_among(data, "data",
                           *(const pooling *)call->op->data == SUM ? HR_REALS : HR_FLOATS));
    HR_REQUIRE(data->shape.rank > 0, "data cannot be a scalar");
    hr_shape shape = data->shape;
    HR_TRY(count_segments(call, &shape.dims[0]));
    HR_TRY(hr_op_output_zeros(call, data->dtype, &shape));
    int64_t width = hr_shape_product(&shape, 1, shape.rank);
    HR_SCOPED(hr_tensor) scratch = {0};
    HR_TRY(hr_op_scratch(call, hr_at_least_float32(data->dtype), HR_SHAPE(2, width), &scratch));
    hr_effort effort = {.context = call->context};
    for (int64_t begin = 0, end = 0; begin < ids->count; begin = end) {
        int64_t id = hr_index_at(ids, begin);
        while (end < ids->count && hr_index_at(ids, end) == id)
            end++;
        pool(call, begin, end, &scratch, hr_mutable_element_at(&call->outputs[0], id * width));
        HR_TRY(hr_effort_add(&effort, (end - begin) * width));
    }
    return HR_OK;
}

#define POOL(op, input_count, kind)                                                                \
    { .name = (op), .inputs = (input_count), .run = run_pool, .data = &(const pooling){kind}, }

const hr_op_def hr_sparse_segment_ops[] = {
    POOL("SparseSegmentSum", 3, SUM),
    POOL("SparseSegmentMean", 3, MEAN),
    POOL("SparseSegmentSqrtN", 3, ROOT_MEAN),
    POOL("SparseSegmentSumWithNumSegments", 4, SUM),
    POOL("SparseSegmentMeanWithNumSegments", 4, MEAN),
    POOL("SparseSegmentSqrtNWithNumSegments", 4, ROOT_MEAN),
    {0},
};
