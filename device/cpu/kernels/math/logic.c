/* Comparisons, logic, bits, and the ops that choose by a condition. */
#include "common/base/macros.h"
#include "device/cpu/kernels/math/broadcast.h"
#include "device/cpu/kernels/math/elementwise.h"

typedef struct {
    hr_elementwise elementwise;
    bool any_shapes; /* operands that do not broadcast are unequal, and no error */
} equality;

static hr_status prepare_equality(hr_op_setup *setup) {
    equality *state = setup->state;
    state->any_shapes = !hr_attr_bool(setup->node, "incompatible_shape_error", true);
    return hr_elementwise_prepare(setup);
}

static hr_status run_equality(hr_op_call *call) {
    const equality *state = call->state;
    if (state->any_shapes && call->inputs[1]->shape.rank > 0) {
        hr_shape shape = call->inputs[0]->shape;
        if (!hr_broadcast_shape(&shape, &call->inputs[1]->shape)) {
            bool answer = state->elementwise.def.op == HR_MATH_NOT_EQUAL;
            call->outputs[0] = hr_tensor_scalar(HR_BOOL, &answer);
            return HR_OK;
        }
    }
    return hr_elementwise_run(call);
}

/* The first Select does not broadcast, but a vector of conditions chooses whole rows. */
static hr_status run_select(hr_op_call *call) {
    const hr_shape *condition = &call->inputs[0]->shape, *shape = &call->inputs[1]->shape;
    HR_REQUIRE(hr_shape_equal(shape, &call->inputs[2]->shape),
               "the choices have shapes %s and %s, but must be alike", hr_shape_text(shape).chars,
               hr_shape_text(&call->inputs[2]->shape).chars);
    if (condition->rank == 0 || hr_shape_equal(condition, shape))
        return hr_elementwise_run(call);
    HR_REQUIRE(condition->rank == 1 && shape->rank > 1 && condition->dims[0] == shape->dims[0],
               "a condition of shape %s does not fit choices of shape %s",
               hr_shape_text(condition).chars, hr_shape_text(shape).chars);
    hr_tensor column = *call->inputs[0]; /* borrowed */
    while (column.shape.rank < shape->rank)
        column.shape.dims[column.shape.rank++] = 1;
    hr_op_call by_rows = *call;
    by_rows.inputs = (const hr_tensor *[]){&column, call->inputs[1], call->inputs[2]};
    return hr_elementwise_run(&by_rows);
}

typedef struct {
    const hr_loops *loops;
    hr_string message;
} numerics_check;

static hr_status prepare_check_numerics(hr_op_setup *setup) {
    numerics_check *state = setup->state;
    state->loops = hr_loops_for(hr_simd_detect());
    state->message = hr_attr_string(setup->node, "message", "");
    return HR_OK;
}

/* Whether the predicate gives `answer` for any element. */
static bool any_element(const hr_loops *loops, hr_math_op predicate, bool answer,
                        const hr_tensor *tensor) {
    uint8_t answers[HR_TILE_BYTES];
    hr_tile tile = {.op = predicate, .dtype = tensor->dtype, .result = HR_BOOL, .out = answers};
    for (size_t first = 0; first < (size_t)tensor->count; first += tile.count) {
        tile.count = HR_MIN(sizeof answers, (size_t)tensor->count - first);
        tile.in[0] = (const char *)hr_tensor_data(tensor) + first * hr_dtype_size(tensor->dtype);
        hr_loops_run(loops, &tile);
        if (memchr(answers, answer, tile.count))
            return true;
    }
    return false;
}

static hr_status run_check_numerics(hr_op_call *call) {
    const numerics_check *state = call->state;
    const hr_tensor *tensor = call->inputs[0];
    if (!hr_dtype_is_among(tensor->dtype, HR_FLOATS))
        return hr_unsupported_dtype("the tensor", tensor->dtype);
    if (!any_element(state->loops, HR_MATH_IS_FINITE, false, tensor))
        return hr_op_reshape(call, &tensor->shape);
    bool inf = any_element(state->loops, HR_MATH_IS_INF, true, tensor);
    bool nan = any_element(state->loops, HR_MATH_IS_NAN, true, tensor);
    return hr_error(HR_INVALID_ARGUMENT, "%.*s : Tensor had %s%s%s values",
                    HR_STRING_ARGS(state->message), inf ? "Inf" : "", inf && nan ? " and " : "",
                    nan ? "NaN" : "");
}

#define ANYTHING (HR_BOOLS | HR_NUMBERS | HR_REFERENCES)

#define PREDICATE(name, operands, op, kinds)                                                       \
    {                                                                                              \
        HR_ELEMENTWISE(name, operands, hr_elementwise_run, op, kinds, HR_BOOL),                    \
            .flags = HR_OP_ELEMENTWISE                                                             \
    }

#define EQUALITY(op_name, op)                                                                      \
    {                                                                                              \
        .name = (op_name), .inputs = 2, .flags = HR_OP_ELEMENTWISE,                                \
        .state_size = sizeof(equality), .prepare = prepare_equality, .run = run_equality,          \
        .data = &(const hr_math_def){op, ANYTHING, HR_BOOL},                                       \
    }

const hr_op_def hr_math_logic_ops[] = {
    EQUALITY("Equal", HR_MATH_EQUAL),
    EQUALITY("NotEqual", HR_MATH_NOT_EQUAL),
    PREDICATE("Less", 2, HR_MATH_LESS, HR_REALS),
    PREDICATE("LessEqual", 2, HR_MATH_LESS_EQUAL, HR_REALS),
    PREDICATE("Greater", 2, HR_MATH_GREATER, HR_REALS),
    PREDICATE("GreaterEqual", 2, HR_MATH_GREATER_EQUAL, HR_REALS),
    PREDICATE("IsNan", 1, HR_MATH_IS_NAN, HR_FLOATS),
    PREDICATE("IsInf", 1, HR_MATH_IS_INF, HR_FLOATS),
    PREDICATE("IsFinite", 1, HR_MATH_IS_FINITE, HR_FLOATS),

    HR_MATH_ROW("LogicalAnd", 2, HR_MATH_AND, HR_BOOLS),
    HR_MATH_ROW("LogicalOr", 2, HR_MATH_OR, HR_BOOLS),
    HR_MATH_ROW("LogicalNot", 1, HR_MATH_NOT, HR_BOOLS),
    HR_MATH_ROW("BitwiseAnd", 2, HR_MATH_AND, HR_INTEGERS),
    HR_MATH_ROW("BitwiseOr", 2, HR_MATH_OR, HR_INTEGERS),
    HR_MATH_ROW("BitwiseXor", 2, HR_MATH_XOR, HR_INTEGERS),
    HR_MATH_ROW("Invert", 1, HR_MATH_INVERT, HR_INTEGERS),
    HR_MATH_ROW("LeftShift", 2, HR_MATH_LEFT_SHIFT, HR_INTEGERS),
    HR_MATH_ROW("RightShift", 2, HR_MATH_RIGHT_SHIFT, HR_INTEGERS),

    HR_MATH_ROW("SelectV2", 3, HR_MATH_SELECT, ANYTHING),
    {HR_ELEMENTWISE("Select", 3, run_select, HR_MATH_SELECT, .kinds = ANYTHING)},
    {.name = "CheckNumerics",
     .inputs = 1,
     .flags = HR_OP_STATEFUL,
     .state_size = sizeof(numerics_check),
     .prepare = prepare_check_numerics,
     .run = run_check_numerics},
    {0},
};
