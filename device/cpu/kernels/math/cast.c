#include "device/cpu/kernels/math/elementwise.h"

typedef struct {
    hr_elementwise elementwise;
    bool truncate; /* floats lose their extra bits instead of being rounded */
} cast_state;

static hr_status prepare_cast(hr_op_setup *setup) {
    cast_state *state = setup->state;
    hr_math_def *def = &state->elementwise.def;
    HR_TRY(hr_elementwise_prepare(setup));
    def->result = hr_attr_dtype(setup->node, "DstT", HR_INVALID_DTYPE);
    HR_REQUIRE(def->result != HR_INVALID_DTYPE, "DstT is missing or is not a supported dtype");
    state->truncate = hr_attr_bool(setup->node, "Truncate", false);
    if (state->truncate || !hr_dtype_is_among(def->result, def->kinds))
        setup->flags &= ~(unsigned)HR_OP_ELEMENTWISE;
    return HR_OK;
}

/* 0 for a dtype that has none. */
static int significand_bits(hr_dtype dtype) {
    static const int bits[HR_DTYPE_END] = {
        [HR_BFLOAT16] = 8,   [HR_FLOAT16] = 11, [HR_FLOAT32] = 24,
        [HR_COMPLEX64] = 24, [HR_FLOAT64] = 53, [HR_COMPLEX128] = 53,
    };
    return bits[dtype];
}

/* The bits that truncation drops. TensorFlow rounds a cast to bfloat16 unless it is from float32.
 */
static int dropped_bits(hr_dtype from, hr_dtype to) {
    int kept = significand_bits(to), had = significand_bits(from);
    bool rounds = kept == 0 || had <= kept || (to == HR_BFLOAT16 && from != HR_FLOAT32);
    return rounds ? 0 : had - kept;
}

/* For float32, float64 and the complex numbers made of them. */
static void clear_low_bits(const hr_tensor *from, int bits, hr_tensor *to) {
    size_t bytes = hr_tensor_bytes(from);
    if (significand_bits(from->dtype) == significand_bits(HR_FLOAT32)) {
        const uint32_t *in = hr_tensor_data(from);
        uint32_t *out = hr_tensor_mutable(to);
        for (size_t i = 0; i < bytes / sizeof *in; i++)
            out[i] = in[i] << 1 > 0xff000000U ? in[i] /* NaN */ : in[i] >> bits << bits;
    } else {
        const uint64_t *in = hr_tensor_data(from);
        uint64_t *out = hr_tensor_mutable(to);
        for (size_t i = 0; i < bytes / sizeof *in; i++)
            out[i] = in[i] << 1 > 0xffeULL << 52 ? in[i] /* NaN */ : in[i] >> bits << bits;
    }
}

static hr_status run_truncating(hr_op_call *call, int bits) {
    const hr_tensor *input = call->inputs[0];
    HR_SCOPED(hr_tensor) cleared = {0};
    HR_TRY(hr_tensor_new(call->context->memory, input->dtype, &input->shape, &cleared));
    clear_low_bits(input, bits, &cleared);
    hr_op_call exact = *call;
    exact.inputs = (const hr_tensor *[]){&cleared};
    return hr_elementwise_run(&exact);
}

static hr_status run_cast(hr_op_call *call) {
    const cast_state *state = call->state;
    hr_dtype from = call->inputs[0]->dtype, to = state->elementwise.def.result;
    if (from == to)
        return hr_op_reshape(call, &call->inputs[0]->shape);
    if (hr_dtype_is_reference(from) || hr_dtype_is_reference(to))
        return hr_error(HR_UNIMPLEMENTED, "%s cannot be cast to %s", hr_dtype_name(from),
                        hr_dtype_name(to));
    int bits = state->truncate ? dropped_bits(from, to) : 0;
    return bits > 0 ? run_truncating(call, bits) : hr_elementwise_run(call);
}

const hr_op_def hr_math_cast_ops[] = {
    {.name = "Cast",
     .inputs = 1,
     .flags = HR_OP_ELEMENTWISE,
     .state_size = sizeof(cast_state),
     .prepare = prepare_cast,
     .run = run_cast,
     .data = &(const hr_math_def){HR_MATH_CAST, .kinds = HR_BOOLS | HR_NUMBERS}},
    {0},
};
