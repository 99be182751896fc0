#pragma once

#include "worker/engine/dataset.h"

/* How many batches `input` elements make. */
int64_t hr_batched_cardinality(int64_t input, int64_t batch_size, bool drop_remainder);
