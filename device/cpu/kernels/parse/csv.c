/* DecodeCSV. Plain lines are split a group at a time and then converted a column at a time, so that
 * each loop has one dtype and writes whole cache lines. Other lines are read field by field. */
#include "common/base/excerpt.h"
#include "common/base/macros.h"
#include "common/base/unaligned.h"
#include "device/cpu/kernels/parse/csv_split.h"
#include "device/cpu/kernels/parse/number.h"
#include "device/op.h"

enum {
    GROUP = 64,
    MAX_OFFSETS = 4096, /* in a group */
    WORD = sizeof(uint64_t),
};

typedef struct {
    hr_csv_dialect dialect;
    hr_csv_split_fn *split;
    hr_string missing; /* besides the empty field */
    const Tf__AttrValue__ListValue *types;
    const int64_t *selected; /* the field of each output, or NULL for all fields */
    size_t width;            /* how many fields a line needs */
    size_t group_size;       /* 0 if lines are too wide for a group */
} csv_state;

/* Field f of line i lies between starts[i * (width + 1) + f] and the next offset, less one. */
typedef struct {
    size_t count;
    const char *lines[GROUP];
    int64_t rows[GROUP];
    uint32_t starts[MAX_OFFSETS + HR_CSV_SPLIT_SLACK];
} line_group;

static hr_status prepare_selection(csv_state *csv, const Tf__AttrValue__ListValue *columns) {
    csv->width = csv->types->n_type;
    if (columns->n_i == 0)
        return HR_OK;
    HR_REQUIRE(columns->n_i == csv->types->n_type, "select_cols has %zu columns for %zu defaults",
               columns->n_i, csv->types->n_type);
    for (size_t i = 0; i < columns->n_i; i++)
        HR_REQUIRE(columns->i[i] > (i > 0 ? columns->i[i - 1] : -1),
                   "select_cols must rise, and cannot be negative");
    csv->selected = columns->i;
    csv->width = (size_t)columns->i[columns->n_i - 1] + 1;
    return HR_OK;
}

static hr_status prepare_csv(hr_op_setup *setup) {
    csv_state *csv = setup->state;
    hr_string delimiter = hr_attr_string(setup->node, "field_delim", ",");
    HR_REQUIRE(delimiter.size == 1, "field_delim must be one byte");
    csv->dialect =
        (hr_csv_dialect){delimiter.data[0], hr_attr_bool(setup->node, "use_quote_delim", true)};
    csv->split = hr_csv_split_for(hr_simd_detect());
    csv->missing = hr_attr_string(setup->node, "na_value", "");
    csv->types = hr_attr_list(setup->node, "OUT_TYPE");
    HR_REQUIRE(csv->types->n_type == setup->input_count - 1 &&
                   csv->types->n_type == setup->output_count,
               "each field needs one default");
    for (size_t i = 0; i < csv->types->n_type; i++) {
        hr_dtype dtype = hr_dtype_from_number(csv->types->type[i]);
        if (dtype != HR_INT32 && dtype != HR_INT64 && dtype != HR_FLOAT32 && dtype != HR_FLOAT64 &&
            dtype != HR_STRING)
            return hr_unsupported_dtype("a field", dtype);
    }
    HR_TRY(prepare_selection(csv, hr_attr_list(setup->node, "select_cols")));
    csv->group_size = HR_MIN(GROUP, MAX_OFFSETS / (csv->width + 1));
    return HR_OK;
}

static size_t field_of(const csv_state *csv, size_t output) {
    return csv->selected ? (size_t)csv->selected[output] : output;
}

static hr_status store_text(hr_op_call *call, size_t output, int64_t row, hr_string text) {
    const csv_state *csv = call->state;
    const hr_tensor *fallback = call->inputs[1 + output];
    size_t size = hr_dtype_size(fallback->dtype);
    void *to = (char *)hr_tensor_mutable(&call->outputs[output]) + (size_t)row * size;
    if (text.size == 0 || hr_string_equal(text, csv->missing)) {
        HR_REQUIRE(fallback->count == 1, "it is required but missing");
        memcpy(to, hr_tensor_data(fallback), size);
        return HR_OK;
    }
    if (fallback->dtype != HR_STRING)
        return hr_parse_number(text, fallback->dtype, to);
    *(hr_string *)to = text;
    return HR_OK;
}

/* Any line. */

static hr_status store_field(hr_op_call *call, size_t output, int64_t row,
                             const hr_csv_field *field) {
    hr_tensor *column = &call->outputs[output];
    if (field->doubled_quotes == 0)
        return store_text(call, output, row, field->text);
    size_t size = field->text.size - field->doubled_quotes;
    HR_AUTO(hr_block) *scratch = NULL;
    char *bytes;
    if (column->dtype == HR_STRING) {
        HR_TRY(hr_tensor_new_string(column, row, size, &bytes));
    } else {
        HR_TRY(hr_block_new(call->context->memory, size, &scratch));
        bytes = scratch->data;
    }
    hr_csv_unescape(field, bytes);
    return store_text(call, output, row, (hr_string){bytes, size});
}

static hr_status decode_line(hr_op_call *call, int64_t row, hr_string line) {
    const csv_state *csv = call->state;
    hr_csv_cursor cursor = {.line = line};
    size_t count = 0;
    /* What follows the last selected field is not looked at. */
    for (size_t output = 0; !csv->selected || count < csv->width; count++) {
        hr_csv_field field;
        bool end;
        HR_TRY_CTX(hr_csv_next_field(csv->dialect, &cursor, &field, &end),
                   "record %jd: field %zu of %s", row, count, hr_excerpt_of(line).chars);
        if (end)
            break;
        if (count < csv->width && count == field_of(csv, output))
            HR_TRY_CTX(store_field(call, output++, row, &field), "record %jd: field %zu", row,
                       count);
    }
    HR_REQUIRE(count == csv->width, "record %jd has %zu fields instead of %zu: %s", row, count,
               csv->width, hr_excerpt_of(line).chars);
    return HR_OK;
}

/* Plain lines. */

/* Reads line[end - size, end) as at most 8 digits, without a branch on how many. The line has at
 * least 8 bytes. */
static inline bool read_digits(const char *line, size_t end, size_t size, uint32_t *out) {
    static const uint64_t last_bytes[WORD + 1] = {0,           ~0ULL << 56, ~0ULL << 48,
                                                  ~0ULL << 40, ~0ULL << 32, ~0ULL << 24,
                                                  ~0ULL << 16, ~0ULL << 8,  ~0ULL};
    if (size > WORD)
        return false;
    uint64_t word = end >= WORD ? hr_load64(line + end - WORD) : hr_load64(line) << (-8 * end & 63);
    uint64_t digits = (word ^ 0x3030303030303030) & last_bytes[size];
    if (((digits + 0x7676767676767676) | digits) & 0x8080808080808080)
        return false;
    /* Neighbours merge into pairs, then fours, then all eight. */
    digits = (digits * (10 << 8 | 1) >> 8) & 0x00ff00ff00ff00ff;
    digits = (digits * (100 << 16 | 1) >> 16) & 0x0000ffff0000ffff;
    *out = (uint32_t)(digits * (10000ULL << 32 | 1) >> 32);
    return true;
}

static inline uint64_t bits_of(hr_dtype dtype, uint32_t number) {
    uint64_t bits = number;
    if (dtype == HR_FLOAT32)
        bits = hr_load32(&(float){(float)number});
    else if (dtype == HR_FLOAT64)
        bits = hr_load64(&(double){number});
    return bits;
}

/* Fields are empty at random, so the default is chosen by a mask rather than by a branch. */
__attribute__((always_inline)) static inline bool store_short(hr_dtype dtype, const char *line,
                                                              size_t start, size_t size,
                                                              const uint64_t fallback[2],
                                                              char *column, size_t row) {
    uint64_t empty = -(uint64_t)(size == 0);
    if (dtype == HR_STRING) {
        uint64_t view[2] = {((uintptr_t)(line + start) & ~empty) | (fallback[0] & empty),
                            size | (fallback[1] & empty)};
        _Static_assert(sizeof view == sizeof(hr_string), "a string is a pointer and a size");
        memcpy(column + row * sizeof view, view, sizeof view);
        return true;
    }
    uint32_t number;
    if (!read_digits(line, start + size, size, &number))
        return false;
    uint64_t bits = bits_of(dtype, number) | (fallback[0] & empty);
    size_t width = dtype == HR_INT32 || dtype == HR_FLOAT32 ? 4 : 8;
    memcpy(column + row * width, &bits, width);
    return true;
}

/* Inlined once for each dtype. */
__attribute__((always_inline)) static inline hr_status
convert_column_of(hr_dtype dtype, hr_op_call *call, const line_group *group, size_t output) {
    const csv_state *csv = call->state;
    const hr_tensor *given = call->inputs[1 + output];
    uint64_t fallback[2] = {0};
    hr_copy_bytes(fallback, hr_tensor_data(given), hr_tensor_bytes(given));
    /* Fields of these sizes need a closer look. */
    size_t missing_size = csv->missing.size > 0 ? csv->missing.size : SIZE_MAX;
    size_t refused_size = given->count == 0 ? 0 : SIZE_MAX;

    char *column = hr_tensor_mutable(&call->outputs[output]);
    size_t field = field_of(csv, output), stride = csv->width + 1, count = group->count;
    const uint32_t *starts = group->starts + field;
    for (size_t i = 0; i < count; i++, starts += stride) {
        size_t start = starts[0], size = starts[1] - start - 1;
        const char *line = group->lines[i];
        int64_t row = group->rows[i];
        if (HR_UNLIKELY(size == missing_size || size == refused_size ||
                        !store_short(dtype, line, start, size, fallback, column, (size_t)row)))
            HR_TRY_CTX(store_text(call, output, row, (hr_string){line + start, size}),
                       "record %jd: field %zu", row, field);
    }
    return HR_OK;
}

static hr_status convert_column(hr_op_call *call, const line_group *group, size_t output) {
    switch (call->outputs[output].dtype) {
    case HR_INT32:
        return convert_column_of(HR_INT32, call, group, output);
    case HR_INT64:
        return convert_column_of(HR_INT64, call, group, output);
    case HR_FLOAT32:
        return convert_column_of(HR_FLOAT32, call, group, output);
    case HR_FLOAT64:
        return convert_column_of(HR_FLOAT64, call, group, output);
    default:
        return convert_column_of(HR_STRING, call, group, output);
    }
}

/* False unless the line is plain and has the right number of fields. */
static bool join_group(const csv_state *csv, line_group *group, int64_t row, hr_string line) {
    if (csv->group_size == 0 || line.size < WORD || line.size >= UINT32_MAX)
        return false;
    uint32_t *starts = group->starts + group->count * (csv->width + 1);
    starts[0] = 0;
    if (csv->split(csv->dialect, line, csv->width + !csv->selected, starts + 1) != csv->width)
        return false;
    group->lines[group->count] = line.data;
    group->rows[group->count++] = row;
    return true;
}

static hr_status flush_group(hr_op_call *call, line_group *group) {
    for (size_t output = 0; group->count > 0 && output < call->output_count; output++)
        HR_TRY(convert_column(call, group, output));
    group->count = 0;
    return HR_OK;
}

static hr_status allocate_columns(hr_op_call *call) {
    const csv_state *csv = call->state;
    const hr_tensor *records = call->inputs[0];
    for (size_t i = 0; i < call->output_count; i++) {
        const hr_tensor *fallback = call->inputs[1 + i];
        HR_REQUIRE((int)fallback->dtype == (int)csv->types->type[i] && fallback->shape.rank <= 1 &&
                       fallback->count <= 1,
                   "default %zu cannot be %s of shape %s", i, hr_dtype_name(fallback->dtype),
                   hr_shape_text(&fallback->shape).chars);
        HR_TRY(hr_op_allocate(call, i, fallback->dtype, &records->shape));
        HR_TRY(hr_tensor_keep(&call->outputs[i], records));
        HR_TRY(hr_tensor_keep(&call->outputs[i], fallback));
    }
    return HR_OK;
}

static hr_status run_csv(hr_op_call *call) {
    const csv_state *csv = call->state;
    const hr_tensor *records = call->inputs[0];
    HR_TRY(hr_tensor_expect(records, "the records", HR_STRING, HR_UNKNOWN_SIZE));
    HR_TRY(allocate_columns(call));
    const hr_string *lines = hr_tensor_data(records);
    line_group group;
    group.count = 0;
    for (int64_t row = 0; row < records->count; row++) {
        if (!join_group(csv, &group, row, lines[row]))
            HR_TRY(decode_line(call, row, lines[row]));
        else if (group.count == csv->group_size)
            HR_TRY(flush_group(call, &group));
    }
    return flush_group(call, &group);
}

const hr_op_def hr_parse_csv_ops[] = {
    {.name = "DecodeCSV",
     .inputs = 2,
     .outputs = "output*OUT_TYPE",
     .flags = HR_OP_VARIADIC,
     .state_size = sizeof(csv_state),
     .prepare = prepare_csv,
     .run = run_csv},
    {0},
};
