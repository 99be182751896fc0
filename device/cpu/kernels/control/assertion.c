/* Ops that only check. They have no flags: one that is a function's effect runs in any case. */
#include "device/cpu/kernels/control/summary.h"
#include "device/op.h"

static hr_status prepare_assert(hr_op_setup *setup) {
    *(int64_t *)setup->state = hr_attr_int(setup->node, "summarize", 3);
    const hr_tensor *condition = setup->constants[0];
    if (condition && condition->dtype == HR_BOOL && condition->shape.rank == 0 &&
        hr_tensor_int_at(condition, 0))
        setup->flags |= HR_OP_NEEDLESS;
    return HR_OK;
}

static hr_status run_assert(hr_op_call *call) {
    bool holds;
    HR_TRY(hr_tensor_get_bool(call->inputs[0], "the condition", &holds));
    if (holds)
        return HR_OK;
    HR_SCOPED(hr_text) data = {0};
    hr_summarize_heads(&data, call->inputs + 1, call->input_count - 1,
                       *(const int64_t *)call->state);
    return hr_error(HR_INVALID_ARGUMENT, "assertion failed:%s", hr_text_chars(&data));
}

static hr_status prepare_ensure_shape(hr_op_setup *setup) {
    return hr_attr_shape(setup->node, "shape", setup->state);
}

static hr_status run_ensure_shape(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    HR_REQUIRE(hr_shape_compatible(&input->shape, call->state),
               "the shape %s is not compatible with expected shape %s",
               hr_shape_text(&input->shape).chars, hr_shape_text(call->state).chars);
    call->outputs[0] = hr_tensor_share(input);
    return HR_OK;
}

const hr_op_def hr_assertion_ops[] = {
    {.name = "Assert",
     .inputs = 1,
     .outputs = "",
     .flags = HR_OP_VARIADIC,
     .state_size = sizeof(int64_t),
     .prepare = prepare_assert,
     .run = run_assert},
    {.name = "EnsureShape",
     .inputs = 1,
     .state_size = sizeof(hr_shape),
     .prepare = prepare_ensure_shape,
     .run = run_ensure_shape},
    {0},
};
