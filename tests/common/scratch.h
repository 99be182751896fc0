/* A folder that each test has to itself, as its working directory. */
#pragma once

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/testing.h"

static char scratch_folder[PATH_MAX];

static inline void scratch_enter(void) {
    const char *base = getenv("TMPDIR");
    snprintf(scratch_folder, sizeof scratch_folder, "%s/headrace-XXXXXX", base ? base : "/tmp");
    ck_assert_ptr_nonnull(mkdtemp(scratch_folder));
    ck_assert_int_eq(chdir(scratch_folder), 0);
    ck_assert_ptr_nonnull(getcwd(scratch_folder, sizeof scratch_folder));
}

static inline int scratch_remove(const char *path, const struct stat *info, int kind,
                                 struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static inline void scratch_leave(void) {
    ck_assert_int_eq(chdir("/"), 0);
    ck_assert_int_eq(nftw(scratch_folder, scratch_remove, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static inline void scratch_write(const char *path, const void *data, size_t size) {
    FILE *file = fopen(path, "wb");
    ck_assert_ptr_nonnull(file);
    ck_assert(size == 0 || fwrite(data, size, 1, file) == 1);
    ck_assert_int_eq(fclose(file), 0);
}
