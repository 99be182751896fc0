/* A ragged tensor, cut and padded to a dense shape. */
#include "common/base/macros.h"
#include "common/wire/message.h"
#include "device/cpu/kernels/ragged/splits.h"

enum {
    FIRST_PARTITION_INPUT = 3
};

typedef struct {
    bool has_row_count; /* the first partition input is the size of the first dimension */
    int ragged_rank;
    bool by_row_ids[HR_MAX_RANK]; /* else by row splits */
} dense_state;

/* A ragged dimension. */
typedef struct {
    const hr_tensor *partition;
    bool by_row_ids;
} level;

typedef struct {
    int ragged_rank;
    level levels[HR_MAX_RANK];
    const hr_tensor *values;
    hr_tensor *output;
} densifier;

/* The first item of a row, which for a row past the last is the number of items. */
static int64_t row_start(const level *rows, int64_t row) {
    if (!rows->by_row_ids)
        return hr_index_at(rows->partition, HR_MIN(row, rows->partition->count - 1));
    int64_t low = 0, high = rows->partition->count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (hr_index_at(rows->partition, middle) < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Each checks a partition into at most *count rows, and replaces that by the number of items. */

static hr_status measure_splits(const hr_tensor *splits, int64_t *count, int64_t *widest) {
    HR_REQUIRE(splits->count - 1 <= *count, "there are row splits for %jd rows, but only %jd rows",
               splits->count - 1, *count);
    HR_TRY(hr_splits_check(splits, count));
    for (int64_t i = 1; i < splits->count; i++) {
        int64_t width = hr_index_at(splits, i) - hr_index_at(splits, i - 1);
        *widest = HR_MAX(*widest, width);
    }
    return HR_OK;
}

static hr_status measure_row_ids(const hr_tensor *ids, int64_t *count, int64_t *widest) {
    HR_TRY(hr_expect_integers(ids, "row ids", 1));
    for (int64_t i = 0, row = 0, width = 0; i < ids->count; i++) {
        int64_t id = hr_index_at(ids, i);
        HR_REQUIRE(id >= row && id < *count, "row id %jd is %jd, which is not in [%jd, %jd)", i, id,
                   row, *count);
        width = id == row ? width + 1 : 1;
        row = id;
        *widest = HR_MAX(*widest, width);
    }
    *count = ids->count;
    return HR_OK;
}

/* The smallest dense shape that holds all of the ragged tensor. */
static hr_status measure(const densifier *dense, int64_t rows, hr_shape *bounds) {
    const hr_shape *values = &dense->values->shape;
    HR_REQUIRE(values->rank > 0, "values cannot be a scalar");
    *bounds = (hr_shape){dense->ragged_rank + 1, {rows}};
    int64_t count = rows;
    for (int i = 0; i < dense->ragged_rank; i++) {
        const level *next = &dense->levels[i];
        HR_TRY((next->by_row_ids ? measure_row_ids : measure_splits)(next->partition, &count,
                                                                     &bounds->dims[i + 1]));
    }
    HR_REQUIRE(count <= values->dims[0], "the rows have %jd values, but there are only %jd", count,
               values->dims[0]);
    return hr_shape_extend(bounds, values, 1, values->rank);
}

/* Overrides the bounds with the sizes that are asked for. A scalar -1 asks for none. */
static hr_status apply_request(const hr_tensor *request, int ragged_rank, hr_shape *shape) {
    HR_TRY(hr_expect_integers(request, "shape", HR_UNKNOWN_SIZE));
    if (request->shape.rank == 0 && hr_index_at(request, 0) == HR_UNKNOWN_SIZE)
        return HR_OK;
    HR_TRY(hr_expect_integer_list(request, "shape", shape->rank));
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = hr_index_at(request, axis);
        if (size == HR_UNKNOWN_SIZE)
            continue;
        HR_REQUIRE(axis <= ragged_rank || size == shape->dims[axis],
                   "shape[%d] is %jd, but the values have %jd there", axis, size,
                   shape->dims[axis]);
        shape->dims[axis] = size;
    }
    return HR_OK;
}

/* Copies the items [begin, end) of an axis, or as many as fit, to the output at `offset`. */
static void copy_items(const densifier *dense, int axis, int64_t begin, int64_t end,
                       int64_t offset) {
    const hr_shape *shape = &dense->output->shape;
    int64_t count = HR_MIN(end - begin, shape->dims[axis]);
    int64_t stride = hr_shape_product(shape, axis + 1, shape->rank);
    if (axis >= dense->ragged_rank) {
        hr_copy_bytes(hr_mutable_element_at(dense->output, offset),
                      hr_element_at(dense->values, begin * stride),
                      (size_t)(count * stride) * hr_dtype_size(dense->values->dtype));
        return;
    }
    const level *rows = &dense->levels[axis];
    for (int64_t i = 0, start = row_start(rows, begin); i < count; i++) {
        int64_t next = row_start(rows, begin + i + 1);
        copy_items(dense, axis + 1, start, next, offset + i * stride);
        start = next;
    }
}

static hr_status output_defaults(hr_op_call *call, const hr_shape *shape) {
    const hr_tensor *values = call->inputs[1], *fallback = call->inputs[2];
    HR_TRY(hr_tensor_expect(fallback, "default_value", values->dtype, HR_UNKNOWN_SIZE));
    HR_REQUIRE(fallback->shape.rank < values->shape.rank,
               "default_value of shape %s does not suit values of shape %s",
               hr_shape_text(&fallback->shape).chars, hr_shape_text(&values->shape).chars);
    return hr_op_output_broadcast(call, fallback, shape);
}

static hr_status prepare_to_tensor(hr_op_setup *setup) {
    dense_state *state = setup->state;
    const Tf__AttrValue__ListValue *types = hr_attr_list(setup->node, "row_partition_types");
    HR_REQUIRE(types->n_s == setup->input_count - FIRST_PARTITION_INPUT,
               "row_partition_types must have an entry for each partition");
    state->has_row_count = hr_string_is(hr_string_of_bytes(types->s[0]), "FIRST_DIM_SIZE");
    for (size_t i = state->has_row_count; i < types->n_s; i++) {
        hr_string type = hr_string_of_bytes(types->s[i]);
        bool by_row_ids = i > 0 && hr_string_is(type, "VALUE_ROWIDS");
        HR_REQUIRE(by_row_ids || hr_string_is(type, "ROW_SPLITS"), "partition %zu cannot be '%.*s'",
                   i, HR_STRING_ARGS(type));
        if (state->ragged_rank + 1 == HR_MAX_RANK)
            return hr_error(HR_UNIMPLEMENTED, "tensors have at most %d dimensions", HR_MAX_RANK);
        state->by_row_ids[state->ragged_rank++] = by_row_ids;
    }
    return HR_OK;
}

static hr_status run_to_tensor(hr_op_call *call) {
    const dense_state *state = call->state;
    const hr_tensor *const *partitions = call->inputs + FIRST_PARTITION_INPUT;
    densifier dense = {
        .ragged_rank = state->ragged_rank, .values = call->inputs[1], .output = &call->outputs[0]};
    int64_t rows = partitions[0]->count - 1;
    if (state->has_row_count)
        HR_TRY(hr_tensor_get_int(*partitions++, "the number of rows", &rows));
    HR_REQUIRE(rows >= 0, "a ragged tensor cannot have %jd rows", rows);
    for (int i = 0; i < state->ragged_rank; i++)
        dense.levels[i] = (level){partitions[i], state->by_row_ids[i]};

    hr_shape shape;
    HR_TRY(measure(&dense, rows, &shape));
    HR_TRY(apply_request(call->inputs[0], state->ragged_rank, &shape));
    HR_TRY(output_defaults(call, &shape));
    if (dense.output->count > 0)
        copy_items(&dense, 0, 0, rows, 0);
    return hr_tensor_keep(dense.output, dense.values);
}

const hr_op_def hr_ragged_dense_ops[] = {
    {.name = "RaggedTensorToTensor",
     .inputs = FIRST_PARTITION_INPUT + 1,
     .flags = HR_OP_VARIADIC,
     .state_size = sizeof(dense_state),
     .prepare = prepare_to_tensor,
     .run = run_to_tensor},
    {0},
};
