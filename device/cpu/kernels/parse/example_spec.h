/* The features that a parsing node asks for, and the table that finds them by key. */
#pragma once

#include "common/base/unaligned.h"
#include "common/graph/attr.h"
#include "device/cpu/kernels/parse/short_entry.h"

typedef enum {
    HR_FEATURE_FIXED,
    HR_FEATURE_PADDED,
    HR_FEATURE_SPARSE,
    HR_FEATURE_RAGGED,
} hr_feature_kind;

/* The two ends of a key. With its size, they are all of a key of up to 16 bytes. */
typedef struct {
    uint64_t head, tail;
} hr_key_ends;

typedef struct {
    hr_string key;
    hr_key_ends ends;
    size_t index; /* among the features; the dense ones come first */
    hr_feature_kind kind;
    hr_dtype dtype, splits_dtype;
    size_t output;  /* of the values */
    int64_t stride; /* the number of elements in `shape` */
    hr_shape shape; /* of a dense feature, without the dimension that is padded */
} hr_feature;

typedef struct {
    hr_feature *features;
    size_t count, dense_count, sparse_count, ragged_count;
    size_t fixed_count;
    const hr_feature **table; /* open addressing; at most a quarter full */
    unsigned table_bits;
    hr_varint_kernels varints;
    hr_short_take_fn *take_short;
} hr_example_spec;

typedef enum {
    HR_KEYS_IN_VECTORS, /* three inputs: the sparse, dense and ragged keys */
    HR_KEYS_IN_SCALARS, /* an input for each sparse key, and then for each dense one */
    HR_KEYS_IN_ATTRIBUTES,
} hr_key_source;

/* How an op asks for one set of features. Attributes have the names of ParseExampleV2's, after the
 * prefix, but for these two. */
typedef struct {
    hr_key_source keys;
    const char *prefix, *dense_types, *sparse_count;
    bool has_ragged;
    bool has_lengths; /* an output for each dense feature follows those of their values */
} hr_example_form;

/* How many of the node's inputs are keys. */
size_t hr_example_key_inputs(const hr_node *node, const hr_example_form *form);

/* `keys` are those inputs, which must outlive the spec. The features' outputs begin at
 * `first_output`. The spec starts zeroed, and is to be cleared after a failure too. */
HR_MUST_USE hr_status hr_example_spec_init(hr_example_spec *spec, const hr_node *node,
                                           const hr_example_form *form,
                                           const hr_tensor *const *keys, size_t first_output);
void hr_example_spec_clear(hr_example_spec *spec);

static inline hr_key_ends hr_key_ends_of(hr_string key) {
    if (key.size >= 8)
        return (hr_key_ends){hr_load64(key.data), hr_load64(key.data + key.size - 8)};
    if (key.size >= 4)
        return (hr_key_ends){hr_load32(key.data), hr_load32(key.data + key.size - 4)};
    hr_key_ends ends = {0};
    for (size_t i = 0; i < key.size; i++)
        ends.head = ends.head << 8 | (uint8_t)key.data[i];
    return ends;
}

/* Where the feature with this key is, or else where it belongs. */
static inline size_t hr_example_spec_probe(const hr_example_spec *spec, hr_string key) {
    const uint64_t odd = 0x9e3779b97f4a7c15;
    hr_key_ends ends = hr_key_ends_of(key);
    uint64_t hash = (ends.head + key.size) * odd;
    for (size_t offset = 8; offset + 8 < key.size; offset += 8)
        hash = (hash ^ hash >> 32 ^ hr_load64(key.data + offset)) * odd;
    hash = (hash ^ hash >> 32 ^ __builtin_bswap64(ends.tail)) * odd;
    size_t mask = ((size_t)1 << spec->table_bits) - 1;
    for (size_t at = hash >> (64 - spec->table_bits);; at = (at + 1) & mask) {
        const hr_feature *feature = spec->table[at];
        if (!feature || (feature->ends.head == ends.head && feature->ends.tail == ends.tail &&
                         feature->key.size == key.size &&
                         (key.size <= sizeof ends || hr_string_equal(feature->key, key))))
            return at;
    }
}

/* NULL if the node does not ask for it. */
static inline const hr_feature *hr_example_spec_find(const hr_example_spec *spec, hr_string key) {
    return spec->table[hr_example_spec_probe(spec, key)];
}

/* Whether the first `count` of a node's constant inputs are all known. */
static inline bool hr_example_keys_are_known(const hr_tensor *const *constants, size_t count) {
    while (count > 0 && constants[count - 1])
        count--;
    return count == 0;
}
