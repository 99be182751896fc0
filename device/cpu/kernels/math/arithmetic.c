#include "common/base/macros.h"
#include "device/cpu/kernels/math/broadcast.h"
#include "device/cpu/kernels/math/elementwise.h"

static hr_status join_strings(hr_op_call *call) {
    const size_t most = HR_TILE_BYTES / sizeof(hr_string);
    hr_tensor *result = &call->outputs[0];
    hr_shape shape;
    HR_TRY(hr_elementwise_shape(call, &shape));
    HR_TRY(hr_op_allocate(call, 0, HR_STRING, &shape));
    size_t total = (size_t)result->count;
    hr_broadcast readers[2];
    for (size_t k = 0; k < 2 && total > 0; k++)
        hr_broadcast_open(&readers[k], call->inputs[k], result, most);
    for (size_t first = 0; first < total; first += most) {
        size_t count = HR_MIN(most, total - first);
        const hr_string *heads = hr_broadcast_read(&readers[0], first, count);
        const hr_string *tails = hr_broadcast_read(&readers[1], first, count);
        for (size_t i = 0; i < count; i++) {
            char *bytes;
            HR_TRY(hr_tensor_new_string(result, (int64_t)(first + i), heads[i].size + tails[i].size,
                                        &bytes));
            bytes = hr_copy_bytes(bytes, heads[i].data, heads[i].size);
            hr_copy_bytes(bytes, tails[i].data, tails[i].size);
        }
    }
    return HR_OK;
}

static hr_status run_add(hr_op_call *call) {
    bool strings = call->inputs[0]->dtype == HR_STRING && call->inputs[1]->dtype == HR_STRING;
    return strings ? join_strings(call) : hr_elementwise_run(call);
}

static hr_status run_add_n(hr_op_call *call) {
    const hr_elementwise *state = call->state;
    const hr_tensor *first = call->inputs[0];
    if (call->input_count == 1)
        return hr_op_reshape(call, &first->shape);
    if (!hr_dtype_is_among(first->dtype, state->def.kinds))
        return hr_unsupported_dtype("a term", first->dtype);
    HR_TRY(hr_op_allocate(call, 0, first->dtype, &first->shape));
    hr_tile tile = {.op = HR_MATH_ADD,
                    .dtype = first->dtype,
                    .result = first->dtype,
                    .count = (size_t)first->count,
                    .out = hr_tensor_mutable(&call->outputs[0])};
    for (size_t i = 1; i < call->input_count; i++) {
        const hr_tensor *term = call->inputs[i];
        HR_TRY(hr_tensor_expect(term, "each term", first->dtype, HR_UNKNOWN_SIZE));
        HR_REQUIRE(hr_shape_equal(&term->shape, &first->shape),
                   "term %zu has shape %s, but term 0 has shape %s", i,
                   hr_shape_text(&term->shape).chars, hr_shape_text(&first->shape).chars);
        tile.in[0] = i == 1 ? hr_tensor_data(first) : tile.out;
        tile.in[1] = hr_tensor_data(term);
        hr_loops_run(state->loops, &tile);
    }
    return HR_OK;
}

static hr_status run_clip(hr_op_call *call) {
    const hr_shape *shape = &call->inputs[0]->shape;
    for (size_t i = 1; i < 3; i++) {
        const hr_shape *bound = &call->inputs[i]->shape;
        HR_REQUIRE(bound->rank == 0 || hr_shape_equal(bound, shape),
                   "a bound must be a scalar or have shape %s, but has shape %s",
                   hr_shape_text(shape).chars, hr_shape_text(bound).chars);
    }
    return hr_elementwise_run(call);
}

typedef struct {
    hr_elementwise elementwise;
    bool channels_first;
} bias_state;

static hr_status prepare_bias_add(hr_op_setup *setup) {
    hr_string format = hr_attr_string(setup->node, "data_format", "NHWC");
    ((bias_state *)setup->state)->channels_first = hr_string_is(format, "NCHW");
    return hr_elementwise_prepare(setup);
}

static hr_status run_bias_add(hr_op_call *call) {
    const hr_shape *shape = &call->inputs[0]->shape;
    hr_tensor bias = *call->inputs[1];
    int axis = ((const bias_state *)call->state)->channels_first ? 1 : shape->rank - 1;
    HR_REQUIRE(shape->rank >= 2 && bias.shape.rank == 1 && bias.count == shape->dims[axis],
               "a bias of shape %s does not fit the channels of shape %s",
               hr_shape_text(&bias.shape).chars, hr_shape_text(shape).chars);
    while (bias.shape.rank < shape->rank - axis)
        bias.shape.dims[bias.shape.rank++] = 1;
    hr_op_call sum = *call;
    sum.inputs = (const hr_tensor *[]){call->inputs[0], &bias};
    return hr_elementwise_run(&sum);
}

const hr_op_def hr_math_arithmetic_ops[] = {
    {HR_ELEMENTWISE("Add", 2, run_add, HR_MATH_ADD, .kinds = HR_NUMBERS),
     .flags = HR_OP_ELEMENTWISE},
    {HR_ELEMENTWISE("AddN", 1, run_add_n, HR_MATH_ADD, .kinds = HR_NUMBERS),
     .flags = HR_OP_VARIADIC},
    {.name = "BiasAdd",
     .inputs = 2,
     .state_size = sizeof(bias_state),
     .prepare = prepare_bias_add,
     .run = run_bias_add,
     .data = &(const hr_math_def){HR_MATH_ADD, .kinds = HR_NUMBERS}},
    {HR_ELEMENTWISE("ClipByValue", 3, run_clip, HR_MATH_CLIP, .kinds = HR_REALS)},

    HR_MATH_ROW("AddV2", 2, HR_MATH_ADD, HR_NUMBERS),
    HR_MATH_ROW("Sub", 2, HR_MATH_SUB, HR_NUMBERS),
    HR_MATH_ROW("Mul", 2, HR_MATH_MUL, HR_NUMBERS),
    HR_MATH_ROW("MulNoNan", 2, HR_MATH_MUL_NO_NAN, HR_INEXACT),
    HR_MATH_ROW("Div", 2, HR_MATH_DIV, HR_NUMBERS),
    HR_MATH_ROW("RealDiv", 2, HR_MATH_DIV, HR_INEXACT),
    HR_MATH_ROW("DivNoNan", 2, HR_MATH_DIV_NO_NAN, HR_INEXACT),
    HR_MATH_ROW("FloorDiv", 2, HR_MATH_FLOOR_DIV, HR_REALS),
    HR_MATH_ROW("FloorMod", 2, HR_MATH_FLOOR_MOD, HR_REALS),
    HR_MATH_ROW("TruncateDiv", 2, HR_MATH_TRUNCATE_DIV, HR_REALS),
    HR_MATH_ROW("TruncateMod", 2, HR_MATH_TRUNCATE_MOD, HR_REALS),
    HR_MATH_ROW("Mod", 2, HR_MATH_TRUNCATE_MOD, HR_REALS),
    HR_MATH_ROW("Pow", 2, HR_MATH_POW, HR_NUMBERS),
    HR_MATH_ROW("Maximum", 2, HR_MATH_MAXIMUM, HR_REALS),
    HR_MATH_ROW("Minimum", 2, HR_MATH_MINIMUM, HR_REALS),
    HR_MATH_ROW("SquaredDifference", 2, HR_MATH_SQUARED_DIFFERENCE, HR_NUMBERS),

    HR_MATH_ROW("Neg", 1, HR_MATH_NEG, HR_NUMBERS),
    HR_MATH_ROW("Abs", 1, HR_MATH_ABS, HR_REALS),
    HR_MATH_ROW("Sign", 1, HR_MATH_SIGN, HR_NUMBERS),
    HR_MATH_ROW("Square", 1, HR_MATH_SQUARE, HR_NUMBERS),
    HR_MATH_ROW("Reciprocal", 1, HR_MATH_RECIPROCAL, HR_INEXACT),
    HR_MATH_ROW("Floor", 1, HR_MATH_FLOOR, HR_FLOATS),
    HR_MATH_ROW("Ceil", 1, HR_MATH_CEIL, HR_FLOATS),
    HR_MATH_ROW("Round", 1, HR_MATH_ROUND, HR_REALS),
    HR_MATH_ROW("Rint", 1, HR_MATH_ROUND, HR_FLOATS),
    HR_MATH_ROW("Relu", 1, HR_MATH_RELU, HR_REALS),
    HR_MATH_ROW("Relu6", 1, HR_MATH_RELU6, HR_REALS),

    HR_MATH_ROW("Sqrt", 1, HR_MATH_SQRT, HR_INEXACT),
    HR_MATH_ROW("Rsqrt", 1, HR_MATH_RSQRT, HR_INEXACT),
    HR_MATH_ROW("Exp", 1, HR_MATH_EXP, HR_INEXACT),
    HR_MATH_ROW("Expm1", 1, HR_MATH_EXPM1, HR_INEXACT),
    HR_MATH_ROW("Log", 1, HR_MATH_LOG, HR_INEXACT),
    HR_MATH_ROW("Log1p", 1, HR_MATH_LOG1P, HR_INEXACT),
    HR_MATH_ROW("Sin", 1, HR_MATH_SIN, HR_INEXACT),
    HR_MATH_ROW("Cos", 1, HR_MATH_COS, HR_INEXACT),
    HR_MATH_ROW("Tan", 1, HR_MATH_TAN, HR_INEXACT),
    HR_MATH_ROW("Tanh", 1, HR_MATH_TANH, HR_INEXACT),
    HR_MATH_ROW("Sigmoid", 1, HR_MATH_SIGMOID, HR_INEXACT),
    {0},
};
