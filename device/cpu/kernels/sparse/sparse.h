/* A sparse tensor is three dense ones. */
#pragma once

#include "device/cpu/kernels/array/elements.h"

enum {
    HR_SPARSE_INDICES, /* int64 [entries, rank] */
    HR_SPARSE_VALUES,  /* [entries] */
    HR_SPARSE_SHAPE,   /* int64 [rank] */
    HR_SPARSE_PARTS,
};

/* Checks that an entry's `rank` coordinates come after those of the one before it. */
HR_MUST_USE hr_status hr_sparse_check_order(const hr_tensor *indices, int64_t entry, int64_t rank);
