#include "device/cpu/kernels/math/loops/loops.h"

#include "common/base/macros.h"
#include "common/base/string.h"
#include "device/cpu/kernels/math/loops/each.h"
#include "device/cpu/kernels/math/loops/variants.h"

#define WIDE_BYTES 1024

const hr_loops *hr_loops_for(HR_UNUSED hr_simd_level level) {
#ifdef __x86_64__
    if (level >= HR_SIMD_AVX2)
        return &hr_loops_avx2;
#endif
    return &hr_loops_plain;
}

bool hr_loop_by_way_of(const hr_loops *loops, hr_dtype wide, const hr_tile *tile) {
    _Alignas(32) char operands[HR_MAX_OPERANDS][WIDE_BYTES];
    size_t most = WIDE_BYTES / hr_dtype_size(wide);
    bool narrows = tile->op != HR_MATH_CAST && tile->result == tile->dtype;
    hr_tile part = {.op = tile->op, .dtype = wide, .result = narrows ? wide : tile->result};
    for (size_t first = 0; first < tile->count; first += most) {
        part.count = HR_MIN(most, tile->count - first);
        for (size_t k = 0; k < HR_MAX_OPERANDS && tile->in[k]; k++) {
            const char *in = (const char *)tile->in[k] + first * hr_dtype_size(tile->dtype);
            hr_loops_cast(loops, tile->dtype, in, wide, operands[k], part.count);
            part.in[k] = operands[k];
        }
        char *out = (char *)tile->out + first * hr_dtype_size(tile->result);
        part.out = narrows ? operands[0] : out;
        if (!loops->by_dtype[wide](&part))
            return false;
        if (narrows)
            hr_loops_cast(loops, wide, part.out, tile->result, out, part.count);
    }
    return true;
}

bool hr_loop_string(const hr_tile *tile) {
    typedef hr_string T;
    if (tile->op != HR_MATH_EQUAL && tile->op != HR_MATH_NOT_EQUAL)
        return false;
    bool wanted = tile->op == HR_MATH_EQUAL;
    return BINARY(uint8_t, hr_string_equal(a, b) == wanted);
}
