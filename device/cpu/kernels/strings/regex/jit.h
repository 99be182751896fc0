/* Matching with machine code from PCRE2. It is several times quicker than the automaton, but it
 * backtracks and knows only valid UTF-8, so it declines what it might get wrong or take long for.
 */
#pragma once

#include "device/cpu/kernels/strings/regex/tree.h"

typedef struct hr_jit hr_jit;

/* NULL if it declines the pattern, or if the process may not make machine code. */
hr_jit *hr_jit_new(const hr_regex_tree *tree);
void hr_jit_free(hr_jit *jit);

/* False for a NULL `jit`. */
bool hr_jit_accepts(const hr_jit *jit, hr_string text);

/* One thread's use of a jit. Set `used` to 0 first; it needs no clearing. */
typedef struct {
    size_t used;
    void *match_data;
    _Alignas(16) char room[512];
} hr_jit_run;

typedef enum {
    HR_JIT_FOUND,
    HR_JIT_NOT_FOUND,
    HR_JIT_GAVE_UP,
} hr_jit_outcome;

/* The first match that begins at `from` or later, in a text that it accepts. */
hr_jit_outcome hr_jit_find(const hr_jit *jit, hr_jit_run *run, hr_string text, size_t from,
                           hr_span *groups, size_t group_count);
