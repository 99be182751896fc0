#include "device/cpu/kernels/control/summary.h"

#include <stdio.h>

#include "common/base/macros.h"
#include "common/tensor/half.h"

/* A message has to fit in a reply's metadata. */
#define LONGEST_MESSAGE (4 * HR_KIB)

static void append_escaped(hr_text *text, hr_string string, size_t enough) {
    static const char special[] = "\n\r\t\"'\\", letters[] = "nrt\"'\\";
    for (size_t i = 0; i < string.size && text->size < enough; i++) {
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

static void append_element(hr_text *text, const hr_tensor *tensor, int64_t index, size_t enough) {
    const void *data = hr_tensor_data(tensor);
    hr_dtype dtype = tensor->dtype;
    if (dtype == HR_STRING)
        append_escaped(text, ((const hr_string *)data)[index], enough);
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

static void append_head(hr_text *text, const hr_tensor *tensor, int64_t limit) {
    const hr_shape *shape = &tensor->shape;
    int64_t shown = 0, wanted = limit < 0 ? tensor->count : HR_MIN(limit, tensor->count);
    hr_text_printf(text, " [");
    for (; shown < wanted && text->size < LONGEST_MESSAGE; shown++) {
        int rows = rows_beginning_at(shape, shown);
        if (shown > 0)
            append_repeated(text, rows > 0 ? ']' : ' ', HR_MAX(rows, 1));
        append_repeated(text, '[', rows);
        append_element(text, tensor, shown, LONGEST_MESSAGE);
    }
    if (shown > 0 && shape->rank > 1) {
        hr_text_printf(text, "%s", rows_beginning_at(shape, shown) > 0 ? "" : "...");
        append_repeated(text, ']', shape->rank - 1);
    }
    hr_text_printf(text, "%s]", shown < tensor->count ? "..." : "");
}

void hr_summarize_heads(hr_text *text, const hr_tensor *const *tensors, size_t count,
                        int64_t limit) {
    for (size_t i = 0; i < count && text->size < LONGEST_MESSAGE; i++)
        append_head(text, tensors[i], limit);
}

typedef struct {
    const hr_tensor *tensor;
    int64_t at_each_end;
    size_t enough;
} outline;

static void append_gap(hr_text *text, int rank, int axis) {
    append_repeated(text, '\n', rank - 1 - axis);
    append_repeated(text, ' ', axis + 1 < rank ? axis + 1 : 1);
}

/* `row` counts the parts of the tensor that have the axes from `axis` on. */
static void append_ends(hr_text *text, const outline *wanted, int axis, int64_t row) {
    const hr_tensor *tensor = wanted->tensor;
    if (axis == tensor->shape.rank) {
        append_repeated(text, '"', tensor->dtype == HR_STRING);
        append_element(text, tensor, row, wanted->enough);
        append_repeated(text, '"', tensor->dtype == HR_STRING);
        return;
    }
    int64_t size = tensor->shape.dims[axis], kept = wanted->at_each_end;
    hr_text_append(text, "[", 1);
    for (int64_t i = 0; i < size && text->size < wanted->enough; i++) {
        bool begins_gap = i == kept && size > 2 * kept;
        if (i > 0 || begins_gap)
            append_gap(text, tensor->shape.rank, axis);
        if (begins_gap) {
            hr_text_printf(text, "...");
            i = size - kept - 1;
        } else {
            append_ends(text, wanted, axis + 1, row * size + i);
        }
    }
    hr_text_append(text, "]", 1);
}

void hr_summarize_ends(hr_text *text, const hr_tensor *tensor, int64_t limit, size_t enough) {
    outline wanted = {tensor, limit < 0 ? tensor->count : HR_MIN(limit, tensor->count), enough};
    if (tensor->shape.rank == 0 && limit == 0)
        hr_text_printf(text, "...");
    else
        append_ends(text, &wanted, 0, 0);
}
