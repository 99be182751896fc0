/* The table of each instruction set, and the loops that all of them share. */
#pragma once

#include "device/cpu/kernels/math/loops/loops.h"

extern const hr_loops hr_loops_plain, hr_loops_avx2;

/* Casts the operands to `wide` and computes there. A result of the operands' dtype is cast back. */
bool hr_loop_by_way_of(const hr_loops *loops, hr_dtype wide, const hr_tile *tile);

bool hr_loop_complex64(const hr_tile *tile);
bool hr_loop_complex128(const hr_tile *tile);
bool hr_loop_string(const hr_tile *tile);
