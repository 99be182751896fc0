/* A pool for each test, which must give all of it back. */
#pragma once

#include "common/base/macros.h"
#include "common/memory/memory.h"
#include "tests/testing.h"

static hr_memory *memory;

static inline void open_pool(void) {
    ASSERT_OK(hr_memory_new(256 * HR_MIB, &memory));
}

static inline void close_pool(void) {
    ck_assert_uint_eq(hr_memory_in_use(memory), 0);
    hr_memory_free(memory);
}
