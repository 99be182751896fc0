/* Ops that tell which items are equal. An item is a slice along one axis. */
#include "common/base/quick_hash.h"
#include "device/cpu/kernels/search/keys.h"

/* Items as strings or order keys, in the shape [outer, count, inner]. */
typedef struct {
    hr_tensor values;
    int64_t outer, count, inner;
    bool floats;
} item_list;

static void item_list_clear(item_list *items) {
    hr_tensor_clear(&items->values);
}

static hr_status open_items(const hr_op_call *call, const hr_tensor *input, int axis,
                            item_list *out) {
    out->outer = hr_shape_product(&input->shape, 0, axis);
    out->count = input->shape.dims[axis];
    out->inner = hr_shape_product(&input->shape, axis + 1, input->shape.rank);
    out->floats = hr_dtype_is_among(input->dtype, HR_FLOATS);
    if (input->count == 0)
        out->outer = 0;
    if (input->dtype != HR_STRING)
        return hr_order_keys(call, input, &out->values);
    out->values = hr_tensor_share(input);
    return HR_OK;
}

static inline const void *row_of(const item_list *items, int64_t item, int64_t row) {
    return hr_element_at(&items->values, (row * items->count + item) * items->inner);
}

/* False for an item with a NaN, which equals nothing. */
static bool hash_item(const item_list *items, int64_t item, uint64_t *out) {
    uint64_t hash = 0;
    for (int64_t row = 0; row < items->outer; row++) {
        const hr_string *strings = row_of(items, item, row);
        const uint64_t *keys = row_of(items, item, row);
        for (int64_t i = 0; i < items->inner; i++) {
            if (items->floats && keys[i] == HR_NAN_KEY)
                return false;
            hash = items->values.dtype == HR_STRING ? hr_quick_hash(strings[i], hash)
                                                    : hr_quick_hash_word(keys[i], hash);
        }
    }
    *out = hash;
    return true;
}

static bool items_equal(const item_list *a, int64_t a_item, const item_list *b, int64_t b_item) {
    for (int64_t row = 0; row < a->outer; row++) {
        const void *x = row_of(a, a_item, row), *y = row_of(b, b_item, row);
        for (int64_t i = 0; i < a->inner; i++)
            if (a->values.dtype == HR_STRING
                    ? !hr_string_equal(((const hr_string *)x)[i], ((const hr_string *)y)[i])
                    : ((const uint64_t *)x)[i] != ((const uint64_t *)y)[i])
                return false;
    }
    return true;
}

#define VACANT (-1)

/* A hash table of indices into a list of `count` items. It is never more than half full. */
static hr_status new_table(const hr_op_call *call, int64_t count, hr_tensor *out) {
    int64_t slots = INT64_C(4) << (63 - __builtin_clzll((uint64_t)count | 1));
    HR_TRY(hr_op_scratch(call, HR_INT64, HR_SHAPE(slots), out));
    hr_fill(hr_tensor_mutable(out), &(int64_t){VACANT}, sizeof(int64_t), slots);
    return HR_OK;
}

/* The slot of the item in `known` that equals this one, or else a vacant one. NULL for a NaN. */
static int64_t *find_slot(hr_tensor *table, const item_list *known, const item_list *items,
                          int64_t item) {
    uint64_t hash, mask = (uint64_t)table->count - 1;
    if (!hash_item(items, item, &hash))
        return NULL;
    int64_t *slots = hr_tensor_mutable(table);
    while (slots[hash & mask] != VACANT && !items_equal(known, slots[hash & mask], items, item))
        hash++;
    return &slots[hash & mask];
}

/* Sets output 0 to the items of input 0 that the first `count` entries of `picks` name. */
static hr_status output_picks(hr_op_call *call, const item_list *items, int axis,
                              const int64_t *picks, int64_t count) {
    const hr_tensor *input = call->inputs[0];
    hr_shape shape = input->shape;
    shape.dims[axis] = count;
    HR_TRY(hr_op_allocate(call, 0, input->dtype, &shape));
    char *to = hr_tensor_mutable(&call->outputs[0]);
    size_t run = (size_t)items->inner * hr_dtype_size(input->dtype);
    for (int64_t row = 0; row < items->outer; row++)
        for (int64_t i = 0; i < count; i++, to += run)
            hr_copy_run(to, hr_element_at(input, (row * items->count + picks[i]) * items->inner),
                        run);
    return hr_tensor_keep(&call->outputs[0], input);
}

static hr_status get_unique_axis(const hr_op_call *call, int *axis) {
    const hr_tensor *input = call->inputs[0],
                    *axes = call->input_count > 1 ? call->inputs[1] : NULL;
    if (axes)
        HR_TRY(hr_expect_integers(axes, "axis", 1));
    *axis = 0;
    if (!axes || axes->count == 0)
        return hr_tensor_expect(input, "x", input->dtype, 1);
    HR_TRY(hr_expect_integer_list(axes, "axis", 1));
    return hr_resolve_axis(hr_index_at(axes, 0), input->shape.rank, axis);
}

static hr_status output_counts(hr_op_call *call, int64_t distinct) {
    const hr_tensor *ids = &call->outputs[1];
    hr_tensor *counts = &call->outputs[2];
    HR_TRY(hr_op_allocate(call, 2, ids->dtype, HR_SHAPE(distinct)));
    memset(hr_tensor_mutable(counts), 0, hr_tensor_bytes(counts));
    for (int64_t i = 0; i < ids->count; i++)
        hr_set_index(counts, hr_index_at(ids, i), hr_index_at(counts, hr_index_at(ids, i)) + 1);
    return HR_OK;
}

static hr_status run_unique(hr_op_call *call) {
    hr_dtype index_dtype = *(const hr_dtype *)call->state;
    int axis;
    HR_TRY(get_unique_axis(call, &axis));
    HR_SCOPED(item_list) items = {0};
    HR_SCOPED(hr_tensor) table = {0};
    HR_SCOPED(hr_tensor) picks = {0};
    HR_TRY(open_items(call, call->inputs[0], axis, &items));
    HR_TRY(hr_check_index_fits(index_dtype, items.count));
    HR_TRY(new_table(call, items.count, &table));
    HR_TRY(hr_op_scratch(call, HR_INT64, HR_SHAPE(items.count), &picks));
    HR_TRY(hr_op_allocate(call, 1, index_dtype, &picks.shape));
    hr_tensor *ids = &call->outputs[1];
    int64_t *firsts = hr_tensor_mutable(&picks), distinct = 0;
    for (int64_t i = 0; i < items.count; i++) {
        int64_t *slot = find_slot(&table, &items, &items, i);
        if (slot && *slot != VACANT) {
            hr_set_index(ids, i, hr_index_at(ids, *slot));
            continue;
        }
        if (slot)
            *slot = i;
        hr_set_index(ids, i, distinct);
        firsts[distinct++] = i;
    }
    HR_TRY(output_picks(call, &items, axis, firsts, distinct));
    return call->output_count > 2 ? output_counts(call, distinct) : HR_OK;
}

static hr_status run_list_diff(hr_op_call *call) {
    hr_dtype dtype = call->inputs[0]->dtype, index_dtype = *(const hr_dtype *)call->state;
    HR_TRY(hr_tensor_expect(call->inputs[0], "x", dtype, 1));
    HR_TRY(hr_tensor_expect(call->inputs[1], "y", dtype, 1));
    HR_SCOPED(item_list) x = {0};
    HR_SCOPED(item_list) y = {0};
    HR_SCOPED(hr_tensor) table = {0};
    HR_SCOPED(hr_tensor) picks = {0};
    HR_TRY(open_items(call, call->inputs[0], 0, &x));
    HR_TRY(open_items(call, call->inputs[1], 0, &y));
    HR_TRY(hr_check_index_fits(index_dtype, x.count));
    HR_TRY(new_table(call, y.count, &table));
    HR_TRY(hr_op_scratch(call, HR_INT64, HR_SHAPE(x.count), &picks));
    for (int64_t i = 0; i < y.count; i++) {
        int64_t *slot = find_slot(&table, &y, &y, i);
        if (slot)
            *slot = i;
    }
    int64_t *kept = hr_tensor_mutable(&picks), count = 0;
    for (int64_t i = 0; i < x.count; i++) {
        const int64_t *slot = find_slot(&table, &y, &x, i);
        if (!slot || *slot == VACANT)
            kept[count++] = i;
    }
    HR_TRY(hr_op_allocate(call, 1, index_dtype, HR_SHAPE(count)));
    for (int64_t i = 0; i < count; i++)
        hr_set_index(&call->outputs[1], i, kept[i]);
    return output_picks(call, &x, 0, kept, count);
}

static hr_status prepare_out_idx(hr_op_setup *setup) {
    return hr_attr_index_dtype(setup->node, "out_idx", HR_INT32, setup->state);
}

#define ROW(op_name, input_count, output_names, kernel)                                            \
    {                                                                                              \
        .name = (op_name), .inputs = (input_count), .outputs = (output_names),                     \
        .state_size = sizeof(hr_dtype), .prepare = prepare_out_idx, .run = (kernel)                \
    }

const hr_op_def hr_search_unique_ops[] = {
    ROW("ListDiff", 2, "out idx", run_list_diff),
    ROW("Unique", 1, "y idx", run_unique),
    ROW("UniqueV2", 2, "y idx", run_unique),
    ROW("UniqueWithCounts", 1, "y idx count", run_unique),
    ROW("UniqueWithCountsV2", 2, "y idx count", run_unique),
    {0},
};
