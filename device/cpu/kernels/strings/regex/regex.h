/* Regular expressions with RE2's syntax and results. A text goes to machine code where that is
 * safe, and otherwise to an automaton, so no text makes a pattern fail or take exponential time. */
#pragma once

#include "device/cpu/kernels/strings/regex/automaton.h"
#include "device/cpu/kernels/strings/regex/jit.h"

/* Any number of threads may use one. */
typedef struct {
    hr_object object;
    hr_text pattern;
    hr_regex_tree tree;
    hr_automaton *automaton;
    hr_jit *jit;
} hr_regex;

/* With `whole`, it matches only all of a text. */
HR_MUST_USE hr_status hr_regex_new(hr_string pattern, bool whole, hr_regex **out);

static inline void hr_regex_unref(hr_regex *regex) {
    hr_object_unref((hr_object *)regex);
}
HR_DEFINE_AUTO(hr_regex, hr_regex_unref)

/* One thread's use of a regex, on one text after another. */
typedef struct {
    hr_string text;
    hr_span groups[HR_REGEX_MAX_GROUPS]; /* of the last match */
    const hr_regex *regex;
    bool uses_jit;
    hr_jit_run jit;
    hr_automaton_run automaton;
} hr_matcher;

/* Only the first `group_count` groups will be set: from 1 to HR_REGEX_MAX_GROUPS. */
void hr_matcher_init(hr_matcher *matcher, const hr_regex *regex, size_t group_count,
                     const hr_run_context *context);
void hr_matcher_clear(hr_matcher *matcher);

void hr_matcher_set_text(hr_matcher *matcher, hr_string text);

/* The first match that begins at `from` or later. */
HR_MUST_USE hr_status hr_matcher_find(hr_matcher *matcher, size_t from, bool *found);
