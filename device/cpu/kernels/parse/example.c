/* ParseExampleV2 and its forerunners, which differ only in how they are asked for features. */
#include "device/cpu/kernels/parse/example_layout.h"
#include "device/cpu/kernels/parse/example_outputs.h"

/* The inputs are the records, perhaps their names, any keys, and the defaults. */
typedef struct {
    hr_example_form form;
    bool has_names;
    int rank; /* of the records, or HR_UNKNOWN_SIZE */
} example_op;

typedef struct {
    const hr_node *node;
    size_t first_key, first_default;
    hr_example_spec spec; /* has no table unless the keys are constant */
} example_state;

static hr_status prepare_example(hr_op_setup *setup) {
    const example_op *op = setup->op->data;
    example_state *state = setup->state;
    size_t key_count = hr_example_key_inputs(setup->node, &op->form);
    state->node = setup->node;
    state->first_key = 1 + op->has_names;
    state->first_default = state->first_key + key_count;
    HR_REQUIRE(setup->input_count ==
                   state->first_default + hr_attr_list(setup->node, op->form.dense_types)->n_type,
               "each feature needs a key, and each dense one a default");
    const hr_tensor *const *keys = setup->constants + state->first_key;
    if (hr_example_keys_are_known(keys, key_count))
        return hr_example_spec_init(&state->spec, setup->node, &op->form, keys, 0);
    return HR_OK;
}

static void release_example(void *state) {
    hr_example_spec_clear(&((example_state *)state)->spec);
}

static hr_status parse_with_spec(hr_op_call *call, const hr_example_spec *spec) {
    const example_op *op = call->op->data;
    const example_state *state = call->state;
    hr_example_batch batch = {.spec = spec, .defaults = call->inputs + state->first_default};
    if (op->rank != HR_UNKNOWN_SIZE)
        HR_TRY(hr_tensor_expect(call->inputs[0], "the records", HR_STRING, op->rank));
    HR_TRY(hr_example_set_records(&batch, call->inputs[0], op->has_names ? call->inputs[1] : NULL));
    HR_SCOPED(hr_example_room) room;
    room.many = NULL;
    HR_TRY(hr_example_open_columns(call, &batch, &room));
    HR_TRY(batch.scalar ? hr_example_parse_row(&batch, 0) : hr_example_parse_rows(&batch));
    return hr_example_write_columns(call, &batch);
}

static hr_status run_example(hr_op_call *call) {
    const example_op *op = call->op->data;
    const example_state *state = call->state;
    if (state->spec.table)
        return parse_with_spec(call, &state->spec);
    HR_SCOPED(hr_example_spec) spec = {0};
    HR_TRY(hr_example_spec_init(&spec, state->node, &op->form, call->inputs + state->first_key, 0));
    return parse_with_spec(call, &spec);
}

#define OUTPUTS(sparse_count)                                                                      \
    "sparse_indices*" sparse_count " sparse_values*sparse_types sparse_shapes*" sparse_count       \
    " dense_values*Tdense ragged_values*ragged_value_types ragged_row_splits*ragged_split_types"

#define EXAMPLE_OP(op, key_source, sparse, ragged, ...)                                            \
    {                                                                                              \
        .name = (op), .inputs = 1, .outputs = OUTPUTS(sparse), .flags = HR_OP_VARIADIC,            \
        .state_size = sizeof(example_state), .prepare = prepare_example, .run = run_example,       \
        .release = release_example,                                                                \
        .data = &(const example_op){{key_source, "", "Tdense", sparse, .has_ragged = (ragged)},    \
                                    __VA_ARGS__},                                                  \
    }

const hr_op_def hr_parse_example_ops[] = {
    EXAMPLE_OP("ParseExampleV2", HR_KEYS_IN_VECTORS, "num_sparse", true, .has_names = true,
               .rank = HR_UNKNOWN_SIZE),
    EXAMPLE_OP("ParseExample", HR_KEYS_IN_SCALARS, "Nsparse", false, .has_names = true, .rank = 1),
    EXAMPLE_OP("ParseSingleExample", HR_KEYS_IN_ATTRIBUTES, "num_sparse", false, .rank = 0),
    {0},
};
