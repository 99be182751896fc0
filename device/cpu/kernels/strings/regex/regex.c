#include "device/cpu/kernels/strings/regex/regex.h"

#include "device/op.h"

static void destroy(hr_object *object) {
    hr_regex *regex = (hr_regex *)object;
    hr_jit_free(regex->jit);
    hr_automaton_free(regex->automaton);
    hr_regex_tree_clear(&regex->tree);
    hr_text_clear(&regex->pattern);
    free(regex);
}

static const hr_object_type regex_type = {.name = "regular expression", .destroy = destroy};

static hr_status compile(hr_regex *regex, hr_string pattern, bool whole) {
    HR_TRY(hr_regex_parse(pattern, whole, &regex->tree));
    HR_TRY(hr_automaton_new(&regex->tree, &regex->automaton));
    regex->jit = hr_jit_new(&regex->tree);
    hr_text_append(&regex->pattern, pattern.data, pattern.size);
    return hr_text_status(&regex->pattern);
}

hr_status hr_regex_new(hr_string pattern, bool whole, hr_regex **out) {
    HR_AUTO(hr_regex) *regex = NULL;
    HR_TRY(HR_NEW(regex));
    hr_object_init(&regex->object, &regex_type);
    HR_TRY_CTX(compile(regex, pattern, whole), "Invalid pattern: %.*s", HR_STRING_ARGS(pattern));
    *out = HR_MOVE(regex);
    return HR_OK;
}

void hr_matcher_init(hr_matcher *matcher, const hr_regex *regex, size_t group_count,
                     const hr_run_context *context) {
    matcher->regex = regex;
    matcher->jit.used = 0;
    matcher->automaton = (hr_automaton_run){
        .automaton = regex->automaton, .context = context, .group_count = group_count};
}

void hr_matcher_clear(hr_matcher *matcher) {
    hr_automaton_run_clear(&matcher->automaton);
}

void hr_matcher_set_text(hr_matcher *matcher, hr_string text) {
    matcher->text = text.size > 0 ? text : hr_string_of("");
    matcher->uses_jit = hr_jit_accepts(matcher->regex->jit, text);
}

hr_status hr_matcher_find(hr_matcher *matcher, size_t from, bool *found) {
    HR_TRY(hr_run_check(matcher->automaton.context));
    if (matcher->uses_jit) {
        hr_jit_outcome outcome = hr_jit_find(matcher->regex->jit, &matcher->jit, matcher->text,
                                             from, matcher->groups, matcher->automaton.group_count);
        *found = outcome == HR_JIT_FOUND;
        if (outcome != HR_JIT_GAVE_UP)
            return HR_OK;
        matcher->uses_jit = false;
    }
    return hr_automaton_find(&matcher->automaton, matcher->text, from, matcher->groups, found);
}
