/* MatMul and its batched forms. */
#include "device/cpu/kernels/linear/product.h"
#include "device/cpu/kernels/math/broadcast.h"

typedef enum {
    NO_BATCHES,
    EQUAL_BATCHES,
    BROADCAST_BATCHES,
} batching;

typedef struct {
    batching batches;
    bool transposes[2];
    hr_dtype result;    /* or HR_INVALID_DTYPE for the operands' */
    hr_factor constant; /* the right side, if that is a known matrix of float32 */
} matmul_state;

static hr_status open_operand(const hr_op_call *call, size_t k, hr_dtype dtype, hr_tensor *out) {
    const matmul_state *state = call->state;
    HR_TRY(hr_tensor_cast(call, call->inputs[k], hr_product_dtype(dtype), out));
    return state->transposes[k] ? hr_transpose_matrices(call, state->batches != NO_BATCHES, out)
                                : HR_OK;
}

static hr_status prepare_matmul(hr_op_setup *setup) {
    matmul_state *state = setup->state;
    state->batches = *(const batching *)setup->op->data;
    bool batched = state->batches != NO_BATCHES;
    state->transposes[0] = hr_attr_bool(setup->node, batched ? "adj_x" : "transpose_a", false);
    state->transposes[1] = hr_attr_bool(setup->node, batched ? "adj_y" : "transpose_b", false);
    state->result = hr_attr_dtype(setup->node, "Tout", HR_INVALID_DTYPE);
    const hr_tensor *right = setup->constants[1];
    if (!right || right->dtype != HR_FLOAT32 || right->shape.rank != 2)
        return HR_OK;
    hr_op_call known = {.state = state,
                        .context = &(hr_run_context){.memory = setup->options->memory},
                        .inputs = setup->constants};
    HR_SCOPED(hr_tensor) matrix = {0};
    HR_TRY(open_operand(&known, 1, HR_FLOAT32, &matrix));
    return hr_factor_init(setup->options->memory, &matrix, &state->constant);
}

static void release_matmul(void *state) {
    hr_factor_clear(&((matmul_state *)state)->constant);
}

static hr_status result_shape(const hr_op_call *call, hr_shape *out) {
    const matmul_state *state = call->state;
    const hr_shape *a = &call->inputs[0]->shape, *b = &call->inputs[1]->shape;
    hr_shape batches[] = {*a, *b};
    int64_t outer[2], depth[2];
    for (int k = 0; k < 2; k++) {
        hr_shape *shape = &batches[k];
        HR_REQUIRE(shape->rank == 2 || (shape->rank > 2 && state->batches != NO_BATCHES),
                   "operand %d is no matrix: it has shape %s", k, hr_shape_text(shape).chars);
        shape->rank -= 2;
        bool depth_is_last = state->transposes[k] == k;
        depth[k] = shape->dims[shape->rank + depth_is_last];
        outer[k] = shape->dims[shape->rank + !depth_is_last];
    }
    *out = batches[0];
    bool batches_fit = state->batches == BROADCAST_BATCHES ? hr_broadcast_shape(out, &batches[1])
                                                           : hr_shape_equal(out, &batches[1]);
    HR_REQUIRE(batches_fit && depth[0] == depth[1], "Matrix size-incompatible: %s and %s",
               hr_shape_text(a).chars, hr_shape_text(b).chars);
    HR_TRY(hr_shape_append(out, outer[0]));
    return hr_shape_append(out, outer[1]);
}

static hr_status run_matmul(hr_op_call *call) {
    const matmul_state *state = call->state;
    HR_TRY(hr_expect_among(call->inputs[0], "an operand", HR_NUMBERS));
    HR_TRY(hr_expect_among(call->inputs[1], "an operand", HR_NUMBERS));
    hr_dtype dtype = state->result ? state->result : call->inputs[0]->dtype;
    if (!hr_dtype_is_among(dtype, HR_NUMBERS))
        return hr_unsupported_dtype("Tout", dtype);
    hr_shape shape;
    HR_TRY(result_shape(call, &shape));
    HR_SCOPED(hr_tensor) left = {0};
    HR_SCOPED(hr_tensor) right = {0};
    HR_SCOPED(hr_tensor) work = {0};
    HR_TRY(open_operand(call, 0, dtype, &left));
    HR_TRY(hr_product_begin(call, dtype, &shape, &work));
    if (state->constant.matrix.dtype == work.dtype && work.count > 0) {
        int64_t columns = state->constant.columns;
        HR_TRY(hr_multiply(hr_tensor_data(&left), work.count / columns, &state->constant,
                           hr_tensor_mutable(&work), columns,
                           &(hr_effort){.context = call->context}));
    } else {
        HR_TRY(open_operand(call, 1, dtype, &right));
        HR_TRY(hr_multiply_batches(call, &left, &right, &work));
    }
    hr_product_finish(call, &work);
    return HR_OK;
}

#define MATMUL(op_name, batches)                                                                   \
    {                                                                                              \
        .name = (op_name), .inputs = 2, .state_size = sizeof(matmul_state),                        \
        .prepare = prepare_matmul, .run = run_matmul, .release = release_matmul,                   \
        .data = &(const batching){batches},                                                        \
    }

const hr_op_def hr_linear_matmul_ops[] = {
    MATMUL("MatMul", NO_BATCHES),
    MATMUL("BatchMatMul", EQUAL_BATCHES),
    MATMUL("BatchMatMulV2", BROADCAST_BATCHES),
    MATMUL("BatchMatMulV3", BROADCAST_BATCHES),
    {0},
};
