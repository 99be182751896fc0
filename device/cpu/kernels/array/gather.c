/* Ops that pick elements by their indices, and the one that finds such indices. */
#include "device/cpu/kernels/array/elements.h"

HR_FAILURE static hr_status bad_index(const hr_tensor *indices, int64_t i, int64_t size) {
    return hr_error(HR_INVALID_ARGUMENT, "indices[%jd] = %jd is not in [0, %jd)", i,
                    hr_index_at(indices, i), size);
}

static hr_status prepare_gather(hr_op_setup *setup) {
    *(int64_t *)setup->state = hr_attr_int(setup->node, "batch_dims", 0);
    return HR_OK;
}

static hr_status resolve_batch_dims(int64_t given, const hr_shape *params, const hr_shape *indices,
                                    int axis, int *out) {
    int64_t count = given < 0 ? given + indices->rank : given;
    HR_REQUIRE(count >= 0 && count <= indices->rank && count <= axis,
               "batch_dims cannot be %jd for indices of rank %d and axis %d", given, indices->rank,
               axis);
    for (int i = 0; i < count; i++)
        HR_REQUIRE(params->dims[i] == indices->dims[i],
                   "params of shape %s and indices of shape %s differ in batch dimension %d",
                   hr_shape_text(params).chars, hr_shape_text(indices).chars, i);
    *out = (int)count;
    return HR_OK;
}

/* params is [batches, tables, size, run], and indices is [batches, picks]. */
static hr_status gather(const hr_tensor *params, const hr_tensor *indices, int batch_dims, int axis,
                        char *to) {
    const hr_shape *shape = &params->shape;
    int64_t tables = hr_shape_product(shape, batch_dims, axis), size = shape->dims[axis];
    int64_t picks = hr_shape_product(&indices->shape, batch_dims, indices->shape.rank);
    size_t run =
        (size_t)hr_shape_product(shape, axis + 1, shape->rank) * hr_dtype_size(params->dtype);
    const char *from = hr_tensor_data(params);
    for (int64_t first = 0; first < indices->count; first += picks) {
        for (int64_t table = 0; table < tables; table++, from += (size_t)size * run) {
            for (int64_t i = first; i < first + picks; i++, to += run) {
                int64_t index = hr_index_at(indices, i);
                if (index < 0 || index >= size)
                    return bad_index(indices, i, size);
                hr_copy_run(to, from + (size_t)index * run, run);
            }
        }
    }
    return HR_OK;
}

static hr_status run_gather(hr_op_call *call) {
    const hr_tensor *params = call->inputs[0], *indices = call->inputs[1];
    HR_TRY(hr_expect_integers(indices, "indices", HR_UNKNOWN_SIZE));
    int64_t given;
    HR_TRY(hr_tensor_get_int(call->inputs[2], "axis", &given));
    int axis, batch_dims;
    HR_TRY(hr_resolve_axis(given, params->shape.rank, &axis));
    HR_TRY(resolve_batch_dims(*(const int64_t *)call->state, &params->shape, &indices->shape, axis,
                              &batch_dims));
    hr_tensor *output = &call->outputs[0];
    if (axis == 0 && indices->shape.rank == 0 && params->count > 0) {
        int64_t row = hr_index_at(indices, 0);
        if (row < 0 || row >= params->shape.dims[0])
            return bad_index(indices, 0, params->shape.dims[0]);
        return hr_tensor_row(params, row, output);
    }

    hr_shape shape = params->shape;
    shape.rank = axis;
    HR_TRY(hr_shape_extend(&shape, &indices->shape, batch_dims, indices->shape.rank));
    HR_TRY(hr_shape_extend(&shape, &params->shape, axis + 1, params->shape.rank));
    HR_TRY(hr_op_allocate(call, 0, params->dtype, &shape));
    if (output->count > 0)
        HR_TRY(gather(params, indices, batch_dims, axis, hr_tensor_mutable(output)));
    return hr_tensor_keep(output, params);
}

static hr_status run_gather_nd(hr_op_call *call) {
    const hr_tensor *params = call->inputs[0], *indices = call->inputs[1];
    HR_TRY(hr_expect_integers(indices, "indices", HR_UNKNOWN_SIZE));
    hr_shape shape = indices->shape;
    HR_REQUIRE(params->shape.rank > 0 && shape.rank > 0 &&
                   shape.dims[shape.rank - 1] <= params->shape.rank,
               "indices of shape %s do not index params of shape %s", hr_shape_text(&shape).chars,
               hr_shape_text(&params->shape).chars);
    int depth = (int)shape.dims[--shape.rank];
    int64_t picks = hr_shape_product(&shape, 0, shape.rank);
    HR_REQUIRE(picks == 0 || params->count > 0, "params is empty, but indices is not");
    HR_TRY(hr_shape_extend(&shape, &params->shape, depth, params->shape.rank));
    HR_TRY(hr_op_allocate(call, 0, params->dtype, &shape));

    hr_tensor *output = &call->outputs[0];
    int64_t run = hr_shape_product(&params->shape, depth, params->shape.rank);
    size_t run_bytes = (size_t)run * hr_dtype_size(params->dtype);
    for (int64_t pick = 0; pick < picks; pick++) {
        char *to = hr_mutable_element_at(output, pick * run);
        int64_t offset;
        int located = hr_locate(indices, pick * depth, params->shape.dims, depth, &offset);
        if (located == depth)
            hr_copy_run(to, hr_element_at(params, offset * run), run_bytes);
        else if (*(const bool *)call->state)
            memset(to, 0, run_bytes);
        else
            return bad_index(indices, pick * depth + located, params->shape.dims[located]);
    }
    return hr_tensor_keep(output, params);
}

/* A number is zero if all its bits are, but for the signs of its floats. */
static hr_status to_truths(hr_memory *memory, const hr_tensor *input, hr_tensor *out) {
    hr_dtype_kind kind = hr_dtypes[input->dtype].kind;
    if (kind == HR_KIND_REFERENCE)
        return hr_unsupported_dtype("the condition", input->dtype);
    size_t size = hr_dtype_size(input->dtype);
    uint64_t signs[2] = {0};
    if (kind == HR_KIND_FLOAT || kind == HR_KIND_COMPLEX)
        ((uint8_t *)signs)[size - 1] = 0x80;
    if (kind == HR_KIND_COMPLEX)
        ((uint8_t *)signs)[size / 2 - 1] = 0x80;
    HR_TRY(hr_tensor_new(memory, HR_BOOL, &input->shape, out));
    uint8_t *truths = hr_tensor_mutable(out);
    for (int64_t i = 0; i < input->count; i++) {
        uint64_t bits[2] = {0};
        hr_copy_run(bits, hr_element_at(input, i), size);
        truths[i] = ((bits[0] & ~signs[0]) | (bits[1] & ~signs[1])) != 0;
    }
    return HR_OK;
}

/* Every position is written and only true ones are kept, since a mask is hard to predict. */
static void write_true_positions(const uint8_t *truths, const hr_shape *shape, int64_t *to,
                                 const int64_t *end) {
    int last = shape->rank - 1;
    int64_t row[HR_MAX_RANK] = {0}, width = shape->dims[last];
    for (; to < end; truths += width) {
        for (int64_t column = 0; column < width && to < end; column++) {
            for (int axis = 0; axis < last; axis++)
                to[axis] = row[axis];
            to[last] = column;
            to += (truths[column] != 0) * shape->rank;
        }
        hr_next_position(row, shape->dims, last);
    }
}

static hr_status run_where(hr_op_call *call) {
    const hr_tensor *mask = call->inputs[0];
    HR_SCOPED(hr_tensor) converted = {0};
    if (mask->dtype != HR_BOOL) {
        HR_TRY(to_truths(call->context->memory, mask, &converted));
        mask = &converted;
    }
    const uint8_t *truths = hr_tensor_data(mask);
    int64_t count = 0;
    for (int64_t i = 0; i < mask->count; i++)
        count += truths[i] != 0;
    HR_TRY(hr_op_allocate(call, 0, HR_INT64, HR_SHAPE(count, mask->shape.rank)));
    int64_t *to = hr_tensor_mutable(&call->outputs[0]);
    if (mask->shape.rank > 0)
        write_true_positions(truths, &mask->shape, to, to + call->outputs[0].count);
    return HR_OK;
}

const hr_op_def hr_array_gather_ops[] = {
    {.name = "GatherNd",
     .inputs = 2,
     .state_size = sizeof(bool),
     .prepare = hr_prepare_bad_indices_policy,
     .run = run_gather_nd},
    {.name = "GatherV2",
     .inputs = 3,
     .state_size = sizeof(int64_t),
     .prepare = prepare_gather,
     .run = run_gather},
    {.name = "Where", .inputs = 1, .run = run_where},
    {0},
};
