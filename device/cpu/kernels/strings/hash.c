/* Hash buckets and fingerprints. */
#include "common/base/divisor.h"
#include "common/hash/farmhash.h"
#include "common/hash/siphash.h"
#include "device/cpu/kernels/array/elements.h"
#include "device/cpu/kernels/strings/output.h"

typedef struct {
    hr_divisor buckets;
    uint64_t key[2];
} bucket_state;

static hr_status prepare_buckets(hr_op_setup *setup) {
    int64_t count = hr_attr_int(setup->node, "num_buckets", 0);
    HR_REQUIRE(count > 0, "num_buckets must be positive, but is %jd", count);
    ((bucket_state *)setup->state)->buckets = hr_divisor_of((uint64_t)count);
    return HR_OK;
}

static hr_status prepare_keyed_buckets(hr_op_setup *setup) {
    bucket_state *state = setup->state;
    const Tf__AttrValue__ListValue *key = hr_attr_list(setup->node, "key");
    HR_REQUIRE(key->n_i == 2, "the key must have 2 numbers, but has %zu", key->n_i);
    memcpy(state->key, key->i, sizeof state->key);
    return prepare_buckets(setup);
}

static inline uint64_t fast_hash(const uint64_t *key, hr_string string) {
    (void)key;
    return hr_fingerprint64(string);
}

/* MurmurHash64A, with TensorFlow's seed. */
static inline uint64_t plain_hash(const uint64_t *key, hr_string string) {
    (void)key;
    const uint64_t factor = 0xc6a4a7935bd1e995;
    uint64_t hash = 0xdecafcaffe ^ string.size * factor, tail = 0;
    size_t rest = string.size % sizeof tail, whole = string.size - rest;
    for (size_t offset = 0; offset < whole; offset += sizeof tail)
        hash = (hash ^ hr_farm_fold(hr_load64(string.data + offset) * factor) * factor) * factor;
    if (rest > 0) {
        memcpy(&tail, string.data + whole, rest);
        hash = (hash ^ tail) * factor;
    }
    return hr_farm_fold(hr_farm_fold(hash) * factor);
}

__attribute__((always_inline)) static inline hr_status
fill_buckets(hr_op_call *call, uint64_t (*hash)(const uint64_t *key, hr_string string)) {
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_expect_strings(input));
    HR_TRY(hr_op_allocate(call, 0, HR_INT64, &input->shape));
    const bucket_state *state = call->state;
    const hr_divisor buckets = state->buckets;
    const hr_string *strings = hr_tensor_data(input);
    uint64_t *out = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t i = 0, count = input->count; i < count; i++)
        out[i] = hr_divisor_remainder(buckets, hash(state->key, strings[i]));
    return HR_OK;
}

static hr_status run_fast_buckets(hr_op_call *call) {
    return fill_buckets(call, fast_hash);
}

static hr_status run_plain_buckets(hr_op_call *call) {
    return fill_buckets(call, plain_hash);
}

static hr_status run_keyed_buckets(hr_op_call *call) {
    return fill_buckets(call, hr_siphash);
}

/* The output is bytes, which may lie anywhere. */
static void fingerprint_into(char *out, int64_t index, hr_string bytes) {
    uint64_t print = hr_fingerprint64(bytes);
    memcpy(out + (size_t)index * sizeof print, &print, sizeof print);
}

static void fingerprint_rows(char *out, int64_t rows, const char *data, size_t row_size) {
    for (int64_t row = 0; row < rows; row++)
        fingerprint_into(out, row, (hr_string){data + (size_t)row * row_size, row_size});
}

static void fingerprint_strings(char *out, const hr_tensor *strings) {
    for (int64_t i = 0; i < strings->count; i++)
        fingerprint_into(out, i, ((const hr_string *)hr_tensor_data(strings))[i]);
}

static hr_status run_fingerprint(hr_op_call *call) {
    const hr_tensor *data = call->inputs[0];
    hr_string method;
    HR_TRY(hr_tensor_get_string(call->inputs[1], "the method", &method));
    HR_REQUIRE(hr_string_is(method, "farmhash64"), "the method cannot be '%.*s'",
               HR_STRING_ARGS(method));
    HR_TRY(hr_expect_plain(data, "the data"));
    HR_REQUIRE(data->shape.rank > 0, "the data cannot be a scalar");
    int64_t rows = data->shape.dims[0];
    size_t width = (size_t)hr_shape_product(&data->shape, 1, data->shape.rank);
    HR_TRY(hr_op_allocate(call, 0, HR_UINT8, HR_SHAPE(rows, sizeof(uint64_t))));
    char *out = hr_tensor_mutable(&call->outputs[0]);
    if (data->dtype != HR_STRING) {
        fingerprint_rows(out, rows, hr_tensor_data(data), width * hr_dtype_size(data->dtype));
    } else if (width == 1) {
        fingerprint_strings(out, data);
    } else {
        HR_AUTO(hr_block) *each = NULL;
        HR_TRY(hr_block_new(call->context->memory, (size_t)data->count * sizeof(uint64_t), &each));
        fingerprint_strings(each->data, data);
        fingerprint_rows(out, rows, each->data, width * sizeof(uint64_t));
    }
    return HR_OK;
}

const hr_op_def hr_string_hash_ops[] = {
    {.name = "StringToHashBucket",
     .inputs = 1,
     .state_size = sizeof(bucket_state),
     .prepare = prepare_buckets,
     .run = run_plain_buckets},
    {.name = "StringToHashBucketFast",
     .inputs = 1,
     .state_size = sizeof(bucket_state),
     .prepare = prepare_buckets,
     .run = run_fast_buckets},
    {.name = "StringToHashBucketStrong",
     .inputs = 1,
     .state_size = sizeof(bucket_state),
     .prepare = prepare_keyed_buckets,
     .run = run_keyed_buckets},
    {.name = "Fingerprint", .inputs = 2, .run = run_fingerprint},
    {0},
};
