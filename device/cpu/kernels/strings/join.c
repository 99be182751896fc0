/* StringJoin, ReduceJoin and UnsortedSegmentJoin. */
#include "device/cpu/kernels/array/elements.h"
#include "device/cpu/kernels/strings/output.h"

typedef struct {
    hr_string separator;
    bool keep_dims;
} join_state;

static hr_status prepare_join(hr_op_setup *setup) {
    *(join_state *)setup->state = (join_state){hr_attr_string(setup->node, "separator", ""),
                                               hr_attr_bool(setup->node, "keep_dims", false)};
    return HR_OK;
}

static hr_status join(hr_op_call *call, int64_t index, const hr_string *parts, size_t count) {
    hr_string separator = ((const join_state *)call->state)->separator;
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        if (__builtin_add_overflow(total, parts[i].size + (i > 0 ? separator.size : 0), &total))
            return hr_out_of_memory();
    char *out;
    HR_TRY(hr_tensor_new_string(&call->outputs[0], index, total, &out));
    for (size_t i = 0; i < count; i++) {
        out = hr_copy_bytes(out, separator.data, i > 0 ? separator.size : 0);
        out = hr_copy_bytes(out, parts[i].data, parts[i].size);
    }
    return HR_OK;
}

static hr_status run_join(hr_op_call *call) {
    const hr_shape *shape = &call->inputs[0]->shape;
    for (size_t k = 0; k < call->input_count; k++) {
        const hr_tensor *input = call->inputs[k];
        HR_TRY(hr_expect_strings(input));
        shape = shape->rank == 0 ? &input->shape : shape;
        HR_REQUIRE(input->shape.rank == 0 || hr_shape_equal(&input->shape, shape),
                   "the inputs must be scalars or of one shape, but have shapes %s and %s",
                   hr_shape_text(shape).chars, hr_shape_text(&input->shape).chars);
    }
    HR_TRY(hr_op_allocate(call, 0, HR_STRING, shape));
    HR_AUTO(hr_block) *scratch = NULL;
    HR_TRY(hr_block_new(call->context->memory, call->input_count * sizeof(hr_string), &scratch));
    hr_string *parts = (void *)scratch->data;
    for (int64_t i = 0; i < call->outputs[0].count; i++) {
        for (size_t k = 0; k < call->input_count; k++) {
            const hr_string *strings = hr_tensor_data(call->inputs[k]);
            parts[k] = strings[call->inputs[k]->shape.rank > 0 ? i : 0];
        }
        HR_TRY(join(call, i, parts, call->input_count));
    }
    return HR_OK;
}

/* The axes that stay, followed by those that are joined. The first that is listed is joined first,
 * so it comes last. */
static hr_status order_axes(const hr_tensor *listed, int rank, int order[HR_MAX_RANK],
                            bool joined[HR_MAX_RANK]) {
    HR_TRY(hr_tensor_expect(listed, "reduction_indices", HR_INT32, HR_UNKNOWN_SIZE));
    for (int64_t i = 0; i < listed->count; i++) {
        int axis;
        hr_status status = hr_resolve_axis(hr_tensor_int_at(listed, i), rank, &axis);
        if (status)
            return hr_recode(status, HR_OUT_OF_RANGE);
        HR_REQUIRE(!joined[axis], "axis %d is listed twice", axis);
        joined[axis] = true;
        order[rank - 1 - i] = axis;
    }
    for (int axis = 0; axis < rank; axis++)
        if (!joined[axis])
            *order++ = axis;
    return HR_OK;
}

static void transpose(const hr_tensor *input, const int *order, hr_string *out) {
    const hr_shape *shape = &input->shape;
    hr_copy_axis axes[HR_MAX_RANK];
    int64_t stride = 1;
    for (int i = shape->rank; i-- > 0; stride *= axes[i].count)
        axes[i] = (hr_copy_axis){.count = shape->dims[order[i]],
                                 .to = stride,
                                 .from = hr_shape_product(shape, order[i] + 1, shape->rank)};
    hr_copy_strided(out, hr_tensor_data(input), sizeof *out, axes, shape->rank);
}

static hr_status run_reduce_join(hr_op_call *call) {
    const join_state *state = call->state;
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_expect_strings(input));
    int order[HR_MAX_RANK] = {0};
    bool joined[HR_MAX_RANK] = {0};
    HR_TRY(order_axes(call->inputs[1], input->shape.rank, order, joined));
    hr_shape shape = {0};
    size_t width = 1;
    for (int axis = 0; axis < input->shape.rank; axis++) {
        if (joined[axis])
            width *= (size_t)input->shape.dims[axis];
        if (!joined[axis] || state->keep_dims)
            shape.dims[shape.rank++] = joined[axis] ? 1 : input->shape.dims[axis];
    }
    HR_TRY(hr_op_allocate(call, 0, HR_STRING, &shape));

    HR_AUTO(hr_block) *scratch = NULL;
    HR_TRY(hr_block_new(call->context->memory, hr_tensor_bytes(input), &scratch));
    hr_string *parts = (void *)scratch->data;
    transpose(input, order, parts);
    for (int64_t i = 0; i < call->outputs[0].count; i++, parts += width)
        HR_TRY(join(call, i, parts, width));
    return HR_OK;
}

/* Sorts the rows by segment. Segment i then has rows[ends[i - 1]] up to rows[ends[i]]. */
static hr_status group_rows(const hr_tensor *ids, int64_t segments, int64_t *ends, int64_t *rows) {
    memset(ends, 0, (size_t)(segments + 1) * sizeof *ends);
    for (int64_t row = 0; row < ids->count; row++) {
        int64_t id = hr_index_at(ids, row);
        HR_REQUIRE(id >= 0 && id < segments, "segment %jd is not in [0, %jd)", id, segments);
        ends[id + 1]++;
    }
    for (int64_t id = 0; id < segments; id++)
        ends[id + 1] += ends[id];
    for (int64_t row = 0; row < ids->count; row++)
        rows[ends[hr_index_at(ids, row)]++] = row;
    return HR_OK;
}

static hr_status run_segment_join(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0], *ids = call->inputs[1];
    int64_t segments;
    HR_TRY(hr_expect_strings(input));
    HR_TRY(hr_expect_integers(ids, "segment_ids", HR_UNKNOWN_SIZE));
    HR_TRY(hr_tensor_get_int(call->inputs[2], "num_segments", &segments));
    hr_shape leading = input->shape, shape = {1, {segments}};
    leading.rank = ids->shape.rank;
    HR_REQUIRE(leading.rank > 0 && leading.rank <= input->shape.rank &&
                   hr_shape_equal(&leading, &ids->shape),
               "segment_ids of shape %s do not fit an input of shape %s",
               hr_shape_text(&ids->shape).chars, hr_shape_text(&input->shape).chars);
    HR_TRY(hr_shape_extend(&shape, &input->shape, leading.rank, input->shape.rank));
    HR_TRY(hr_op_allocate(call, 0, HR_STRING, &shape));

    HR_AUTO(hr_block) *scratch = NULL;
    size_t index_count = (size_t)(segments + 1 + ids->count);
    HR_TRY(hr_block_new(call->context->memory,
                        index_count * sizeof(int64_t) + (size_t)ids->count * sizeof(hr_string),
                        &scratch));
    int64_t *ends = (void *)scratch->data, *rows = ends + segments + 1;
    hr_string *parts = (void *)(ends + index_count);
    HR_TRY(group_rows(ids, segments, ends, rows));
    const hr_string *strings = hr_tensor_data(input);
    int64_t width = hr_shape_product(&shape, 1, shape.rank);
    for (int64_t i = 0; i < call->outputs[0].count; i++) {
        int64_t id = i / width;
        size_t count = 0;
        for (int64_t at = id > 0 ? ends[id - 1] : 0; at < ends[id]; at++) {
            parts[count] = strings[rows[at] * width + i % width];
            /* As in TensorFlow, no separator follows empty strings at the front. */
            count += count > 0 || parts[count].size > 0;
        }
        HR_TRY(join(call, i, parts, count));
    }
    return HR_OK;
}

const hr_op_def hr_string_join_ops[] = {
    {.name = "StringJoin",
     .inputs = 1,
     .flags = HR_OP_VARIADIC,
     .state_size = sizeof(join_state),
     .prepare = prepare_join,
     .run = run_join},
    {.name = "ReduceJoin",
     .inputs = 2,
     .state_size = sizeof(join_state),
     .prepare = prepare_join,
     .run = run_reduce_join},
    {.name = "UnsortedSegmentJoin",
     .inputs = 3,
     .state_size = sizeof(join_state),
     .prepare = prepare_join,
     .run = run_segment_join},
    {0},
};
