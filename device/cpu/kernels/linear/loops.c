#define LOOPS hr_linear_loops_plain
#define LANES 4
#include "device/cpu/kernels/linear/vector_loops.h"

#include "common/base/macros.h"

const hr_linear_loops *hr_linear_loops_for(HR_UNUSED hr_simd_level level) {
#ifdef __x86_64__
    if (level >= HR_SIMD_AVX2)
        return &hr_linear_loops_avx2;
#endif
    return &hr_linear_loops_plain;
}
