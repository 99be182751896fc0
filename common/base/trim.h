#pragma once

#include <ctype.h>

#include "common/base/string.h"

/* Without the white space at its ends. */
static inline hr_string hr_string_trim(hr_string text) {
    while (text.size > 0 && isspace((unsigned char)text.data[0]))
        text = (hr_string){text.data + 1, text.size - 1};
    while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    return text;
}
