/* Counting how often each number occurs in each row of a dense, sparse or ragged tensor. */
#include "common/base/macros.h"
#include "device/cpu/kernels/math/numeric.h"
#include "device/cpu/kernels/ragged/splits.h"
#include "device/cpu/kernels/sparse/sparse.h"

/* The numbers, and what says which row each is in. */
typedef struct {
    const hr_tensor *values;
    bool has_rows; /* else all are counted together, as row 0 */
    int64_t row_count;
    const hr_tensor *indices, *splits; /* neither for a dense tensor */
} numbers;

typedef hr_status (*reader)(const hr_op_call *call, numbers *out);

static hr_status read_flat(const hr_op_call *call, numbers *out) {
    *out = (numbers){call->inputs[0], .row_count = 1};
    return HR_OK;
}

static hr_status read_dense(const hr_op_call *call, numbers *out) {
    const hr_shape *shape = &call->inputs[0]->shape;
    HR_REQUIRE(shape->rank <= 2, "the input must have a rank of at most 2, but has %d",
               shape->rank);
    *out = (numbers){call->inputs[0], shape->rank == 2,
                     .row_count = shape->rank == 2 ? shape->dims[0] : 1};
    return HR_OK;
}

static hr_status read_sparse(const hr_op_call *call, numbers *out) {
    hr_sparse sparse;
    HR_TRY(hr_sparse_input(call, 0, &sparse));
    HR_REQUIRE(sparse.shape.rank > 0, "dense_shape cannot be empty");
    HR_TRY(hr_sparse_check_bounds(&sparse));
    bool has_rows = sparse.shape.rank > 1;
    *out = (numbers){sparse.values, has_rows, has_rows ? sparse.shape.dims[0] : 1,
                     .indices = sparse.indices};
    return HR_OK;
}

static hr_status read_ragged(const hr_op_call *call, numbers *out) {
    int64_t count;
    HR_TRY(hr_splits_check(call->inputs[0], &count));
    HR_REQUIRE(count == call->inputs[1]->count, "the splits end at %jd, but there are %jd values",
               count, call->inputs[1]->count);
    *out = (numbers){call->inputs[1], true, call->inputs[0]->count - 1, .splits = call->inputs[0]};
    return HR_OK;
}

/* The row of number `at`, given that of the one before it. */
static inline int64_t next_row(const numbers *self, int64_t at, int64_t row) {
    if (!self->has_rows)
        return 0;
    if (self->indices)
        return hr_index_at(self->indices, at * self->indices->shape.dims[1]);
    if (!self->splits)
        return row + (at == (row + 1) * self->values->shape.dims[1]);
    while (at >= hr_index_at(self->splits, row + 1))
        row++;
    return row;
}

typedef struct {
    bool binary;         /* a bin says only whether its number occurs */
    int64_t least, most; /* bins of a sparse result, where they are not negative */
} count_state;

static hr_status prepare_count(hr_op_setup *setup) {
    *(count_state *)setup->state = (count_state){hr_attr_bool(setup->node, "binary_output", false),
                                                 hr_attr_int(setup->node, "minlength", -1),
                                                 hr_attr_int(setup->node, "maxlength", -1)};
    return HR_OK;
}

/* What the numbers add to their bins. */
typedef struct {
    const hr_loops *loops;
    const hr_tensor *weights;
    bool binary;
    _Alignas(16) char one[16];
} weigher;

static hr_status begin_count(const hr_op_call *call, numbers *input, weigher *scale) {
    const hr_tensor *weights = call->inputs[call->input_count - 1];
    HR_TRY((*(const reader *)call->op->data)(call, input));
    HR_TRY(hr_expect_integers(input->values, "the input", HR_UNKNOWN_SIZE));
    HR_TRY(hr_expect_among(weights, "weights", HR_REALS));
    HR_REQUIRE(weights->count == 0 || hr_shape_equal(&weights->shape, &input->values->shape),
               "weights must be empty or have shape %s, but has %s",
               hr_shape_text(&input->values->shape).chars, hr_shape_text(&weights->shape).chars);
    for (int64_t at = 0; at < input->values->count; at++)
        HR_REQUIRE(hr_index_at(input->values, at) >= 0,
                   "the input must be non-negative, but has %jd", hr_index_at(input->values, at));
    *scale =
        (weigher){hr_best_loops(), weights, .binary = ((const count_state *)call->state)->binary};
    hr_loops_cast(scale->loops, HR_BOOL, &(bool){true}, weights->dtype, scale->one, 1);
    return HR_OK;
}

static inline void add_to_bin(const weigher *scale, int64_t at, void *bin) {
    const hr_tensor *weights = scale->weights;
    if (scale->binary)
        hr_copy_run(bin, scale->one, hr_dtype_size(weights->dtype));
    else
        hr_combine(scale->loops, HR_MATH_ADD, weights->dtype, bin,
                   weights->count > 0 ? hr_element_at(weights, at) : scale->one, 1);
}

static hr_status run_to_dense(hr_op_call *call) {
    numbers input;
    weigher scale;
    int64_t size;
    HR_TRY(begin_count(call, &input, &scale));
    HR_TRY(hr_tensor_get_int(call->inputs[call->input_count - 2], "size", &size));
    HR_TRY(hr_op_output_zeros(call, scale.weights->dtype,
                              input.has_rows ? HR_SHAPE(input.row_count, size) : HR_SHAPE(size)));
    for (int64_t at = 0, row = 0; at < input.values->count; at++) {
        int64_t value = hr_index_at(input.values, at);
        row = next_row(&input, at, row);
        if (value < size)
            add_to_bin(&scale, at, hr_mutable_element_at(&call->outputs[0], row * size + value));
    }
    return HR_OK;
}

/* A sparse tensor with an entry at [row, number] for each number. */
static hr_status list_bins(const hr_op_call *call, const numbers *input, hr_tensor *indices,
                           hr_sparse *bins) {
    *bins = (hr_sparse){indices, .count = input->values->count,
                        .shape = *HR_SHAPE(input->row_count, 1)};
    HR_TRY(hr_op_scratch(call, HR_INT64, HR_SHAPE(bins->count, 2), indices));
    int64_t *index = hr_tensor_mutable(indices);
    for (int64_t at = 0, row = 0; at < bins->count; at++) {
        *index++ = row = next_row(input, at, row);
        *index++ = hr_index_at(input->values, at);
    }
    return HR_OK;
}

static hr_status run_to_sparse(hr_op_call *call) {
    const count_state *state = call->state;
    numbers input;
    weigher scale;
    hr_sparse bins;
    HR_SCOPED(hr_tensor) indices = {0};
    HR_SCOPED(hr_tensor) order = {0};
    HR_TRY(begin_count(call, &input, &scale));
    HR_TRY(list_bins(call, &input, &indices, &bins));
    HR_TRY(hr_sparse_sort(call->context, &bins, HR_ALL_AXES, &order));
    hr_sparse_writer out;
    HR_TRY(hr_sparse_begin(call, 0, 1, bins.count, 1 + input.has_rows, scale.weights->dtype, &out));
    int64_t size = HR_MAX(state->least, 1), limit = state->most < 0 ? INT64_MAX : state->most;
    const int64_t *last = NULL;
    for (int64_t place = 0; place < bins.count; place++) {
        int64_t at = hr_index_at(&order, place);
        const int64_t *index = hr_sparse_index(&bins, at);
        if (index[1] >= limit)
            continue;
        if (!last || hr_sparse_compare(last, index, 2, HR_ALL_AXES) != 0)
            hr_sparse_append(&out, index + !input.has_rows, (const int64_t[2]){0});
        add_to_bin(&scale, at, hr_mutable_element_at(out.values, out.count - 1));
        size = HR_MAX(size, index[1] + 1);
        last = index;
    }
    hr_sparse_end(&out);
    size = state->most < 0 ? size : state->most;
    return hr_sparse_output_shape(
        call, HR_SPARSE_SHAPE, input.has_rows ? HR_SHAPE(input.row_count, size) : HR_SHAPE(size));
}

#define COUNT(op, input_count, output_names, read, kernel)                                         \
    {                                                                                              \
        .name = (op), .inputs = (input_count), .outputs = (output_names),                          \
        .state_size = sizeof(count_state), .prepare = prepare_count, .run = (kernel),              \
        .data = &(const reader){read},                                                             \
    }

static const char sparse_outputs[] = "output_indices output_values output_dense_shape";

const hr_op_def hr_sparse_count_ops[] = {
    COUNT("Bincount", 3, NULL, read_flat, run_to_dense),
    COUNT("DenseBincount", 3, NULL, read_dense, run_to_dense),
    COUNT("SparseBincount", 5, NULL, read_sparse, run_to_dense),
    COUNT("RaggedBincount", 4, NULL, read_ragged, run_to_dense),
    COUNT("DenseCountSparseOutput", 2, sparse_outputs, read_dense, run_to_sparse),
    COUNT("SparseCountSparseOutput", 4, sparse_outputs, read_sparse, run_to_sparse),
    COUNT("RaggedCountSparseOutput", 3, sparse_outputs, read_ragged, run_to_sparse),
    {0},
};
