#include "device/cpu/kernels/parse/varints.h"

#include "common/base/macros.h"
#include "common/wire/varint.h"

size_t hr_varints_count_c(hr_string run) {
    size_t count = 0;
    for (size_t i = 0; i < run.size; i++)
        count += (uint8_t)run.data[i] < 0x80;
    return count;
}

bool hr_varints_decode_c(hr_string run, int64_t *out) {
    for (const char *at = run.data, *end = at + run.size; at < end;) {
        uint64_t value;
        if (!hr_varint_read(&at, end, &value))
            return false;
        *out++ = (int64_t)value;
    }
    return true;
}

hr_varint_kernels hr_varint_kernels_for(HR_UNUSED hr_simd_level level) {
#ifdef __x86_64__
    if (level >= HR_SIMD_AVX2)
        return (hr_varint_kernels){hr_varints_count_avx2, hr_varints_decode_avx2};
#endif
    return (hr_varint_kernels){hr_varints_count_c, hr_varints_decode_c};
}
