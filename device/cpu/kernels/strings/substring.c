/* Lengths and parts of strings. Parts are views. */
#include "common/base/macros.h"
#include "common/base/utf8.h"
#include "device/cpu/kernels/math/broadcast.h"
#include "device/cpu/kernels/strings/ascii.h"
#include "device/cpu/kernels/strings/output.h"

typedef struct {
    bool utf8; /* whether to count characters rather than bytes */
} unit_state;

static hr_status prepare_unit(hr_op_setup *setup) {
    hr_string unit = hr_attr_string(setup->node, "unit", "BYTE");
    unit_state *state = setup->state;
    state->utf8 = hr_string_is(unit, "UTF8_CHAR");
    HR_REQUIRE(state->utf8 || hr_string_is(unit, "BYTE"), "the unit cannot be '%.*s'",
               HR_STRING_ARGS(unit));
    return HR_OK;
}

static size_t count_characters(hr_string text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += !hr_utf8_continues(text.data[i]);
    return count;
}

static hr_status run_length(hr_op_call *call) {
    const unit_state *state = call->state;
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_expect_strings(input));
    HR_TRY(hr_op_allocate(call, 0, HR_INT32, &input->shape));
    const hr_string *strings = hr_tensor_data(input);
    int32_t *out = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t i = 0; i < input->count; i++)
        out[i] = (int32_t)(state->utf8 ? count_characters(strings[i]) : strings[i].size);
    return HR_OK;
}

static hr_status run_strip(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_expect_strings(input));
    hr_string *out;
    HR_TRY(hr_allocate_views(call, 0, &input->shape, &out));
    for (int64_t i = 0; i < input->count; i++)
        out[i] = hr_ascii_strip(((const hr_string *)hr_tensor_data(input))[i]);
    return HR_OK;
}

/* Both move *offset by `count` characters, and are false if the text ends first. */

static bool step_forward(hr_string text, uint64_t count, size_t *offset) {
    for (; count > 0 && *offset < text.size; count--)
        for (++*offset; *offset < text.size && hr_utf8_continues(text.data[*offset]);)
            ++*offset;
    return count == 0;
}

static bool step_back(hr_string text, uint64_t count, size_t *offset) {
    for (; count > 0 && *offset > 0; count--)
        for (--*offset; *offset > 0 && hr_utf8_continues(text.data[*offset]);)
            --*offset;
    return count == 0;
}

/* A negative length means the rest of the text in bytes. In characters it means nothing, and is
 * refused after a negative position. */
static bool find_part(hr_string text, int64_t position, int64_t length, bool utf8, size_t *start,
                      size_t *size) {
    if (!utf8) {
        *start = (size_t)position + (position < 0 ? text.size : 0);
        *size = HR_MIN((size_t)length, text.size - *start);
        return *start <= text.size;
    }
    *start = position < 0 ? text.size : 0;
    if (position < 0 ? length < 0 || !step_back(text, -(uint64_t)position, start)
                     : !step_forward(text, (uint64_t)position, start))
        return false;
    size_t end = *start;
    step_forward(text, (uint64_t)HR_MAX(length, 0), &end);
    *size = end - *start;
    return true;
}

static int64_t dim_from_end(const hr_shape *shape, int back) {
    return back < shape->rank ? shape->dims[shape->rank - 1 - back] : 1;
}

/* Which element of `source` is broadcast to an element of `result`. */
static int64_t source_index(const hr_tensor *source, const hr_tensor *result, int64_t index) {
    if (source->count == result->count)
        return index;
    int64_t found = 0, stride = 1;
    for (int back = 0; back < source->shape.rank; back++) {
        int64_t size = dim_from_end(&source->shape, back);
        found += index % size * stride;
        stride *= size;
        index /= dim_from_end(&result->shape, back);
    }
    return found;
}

static hr_status run_substr(hr_op_call *call) {
    const unit_state *state = call->state;
    const hr_tensor *input = call->inputs[0], *positions = call->inputs[1];
    const hr_tensor *lengths = call->inputs[2], *result = &call->outputs[0];
    HR_TRY(hr_expect_strings(input));
    HR_REQUIRE(hr_dtype_is_integer(positions->dtype) && lengths->dtype == positions->dtype &&
                   hr_shape_equal(&positions->shape, &lengths->shape),
               "pos and len must be integers of one shape");
    hr_shape shape = input->shape;
    HR_REQUIRE(hr_broadcast_shape(&shape, &positions->shape), "shapes %s and %s do not broadcast",
               hr_shape_text(&input->shape).chars, hr_shape_text(&positions->shape).chars);
    hr_string *out;
    HR_TRY(hr_allocate_views(call, 0, &shape, &out));
    for (int64_t i = 0; i < result->count; i++) {
        hr_string text = ((const hr_string *)hr_tensor_data(input))[source_index(input, result, i)];
        int64_t at = source_index(positions, result, i), position = hr_tensor_int_at(positions, at);
        size_t start, size;
        HR_REQUIRE(
            find_part(text, position, hr_tensor_int_at(lengths, at), state->utf8, &start, &size),
            "pos %jd is out of range for the string at index %jd", position, i);
        out[i] = (hr_string){size > 0 ? text.data + start : NULL, size};
    }
    return HR_OK;
}

const hr_op_def hr_string_substring_ops[] = {
    {.name = "StringLength",
     .inputs = 1,
     .state_size = sizeof(unit_state),
     .prepare = prepare_unit,
     .run = run_length},
    {.name = "StringStrip", .inputs = 1, .run = run_strip},
    {.name = "Substr",
     .inputs = 3,
     .state_size = sizeof(unit_state),
     .prepare = prepare_unit,
     .run = run_substr},
    {0},
};
