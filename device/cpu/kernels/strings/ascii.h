/* White space in ASCII, whatever the locale. */
#pragma once

#include "common/base/string.h"

static inline bool hr_ascii_is_space(char byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static inline hr_string hr_ascii_strip_front(hr_string text) {
    while (text.size > 0 && hr_ascii_is_space(text.data[0]))
        text = (hr_string){text.data + 1, text.size - 1};
    return text;
}

static inline hr_string hr_ascii_strip(hr_string text) {
    while (text.size > 0 && hr_ascii_is_space(text.data[text.size - 1]))
        text.size--;
    return hr_ascii_strip_front(text);
}
