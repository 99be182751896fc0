/* ParseExampleV2: checks its inputs and shapes its outputs. */
#include "common/base/checked.h"
#include "common/tensor/copy.h"
#include "device/cpu/kernels/parse/example_layout.h"
#include "device/op.h"

enum {
    INPUT_RECORDS,
    INPUT_NAMES,
    INPUT_KEYS, /* sparse, dense and ragged */
    INPUT_DEFAULTS = INPUT_KEYS + 3,
};

typedef struct {
    const hr_node *node;
    hr_example_spec spec; /* has no table unless the keys are constant */
} example_state;

static hr_status prepare_example(hr_op_setup *setup) {
    example_state *state = setup->state;
    state->node = setup->node;
    HR_REQUIRE(setup->input_count - INPUT_DEFAULTS == hr_attr_list(setup->node, "Tdense")->n_type,
               "each dense feature needs one default");
    const hr_tensor *const *keys = setup->constants + INPUT_KEYS;
    if (keys[0] && keys[1] && keys[2])
        return hr_example_spec_init(&state->spec, setup->node, keys);
    return HR_OK;
}

static void release_example(void *state) {
    hr_example_spec_clear(&((example_state *)state)->spec);
}

static hr_status check_default(const hr_feature *feature, const hr_tensor *fallback) {
    bool fits = feature->kind == HR_FEATURE_PADDED
                    ? fallback->count == 1
                    : fallback->count == 0 || hr_shape_equal(&fallback->shape, &feature->shape);
    HR_REQUIRE(fits && fallback->dtype == feature->dtype,
               "the default of feature '%.*s' cannot be %s of shape %s",
               HR_STRING_ARGS(feature->key), hr_dtype_name(fallback->dtype),
               hr_shape_text(&fallback->shape).chars);
    return HR_OK;
}

static hr_status allocate_values(hr_op_call *call, const hr_feature *feature,
                                 const hr_shape *shape) {
    HR_TRY(hr_op_allocate(call, feature->output, feature->dtype, shape));
    if (feature->dtype != HR_STRING)
        return HR_OK;
    hr_tensor *values = &call->outputs[feature->output];
    if (feature->kind <= HR_FEATURE_PADDED)
        HR_TRY(hr_tensor_keep(values, call->inputs[INPUT_DEFAULTS + feature->index]));
    return hr_tensor_keep(values, call->inputs[INPUT_RECORDS]);
}

/* `length` is that of the padded dimension, if the feature has one. */
static hr_status allocate_dense(hr_op_call *call, const hr_example_batch *batch,
                                const hr_feature *feature, int64_t length) {
    hr_shape shape = feature->shape;
    if (feature->kind == HR_FEATURE_PADDED)
        HR_TRY(hr_shape_insert(&shape, 0, length));
    if (!batch->scalar)
        HR_TRY(hr_shape_insert(&shape, 0, batch->rows));
    return allocate_values(call, feature, &shape);
}

static hr_status open_columns(hr_op_call *call, const hr_example_batch *batch,
                              hr_example_list *lists) {
    for (size_t i = 0; i < batch->spec->count; i++) {
        const hr_feature *feature = &batch->spec->features[i];
        if (feature->kind <= HR_FEATURE_PADDED)
            HR_TRY(check_default(feature, batch->defaults[i]));
        if (feature->kind == HR_FEATURE_FIXED) {
            HR_TRY(allocate_dense(call, batch, feature, 0));
            batch->columns[i] =
                (hr_example_column){.values = hr_tensor_mutable(&call->outputs[feature->output])};
        } else {
            batch->columns[i] = (hr_example_column){.lists = lists};
            lists += batch->rows;
        }
    }
    return HR_OK;
}

/* Decodes the lists one after another, each padded to at least `width` values. */
static hr_status write_values(hr_op_call *call, const hr_example_batch *batch,
                              const hr_feature *feature, int64_t width) {
    const hr_example_list *lists = batch->columns[feature->index].lists;
    size_t size = hr_dtype_size(feature->dtype);
    char *to = hr_tensor_mutable(&call->outputs[feature->output]);
    for (int64_t row = 0; row < batch->rows; row++) {
        if (!hr_example_list_decode(&batch->spec->varints, feature->dtype, &lists[row], to))
            return hr_example_damaged(batch, feature, row);
        int64_t count = lists[row].count;
        if (count < width)
            hr_fill(to + (size_t)count * size, hr_tensor_data(batch->defaults[feature->index]),
                    size, width - count);
        to += (size_t)HR_MAX(count, width) * size;
    }
    return HR_OK;
}

static hr_status write_sparse_indices(hr_op_call *call, const hr_example_batch *batch,
                                      const hr_feature *feature, int64_t total, int64_t longest) {
    size_t indices_output = feature->output - batch->spec->sparse_count;
    size_t shape_output = feature->output + batch->spec->sparse_count;
    int64_t rank = batch->scalar ? 1 : 2;
    HR_TRY(hr_op_allocate(call, indices_output, HR_INT64, HR_SHAPE(total, rank)));
    HR_TRY(hr_op_allocate(call, shape_output, HR_INT64, HR_SHAPE(rank)));
    int64_t *dims = hr_tensor_mutable(&call->outputs[shape_output]);
    dims[0] = batch->rows;
    dims[rank - 1] = longest;

    const hr_example_list *lists = batch->columns[feature->index].lists;
    int64_t *index = hr_tensor_mutable(&call->outputs[indices_output]);
    for (int64_t row = 0; row < batch->rows; row++) {
        for (int64_t i = 0; i < lists[row].count; i++, index += rank) {
            index[0] = row;
            index[rank - 1] = i;
        }
    }
    return HR_OK;
}

/* A single record has no splits at all. */
static hr_status write_row_splits(hr_op_call *call, const hr_example_batch *batch,
                                  const hr_feature *feature) {
    size_t output = feature->output + batch->spec->ragged_count;
    int64_t count = batch->scalar ? 0 : batch->rows + 1, offset = 0;
    HR_TRY(hr_op_allocate(call, output, feature->splits_dtype, HR_SHAPE(count)));
    void *splits = hr_tensor_mutable(&call->outputs[output]);
    for (int64_t i = 0; i < count; i++) {
        offset += i > 0 ? batch->columns[feature->index].lists[i - 1].count : 0;
        if (feature->splits_dtype == HR_INT64)
            ((int64_t *)splits)[i] = offset;
        else
            ((int32_t *)splits)[i] = (int32_t)offset;
    }
    return HR_OK;
}

static hr_status write_lists(hr_op_call *call, const hr_example_batch *batch,
                             const hr_feature *feature) {
    const hr_example_list *lists = batch->columns[feature->index].lists;
    int64_t total = 0, longest = 0;
    for (int64_t row = 0; row < batch->rows; row++) {
        HR_TRY(hr_checked_add(total, lists[row].count, &total));
        longest = HR_MAX(longest, lists[row].count);
    }
    if (feature->kind == HR_FEATURE_PADDED) {
        int64_t length = feature->stride > 1 ? longest / feature->stride : longest;
        HR_TRY(allocate_dense(call, batch, feature, length));
        return write_values(call, batch, feature, longest);
    }
    HR_TRY(allocate_values(call, feature, HR_SHAPE(total)));
    HR_TRY(write_values(call, batch, feature, 0));
    return feature->kind == HR_FEATURE_SPARSE
               ? write_sparse_indices(call, batch, feature, total, longest)
               : write_row_splits(call, batch, feature);
}

static hr_status parse_batch(hr_op_call *call, const hr_example_batch *batch,
                             hr_example_list *lists) {
    HR_TRY(open_columns(call, batch, lists));
    HR_TRY(batch->scalar ? hr_example_parse_row(batch, 0) : hr_example_parse_rows(batch));
    for (size_t i = 0; i < batch->spec->count; i++)
        if (batch->spec->features[i].kind != HR_FEATURE_FIXED)
            HR_TRY(write_lists(call, batch, &batch->spec->features[i]));
    return HR_OK;
}

static hr_status parse_with_spec(hr_op_call *call, const hr_example_spec *spec) {
    const hr_tensor *records = call->inputs[INPUT_RECORDS], *names = call->inputs[INPUT_NAMES];
    HR_REQUIRE(records->dtype == HR_STRING && records->shape.rank <= 1,
               "the records must be a scalar or a vector of strings, but are %s of shape %s",
               hr_dtype_name(records->dtype), hr_shape_text(&records->shape).chars);
    HR_REQUIRE(names->dtype == HR_STRING &&
                   (names->count == 0 || hr_shape_equal(&names->shape, &records->shape)),
               "the names must be strings, in the shape of the records");
    hr_example_column few_columns[64];
    hr_example_list few_lists[32], *lists = few_lists;
    hr_example_batch batch = {.spec = spec,
                              .defaults = call->inputs + INPUT_DEFAULTS,
                              .columns = few_columns,
                              .records = hr_tensor_data(records),
                              .names = names->count > 0 ? hr_tensor_data(names) : NULL,
                              .rows = records->count,
                              .scalar = records->shape.rank == 0};

    int64_t list_bytes;
    HR_TRY(hr_checked_mul(batch.rows, (int64_t)((spec->count - spec->fixed_count) * sizeof *lists),
                          &list_bytes));
    HR_AUTO(hr_block) *scratch = NULL;
    if (spec->count > HR_COUNT_OF(few_columns) || (size_t)list_bytes > sizeof few_lists) {
        size_t column_bytes = spec->count * sizeof *batch.columns;
        HR_TRY(hr_block_new(call->context->memory, column_bytes + (size_t)list_bytes, &scratch));
        batch.columns = (void *)scratch->data;
        lists = (void *)(scratch->data + column_bytes);
    }
    return parse_batch(call, &batch, lists);
}

static hr_status run_example(hr_op_call *call) {
    const example_state *state = call->state;
    if (state->spec.table)
        return parse_with_spec(call, &state->spec);
    HR_SCOPED(hr_example_spec) spec = {0};
    HR_TRY(hr_example_spec_init(&spec, state->node, call->inputs + INPUT_KEYS));
    return parse_with_spec(call, &spec);
}

const hr_op_def hr_parse_example_ops[] = {
    {.name = "ParseExampleV2",
     .inputs = INPUT_DEFAULTS,
     .outputs = "sparse_indices*num_sparse sparse_values*sparse_types sparse_shapes*num_sparse "
                "dense_values*Tdense ragged_values*ragged_value_types "
                "ragged_row_splits*ragged_split_types",
     .flags = HR_OP_VARIADIC,
     .state_size = sizeof(example_state),
     .prepare = prepare_example,
     .run = run_example,
     .release = release_example},
    {0},
};
