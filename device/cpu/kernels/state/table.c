#include "device/cpu/kernels/state/table.h"

#include "common/base/macros.h"
#include "common/tensor/copy.h"
#include "device/cpu/kernels/state/resource.h"

static void destroy(hr_object *object) {
    hr_table *table = (hr_table *)object;
    hr_entries_clear(&table->entries);
    hr_tensors_clear(table->reserved_keys, HR_COUNT_OF(table->reserved_keys));
    pthread_rwlock_destroy(&table->lock);
    free(table);
}

const hr_object_type hr_table_object_type = {.name = "table", .destroy = destroy};

static bool same_key(const hr_table *table, const void *a, const void *b) {
    return hr_same_elements(a, b, table->entries.key_size, table->entries.string_keys);
}

static bool is_reserved(const hr_table *table, const void *key) {
    return table->type.kind == HR_TABLE_DENSE &&
           (same_key(table, key, hr_tensor_data(&table->reserved_keys[0])) ||
            same_key(table, key, hr_tensor_data(&table->reserved_keys[1])));
}

static hr_status reserve_keys(hr_table *table, const hr_tensor *const *keys) {
    for (size_t i = 0; i < HR_COUNT_OF(table->reserved_keys); i++) {
        HR_REQUIRE(keys[i]->dtype == table->type.key_dtype &&
                       hr_shape_equal(&keys[i]->shape, &table->type.key_shape),
                   "the empty key and the deleted key must have the dtype and shape of any other");
        HR_TRY(hr_resource_retain(table->entries.memory, keys[i], &table->reserved_keys[i]));
    }
    HR_REQUIRE(!same_key(table, hr_tensor_data(keys[0]), hr_tensor_data(keys[1])),
               "the empty key and the deleted key must differ");
    return HR_OK;
}

hr_status hr_table_new(hr_memory *memory, const hr_table_type *type,
                       const hr_tensor *const *reserved_keys, hr_table **out) {
    if (type->key_dtype != HR_STRING && !hr_dtype_is_integer(type->key_dtype))
        return hr_unsupported_dtype("keys", type->key_dtype);
    if (type->value_dtype == HR_INVALID_DTYPE || type->value_dtype == HR_RESOURCE)
        return hr_unsupported_dtype("values", type->value_dtype);
    int64_t key_length, value_length;
    HR_TRY_CTX(hr_shape_count(&type->key_shape, &key_length), "keys");
    HR_TRY_CTX(hr_shape_count(&type->value_shape, &value_length), "values");
    HR_REQUIRE(type->key_shape.rank <= 1 && type->value_shape.rank <= 1 && key_length > 0,
               "keys and values must be scalars or vectors, not of shapes %s and %s",
               hr_shape_text(&type->key_shape).chars, hr_shape_text(&type->value_shape).chars);

    hr_table *table;
    HR_TRY(HR_NEW(table));
    HR_AUTO(hr_object) *object = &table->object;
    hr_object_init(object, &hr_table_object_type);
    table->type = *type;
    pthread_rwlock_init(&table->lock, NULL);
    hr_entries_init(&table->entries, memory, type->key_dtype, (size_t)key_length, type->value_dtype,
                    (size_t)value_length);
    if (type->kind == HR_TABLE_DENSE)
        HR_TRY(reserve_keys(table, reserved_keys));
    *out = (hr_table *)HR_MOVE(object);
    return HR_OK;
}

hr_status hr_table_of(const hr_tensor *handle, hr_table **out) {
    hr_object *object;
    HR_TRY(hr_resource_of(handle, &hr_table_object_type, &object));
    *out = (hr_table *)object;
    return HR_OK;
}

/* A run of keys or of values. */
typedef struct {
    const char *data;
    size_t count, stride;
} rows;

static const char *row_at(rows run, size_t index) {
    return run.data + index * run.stride;
}

static rows rows_of_keys(const hr_table *table, const hr_tensor *keys) {
    const hr_shape *shape = &table->type.key_shape;
    int64_t count = shape->rank > 0 ? keys->count / shape->dims[0] : keys->count;
    return (rows){hr_tensor_data(keys), (size_t)count, table->entries.key_size};
}

static hr_status values_shape(const hr_table_type *type, const hr_tensor *keys, hr_shape *out) {
    HR_TRY(hr_tensor_expect(keys, "the keys", type->key_dtype, HR_UNKNOWN_SIZE));
    *out = keys->shape;
    if (type->key_shape.rank > 0)
        HR_REQUIRE(out->rank > 0 && out->dims[--out->rank] == type->key_shape.dims[0],
                   "the keys have shape %s, which does not end in %s",
                   hr_shape_text(&keys->shape).chars, hr_shape_text(&type->key_shape).chars);
    return type->value_shape.rank > 0 ? hr_shape_append(out, type->value_shape.dims[0]) : HR_OK;
}

hr_status hr_table_values_shape(const hr_table *table, const hr_tensor *keys, hr_shape *out) {
    return values_shape(&table->type, keys, out);
}

static hr_status check_pairs(const hr_table_type *type, const hr_tensor *keys,
                             const hr_tensor *values) {
    hr_shape shape;
    HR_TRY(values_shape(type, keys, &shape));
    HR_TRY(hr_tensor_expect(values, "the values", type->value_dtype, HR_UNKNOWN_SIZE));
    HR_REQUIRE(hr_shape_equal(&values->shape, &shape), "the values must have shape %s, not %s",
               hr_shape_text(&shape).chars, hr_shape_text(&values->shape).chars);
    return HR_OK;
}

static hr_status check_not_reserved(const hr_table *table, rows keys) {
    for (size_t i = 0; table->type.kind == HR_TABLE_DENSE && i < keys.count; i++)
        HR_REQUIRE(!is_reserved(table, row_at(keys, i)),
                   "the table's empty key and deleted key cannot be used as keys");
    return HR_OK;
}

static hr_status check_mutable(const hr_table *table) {
    if (table->type.kind == HR_TABLE_STATIC)
        return hr_error(HR_UNIMPLEMENTED, "a static table cannot be changed");
    return HR_OK;
}

/* A dense table is imported and exported as matrices, even if it holds scalars. */
static hr_table_type stored_type(const hr_table *table) {
    hr_table_type type = table->type;
    if (type.kind == HR_TABLE_DENSE && type.key_shape.rank == 0)
        type.key_shape = *HR_SHAPE(1);
    if (type.kind == HR_TABLE_DENSE && type.value_shape.rank == 0)
        type.value_shape = *HR_SHAPE(1);
    return type;
}

static bool is_frozen(const hr_table *table) {
    return atomic_load_explicit(&table->frozen, memory_order_acquire);
}

static hr_status look_up(const hr_entries *entries, rows keys, rows fallbacks, hr_tensor *values) {
    char *value = hr_tensor_mutable(values);
    hr_block *keeper = hr_dtype_is_reference(values->dtype) ? hr_block_cast(values->owner) : NULL;
    for (size_t i = 0; i < keys.count; i++, value += entries->value_size) {
        char *entry = hr_entries_find(entries, row_at(keys, i));
        hr_copy_run(value, entry ? entry + entries->value_offset : row_at(fallbacks, i),
                    entries->value_size);
        if (keeper && entry)
            HR_TRY(hr_block_keep(keeper, *hr_entry_owner(entries, entry)));
    }
    return HR_OK;
}

hr_status hr_table_find(hr_table *table, const hr_tensor *keys, const hr_tensor *fallback,
                        hr_tensor *values) {
    HR_TRY(hr_tensor_expect(fallback, "the default", table->type.value_dtype, HR_UNKNOWN_SIZE));
    bool is_single = hr_shape_equal(&fallback->shape, &table->type.value_shape);
    HR_REQUIRE(is_single || hr_shape_equal(&fallback->shape, &values->shape),
               "the default must have shape %s or %s, not %s",
               hr_shape_text(&table->type.value_shape).chars, hr_shape_text(&values->shape).chars,
               hr_shape_text(&fallback->shape).chars);
    HR_TRY(hr_tensor_keep(values, fallback));
    /* As in TensorFlow, only a plain mutable table goes past the first default. */
    bool each_has_one = !is_single && table->type.kind == HR_TABLE_MUTABLE;
    rows wanted = rows_of_keys(table, keys);
    rows fallbacks = {hr_tensor_data(fallback), wanted.count,
                      each_has_one ? table->entries.value_size : 0};
    if (is_frozen(table))
        return look_up(&table->entries, wanted, fallbacks, values);
    if (table->type.kind == HR_TABLE_STATIC)
        return hr_error(HR_FAILED_PRECONDITION, "the table is not initialised");
    HR_TRY(check_not_reserved(table, wanted));
    pthread_rwlock_rdlock(&table->lock);
    hr_status status = look_up(&table->entries, wanted, fallbacks, values);
    pthread_rwlock_unlock(&table->lock);
    return status;
}

/* Pairs on their way into a table, with one owner for all their strings. */
typedef struct {
    hr_tensor keys, values;
    hr_block *owner;
} batch;

static void batch_clear(batch *pairs) {
    hr_tensor_clear(&pairs->keys);
    hr_tensor_clear(&pairs->values);
    hr_block_unref(pairs->owner);
}

static hr_status add_to_batch(batch *pairs, hr_memory *memory, const hr_tensor *tensor,
                              hr_tensor *out) {
    if (!hr_dtype_is_reference(tensor->dtype)) {
        *out = hr_tensor_share(tensor);
        return HR_OK;
    }
    HR_TRY(hr_resource_retain(memory, tensor, out));
    if (!pairs->owner)
        HR_TRY(hr_block_new(memory, 0, &pairs->owner));
    return hr_block_keep(pairs->owner, out->owner);
}

static bool has_value(const hr_table *table, const char *entry, const void *value) {
    return hr_same_elements(entry + table->entries.value_offset, value, table->entries.value_size,
                            table->type.value_dtype == HR_STRING);
}

/* Leaves out reserved keys, which stand for free buckets in what TensorFlow exports. */
static hr_status put_all(hr_table *table, const hr_tensor *keys, const hr_tensor *values) {
    hr_entries *entries = &table->entries;
    HR_SCOPED(batch) pairs = {0};
    HR_TRY(add_to_batch(&pairs, entries->memory, keys, &pairs.keys));
    HR_TRY(add_to_batch(&pairs, entries->memory, values, &pairs.values));
    rows key_rows = rows_of_keys(table, &pairs.keys);
    rows value_rows = {hr_tensor_data(&pairs.values), key_rows.count, entries->value_size};
    HR_TRY(hr_entries_reserve(entries, key_rows.count));
    for (size_t i = 0; i < key_rows.count; i++) {
        const char *key = row_at(key_rows, i), *value = row_at(value_rows, i);
        const char *old = table->type.kind == HR_TABLE_STATIC ? hr_entries_find(entries, key) : 0;
        if (old && !has_value(table, old, value))
            return hr_error(HR_FAILED_PRECONDITION,
                            "key number %zu has come before, with a different value", i);
        if (!is_reserved(table, key))
            hr_entries_put(entries, key, value, (hr_object *)pairs.owner);
    }
    return HR_OK;
}

static hr_status replace_contents(hr_table *table, const hr_tensor *keys, const hr_tensor *values) {
    if (is_frozen(table) && (size_t)keys->count != table->entries.count)
        return hr_error(HR_FAILED_PRECONDITION,
                        "the table is already initialised, with other data");
    if (is_frozen(table))
        return HR_OK;
    hr_entries_clear(&table->entries);
    hr_status status = put_all(table, keys, values);
    if (status)
        hr_entries_clear(&table->entries);
    else if (table->type.kind == HR_TABLE_STATIC)
        atomic_store_explicit(&table->frozen, true, memory_order_release);
    return status;
}

hr_status hr_table_import(hr_table *table, const hr_tensor *keys, const hr_tensor *values) {
    hr_table_type type = stored_type(table);
    HR_TRY(check_pairs(&type, keys, values));
    pthread_rwlock_wrlock(&table->lock);
    hr_status status = replace_contents(table, keys, values);
    pthread_rwlock_unlock(&table->lock);
    return status;
}

hr_status hr_table_insert(hr_table *table, const hr_tensor *keys, const hr_tensor *values) {
    HR_TRY(check_pairs(&table->type, keys, values));
    HR_TRY(check_mutable(table));
    HR_TRY(check_not_reserved(table, rows_of_keys(table, keys)));
    pthread_rwlock_wrlock(&table->lock);
    hr_status status = put_all(table, keys, values);
    pthread_rwlock_unlock(&table->lock);
    return status;
}

hr_status hr_table_remove(hr_table *table, const hr_tensor *keys) {
    hr_shape unused;
    HR_TRY(values_shape(&table->type, keys, &unused));
    HR_TRY(check_mutable(table));
    rows unwanted = rows_of_keys(table, keys);
    HR_TRY(check_not_reserved(table, unwanted));
    pthread_rwlock_wrlock(&table->lock);
    for (size_t i = 0; i < unwanted.count; i++)
        hr_entries_remove(&table->entries, row_at(unwanted, i));
    pthread_rwlock_unlock(&table->lock);
    return HR_OK;
}

int64_t hr_table_size(hr_table *table) {
    if (is_frozen(table))
        return (int64_t)table->entries.count;
    pthread_rwlock_rdlock(&table->lock);
    int64_t size = (int64_t)table->entries.count;
    pthread_rwlock_unlock(&table->lock);
    return size;
}

/* The keys or the values, which lie at `offset` in each entry. */
static hr_status export_column(const hr_entries *entries, hr_dtype dtype, hr_shape shape,
                               size_t offset, hr_tensor *out) {
    size_t size = (size_t)hr_shape_product(&shape, 0, shape.rank) * hr_dtype_size(dtype);
    HR_TRY(hr_shape_insert(&shape, 0, (int64_t)entries->count));
    HR_TRY(hr_tensor_new(entries->memory, dtype, &shape, out));
    for (size_t i = 0; size > 0 && i < entries->count; i++) {
        char *entry = hr_entry_at(entries, i);
        hr_copy_run((char *)hr_tensor_mutable(out) + i * size, entry + offset, size);
        if (hr_dtype_is_reference(dtype))
            HR_TRY(hr_block_keep(hr_block_cast(out->owner), *hr_entry_owner(entries, entry)));
    }
    return HR_OK;
}

hr_status hr_table_export(hr_table *table, hr_tensor *keys, hr_tensor *values) {
    if (table->type.kind == HR_TABLE_STATIC && !is_frozen(table))
        return hr_error(HR_ABORTED, "the table is not initialised");
    hr_table_type type = stored_type(table);
    const hr_entries *entries = &table->entries;
    pthread_rwlock_rdlock(&table->lock);
    hr_status status = export_column(entries, type.key_dtype, type.key_shape, 0, keys);
    if (!status)
        status = export_column(entries, type.value_dtype, type.value_shape, entries->value_offset,
                               values);
    pthread_rwlock_unlock(&table->lock);
    return status;
}
