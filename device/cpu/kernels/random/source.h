/* Where a random op's numbers come from: a node's own stream, or a seed among its inputs. */
#pragma once

#include <stdatomic.h>

#include "common/random/philox.h"
#include "device/op.h"

/* A node's stream. Each run reserves a stretch of it, so threads may share it. */
typedef struct {
    hr_philox start;
    _Atomic uint64_t position;
} hr_random_source;

/* Seeds it from the attributes `seed` and `seed2`, and marks a seeded node as order-sensitive. */
void hr_random_source_init(hr_random_source *source, hr_op_setup *setup);

/* The generator for the next `groups` groups of four numbers. To give TensorFlow's values on later
 * runs, a kernel must reserve exactly as many as TensorFlow's does, used or not. */
static inline hr_philox hr_random_source_reserve(hr_random_source *source, uint64_t groups) {
    hr_philox philox = source->start;
    hr_philox_skip(&philox,
                   atomic_fetch_add_explicit(&source->position, groups, memory_order_relaxed));
    return philox;
}

/* The generator of a stateless op, from its `seed` input of two integers. */
HR_MUST_USE hr_status hr_philox_from_seed_tensor(const hr_tensor *seed, hr_philox *out);
