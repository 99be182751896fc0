/* AsString. */
#include <locale.h>
#include <stdio.h>

#include "common/base/macros.h"
#include "common/tensor/half.h"
#include "device/cpu/kernels/strings/output.h"

enum {
    MAX_WIDTH = 1000000 /* and precision */
};

typedef struct {
    hr_dtype dtype;
    int width, precision;
    char fill;      /* a flag of printf's, or 0 */
    char format[8]; /* takes the width, the precision and a number */
    locale_t plain;
} format_state;

static hr_status choose_conversion(const hr_node *node, const format_state *state,
                                   const char **out) {
    bool scientific = hr_attr_bool(node, "scientific", false);
    bool shortest = hr_attr_bool(node, "shortest", false);
    HR_REQUIRE(!scientific || !shortest, "scientific and shortest exclude each other");
    hr_dtype_kind kind = hr_dtypes[state->dtype].kind;
    if (kind == HR_KIND_FLOAT || kind == HR_KIND_COMPLEX || state->dtype == HR_STRING) {
        *out = shortest ? "g" : scientific ? "e" : "f";
        return HR_OK;
    }
    if (kind == HR_KIND_NONE || kind == HR_KIND_REFERENCE)
        return hr_error(HR_UNIMPLEMENTED, "%s cannot be formatted", hr_dtype_name(state->dtype));
    HR_REQUIRE(!scientific && !shortest && state->precision < 0,
               "%s has no precision, and no scientific or shortest form",
               hr_dtype_name(state->dtype));
    *out = kind == HR_KIND_SIGNED ? "jd" : "ju";
    return HR_OK;
}

static hr_status prepare_format(hr_op_setup *setup) {
    format_state *state = setup->state;
    int64_t width = hr_attr_int(setup->node, "width", -1);
    int64_t precision = hr_attr_int(setup->node, "precision", -1);
    HR_REQUIRE(width <= MAX_WIDTH && precision <= MAX_WIDTH,
               "the width and the precision can be %d at most", MAX_WIDTH);
    state->width = (int)HR_MAX(width, 0);
    state->precision = (int)HR_MAX(precision, -1);
    state->dtype = hr_attr_dtype(setup->node, "T", HR_INVALID_DTYPE);

    hr_string fill = hr_attr_string(setup->node, "fill", "");
    HR_REQUIRE(fill.size == 0 || (fill.size == 1 && fill.data[0] && strchr(" +-0#", fill.data[0])),
               "fill cannot be '%.*s'", HR_STRING_ARGS(fill));
    if (fill.size > 0)
        state->fill = fill.data[0];
    const char *conversion = "";
    HR_TRY(choose_conversion(setup->node, state, &conversion));
    snprintf(state->format, sizeof state->format, "%%%.1s*.*%s", &state->fill, conversion);
    state->plain = newlocale(LC_ALL_MASK, "C", NULL);
    return state->plain ? HR_OK : hr_out_of_memory();
}

static void release_format(void *state) {
    locale_t plain = ((format_state *)state)->plain;
    if (plain)
        freelocale(plain);
}

/* The parts of complex numbers count as elements. */
static double real_at(const hr_tensor *tensor, int64_t index) {
    const void *data = hr_tensor_data(tensor);
    switch (tensor->dtype) {
    case HR_FLOAT16:
        return hr_float16_to_float(((const uint16_t *)data)[index]);
    case HR_BFLOAT16:
        return hr_bfloat16_to_float(((const uint16_t *)data)[index]);
    case HR_FLOAT32:
    case HR_COMPLEX64:
        return ((const float *)data)[index];
    default:
        return ((const double *)data)[index];
    }
}

/* The format is put together above, from checked parts. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static void append_number(const format_state *state, const hr_tensor *tensor, int64_t index,
                          hr_text *text) {
    locale_t previous = uselocale(state->plain);
    if (hr_dtype_is_integer(tensor->dtype))
        hr_text_printf(text, state->format, state->width, -1, hr_tensor_int_at(tensor, index));
    else
        hr_text_printf(text, state->format, state->width, state->precision, real_at(tensor, index));
    uselocale(previous);
}
#pragma GCC diagnostic pop

static void append_padded(const format_state *state, hr_string string, hr_text *text) {
    size_t width = (size_t)state->width, size = HR_MIN(string.size, (size_t)state->precision);
    int padding = size < width ? (int)(width - size) : 0;
    hr_text_printf(text, "%*s", state->fill == '-' ? 0 : padding, "");
    hr_text_append(text, string.data, size);
    hr_text_printf(text, "%*s", state->fill == '-' ? padding : 0, "");
}

static void append_element(const format_state *state, const hr_tensor *tensor, int64_t index,
                           hr_text *text) {
    if (tensor->dtype == HR_STRING) {
        append_padded(state, ((const hr_string *)hr_tensor_data(tensor))[index], text);
    } else if (tensor->dtype == HR_BOOL) {
        hr_text_printf(text, "%s", hr_tensor_int_at(tensor, index) ? "true" : "false");
    } else if (hr_dtypes[tensor->dtype].kind == HR_KIND_COMPLEX) {
        hr_text_append(text, "(", 1);
        append_number(state, tensor, 2 * index, text);
        hr_text_append(text, ",", 1);
        append_number(state, tensor, 2 * index + 1, text);
        hr_text_append(text, ")", 1);
    } else {
        append_number(state, tensor, index, text);
    }
}

static hr_status run_format(hr_op_call *call) {
    const format_state *state = call->state;
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_tensor_expect(input, "the input", state->dtype, HR_UNKNOWN_SIZE));
    if (input->dtype == HR_STRING && state->width == 0)
        return hr_op_reshape(call, &input->shape);
    HR_TRY(hr_op_allocate(call, 0, HR_STRING, &input->shape));
    HR_SCOPED(hr_text) text = {0};
    for (int64_t i = 0; i < input->count; i++) {
        text.size = 0;
        append_element(state, input, i, &text);
        HR_TRY(hr_text_status(&text));
        HR_TRY(hr_tensor_set_string(&call->outputs[0], i, (hr_string){text.data, text.size}));
    }
    return HR_OK;
}

const hr_op_def hr_string_format_ops[] = {
    {.name = "AsString",
     .inputs = 1,
     .state_size = sizeof(format_state),
     .prepare = prepare_format,
     .run = run_format,
     .release = release_format},
    {0},
};
