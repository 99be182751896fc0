/* RandomIndexShuffle: where indices land in seeded permutations. */
#include "common/base/macros.h"
#include "common/random/permutation.h"
#include "device/cpu/kernels/array/elements.h"

#define SEED_LENGTH 3

static hr_status prepare_index_shuffle(hr_op_setup *setup) {
    int64_t rounds = hr_attr_int(setup->node, "rounds", 4);
    HR_REQUIRE(rounds >= 4 && rounds <= HR_MAX_PERMUTATION_ROUNDS && rounds % 2 == 0,
               "rounds must be even and between 4 and %d, but is %jd", HR_MAX_PERMUTATION_ROUNDS,
               rounds);
    *(unsigned *)setup->state = (unsigned)rounds;
    return HR_OK;
}

/* Each input has one value for all the results, or one for each. */
static hr_status read_shape(const hr_op_call *call, hr_shape *out) {
    const hr_tensor *index = call->inputs[0], *seed = call->inputs[1], *last = call->inputs[2];
    if (!hr_dtype_is_integer(index->dtype) || hr_dtype_size(index->dtype) < sizeof(int32_t))
        return hr_unsupported_dtype("index", index->dtype);
    HR_TRY(hr_expect_integers(seed, "seed", HR_UNKNOWN_SIZE));
    HR_TRY(hr_tensor_expect(last, "max_index", index->dtype, HR_UNKNOWN_SIZE));
    int64_t count = HR_MAX(index->count, last->count);
    count = HR_MAX(count, seed->count / SEED_LENGTH);
    *out = *HR_SHAPE(count);
    HR_REQUIRE((index->shape.rank == 0 || hr_shape_equal(&index->shape, out)) &&
                   (last->shape.rank == 0 || hr_shape_equal(&last->shape, out)),
               "index and max_index must be scalars, or vectors of %jd", count);
    HR_REQUIRE(hr_shape_equal(&seed->shape, HR_SHAPE(SEED_LENGTH)) ||
                   hr_shape_equal(&seed->shape, HR_SHAPE(count, SEED_LENGTH)),
               "seed must have shape [3] or [%jd,3], not %s", count,
               hr_shape_text(&seed->shape).chars);
    out->rank = index->shape.rank > 0 || seed->shape.rank > 1 || last->shape.rank > 0;
    return HR_OK;
}

static hr_status run_index_shuffle(hr_op_call *call) {
    const hr_tensor *indices = call->inputs[0], *seeds = call->inputs[1], *lasts = call->inputs[2];
    hr_tensor *out = &call->outputs[0];
    hr_shape shape;
    HR_TRY(read_shape(call, &shape));
    HR_TRY(hr_op_allocate(call, 0, indices->dtype, &shape));
    hr_permutation permutation;
    for (int64_t i = 0; i < out->count; i++) {
        int64_t index = hr_index_at(indices, indices->shape.rank > 0 ? i : 0);
        int64_t last = hr_index_at(lasts, lasts->shape.rank > 0 ? i : 0);
        HR_REQUIRE((last >= 0 || out->dtype == HR_UINT64) && (uint64_t)index <= (uint64_t)last,
                   "the index %jd is not between 0 and max_index, %jd", index, last);
        uint32_t seed[SEED_LENGTH];
        for (int part = 0; part < SEED_LENGTH; part++)
            seed[part] =
                (uint32_t)hr_index_at(seeds, (seeds->shape.rank > 1 ? i * SEED_LENGTH : 0) + part);
        hr_permutation_init(&permutation, seed, (uint64_t)last, *(const unsigned *)call->state);
        uint64_t place = hr_permutation_at(&permutation, (uint64_t)index);
        memcpy(hr_mutable_element_at(out, i), &place, hr_dtype_size(out->dtype));
        HR_TRY(hr_run_check(call->context));
    }
    return HR_OK;
}

const hr_op_def hr_random_index_shuffle_ops[] = {
    {.name = "RandomIndexShuffle",
     .inputs = 3,
     .state_size = sizeof(unsigned),
     .prepare = prepare_index_shuffle,
     .run = run_index_shuffle},
    {0},
};
