/* The parts of a pattern that stand for one character: literals, escapes and classes. */
#pragma once

#include <unicode/uset.h>

#include "common/base/string.h"

/* The unread part of a pattern. The functions below advance it. */
typedef struct {
    const char *at, *end;
} hr_pattern;

/* Advances only if `text` comes next. */
static inline bool hr_pattern_take(hr_pattern *pattern, const char *text) {
    size_t size = strlen(text);
    bool found = (size_t)(pattern->end - pattern->at) >= size && !memcmp(pattern->at, text, size);
    pattern->at += found ? size : 0;
    return found;
}

/* One character, as it stands. */
HR_MUST_USE hr_status hr_pattern_take_plain(hr_pattern *pattern, int32_t *code);

/* One character, which may be escaped. */
HR_MUST_USE hr_status hr_pattern_take_literal(hr_pattern *pattern, int32_t *code);

/* Whether "[", or an escape such as "\d" or "\pL", comes next. */
bool hr_pattern_has_class(const hr_pattern *pattern);

/* Takes that class into an empty set. */
HR_MUST_USE hr_status hr_pattern_take_class(hr_pattern *pattern, bool any_case, USet *set);

/* Adds the other cases of the set's letters. */
HR_MUST_USE hr_status hr_add_other_cases(USet *set);
