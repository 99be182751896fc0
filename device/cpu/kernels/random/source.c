#include "device/cpu/kernels/random/source.h"

/* The fixed key under which TensorFlow scrambles a stateless seed. */
#define SCRAMBLING_KEY UINT64_C(0x02461e293ec8f720)

void hr_random_source_init(hr_random_source *source, hr_op_setup *setup) {
    int64_t seed = hr_attr_int(setup->node, "seed", 0);
    int64_t seed2 = hr_attr_int(setup->node, "seed2", 0);
    source->start = hr_philox_from_seeds(seed, seed2);
    atomic_init(&source->position, 0);
    if (seed != 0 || seed2 != 0)
        setup->flags |= HR_OP_ORDER_SENSITIVE;
}

hr_status hr_philox_from_seed_tensor(const hr_tensor *seed, hr_philox *out) {
    if (seed->dtype != HR_INT32 && seed->dtype != HR_INT64)
        return hr_unsupported_dtype("seed", seed->dtype);
    HR_REQUIRE(hr_shape_equal(&seed->shape, HR_SHAPE(2)), "seed must have shape [2], not %s",
               hr_shape_text(&seed->shape).chars);
    hr_philox scrambler = hr_philox_seeded(SCRAMBLING_KEY, (uint64_t)hr_tensor_int_at(seed, 1));
    hr_philox_skip(&scrambler, (uint64_t)hr_tensor_int_at(seed, 0));
    uint32_t mixed[4];
    hr_philox_next(&scrambler, mixed);
    *out = (hr_philox){.counter = {0, 0, mixed[2], mixed[3]}, .key = {mixed[0], mixed[1]}};
    return HR_OK;
}
