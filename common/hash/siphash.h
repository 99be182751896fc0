/* SipHash-2-4, which decides TensorFlow's keyed hash buckets. */
#pragma once

#include <stdint.h>

#include "common/base/string.h"

/* `key` is two words. */
uint64_t hr_siphash(const uint64_t *key, hr_string string);
