/* The random stream that each pass over a seeded dataset gets, as TensorFlow derives it. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "common/random/philox.h"

typedef struct {
    bool fresh_each_pass;
    pthread_mutex_t mutex;
    hr_random_stream stream; /* if fresh, two numbers for each pass; else each pass's own */
} hr_seeds;

void hr_seeds_init(hr_seeds *seeds, int64_t seed, int64_t seed2, bool fresh_each_pass);
void hr_seeds_clear(hr_seeds *seeds);

/* Any thread. */
hr_random_stream hr_seeds_begin_pass(hr_seeds *seeds);
