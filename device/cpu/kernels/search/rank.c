/* Ops that rank the elements along the last axis. tf.sort and tf.argsort are TopKV2. */
#include <math.h>

#include "device/cpu/kernels/search/keys.h"

/* Outputs ranks [first, end) of each row, and their positions if there is a second output. */
static hr_status write_ranks(hr_op_call *call, int64_t first, int64_t end, bool greatest) {
    const hr_tensor *input = call->inputs[0];
    hr_tensor *values = &call->outputs[0];
    if (values->count == 0)
        return HR_OK;
    int64_t width = input->shape.dims[input->shape.rank - 1];
    HR_SCOPED(hr_tensor) keys = {0};
    HR_SCOPED(hr_tensor) space = {0};
    HR_TRY(hr_order_keys(call, input, &keys));
    HR_TRY(hr_ranking_space(call, width, &space));
    for (int64_t row = 0, at = 0; row < input->count; row += width) {
        const hr_ranked *order = hr_rank_keys((const uint64_t *)hr_tensor_data(&keys) + row, width,
                                              end, greatest, hr_tensor_mutable(&space));
        for (int64_t rank = first; rank < end; rank++, at++) {
            hr_copy_run(hr_mutable_element_at(values, at),
                        hr_element_at(input, row + order[rank].index), hr_dtype_size(input->dtype));
            if (call->output_count > 1)
                hr_copy_run(hr_mutable_element_at(&call->outputs[1], at), &order[rank].index,
                            hr_dtype_size(call->outputs[1].dtype));
        }
    }
    return HR_OK;
}

/* Reads input 1, which may be up to the length of a row less `margin`. */
static hr_status get_rank(const hr_op_call *call, const char *what, int64_t margin, int64_t *out) {
    const hr_shape *shape = &call->inputs[0]->shape;
    HR_TRY(hr_expect_among(call->inputs[0], "the input", HR_REALS));
    HR_TRY(hr_tensor_get_int(call->inputs[1], what, out));
    HR_REQUIRE(shape->rank > 0 && *out >= 0 && *out <= shape->dims[shape->rank - 1] - margin,
               "%s cannot be %jd for an input of shape %s", what, *out, hr_shape_text(shape).chars);
    return HR_OK;
}

static hr_status prepare_top_k(hr_op_setup *setup) {
    hr_dtype *dtype = setup->state;
    *dtype = hr_attr_dtype(setup->node, "index_type", HR_INT32);
    return hr_dtype_is_integer(*dtype) ? HR_OK : hr_unsupported_dtype("index_type", *dtype);
}

static hr_status run_top_k(hr_op_call *call) {
    int64_t k;
    HR_TRY(get_rank(call, "k", 0, &k));
    hr_shape shape = call->inputs[0]->shape;
    shape.dims[shape.rank - 1] = k;
    HR_TRY(hr_op_allocate(call, 0, call->inputs[0]->dtype, &shape));
    HR_TRY(hr_op_allocate(call, 1, *(const hr_dtype *)call->state, &shape));
    return write_ranks(call, 0, k, true);
}

static hr_status prepare_nth_element(hr_op_setup *setup) {
    *(bool *)setup->state = hr_attr_bool(setup->node, "reverse", false);
    return HR_OK;
}

static hr_status run_nth_element(hr_op_call *call) {
    int64_t n;
    HR_TRY(get_rank(call, "n", 1, &n));
    hr_shape shape = call->inputs[0]->shape;
    shape.rank--;
    HR_TRY(hr_op_allocate(call, 0, call->inputs[0]->dtype, &shape));
    return write_ranks(call, n, n + 1, *(const bool *)call->state);
}

/* A row with a value that is not finite ranks nothing. */
static bool is_in_top(const float *row, int64_t width, int64_t target, int64_t k) {
    if (target < 0 || target >= width)
        return false;
    int64_t better = 0;
    for (int64_t i = 0; i < width; i++) {
        if (!isfinite(row[i]))
            return false;
        better += row[i] > row[target];
    }
    return better < k;
}

static hr_status run_in_top_k(hr_op_call *call) {
    const hr_tensor *predictions = call->inputs[0], *targets = call->inputs[1];
    HR_TRY(hr_tensor_expect(predictions, "predictions", HR_FLOAT32, 2));
    HR_TRY(hr_expect_integer_list(targets, "targets", predictions->shape.dims[0]));
    int64_t k, width = predictions->shape.dims[1];
    HR_TRY(hr_tensor_get_int(call->inputs[2], "k", &k));
    HR_TRY(hr_op_allocate(call, 0, HR_BOOL, &targets->shape));
    const float *rows = hr_tensor_data(predictions);
    bool *answers = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t i = 0; i < targets->count; i++)
        answers[i] = is_in_top(rows + i * width, width, hr_index_at(targets, i), k);
    return HR_OK;
}

const hr_op_def hr_search_rank_ops[] = {
    {.name = "InTopKV2", .inputs = 3, .run = run_in_top_k},
    {.name = "NthElement",
     .inputs = 2,
     .state_size = sizeof(bool),
     .prepare = prepare_nth_element,
     .run = run_nth_element},
    {.name = "TopKV2",
     .inputs = 2,
     .outputs = "values indices",
     .state_size = sizeof(hr_dtype),
     .prepare = prepare_top_k,
     .run = run_top_k},
    {0},
};
