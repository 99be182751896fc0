#include "device/cpu/kernels/state/resource.h"
#include "device/cpu/kernels/state/table.h"

typedef struct {
    hr_table_kind kind;
    bool anonymous; /* each run makes a new table */
} table_form;

typedef struct {
    const hr_node *node;
    hr_table_type type;
    hr_string shared_name;      /* empty if the table is this node's alone */
    _Atomic(hr_object *) table; /* from the first run on, since a dense one needs its inputs */
} table_source;

static hr_status prepare_source(hr_op_setup *setup) {
    table_source *self = setup->state;
    const hr_node *node = self->node = setup->node;
    self->type =
        (hr_table_type){.kind = ((const table_form *)setup->op->data)->kind,
                        .key_dtype = hr_attr_dtype(node, "key_dtype", HR_INVALID_DTYPE),
                        .value_dtype = hr_attr_dtype(node, "value_dtype", HR_INVALID_DTYPE)};
    self->shared_name = hr_attr_string(node, "shared_name", "");
    if (self->shared_name.size == 0 && hr_attr_bool(node, "use_node_name_sharing", false))
        self->shared_name = hr_string_of(node->name);
    if (hr_attr(node, "value_shape"))
        return hr_attr_shape(node, "value_shape", &self->type.value_shape);
    return HR_OK;
}

static void release_source(void *state) {
    hr_object_unref(((table_source *)state)->table);
}

static hr_status make_table(const hr_op_call *call, hr_object **out) {
    hr_table_type type = ((const table_source *)call->state)->type;
    if (type.kind == HR_TABLE_DENSE)
        type.key_shape = call->inputs[0]->shape;
    hr_table *table;
    HR_TRY(hr_table_new(call->context->memory, &type, call->inputs, &table));
    *out = &table->object;
    return HR_OK;
}

static hr_status settle_on_table(const hr_op_call *call) {
    table_source *self = call->state;
    HR_AUTO(hr_object) *table = NULL;
    HR_TRY(make_table(call, &table));
    if (self->shared_name.size > 0)
        HR_TRY(hr_resource_share(self->node, self->shared_name, &table));
    const hr_table_type *type = &((hr_table *)table)->type;
    HR_REQUIRE(type->key_dtype == self->type.key_dtype &&
                   type->value_dtype == self->type.value_dtype,
               "the table '%.*s' already maps %s to %s", HR_STRING_ARGS(self->shared_name),
               hr_dtype_name(type->key_dtype), hr_dtype_name(type->value_dtype));
    hr_object *none = NULL;
    if (atomic_compare_exchange_strong(&self->table, &none, table))
        table = NULL;
    return HR_OK;
}

static hr_status run_source(hr_op_call *call) {
    table_source *self = call->state;
    HR_AUTO(hr_object) *fresh = NULL;
    if (((const table_form *)call->op->data)->anonymous)
        HR_TRY(make_table(call, &fresh));
    else if (!self->table)
        HR_TRY(settle_on_table(call));
    call->outputs[0] = hr_tensor_of_object(HR_RESOURCE, fresh ? fresh : self->table);
    return HR_OK;
}

static hr_status run_find(hr_op_call *call) {
    hr_table *table;
    hr_shape shape;
    HR_TRY(hr_table_of(call->inputs[0], &table));
    HR_TRY(hr_table_values_shape(table, call->inputs[1], &shape));
    HR_TRY(hr_op_allocate(call, 0, table->type.value_dtype, &shape));
    return hr_table_find(table, call->inputs[1], call->inputs[2], &call->outputs[0]);
}

static hr_status run_import(hr_op_call *call) {
    hr_table *table;
    HR_TRY(hr_table_of(call->inputs[0], &table));
    return hr_table_import(table, call->inputs[1], call->inputs[2]);
}

static hr_status run_initialize(hr_op_call *call) {
    hr_table *table;
    HR_TRY(hr_table_of(call->inputs[0], &table));
    HR_REQUIRE(table->type.kind == HR_TABLE_STATIC, "only a static table can be initialised");
    HR_TRY(hr_tensor_expect(call->inputs[1], "the keys", table->type.key_dtype, 1));
    return hr_table_import(table, call->inputs[1], call->inputs[2]);
}

static hr_status run_insert(hr_op_call *call) {
    hr_table *table;
    HR_TRY(hr_table_of(call->inputs[0], &table));
    return hr_table_insert(table, call->inputs[1], call->inputs[2]);
}

static hr_status run_remove(hr_op_call *call) {
    hr_table *table;
    HR_TRY(hr_table_of(call->inputs[0], &table));
    return hr_table_remove(table, call->inputs[1]);
}

static hr_status run_size(hr_op_call *call) {
    hr_table *table;
    HR_TRY(hr_table_of(call->inputs[0], &table));
    call->outputs[0] = hr_tensor_of_int64(hr_table_size(table));
    return HR_OK;
}

static hr_status run_export(hr_op_call *call) {
    hr_table *table;
    HR_TRY(hr_table_of(call->inputs[0], &table));
    return hr_table_export(table, &call->outputs[0], &call->outputs[1]);
}

#define SOURCE(op, kind, anonymous)                                                                \
    {                                                                                              \
        .name = (op), .inputs = (kind) == HR_TABLE_DENSE ? 2 : 0, .flags = HR_OP_STATEFUL,         \
        .state_size = sizeof(table_source), .prepare = prepare_source, .run = run_source,          \
        .release = release_source, .data = &(const table_form){kind, anonymous},                   \
    }

enum {
    WRITES = HR_OP_STATEFUL | HR_OP_ORDER_SENSITIVE
};

const hr_op_def hr_table_ops[] = {
    SOURCE("HashTableV2", HR_TABLE_STATIC, false),
    SOURCE("MutableHashTableV2", HR_TABLE_MUTABLE, false),
    SOURCE("MutableHashTableOfTensorsV2", HR_TABLE_MUTABLE, false),
    SOURCE("MutableDenseHashTableV2", HR_TABLE_DENSE, false),
    SOURCE("AnonymousHashTable", HR_TABLE_STATIC, true),
    SOURCE("AnonymousMutableHashTable", HR_TABLE_MUTABLE, true),
    SOURCE("AnonymousMutableHashTableOfTensors", HR_TABLE_MUTABLE, true),
    SOURCE("AnonymousMutableDenseHashTable", HR_TABLE_DENSE, true),
    {.name = "LookupTableFindV2", .inputs = 3, .flags = HR_OP_STATEFUL, .run = run_find},
    {.name = "LookupTableSizeV2", .inputs = 1, .flags = HR_OP_STATEFUL, .run = run_size},
    {.name = "LookupTableExportV2",
     .inputs = 1,
     .outputs = "keys values",
     .flags = HR_OP_STATEFUL,
     .run = run_export},
    {.name = "InitializeTableV2",
     .inputs = 3,
     .outputs = "",
     .flags = HR_OP_STATEFUL,
     .run = run_initialize},
    {.name = "LookupTableImportV2", .inputs = 3, .outputs = "", .flags = WRITES, .run = run_import},
    {.name = "LookupTableInsertV2", .inputs = 3, .outputs = "", .flags = WRITES, .run = run_insert},
    {.name = "LookupTableRemoveV2", .inputs = 2, .outputs = "", .flags = WRITES, .run = run_remove},
    {0},
};
