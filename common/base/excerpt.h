/* Users' data, as messages show it. */
#pragma once

#include "common/base/string.h"

enum {
    HR_EXCERPT_BYTES = 60
};

typedef struct {
    char chars[4 * HR_EXCERPT_BYTES + 64];
} hr_excerpt;

/* The start of `data` in quotes. Every byte that is not printable ASCII is escaped, as the culprit
 * is often one that cannot be seen, and a byte-order mark is named. */
hr_excerpt hr_excerpt_of(hr_string data);

/* "UTF-8" or "UTF-16" if `data` begins with such a byte-order mark, else NULL. */
const char *hr_marked_encoding(hr_string data);
