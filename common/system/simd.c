#include "common/system/simd.h"

hr_simd_level hr_simd_detect(void) {
#ifdef __x86_64__
    if (!__builtin_cpu_supports("sse4.2") || !__builtin_cpu_supports("pclmul"))
        return HR_SIMD_SCALAR;
    /* Every processor with AVX2 and BMI2 has F16C, which Clang cannot be asked about. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
        __builtin_cpu_supports("bmi2"))
        return HR_SIMD_AVX2;
    return HR_SIMD_SSE42;
#else
    return HR_SIMD_SCALAR;
#endif
}
