#include "device/cpu/kernels/math/elementwise.h"

#include "device/cpu/kernels/math/broadcast.h"

hr_status hr_elementwise_prepare(hr_op_setup *setup) {
    hr_elementwise *state = setup->state;
    state->def = *(const hr_math_def *)setup->op->data;
    state->loops = hr_loops_for(hr_simd_detect());
    return HR_OK;
}

HR_FAILURE static hr_status refuse_dtypes(const hr_op_call *call, const hr_math_def *def) {
    hr_dtype last = call->inputs[call->input_count - 1]->dtype;
    bool selects = def->op == HR_MATH_SELECT;
    if (selects && call->inputs[0]->dtype != HR_BOOL)
        return hr_unsupported_dtype("the condition", call->inputs[0]->dtype);
    for (size_t i = selects; i < call->input_count; i++)
        if (call->inputs[i]->dtype != last)
            return hr_error(HR_INVALID_ARGUMENT, "the operands are %s and %s, but must be alike",
                            hr_dtype_name(call->inputs[i]->dtype), hr_dtype_name(last));
    return hr_unsupported_dtype("an operand", last);
}

hr_status hr_elementwise_shape(const hr_op_call *call, hr_shape *out) {
    *out = call->inputs[0]->shape;
    for (size_t i = 1; i < call->input_count; i++) {
        const hr_shape *shape = &call->inputs[i]->shape;
        HR_REQUIRE(hr_broadcast_shape(out, shape), "Incompatible shapes: %s vs. %s",
                   hr_shape_text(&call->inputs[i - 1]->shape).chars, hr_shape_text(shape).chars);
    }
    return HR_OK;
}

static hr_status run_shaped(hr_op_call *call, const hr_loops *loops, hr_tile *tile) {
    hr_shape shape;
    hr_tensor *result = &call->outputs[0];
    HR_TRY(hr_elementwise_shape(call, &shape));
    HR_TRY(hr_op_allocate_in_place(call, 0, tile->result, &shape));
    bool broadcasts = false;
    for (size_t i = 0; i < call->input_count; i++) {
        broadcasts |= call->inputs[i]->count != result->count;
        if (call->inputs[i]->dtype == result->dtype)
            HR_TRY(hr_tensor_keep(result, call->inputs[i]));
    }
    if (!broadcasts) {
        tile->count = (size_t)result->count;
        tile->out = hr_tensor_mutable(result);
        return hr_loops_run(loops, tile) ? HR_OK : hr_stage_failure(tile->op);
    }
    hr_stage stage = {tile->op, tile->dtype, tile->result, (uint8_t)call->input_count, {0, 1, 2}};
    hr_chain chain = {loops, &stage, 1, call->inputs, call->input_count};
    return hr_chain_run(&chain, result) == 1 ? HR_OK : hr_stage_failure(tile->op);
}

static inline hr_status run_with(hr_op_call *call, size_t operand_count) {
    const hr_elementwise *state = call->state;
    hr_tensor *result = &call->outputs[0];
    hr_tile tile = {.op = state->def.op, .count = 1, .out = result->inside.bytes};
    hr_dtype dtypes[HR_MAX_OPERANDS];
    int ranks = 0;
    for (size_t i = 0; i < operand_count; i++) {
        tile.in[i] = hr_tensor_data(call->inputs[i]);
        dtypes[i] = call->inputs[i]->dtype;
        ranks |= call->inputs[i]->shape.rank;
    }
    if (!hr_math_accepts(&state->def, dtypes, operand_count))
        return refuse_dtypes(call, &state->def);
    tile.dtype = dtypes[operand_count - 1];
    tile.result = hr_math_result(&state->def, tile.dtype);
    if (ranks != 0 || hr_dtype_is_reference(tile.result))
        return run_shaped(call, state->loops, &tile);

    hr_become_scalar(result, tile.result);
    return hr_loops_run(state->loops, &tile) ? HR_OK : hr_stage_failure(tile.op);
}

/* A constant count unrolls the loops over operands, which are most of the work for a scalar. */
hr_status hr_elementwise_run(hr_op_call *call) {
    if (call->input_count == 2)
        return run_with(call, 2);
    return call->input_count == 1 ? run_with(call, 1) : run_with(call, 3);
}
