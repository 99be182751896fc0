#include "device/cpu/kernels/parse/example_spec.h"

#include <stdio.h>

#include "common/base/alloc.h"
#include "common/tensor/decode.h"
#include "common/wire/message.h"

typedef struct {
    const hr_node *node;
    const hr_example_form *form;
    const hr_tensor *const *keys;
} request;

static const Tf__AttrValue__ListValue *list_of(const request *asked, const char *name) {
    char prefixed[64];
    snprintf(prefixed, sizeof prefixed, "%s%s", asked->form->prefix, name);
    return hr_attr_list(asked->node, prefixed);
}

size_t hr_example_key_inputs(const hr_node *node, const hr_example_form *form) {
    if (form->keys != HR_KEYS_IN_SCALARS)
        return form->keys == HR_KEYS_IN_VECTORS ? 3 : 0;
    return list_of(&(request){node, form, NULL}, "sparse_types")->n_type +
           hr_attr_list(node, form->dense_types)->n_type;
}

/* Key `index` of the `count` that features of this kind must have. */
static hr_status find_key(const hr_example_spec *spec, const request *asked, hr_feature_kind kind,
                          size_t index, size_t count, hr_string *key) {
    static const char *const attributes[] = {"sparse_keys", "dense_keys", "ragged_keys"};
    size_t group = kind == HR_FEATURE_SPARSE ? 0 : kind == HR_FEATURE_FIXED ? 1 : 2;
    if (asked->form->keys == HR_KEYS_IN_SCALARS)
        return hr_tensor_get_string(asked->keys[group * spec->sparse_count + index], "a key", key);
    if (asked->form->keys == HR_KEYS_IN_ATTRIBUTES) {
        const Tf__AttrValue__ListValue *keys = list_of(asked, attributes[group]);
        HR_REQUIRE(keys->n_s == count, "there are %zu keys for %zu types", keys->n_s, count);
        *key = hr_string_of_bytes(keys->s[index]);
        return HR_OK;
    }
    const hr_tensor *keys = asked->keys[group];
    HR_TRY(hr_tensor_expect(keys, "the keys", HR_STRING, HR_UNKNOWN_SIZE));
    HR_REQUIRE((size_t)keys->count == count, "there are %jd keys for %zu types", keys->count,
               count);
    *key = ((const hr_string *)hr_tensor_data(keys))[index];
    return HR_OK;
}

/* Appends a feature for each type. Their values are the outputs from `first_output` on. */
static hr_status add_features(hr_example_spec *spec, const request *asked, hr_feature_kind kind,
                              const Tf__AttrValue__ListValue *types, size_t first_output) {
    for (size_t i = 0; i < types->n_type; i++) {
        hr_string key = {0};
        HR_TRY(find_key(spec, asked, kind, i, types->n_type, &key));
        hr_dtype dtype = hr_dtype_from_number(types->type[i]);
        HR_REQUIRE(dtype == HR_INT64 || dtype == HR_FLOAT32 || dtype == HR_STRING,
                   "feature '%.*s' cannot be %s", HR_STRING_ARGS(key), hr_dtype_name(dtype));
        size_t at = hr_example_spec_probe(spec, key);
        HR_REQUIRE(!spec->table[at], "feature '%.*s' is asked for twice", HR_STRING_ARGS(key));
        spec->features[spec->count] = (hr_feature){.key = key,
                                                   .ends = hr_key_ends_of(key),
                                                   .index = spec->count,
                                                   .kind = kind,
                                                   .dtype = dtype,
                                                   .output = first_output + i,
                                                   .stride = 1};
        spec->table[at] = &spec->features[spec->count++];
    }
    return HR_OK;
}

static hr_status set_dense_shapes(hr_example_spec *spec, const Tf__AttrValue__ListValue *shapes) {
    HR_REQUIRE(shapes->n_shape == spec->dense_count, "there are %zu shapes for %zu dense features",
               shapes->n_shape, spec->dense_count);
    for (size_t i = 0; i < spec->dense_count; i++) {
        hr_feature *feature = &spec->features[i];
        HR_TRY(hr_shape_from_proto(shapes->shape[i], &feature->shape));
        if (feature->shape.rank > 0 && feature->shape.dims[0] == HR_UNKNOWN_SIZE) {
            feature->kind = HR_FEATURE_PADDED;
            hr_shape_remove(&feature->shape, 0);
        }
        HR_REQUIRE(hr_shape_is_known(&feature->shape),
                   "only the first dimension of feature '%.*s' may be unknown",
                   HR_STRING_ARGS(feature->key));
        HR_TRY(hr_shape_count(&feature->shape, &feature->stride));
        HR_REQUIRE(feature->stride > 0, "feature '%.*s' cannot have a dimension of 0",
                   HR_STRING_ARGS(feature->key));
        spec->fixed_count += feature->kind == HR_FEATURE_FIXED;
    }
    return HR_OK;
}

static hr_status set_splits_dtypes(hr_example_spec *spec, const Tf__AttrValue__ListValue *types) {
    HR_REQUIRE(types->n_type == spec->ragged_count,
               "there are %zu types of splits for %zu ragged features", types->n_type,
               spec->ragged_count);
    hr_feature *ragged = spec->features + spec->dense_count + spec->sparse_count;
    for (size_t i = 0; i < spec->ragged_count; i++) {
        hr_dtype dtype = hr_dtype_from_number(types->type[i]);
        HR_REQUIRE(dtype == HR_INT32 || dtype == HR_INT64, "row splits cannot be %s",
                   hr_dtype_name(dtype));
        ragged[i].splits_dtype = dtype;
    }
    return HR_OK;
}

hr_status hr_example_spec_init(hr_example_spec *spec, const hr_node *node,
                               const hr_example_form *form, const hr_tensor *const *keys,
                               size_t first_output) {
    const request asked = {node, form, keys};
    const Tf__AttrValue__ListValue *sparse = list_of(&asked, "sparse_types");
    const Tf__AttrValue__ListValue *dense = hr_attr_list(node, form->dense_types);
    const Tf__AttrValue__ListValue *ragged = list_of(&asked, "ragged_value_types");
    HR_REQUIRE(form->has_ragged || ragged->n_type == 0, "it has no ragged features");
    spec->varints = hr_varint_kernels_for(hr_simd_detect());
    spec->take_short = hr_short_take_for(hr_simd_detect());
    spec->sparse_count = sparse->n_type;
    spec->dense_count = dense->n_type;
    spec->ragged_count = ragged->n_type;
    HR_REQUIRE(hr_attr_count(node, form->sparse_count) == (int64_t)sparse->n_type,
               "%s is not the number of sparse types", form->sparse_count);

    size_t total = spec->sparse_count + spec->dense_count + spec->ragged_count;
    for (spec->table_bits = 1; (size_t)1 << spec->table_bits < 4 * total;)
        spec->table_bits++;
    HR_TRY(HR_NEW_ARRAY(spec->features, total));
    HR_TRY(HR_NEW_ARRAY(spec->table, (size_t)1 << spec->table_bits));

    size_t first_sparse = first_output + spec->sparse_count;
    size_t first_dense = first_sparse + 2 * spec->sparse_count;
    size_t first_ragged = first_dense + (1 + form->has_lengths) * spec->dense_count;
    HR_TRY(add_features(spec, &asked, HR_FEATURE_FIXED, dense, first_dense));
    HR_TRY(add_features(spec, &asked, HR_FEATURE_SPARSE, sparse, first_sparse));
    HR_TRY(add_features(spec, &asked, HR_FEATURE_RAGGED, ragged, first_ragged));
    HR_TRY(set_dense_shapes(spec, list_of(&asked, "dense_shapes")));
    return set_splits_dtypes(spec, list_of(&asked, "ragged_split_types"));
}

void hr_example_spec_clear(hr_example_spec *spec) {
    free(spec->features);
    free(spec->table);
    *spec = (hr_example_spec){0};
}
