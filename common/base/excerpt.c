#include "common/base/excerpt.h"

#include <stdio.h>

#include "common/base/macros.h"

static bool begins_with(hr_string data, const char *mark) {
    return hr_string_is((hr_string){data.data, HR_MIN(data.size, strlen(mark))}, mark);
}

const char *hr_marked_encoding(hr_string data) {
    if (begins_with(data, "\xef\xbb\xbf"))
        return "UTF-8";
    return begins_with(data, "\xff\xfe") || begins_with(data, "\xfe\xff") ? "UTF-16" : NULL;
}

hr_excerpt hr_excerpt_of(hr_string data) {
    hr_excerpt excerpt = {"'"};
    char *at = excerpt.chars + 1, *end = excerpt.chars + sizeof excerpt.chars;
    for (size_t i = 0; i < HR_MIN(data.size, HR_EXCERPT_BYTES); i++) {
        unsigned char byte = (unsigned char)data.data[i];
        if (byte >= ' ' && byte <= '~')
            *at++ = (char)byte;
        else
            at += snprintf(at, (size_t)(end - at), "\\x%02x", byte);
    }
    at = stpcpy(at, data.size > HR_EXCERPT_BYTES ? "'..." : "'");
    const char *encoding = hr_marked_encoding(data);
    if (encoding)
        snprintf(at, (size_t)(end - at), " (with a %s byte-order mark)", encoding);
    return excerpt;
}
