#include "device/cpu/kernels/parse/feature_list.h"

#include "device/cpu/kernels/array/elements.h"

typedef struct {
    hr_op_call *call;
    const hr_example_batch *batch;
    const hr_feature *feature;
    const hr_string *rows;
    int64_t step_count, most_steps; /* in all rows, and in one */
} column;

/* False at the end, and on damage, which it does not pass. */
static inline bool take_step(hr_reader *steps, hr_string *step) {
    hr_reader rest = *steps;
    if (!hr_reader_take_tag(&rest, HR_FIRST_FIELD) || !hr_reader_take_string(&rest, step))
        return false;
    *steps = rest;
    return true;
}

static hr_status count_steps(column *c) {
    for (int64_t row = 0; row < c->batch->rows; row++) {
        hr_reader steps = hr_reader_of(c->rows[row]);
        int64_t count = 0;
        for (hr_string step; take_step(&steps, &step);)
            count++;
        if (steps.at != steps.end)
            return hr_example_damaged(c->batch, c->feature, row);
        c->step_count += count;
        c->most_steps = HR_MAX(c->most_steps, count);
    }
    return HR_OK;
}

static hr_status open_step(const column *c, int64_t row, hr_string step, hr_example_list *list) {
    *list = (hr_example_list){0};
    if (step.size == 0)
        return HR_OK;
    HR_TRY(hr_example_open_list(c->batch, c->feature, row, step, list));
    /* Whatever followed the list would be values that are lost. */
    if (list->bytes.data + list->bytes.size != step.data + step.size)
        return hr_example_damaged(c->batch, c->feature, row);
    return HR_OK;
}

static hr_status decode_step(const column *c, int64_t row, const hr_example_list *list, char *to) {
    if (!hr_example_list_decode(&c->batch->spec->varints, c->feature->dtype, list, to))
        return hr_example_damaged(c->batch, c->feature, row);
    return HR_OK;
}

static hr_status allocate_values(const column *c, const hr_shape *shape, char **values) {
    hr_tensor *output = &c->call->outputs[c->feature->output];
    HR_TRY(hr_op_allocate(c->call, c->feature->output, c->feature->dtype, shape));
    *values = hr_tensor_mutable(output);
    return hr_tensor_keep(output, c->call->inputs[0]);
}

/* A batch of one record has no dimension for it. */
static hr_shape shape_per_row(const column *c, int64_t extra) {
    return (hr_shape){!c->batch->scalar, {c->batch->rows + extra}};
}

/* Dense features, which are padded with zeroes to the most steps. */

static hr_status write_dense_row(const column *c, int64_t row, char *to, int64_t *length) {
    const hr_feature *feature = c->feature;
    size_t step_bytes = (size_t)feature->stride * hr_dtype_size(feature->dtype);
    hr_reader steps = hr_reader_of(c->rows[row]);
    int64_t count = 0;
    for (hr_string step; take_step(&steps, &step); count++, to += step_bytes) {
        if (hr_example_is_short(feature, step) &&
            hr_short_store(feature->dtype,
                           (hr_string){step.data + HR_LIST_HEADER, step.size - HR_LIST_HEADER}, to,
                           0))
            continue;
        hr_example_list list;
        HR_TRY(open_step(c, row, step, &list));
        HR_REQUIRE_OF_FEATURE(c->batch, feature, row, list.count == feature->stride,
                              "has %jd values at step %jd, but its shape is %s", list.count, count,
                              hr_shape_text(&feature->shape).chars);
        HR_TRY(decode_step(c, row, &list, to));
    }
    memset(to, 0, (size_t)(c->most_steps - count) * step_bytes);
    *length = count;
    return HR_OK;
}

static hr_status write_dense(const column *c, bool has_lengths) {
    const hr_feature *feature = c->feature;
    hr_shape shape = shape_per_row(c, 0);
    size_t lengths = feature->output + c->batch->spec->dense_count;
    if (has_lengths)
        HR_TRY(hr_op_allocate(c->call, lengths, HR_INT64, &shape));
    HR_TRY(hr_shape_append(&shape, c->most_steps));
    HR_TRY(hr_shape_extend(&shape, &feature->shape, 0, feature->shape.rank));
    char *values;
    HR_TRY(allocate_values(c, &shape, &values));
    size_t row_bytes = (size_t)(c->most_steps * feature->stride) * hr_dtype_size(feature->dtype);
    for (int64_t row = 0; row < c->batch->rows; row++) {
        int64_t length = 0;
        HR_TRY(write_dense_row(c, row, values + (size_t)row * row_bytes, &length));
        if (has_lengths)
            hr_set_index(&c->call->outputs[lengths], row, length);
    }
    return HR_OK;
}

/* Sparse and ragged features, whose steps are all opened first to learn the outputs' sizes. */

typedef struct {
    hr_example_list values;
    int64_t row, position;
} opened_step;

static hr_status write_sparse_indices(const column *c, const opened_step *steps, int64_t total) {
    size_t sparse_count = c->batch->spec->sparse_count;
    size_t indices = c->feature->output - sparse_count, shape = c->feature->output + sparse_count;
    int64_t rank = c->batch->scalar ? 2 : 3, longest = 0;
    HR_TRY(hr_op_allocate(c->call, indices, HR_INT64, HR_SHAPE(total, rank)));
    int64_t *index = hr_tensor_mutable(&c->call->outputs[indices]);
    for (const opened_step *step = steps; step != steps + c->step_count; step++) {
        longest = HR_MAX(longest, step->values.count);
        for (int64_t i = 0; i < step->values.count; i++, index += rank) {
            index[0] = step->row;
            index[rank - 2] = step->position;
            index[rank - 1] = i;
        }
    }
    HR_TRY(hr_op_allocate(c->call, shape, HR_INT64, HR_SHAPE(rank)));
    int64_t *dims = hr_tensor_mutable(&c->call->outputs[shape]);
    dims[0] = c->batch->rows;
    dims[rank - 2] = c->most_steps;
    dims[rank - 1] = longest;
    return HR_OK;
}

static hr_status write_splits(const column *c, const opened_step *steps, int64_t total) {
    size_t ragged_count = c->batch->spec->ragged_count;
    size_t outer = c->feature->output + ragged_count, inner = outer + ragged_count;
    hr_dtype dtype = c->feature->splits_dtype;
    hr_shape shape = shape_per_row(c, 1);
    HR_TRY(hr_check_index_fits(dtype, HR_MAX(total, c->step_count)));
    HR_TRY(hr_op_allocate(c->call, outer, dtype, &shape));
    HR_TRY(hr_op_allocate(c->call, inner, dtype, HR_SHAPE(c->step_count + 1)));
    for (int64_t row = 0, passed = 0; row < c->call->outputs[outer].count; row++) {
        while (passed < c->step_count && steps[passed].row < row)
            passed++;
        hr_set_index(&c->call->outputs[outer], row, passed);
    }
    for (int64_t i = 0, offset = 0; i <= c->step_count; i++) {
        offset += i > 0 ? steps[i - 1].values.count : 0;
        hr_set_index(&c->call->outputs[inner], i, offset);
    }
    return HR_OK;
}

static hr_status write_uneven(const column *c) {
    HR_AUTO(hr_block) *scratch = NULL;
    HR_TRY(hr_block_new(c->call->context->memory, (size_t)c->step_count * sizeof(opened_step),
                        &scratch));
    opened_step *steps = (void *)scratch->data, *end = steps;
    int64_t total = 0;
    for (int64_t row = 0; row < c->batch->rows; row++) {
        hr_reader rest = hr_reader_of(c->rows[row]);
        hr_string step;
        for (int64_t position = 0; take_step(&rest, &step); position++, end++) {
            *end = (opened_step){.row = row, .position = position};
            HR_TRY(open_step(c, row, step, &end->values));
            total += end->values.count;
        }
    }
    char *values;
    HR_TRY(allocate_values(c, HR_SHAPE(total), &values));
    for (const opened_step *step = steps; step != end; step++) {
        HR_TRY(decode_step(c, step->row, &step->values, values));
        values += (size_t)step->values.count * hr_dtype_size(c->feature->dtype);
    }
    return c->feature->kind == HR_FEATURE_SPARSE ? write_sparse_indices(c, steps, total)
                                                 : write_splits(c, steps, total);
}

hr_status hr_feature_list_write(hr_op_call *call, const hr_example_batch *batch,
                                const hr_feature *feature, const hr_string *rows,
                                bool has_lengths) {
    column c = {.call = call, .batch = batch, .feature = feature, .rows = rows};
    HR_TRY(count_steps(&c));
    return feature->kind == HR_FEATURE_FIXED ? write_dense(&c, has_lengths) : write_uneven(&c);
}
