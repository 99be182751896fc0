/* Which vector instructions the processor has. Every level gives the same bytes. */
#pragma once

typedef enum {
    HR_SIMD_SCALAR,
    HR_SIMD_SSE42, /* with PCLMULQDQ */
    HR_SIMD_AVX2,  /* with BMI1, BMI2 and F16C */
} hr_simd_level;

/* A module offers a function from a level to its variant, so that each can be run by itself. */
hr_simd_level hr_simd_detect(void);
