/* Strings into hash buckets. */
#include "common/base/divisor.h"
#include "common/hash/farmhash.h"
#include "device/cpu/kernels/strings/output.h"

static hr_status prepare_buckets(hr_op_setup *setup) {
    int64_t count = hr_attr_int(setup->node, "num_buckets", 0);
    HR_REQUIRE(count > 0, "num_buckets must be positive, but is %jd", count);
    *(hr_divisor *)setup->state = hr_divisor_of((uint64_t)count);
    return HR_OK;
}

static hr_status run_fast_buckets(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_expect_strings(input));
    HR_TRY(hr_op_allocate(call, 0, HR_INT64, &input->shape));
    const hr_divisor buckets = *(const hr_divisor *)call->state;
    const hr_string *strings = hr_tensor_data(input);
    uint64_t *out = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t i = 0, count = input->count; i < count; i++)
        out[i] = hr_divisor_remainder(buckets, hr_fingerprint64(strings[i]));
    return HR_OK;
}

const hr_op_def hr_string_hash_ops[] = {
    {.name = "StringToHashBucketFast",
     .inputs = 1,
     .state_size = sizeof(hr_divisor),
     .prepare = prepare_buckets,
     .run = run_fast_buckets},
    {0},
};
