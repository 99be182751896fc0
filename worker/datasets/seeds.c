#include "worker/datasets/seeds.h"

#include "common/base/cleanup.h"

void hr_seeds_init(hr_seeds *seeds, int64_t seed, int64_t seed2, bool fresh_each_pass) {
    *seeds = (hr_seeds){.fresh_each_pass = fresh_each_pass,
                        .stream.philox = hr_philox_from_seeds(seed, seed2)};
    pthread_mutex_init(&seeds->mutex, NULL);
}

void hr_seeds_clear(hr_seeds *seeds) {
    pthread_mutex_destroy(&seeds->mutex);
}

hr_random_stream hr_seeds_begin_pass(hr_seeds *seeds) {
    if (!seeds->fresh_each_pass)
        return seeds->stream;
    HR_LOCK(&seeds->mutex);
    uint32_t seed = hr_random_next(&seeds->stream), seed2 = hr_random_next(&seeds->stream);
    return (hr_random_stream){.philox = hr_philox_seeded(seed, seed2)};
}
