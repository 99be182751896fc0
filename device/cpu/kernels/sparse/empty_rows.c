/* Giving each row without entries one, and sorting the others by their rows. */
#include "device/cpu/kernels/sparse/sparse.h"

enum {
    OUTPUT_EMPTY = 2,
    OUTPUT_PLACES,
};

/* Flags the empty rows, and makes `starts` each row's first place in the result, and lastly its
 * length. */
static hr_status measure_rows(hr_op_call *call, const hr_sparse *sparse, hr_tensor *starts) {
    int64_t rows = sparse->shape.dims[0];
    HR_TRY(hr_op_allocate(call, OUTPUT_EMPTY, HR_BOOL, HR_SHAPE(rows)));
    HR_TRY(hr_tensor_new(call->context->memory, HR_INT64, HR_SHAPE(rows + 1), starts));
    int64_t *start = memset(hr_tensor_mutable(starts), 0, hr_tensor_bytes(starts));
    for (int64_t entry = 0; entry < sparse->count; entry++) {
        int64_t row = *hr_sparse_index(sparse, entry);
        HR_REQUIRE(row >= 0 && row < rows, "entry %jd is in row %jd, but there are %jd", entry, row,
                   rows);
        start[row + 1]++;
    }
    bool *empty = hr_tensor_mutable(&call->outputs[OUTPUT_EMPTY]);
    for (int64_t row = 0; row < rows; row++) {
        empty[row] = start[row + 1] == 0;
        start[row + 1] += start[row] + empty[row];
    }
    return HR_OK;
}

static hr_status fill_rows(hr_op_call *call, const hr_sparse *sparse) {
    const hr_tensor *fill = call->inputs[3];
    HR_TRY(hr_tensor_expect(fill, "default_value", sparse->values->dtype, 0));
    HR_SCOPED(hr_tensor) starts = {0};
    HR_TRY(measure_rows(call, sparse, &starts));
    int64_t *start = hr_tensor_mutable(&starts), rows = sparse->shape.dims[0];
    hr_sparse_writer out;
    HR_TRY(hr_sparse_begin(call, 0, 1, start[rows], sparse->shape.rank, fill->dtype, &out));
    HR_TRY(hr_op_allocate(call, OUTPUT_PLACES, HR_INT64, HR_SHAPE(sparse->count)));
    int64_t *places = hr_tensor_mutable(&call->outputs[OUTPUT_PLACES]);
    for (int64_t entry = 0; entry < sparse->count; entry++) {
        const int64_t *index = hr_sparse_index(sparse, entry);
        out.count = places[entry] = start[*index]++;
        hr_sparse_append(&out, index, hr_element_at(sparse->values, entry));
    }
    const bool *empty = hr_tensor_data(&call->outputs[OUTPUT_EMPTY]);
    for (int64_t row = 0; row < rows; row++) {
        out.count = start[row];
        if (empty[row])
            *hr_sparse_append(&out, NULL, hr_tensor_data(fill)) = row;
    }
    HR_TRY(hr_tensor_keep(out.values, fill));
    return hr_tensor_keep(out.values, sparse->values);
}

static hr_status run_sparse(hr_op_call *call) {
    hr_sparse sparse;
    HR_TRY(hr_sparse_input(call, 0, &sparse));
    HR_REQUIRE(sparse.shape.rank > 0, "dense_shape cannot be empty");
    return fill_rows(call, &sparse);
}

/* Row ids are the indices of a sparse vector. */
static hr_status run_ragged(hr_op_call *call) {
    const hr_tensor *ids = call->inputs[0];
    HR_TRY(hr_tensor_expect(ids, "value_rowids", HR_INT64, 1));
    HR_TRY(hr_tensor_expect(call->inputs[2], "nrows", HR_INT64, 0));
    HR_SCOPED(hr_tensor) indices = {0};
    HR_SCOPED(hr_tensor) shape = {0};
    HR_TRY(hr_tensor_view(ids, 0, HR_SHAPE(ids->count, 1), &indices));
    HR_TRY(hr_tensor_view(call->inputs[2], 0, HR_SHAPE(1), &shape));
    hr_sparse sparse;
    HR_TRY(hr_sparse_of(&indices, call->inputs[1], &shape, &sparse));
    HR_TRY(fill_rows(call, &sparse));
    call->outputs[0].shape.rank = 1;
    return HR_OK;
}

const hr_op_def hr_sparse_empty_row_ops[] = {
    {.name = "SparseFillEmptyRows",
     .inputs = 4,
     .outputs = "output_indices output_values empty_row_indicator reverse_index_map",
     .run = run_sparse},
    {.name = "RaggedFillEmptyRows",
     .inputs = 4,
     .outputs = "output_value_rowids output_values empty_row_indicator reverse_index_map",
     .run = run_ragged},
    {0},
};
