/* StringLower and StringUpper, for ASCII. */
#include "device/cpu/kernels/strings/output.h"

static hr_status prepare_case(hr_op_setup *setup) {
    hr_string encoding = hr_attr_string(setup->node, "encoding", "");
    if (hr_string_is(encoding, "utf-8"))
        return hr_error(HR_UNIMPLEMENTED,
                        "case is changed only for ASCII letters (encoding=''), not for utf-8");
    HR_REQUIRE(encoding.size == 0, "the encoding cannot be '%.*s'", HR_STRING_ARGS(encoding));
    return HR_OK;
}

/* The row's data is the first letter of the case that changes. */
static hr_status run_case(hr_op_call *call) {
    const char first = *(const char *)call->op->data;
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_expect_strings(input));
    HR_TRY(hr_op_allocate(call, 0, HR_STRING, &input->shape));
    for (int64_t i = 0; i < input->count; i++) {
        hr_string text = ((const hr_string *)hr_tensor_data(input))[i];
        char *changed;
        HR_TRY(hr_tensor_new_string(&call->outputs[0], i, text.size, &changed));
        char *restrict out = changed;
        for (size_t k = 0; k < text.size; k++)
            out[k] = (char)(text.data[k] ^ ((uint8_t)(text.data[k] - first) < 26 ? 'a' ^ 'A' : 0));
    }
    return HR_OK;
}

const hr_op_def hr_string_case_ops[] = {
    {.name = "StringLower", .inputs = 1, .prepare = prepare_case, .run = run_case, .data = "A"},
    {.name = "StringUpper", .inputs = 1, .prepare = prepare_case, .run = run_case, .data = "a"},
    {0},
};
