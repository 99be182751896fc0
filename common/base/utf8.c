#include "common/base/utf8.h"

#include "common/base/unaligned.h"

bool hr_utf8_is_valid(hr_string text) {
    for (size_t at = 0, size; at < text.size; at += size) {
        size = sizeof(uint64_t);
        if (text.size - at >= size && !(hr_load64(text.data + at) & 0x8080808080808080))
            continue;
        int32_t code;
        size = hr_utf8_peek_exact(text.data + at, text.data + text.size, &code);
        if (size == 0 || hr_is_surrogate(code))
            return false;
    }
    return true;
}
