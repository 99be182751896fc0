/* ParseSequenceExampleV2 and its forerunners.
 *
 *     SequenceExample { 1: Features, 2: FeatureLists }
 *     FeatureLists    { 1: repeated Entry { 1: key, 2: FeatureList } }
 *
 * The context is parsed like an Example. But here, as in TensorFlow, the key of an entry must come
 * first, the last entry of a key always counts, and a default is not for an entry without a list.
 */
#include "common/wire/message.h"
#include "device/cpu/kernels/parse/example_outputs.h"
#include "device/cpu/kernels/parse/feature_list.h"

#define OPTIONAL_LISTS "feature_list_dense_missing_assumed_empty"

/* Each version has its own source of keys, and its own order of inputs:
 *
 *     vectors:    records, names, keys, a flag for each optional list, defaults
 *     attributes: records, names, defaults
 *     scalars:    record, the keys of the optional lists, keys, defaults, name */
enum {
    FIRST_KEY = 2
};

typedef struct {
    hr_example_spec context, lists;
} sequence_spec;

typedef struct {
    const hr_node *node;
    hr_example_form context_form, list_form;
    size_t context_keys, list_keys; /* inputs */
    size_t first_default;
    sequence_spec spec; /* has no tables unless the keys are constant */
} sequence_state;

static void sequence_spec_clear(sequence_spec *spec) {
    hr_example_spec_clear(&spec->context);
    hr_example_spec_clear(&spec->lists);
}

static hr_status read_spec(const sequence_state *state, const hr_tensor *const *keys,
                           sequence_spec *spec) {
    const hr_example_spec *context = &spec->context, *lists = &spec->lists;
    HR_TRY(hr_example_spec_init(&spec->context, state->node, &state->context_form, keys, 0));
    size_t context_outputs =
        3 * context->sparse_count + context->dense_count + 2 * context->ragged_count;
    HR_TRY(hr_example_spec_init(&spec->lists, state->node, &state->list_form,
                                keys + state->context_keys, context_outputs));
    HR_REQUIRE(context->fixed_count == context->dense_count &&
                   lists->fixed_count == lists->dense_count,
               "the shapes of dense features must be known");
    HR_REQUIRE(hr_attr_count(state->node, "Nfeature_list_dense") == (int64_t)lists->dense_count,
               "Nfeature_list_dense is not the number of dense feature lists");
    return HR_OK;
}

static hr_status prepare_sequence(hr_op_setup *setup) {
    const hr_key_source source = *(const hr_key_source *)setup->op->data;
    const bool is_latest = source == HR_KEYS_IN_VECTORS, is_single = source == HR_KEYS_IN_SCALARS;
    sequence_state *state = setup->state;
    state->node = setup->node;
    state->context_form = (hr_example_form){source, "context_", "Tcontext_dense", "Ncontext_sparse",
                                            .has_ragged = is_latest};
    state->list_form = (hr_example_form){source,
                                         "feature_list_",
                                         "feature_list_dense_types",
                                         "Nfeature_list_sparse",
                                         .has_ragged = is_latest,
                                         .has_lengths = !is_single};
    state->context_keys = hr_example_key_inputs(setup->node, &state->context_form);
    state->list_keys = hr_example_key_inputs(setup->node, &state->list_form);
    size_t key_count = state->context_keys + state->list_keys;
    size_t default_count = hr_attr_list(setup->node, state->context_form.dense_types)->n_type;
    state->first_default = FIRST_KEY + key_count + is_latest;
    HR_REQUIRE(setup->input_count == state->first_default + default_count + is_single,
               "each feature needs a key, and each dense one in the context a default");
    if (hr_example_keys_are_known(setup->constants + FIRST_KEY, key_count))
        return read_spec(state, setup->constants + FIRST_KEY, &state->spec);
    return HR_OK;
}

static void release_sequence(void *state) {
    sequence_spec_clear(&((sequence_state *)state)->spec);
}

static hr_status check_optional_lists(const hr_op_call *call, const hr_example_spec *lists) {
    const sequence_state *state = call->state;
    if (state->list_form.keys == HR_KEYS_IN_SCALARS)
        return hr_tensor_expect(call->inputs[1], OPTIONAL_LISTS, HR_STRING, 1);
    if (state->list_form.keys == HR_KEYS_IN_ATTRIBUTES)
        return HR_OK;
    const hr_tensor *flags = call->inputs[state->first_default - 1];
    HR_REQUIRE(flags->dtype == HR_BOOL && (size_t)flags->count == lists->dense_count,
               OPTIONAL_LISTS " must have a bool for each dense feature list");
    return HR_OK;
}

static bool is_optional(const hr_op_call *call, const hr_feature *list) {
    const sequence_state *state = call->state;
    if (list->kind != HR_FEATURE_FIXED)
        return true;
    if (state->list_form.keys == HR_KEYS_IN_VECTORS)
        return hr_tensor_int_at(call->inputs[state->first_default - 1], (int64_t)list->index);
    bool is_listed = false;
    if (state->list_form.keys == HR_KEYS_IN_SCALARS) {
        const hr_string *keys = hr_tensor_data(call->inputs[1]);
        for (int64_t i = 0; i < call->inputs[1]->count; i++)
            is_listed |= hr_string_equal(keys[i], list->key);
    } else {
        const Tf__AttrValue__ListValue *keys = hr_attr_list(state->node, OPTIONAL_LISTS);
        for (size_t i = 0; i < keys->n_s; i++)
            is_listed |= hr_string_equal(hr_string_of_bytes(keys->s[i]), list->key);
    }
    return is_listed;
}

typedef struct {
    hr_example_batch context, lists;
    hr_string *found_lists; /* for each feature list, for each row; without data if it is absent */
} sequence_batch;

static bool note_entries(const sequence_batch *batch, int64_t row, bool are_lists,
                         hr_reader entries) {
    const hr_example_spec *spec = are_lists ? batch->lists.spec : batch->context.spec;
    while (entries.at != entries.end) {
        hr_example_entry entry;
        if (!hr_example_take_entry(&entries, &entry) || !entry.key.data || !entry.feature.data ||
            entry.feature.data < entry.key.data)
            return false;
        const hr_feature *feature = hr_example_spec_find(spec, entry.key);
        if (feature && are_lists)
            batch->found_lists[(int64_t)feature->index * batch->lists.rows + row] = entry.feature;
        else if (feature)
            batch->context.columns[feature->index].found = entry.feature;
    }
    return true;
}

static bool note_record(const sequence_batch *batch, int64_t row) {
    for (hr_reader record = hr_reader_of(batch->context.records[row]); record.at != record.end;) {
        bool are_lists = hr_reader_take_tag(&record, HR_SECOND_FIELD);
        hr_reader entries;
        bool valid = are_lists || hr_reader_take_tag(&record, HR_FIRST_FIELD)
                         ? hr_reader_take_message(&record, &entries) &&
                               note_entries(batch, row, are_lists, entries)
                         : hr_reader_skip_field(&record);
        if (!valid)
            return false;
    }
    return true;
}

/* Stores the context, and finds the feature lists. */
static hr_status parse_row(const sequence_batch *batch, int64_t row) {
    const hr_example_batch *context = &batch->context;
    if (!note_record(batch, row))
        return hr_example_blame_row(
            context, row, hr_error(HR_INVALID_ARGUMENT, "it is not a valid tf.SequenceExample"));
    for (size_t i = 0; i < context->spec->count; i++) {
        const hr_feature *feature = &context->spec->features[i];
        hr_string bytes = HR_MOVE(context->columns[i].found);
        HR_REQUIRE_OF_FEATURE(context, feature, row,
                              feature->kind != HR_FEATURE_FIXED || !bytes.data || bytes.size > 0,
                              "has no values, but its shape is %s",
                              hr_shape_text(&feature->shape).chars);
        HR_TRY(hr_example_store(context, feature, row, bytes));
    }
    return HR_OK;
}

static hr_status write_context(hr_op_call *call, const hr_example_batch *context) {
    const hr_example_spec *spec = context->spec;
    HR_TRY(hr_example_write_columns(call, context));
    /* Where a lone Example has an empty vector of row splits, these ops have an unused scalar. */
    for (size_t i = spec->count - spec->ragged_count; context->scalar && i < spec->count; i++) {
        hr_tensor *splits = &call->outputs[spec->features[i].output + spec->ragged_count];
        hr_tensor_clear(splits);
        *splits = hr_tensor_scalar(spec->features[i].splits_dtype, &(int64_t){0});
    }
    return HR_OK;
}

static hr_status write_feature_lists(hr_op_call *call, const sequence_batch *batch) {
    const sequence_state *state = call->state;
    const hr_example_batch *lists = &batch->lists;
    const hr_string *rows = batch->found_lists;
    for (size_t i = 0; i < lists->spec->count; i++, rows += lists->rows) {
        const hr_feature *feature = &lists->spec->features[i];
        for (int64_t row = 0; row < lists->rows; row++)
            HR_REQUIRE_OF_FEATURE(lists, feature, row, rows[row].data || is_optional(call, feature),
                                  "(a list of %s) is required but could not be found",
                                  hr_dtype_name(feature->dtype));
        HR_TRY(hr_feature_list_write(call, lists, feature, rows, state->list_form.has_lengths));
    }
    return HR_OK;
}

static hr_status parse_with_spec(hr_op_call *call, const sequence_spec *spec) {
    const sequence_state *state = call->state;
    const hr_key_source source = state->list_form.keys;
    const bool is_single = source == HR_KEYS_IN_SCALARS;
    if (source != HR_KEYS_IN_VECTORS)
        HR_TRY(hr_tensor_expect(call->inputs[0], "the records", HR_STRING, !is_single));
    HR_TRY(check_optional_lists(call, &spec->lists));
    sequence_batch batch = {
        .context = {.spec = &spec->context, .defaults = call->inputs + state->first_default}};
    HR_TRY(hr_example_set_records(&batch.context, call->inputs[0],
                                  call->inputs[is_single ? call->input_count - 1 : 1]));
    batch.lists = batch.context;
    batch.lists.spec = &spec->lists;

    HR_SCOPED(hr_example_room) room;
    room.many = NULL;
    HR_TRY(hr_example_open_columns(call, &batch.context, &room));
    HR_SCOPED(hr_tensor) found = {0};
    HR_TRY(hr_tensor_new(call->context->memory, HR_STRING,
                         HR_SHAPE((int64_t)spec->lists.count, batch.lists.rows), &found));
    batch.found_lists = hr_tensor_mutable(&found);
    memset(batch.found_lists, 0, hr_tensor_bytes(&found));
    for (int64_t row = 0; row < batch.context.rows; row++)
        HR_TRY(parse_row(&batch, row));
    HR_TRY(write_context(call, &batch.context));
    return write_feature_lists(call, &batch);
}

static hr_status run_sequence(hr_op_call *call) {
    const sequence_state *state = call->state;
    if (state->spec.context.table)
        return parse_with_spec(call, &state->spec);
    HR_SCOPED(sequence_spec) spec = {0};
    HR_TRY(read_spec(state, call->inputs + FIRST_KEY, &spec));
    return parse_with_spec(call, &spec);
}

#define OUTPUTS(lengths)                                                                           \
    "context_sparse_indices*Ncontext_sparse context_sparse_values*context_sparse_types "           \
    "context_sparse_shapes*Ncontext_sparse context_dense_values*Tcontext_dense "                   \
    "context_ragged_values*context_ragged_value_types "                                            \
    "context_ragged_row_splits*context_ragged_split_types "                                        \
    "feature_list_sparse_indices*Nfeature_list_sparse "                                            \
    "feature_list_sparse_values*feature_list_sparse_types "                                        \
    "feature_list_sparse_shapes*Nfeature_list_sparse "                                             \
    "feature_list_dense_values*feature_list_dense_types " lengths                                  \
    "feature_list_ragged_values*feature_list_ragged_value_types "                                  \
    "feature_list_ragged_outer_splits*feature_list_ragged_split_types "                            \
    "feature_list_ragged_inner_splits*feature_list_ragged_split_types"
#define LENGTHS "feature_list_dense_lengths*Nfeature_list_dense "

#define SEQUENCE_OP(op, key_source, lengths)                                                       \
    {                                                                                              \
        .name = (op), .inputs = FIRST_KEY, .outputs = OUTPUTS(lengths), .flags = HR_OP_VARIADIC,   \
        .state_size = sizeof(sequence_state), .prepare = prepare_sequence, .run = run_sequence,    \
        .release = release_sequence, .data = &(const hr_key_source){key_source},                   \
    }

const hr_op_def hr_parse_sequence_example_ops[] = {
    SEQUENCE_OP("ParseSequenceExampleV2", HR_KEYS_IN_VECTORS, LENGTHS),
    SEQUENCE_OP("ParseSequenceExample", HR_KEYS_IN_ATTRIBUTES, LENGTHS),
    SEQUENCE_OP("ParseSingleSequenceExample", HR_KEYS_IN_SCALARS, ""),
    {0},
};
