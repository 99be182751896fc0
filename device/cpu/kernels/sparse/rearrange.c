/* Ops that move a sparse tensor's entries, whatever their values are. */
#include "common/base/checked.h"
#include "common/base/macros.h"
#include "device/cpu/kernels/sparse/sparse.h"

static hr_status output_sorted(hr_op_call *call, const hr_sparse *sparse) {
    HR_SCOPED(hr_tensor) order = {0};
    HR_TRY(hr_sparse_sort(call->context, sparse, HR_ALL_AXES, &order));
    hr_sparse_writer out;
    HR_TRY(hr_sparse_begin(call, 0, 1, sparse->count, sparse->shape.rank, sparse->values->dtype,
                           &out));
    for (int64_t i = 0; i < sparse->count; i++) {
        int64_t entry = hr_index_at(&order, i);
        hr_sparse_append(&out, hr_sparse_index(sparse, entry),
                         hr_element_at(sparse->values, entry));
    }
    return hr_tensor_keep(out.values, sparse->values);
}

static hr_status run_reorder(hr_op_call *call) {
    hr_sparse sparse;
    HR_TRY(hr_sparse_input(call, 0, &sparse));
    return output_sorted(call, &sparse);
}

/* The product of the dimensions but for one of -1, whose axis it gives. */
static hr_status known_size(const hr_shape *shape, int64_t *size, int *unknown) {
    *size = 1;
    *unknown = -1;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] == -1 && *unknown < 0) {
            *unknown = axis;
            continue;
        }
        HR_REQUIRE(shape->dims[axis] >= 0, "a shape cannot have a dimension of %jd here",
                   shape->dims[axis]);
        HR_TRY(hr_checked_mul(*size, shape->dims[axis], size));
    }
    return HR_OK;
}

static hr_status resolve_new_shape(const hr_shape *from, hr_shape *to, int64_t *size) {
    int64_t known;
    int unknown;
    HR_TRY(known_size(from, size, &unknown));
    HR_REQUIRE(unknown < 0, "input_shape has a dimension of -1");
    HR_TRY(known_size(to, &known, &unknown));
    HR_REQUIRE(unknown < 0 ? known == *size : known > 0 && *size % known == 0,
               "a sparse tensor of %jd dense values cannot take the shape %s", *size,
               hr_shape_text(to).chars);
    if (unknown >= 0)
        to->dims[unknown] = *size / known;
    return HR_OK;
}

static hr_status run_reshape(hr_op_call *call) {
    const hr_tensor *indices = call->inputs[0];
    hr_shape from, to;
    HR_TRY(hr_tensor_expect(indices, "input_indices", HR_INT64, 2));
    HR_TRY(hr_tensor_get_shape(call->inputs[1], "input_shape", &from));
    HR_TRY(hr_tensor_get_shape(call->inputs[2], "new_shape", &to));
    HR_REQUIRE(indices->shape.dims[1] == from.rank, "indices of shape %s do not index the shape %s",
               hr_shape_text(&indices->shape).chars, hr_shape_text(&from).chars);
    int64_t size, count = indices->shape.dims[0];
    HR_TRY(resolve_new_shape(&from, &to, &size));
    HR_TRY(hr_sparse_output_shape(call, 1, &to));
    if (hr_shape_equal(&from, &to)) {
        call->outputs[0] = hr_tensor_share(indices);
        return HR_OK;
    }
    HR_REQUIRE(count == 0 || size > 0, "an empty shape cannot have %jd entries", count);
    HR_TRY(hr_op_allocate(call, 0, HR_INT64, HR_SHAPE(count, to.rank)));
    const uint64_t *in = hr_tensor_data(indices);
    int64_t *out = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t entry = 0; to.rank > 0 && entry < count; entry++, out += to.rank) {
        uint64_t offset = 0;
        for (int axis = 0; axis < from.rank; axis++)
            offset = offset * (uint64_t)from.dims[axis] + *in++;
        out[0] = (int64_t)offset;
        for (int axis = to.rank - 1; axis > 0; axis--) {
            out[axis] = out[0] % to.dims[axis];
            out[0] /= to.dims[axis];
        }
    }
    return HR_OK;
}

static hr_status prepare_concat(hr_op_setup *setup) {
    *(int64_t *)setup->state = hr_attr_int(setup->node, "concat_dim", 0);
    HR_REQUIRE(setup->input_count % HR_SPARSE_PARTS == 0, "each sparse tensor must have 3 parts");
    return HR_OK;
}

static hr_status read_piece(const hr_op_call *call, size_t piece, hr_sparse *out) {
    size_t pieces = call->input_count / HR_SPARSE_PARTS;
    const hr_tensor *const *parts = call->inputs + piece;
    return hr_sparse_of(parts[0], parts[pieces], parts[2 * pieces], out);
}

/* Appends the pieces, and gives `shape`, which starts as the first one's, their total length. */
static hr_status append_pieces(hr_op_call *call, int axis, hr_shape *shape, hr_sparse_writer *out) {
    int64_t length = 0;
    for (size_t i = 0; i < call->input_count / HR_SPARSE_PARTS; i++) {
        hr_sparse piece;
        HR_TRY(read_piece(call, i, &piece));
        HR_TRY(hr_tensor_expect(piece.values, "sparse values", out->values->dtype, 1));
        shape->dims[axis] = piece.shape.dims[axis];
        HR_REQUIRE(hr_shape_equal(shape, &piece.shape),
                   "sparse tensor %zu has shape %s in place of %s", i,
                   hr_shape_text(&piece.shape).chars, hr_shape_text(shape).chars);
        for (int64_t entry = 0; entry < piece.count; entry++) {
            int64_t *index = hr_sparse_append(out, hr_sparse_index(&piece, entry),
                                              hr_element_at(piece.values, entry));
            HR_TRY(hr_checked_add(index[axis], length, &index[axis]));
        }
        HR_TRY(hr_tensor_keep(out->values, piece.values));
        HR_TRY(hr_checked_add(length, shape->dims[axis], &length));
    }
    shape->dims[axis] = length;
    return HR_OK;
}

static hr_status run_concat(hr_op_call *call) {
    size_t pieces = call->input_count / HR_SPARSE_PARTS;
    hr_sparse joined;
    int axis;
    HR_TRY(read_piece(call, 0, &joined));
    HR_TRY(hr_resolve_axis(*(const int64_t *)call->state, joined.shape.rank, &axis));
    for (size_t i = 1; i < pieces; i++)
        HR_TRY(hr_checked_add(joined.count, call->inputs[pieces + i]->count, &joined.count));
    hr_sparse_writer out;
    HR_TRY(
        hr_sparse_begin(call, 0, 1, joined.count, joined.shape.rank, joined.values->dtype, &out));
    HR_TRY(append_pieces(call, axis, &joined.shape, &out));
    HR_TRY(hr_sparse_output_shape(call, 2, &joined.shape));

    HR_SCOPED(hr_tensor) indices = HR_MOVE(call->outputs[0]);
    HR_SCOPED(hr_tensor) values = HR_MOVE(call->outputs[1]);
    joined.indices = &indices;
    joined.values = &values;
    return output_sorted(call, &joined);
}

static bool is_inside(const int64_t *index, const hr_shape *start, const hr_shape *size) {
    for (int axis = 0; axis < start->rank; axis++)
        if (index[axis] < start->dims[axis] ||
            (uint64_t)index[axis] - (uint64_t)start->dims[axis] >= (uint64_t)size->dims[axis])
            return false;
    return true;
}

/* Sets the outputs `first`, `first + stride` and `first + 2 * stride`. No size is negative. */
static hr_status output_slice(hr_op_call *call, size_t first, size_t stride,
                              const hr_sparse *sparse, const hr_shape *start,
                              const hr_shape *size) {
    int64_t count = 0;
    for (int64_t entry = 0; entry < sparse->count; entry++)
        count += is_inside(hr_sparse_index(sparse, entry), start, size);
    hr_sparse_writer out;
    HR_TRY(hr_sparse_begin(call, first, stride, count, start->rank, sparse->values->dtype, &out));
    for (int64_t entry = 0; out.count < count; entry++) {
        if (!is_inside(hr_sparse_index(sparse, entry), start, size))
            continue;
        int64_t *index = hr_sparse_append(&out, hr_sparse_index(sparse, entry),
                                          hr_element_at(sparse->values, entry));
        for (int axis = 0; axis < start->rank; axis++)
            index[axis] -= start->dims[axis];
    }
    hr_shape shape = *size;
    for (int axis = 0; axis < shape.rank; axis++)
        if (start->dims[axis] > sparse->shape.dims[axis] - size->dims[axis])
            shape.dims[axis] = HR_MAX(sparse->shape.dims[axis] - start->dims[axis], 0);
    HR_TRY(hr_sparse_output_shape(call, first + 2 * stride, &shape));
    return hr_tensor_keep(out.values, sparse->values);
}

static hr_status run_slice(hr_op_call *call) {
    hr_sparse sparse;
    hr_shape start, size;
    HR_TRY(hr_sparse_input(call, 0, &sparse));
    HR_TRY(hr_tensor_get_shape(call->inputs[3], "start", &start));
    HR_TRY(hr_tensor_get_shape(call->inputs[4], "size", &size));
    HR_REQUIRE(start.rank == sparse.shape.rank && size.rank == start.rank,
               "start and size must have %d entries each", sparse.shape.rank);
    for (int axis = 0; axis < size.rank; axis++)
        HR_REQUIRE(size.dims[axis] >= 0, "a slice cannot have a size of %jd", size.dims[axis]);
    return output_slice(call, 0, 1, &sparse, &start, &size);
}

static hr_status run_split(hr_op_call *call) {
    hr_sparse sparse;
    int64_t given, pieces = (int64_t)call->output_count / HR_SPARSE_PARTS;
    int axis;
    HR_TRY(hr_tensor_get_int(call->inputs[0], "split_dim", &given));
    HR_TRY(hr_sparse_input(call, 1, &sparse));
    HR_TRY(hr_resolve_axis(given, sparse.shape.rank, &axis));
    HR_TRY(hr_sparse_check_bounds(&sparse));
    int64_t length = sparse.shape.dims[axis];
    HR_REQUIRE(pieces >= 1 && pieces <= length, "an axis of %jd cannot be split in %jd", length,
               pieces);
    hr_shape start = {.rank = sparse.shape.rank}, size = sparse.shape;
    for (int64_t piece = 0; piece < pieces; piece++) {
        HR_TRY(hr_run_check(call->context));
        size.dims[axis] = length / pieces + (piece < length % pieces);
        HR_TRY(output_slice(call, (size_t)piece, (size_t)pieces, &sparse, &start, &size));
        start.dims[axis] += size.dims[axis];
    }
    return HR_OK;
}

const hr_op_def hr_sparse_rearrange_ops[] = {
    {.name = "SparseReorder",
     .inputs = 3,
     .outputs = "output_indices output_values",
     .run = run_reorder},
    {.name = "SparseReshape",
     .inputs = 3,
     .outputs = "output_indices output_shape",
     .run = run_reshape},
    {.name = "SparseConcat",
     .inputs = 3,
     .outputs = "output_indices output_values output_shape",
     .flags = HR_OP_VARIADIC,
     .state_size = sizeof(int64_t),
     .prepare = prepare_concat,
     .run = run_concat},
    {.name = "SparseSlice",
     .inputs = 5,
     .outputs = "output_indices output_values output_shape",
     .run = run_slice},
    {.name = "SparseSplit",
     .inputs = 4,
     .outputs = "output_indices*num_split output_values*num_split output_shape*num_split",
     .run = run_split},
    {0},
};
