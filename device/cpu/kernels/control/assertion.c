/* Ops that only check or report. A check has no flags: one that is a function's effect runs in any
 * case. */
#include <stdio.h>

#include "common/base/macros.h"
#include "common/log/log.h"
#include "common/tensor/half.h"
#include "device/op.h"

/* A message has to fit in a reply's metadata. */
#define LONGEST_MESSAGE (4 * HR_KIB)

static void append_escaped(hr_text *text, hr_string string) {
    static const char special[] = "\n\r\t\"'\\", letters[] = "nrt\"'\\";
    for (size_t i = 0; i < string.size && text->size < LONGEST_MESSAGE; i++) {
        unsigned char byte = (unsigned char)string.data[i];
        const char *found = memchr(special, byte, sizeof special - 1);
        if (found)
            hr_text_printf(text, "\\%c", letters[found - special]);
        else if (byte < ' ' || byte == 0x7f)
            hr_text_printf(text, "\\%03o", byte);
        else
            hr_text_append(text, &byte, 1);
    }
}

/* With few digits, if those read back as the same number. */
static void append_real(hr_text *text, double value, bool is_double) {
    char brief[32];
    snprintf(brief, sizeof brief, "%.*g", is_double ? 15 : 6, value);
    if ((is_double ? strtod(brief, NULL) : strtof(brief, NULL)) == value)
        hr_text_printf(text, "%s", brief);
    else
        hr_text_printf(text, "%.*g", is_double ? 17 : 9, value);
}

static void append_element(hr_text *text, const hr_tensor *tensor, int64_t index) {
    const void *data = hr_tensor_data(tensor);
    hr_dtype dtype = tensor->dtype;
    if (dtype == HR_STRING)
        append_escaped(text, ((const hr_string *)data)[index]);
    else if (dtype == HR_FLOAT64)
        append_real(text, ((const double *)data)[index], true);
    else if (dtype == HR_FLOAT32)
        append_real(text, ((const float *)data)[index], false);
    else if (dtype == HR_FLOAT16)
        append_real(text, hr_float16_to_float(((const uint16_t *)data)[index]), false);
    else if (dtype == HR_BFLOAT16)
        append_real(text, hr_bfloat16_to_float(((const uint16_t *)data)[index]), false);
    else if (dtype == HR_UINT64)
        hr_text_printf(text, "%ju", ((const uint64_t *)data)[index]);
    else if (dtype == HR_BOOL || hr_dtype_is_integer(dtype))
        hr_text_printf(text, "%jd", hr_tensor_int_at(tensor, index));
    else
        hr_text_printf(text, "?");
}

/* How many of the axes but the first have a row that begins at this element. */
static int rows_beginning_at(const hr_shape *shape, int64_t index) {
    int count = 0;
    for (int axis = 1; axis < shape->rank; axis++)
        count += index % hr_shape_product(shape, axis, shape->rank) == 0;
    return count;
}

static void append_repeated(hr_text *text, char character, int count) {
    while (count-- > 0)
        hr_text_append(text, &character, 1);
}

/* As in " [[0 1 2][3...]...]". A negative limit means all elements. */
static void append_summary(hr_text *text, const hr_tensor *tensor, int64_t limit) {
    const hr_shape *shape = &tensor->shape;
    int64_t shown = 0, wanted = limit < 0 ? tensor->count : HR_MIN(limit, tensor->count);
    hr_text_printf(text, " [");
    for (; shown < wanted && text->size < LONGEST_MESSAGE; shown++) {
        int rows = rows_beginning_at(shape, shown);
        if (shown > 0)
            append_repeated(text, rows > 0 ? ']' : ' ', HR_MAX(rows, 1));
        append_repeated(text, '[', rows);
        append_element(text, tensor, shown);
    }
    if (shown > 0 && shape->rank > 1) {
        hr_text_printf(text, "%s", rows_beginning_at(shape, shown) > 0 ? "" : "...");
        append_repeated(text, ']', shape->rank - 1);
    }
    hr_text_printf(text, "%s]", shown < tensor->count ? "..." : "");
}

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
    for (size_t i = 1; i < call->input_count && data.size < LONGEST_MESSAGE; i++)
        append_summary(&data, call->inputs[i], *(const int64_t *)call->state);
    return hr_error(HR_INVALID_ARGUMENT, "assertion failed:%s", hr_text_chars(&data));
}

typedef struct {
    hr_string message;
    int64_t summarize, most_runs; /* negative for no limit */
    _Atomic int64_t runs;
} print_state;

static hr_status prepare_print(hr_op_setup *setup) {
    print_state *print = setup->state;
    print->message = hr_attr_string(setup->node, "message", "");
    print->summarize = hr_attr_int(setup->node, "summarize", 3);
    print->most_runs = hr_attr_int(setup->node, "first_n", -1);
    return HR_OK;
}

static hr_status run_print(hr_op_call *call) {
    print_state *print = call->state;
    call->outputs[0] = hr_tensor_share(call->inputs[0]);
    if (print->most_runs >= 0 && print->runs++ >= print->most_runs)
        return HR_OK;
    HR_SCOPED(hr_text) data = {0};
    for (size_t i = 1; i < call->input_count && data.size < LONGEST_MESSAGE; i++)
        append_summary(&data, call->inputs[i], print->summarize);
    hr_log(HR_LOG_INFO, "Print: %.*s%s", HR_STRING_ARGS(print->message), hr_text_chars(&data));
    return HR_OK;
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
    {.name = "Print",
     .inputs = 1,
     .flags = HR_OP_STATEFUL | HR_OP_VARIADIC,
     .state_size = sizeof(print_state),
     .prepare = prepare_print,
     .run = run_print},
    {0},
};
