/* A lookup table. Any number of threads may use one at once, and a static one is read without a
 * lock. Tensors of keys have any leading dimensions, followed by the shape of a key; their values
 * have the same, followed by the shape of a value. */
#pragma once

#include "device/cpu/kernels/state/entries.h"

typedef enum {
    HR_TABLE_STATIC, /* is filled once */
    HR_TABLE_MUTABLE,
    HR_TABLE_DENSE, /* is mutable, may have vectors as keys, and has two that it refuses */
} hr_table_kind;

typedef struct {
    hr_table_kind kind;
    hr_dtype key_dtype, value_dtype;
    hr_shape key_shape, value_shape;
} hr_table_type;

typedef struct {
    hr_object object;
    hr_table_type type;
    hr_tensor reserved_keys[2]; /* of a dense table */
    pthread_rwlock_t lock;
    atomic_bool frozen; /* a static table has been filled */
    hr_entries entries;
} hr_table;

extern const hr_object_type hr_table_object_type;

/* Only a dense table reads `reserved_keys`: TensorFlow's empty key and its deleted key. */
HR_MUST_USE hr_status hr_table_new(hr_memory *memory, const hr_table_type *type,
                                   const hr_tensor *const *reserved_keys, hr_table **out);

/* Borrows the table behind a handle. */
HR_MUST_USE hr_status hr_table_of(const hr_tensor *handle, hr_table **out);

/* Checks the keys, and gives the shape of their values. */
HR_MUST_USE hr_status hr_table_values_shape(const hr_table *table, const hr_tensor *keys,
                                            hr_shape *out);

/* Writes a new tensor of that shape. The fallback is one value, or one for each key. */
HR_MUST_USE hr_status hr_table_find(hr_table *table, const hr_tensor *keys,
                                    const hr_tensor *fallback, hr_tensor *values);

/* Replaces the contents. As in TensorFlow, a static table that is full only checks the count. */
HR_MUST_USE hr_status hr_table_import(hr_table *table, const hr_tensor *keys,
                                      const hr_tensor *values);

HR_MUST_USE hr_status hr_table_insert(hr_table *table, const hr_tensor *keys,
                                      const hr_tensor *values);
HR_MUST_USE hr_status hr_table_remove(hr_table *table, const hr_tensor *keys);
int64_t hr_table_size(hr_table *table);

/* What hr_table_import takes, in no particular order. On failure the caller clears both. */
HR_MUST_USE hr_status hr_table_export(hr_table *table, hr_tensor *keys, hr_tensor *values);
