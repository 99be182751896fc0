#include "device/cpu/kernels/strings/regex/jit.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "common/base/macros.h"
#include "common/base/utf8.h"

/* PCRE2 counts its steps afresh at each starting offset, so the text needs a limit too. */
#define LONGEST_TEXT (16 * HR_KIB)
#define MOST_STEPS 20000

struct hr_jit {
    pcre2_code *code;
    pcre2_match_context *limits;
    bool needs_ascii; /* RE2 may match in the middle of a character */
};

/* The tree in PCRE2's syntax, with everything spelled out on which the two might differ. */

static void write_range(hr_text *out, int32_t first, int32_t last) {
    if (first <= last)
        hr_text_printf(out, "\\x{%x}-\\x{%x}", first, last);
}

/* PCRE2 refuses surrogates, which valid text lacks, and empty classes. */
static void write_class(hr_text *out, const USet *set) {
    size_t start = out->size;
    hr_text_printf(out, "[");
    for (int32_t i = 0; i < uset_getItemCount(set); i++) {
        UErrorCode error = U_ZERO_ERROR;
        int32_t first, last;
        uset_getItem(set, i, &first, &last, NULL, 0, &error);
        write_range(out, first, HR_MIN(last, 0xd7ff));
        write_range(out, HR_MAX(first, 0xe000), last);
    }
    hr_text_printf(out, "%s]", out->size == start + 1 ? "^\\s\\S" : "");
}

static bool write_node(hr_jit *jit, hr_text *out, const hr_regex_node *node);

static bool write_parts(hr_jit *jit, hr_text *out, const hr_regex_node *node) {
    bool captures = node->kind == HR_REGEX_GROUP && node->value < HR_REGEX_MAX_GROUPS;
    hr_text_printf(out, "(%s", captures ? "" : "?:");
    for (size_t i = 0; i < node->parts.count; i++) {
        if (i > 0 && node->kind == HR_REGEX_CHOICE)
            hr_text_printf(out, "|");
        if (!write_node(jit, out, node->parts.items[i]))
            return false;
    }
    hr_text_printf(out, ")");
    return true;
}

static bool write_repeat(hr_jit *jit, hr_text *out, const hr_regex_node *node) {
    const hr_regex_node *body = node->parts.items[0];
    /* The two end a loop differently after an empty turn. */
    if (body->may_be_empty && node->most != 1)
        return false;
    if (!(body->kind <= HR_REGEX_ANY_BYTE ? write_node(jit, out, body)
                                          : write_parts(jit, out, node)))
        return false;
    hr_text_printf(out, "{%d,", node->least);
    if (node->most != HR_REGEX_UNBOUNDED)
        hr_text_printf(out, "%d", node->most);
    hr_text_printf(out, "}%s", node->lazy ? "?" : "");
    return true;
}

static bool write_node(hr_jit *jit, hr_text *out, const hr_regex_node *node) {
    static const char *const anchors[] = {
        [HR_TEXT_START] = "\\A",      [HR_TEXT_END] = "\\z",  [HR_LINE_START] = "(?<![^\\n])",
        [HR_LINE_END] = "(?![^\\n])", [HR_WORD_EDGE] = "\\b", [HR_NO_WORD_EDGE] = "\\B",
    };
    switch (node->kind) {
    case HR_REGEX_LITERAL:
        hr_text_printf(out, "\\x{%x}", node->value);
        return true;
    case HR_REGEX_CLASS:
        write_class(out, node->set);
        return true;
    case HR_REGEX_ANY_BYTE:
        jit->needs_ascii = true;
        hr_text_printf(out, "[\\s\\S]");
        return true;
    case HR_REGEX_ANCHOR:
        jit->needs_ascii |= node->value == HR_NO_WORD_EDGE;
        hr_text_printf(out, "%s", anchors[node->value]);
        return true;
    case HR_REGEX_REPEAT:
        return write_repeat(jit, out, node);
    default:
        return write_parts(jit, out, node);
    }
}

static bool compile(hr_jit *jit, const hr_regex_tree *tree) {
    HR_SCOPED(hr_text) pattern = {0};
    if (!write_node(jit, &pattern, tree->root) || pattern.failed)
        return false;
    int error;
    size_t offset;
    jit->code =
        pcre2_compile((PCRE2_SPTR)pattern.data, pattern.size, PCRE2_UTF, &error, &offset, NULL);
    jit->limits = pcre2_match_context_create(NULL);
    return jit->code && jit->limits && pcre2_set_match_limit(jit->limits, MOST_STEPS) == 0 &&
           pcre2_jit_compile(jit->code, PCRE2_JIT_COMPLETE) == 0;
}

hr_jit *hr_jit_new(const hr_regex_tree *tree) {
    hr_jit *jit = hr_calloc(1, sizeof *jit);
    if (jit && !compile(jit, tree))
        hr_jit_free(HR_MOVE(jit));
    return jit;
}

void hr_jit_free(hr_jit *jit) {
    if (!jit)
        return;
    pcre2_code_free(jit->code);
    pcre2_match_context_free(jit->limits);
    free(jit);
}

bool hr_jit_accepts(const hr_jit *jit, hr_string text) {
    return jit && text.size <= LONGEST_TEXT &&
           (hr_is_ascii(text) || (!jit->needs_ascii && hr_utf8_is_valid(text)));
}

static void *take_room(size_t size, void *data) {
    hr_jit_run *run = data;
    size_t start = run->used, rounded = (size + 15) & ~(size_t)15;
    if (rounded > sizeof run->room - start)
        return NULL;
    run->used += rounded;
    return run->room + start;
}

static void leave_room(HR_UNUSED void *taken, HR_UNUSED void *data) {
}

hr_jit_outcome hr_jit_find(const hr_jit *jit, hr_jit_run *run, hr_string text, size_t from,
                           hr_span *groups, size_t group_count) {
    if (run->used == 0)
        run->match_data = pcre2_match_data_create(
            HR_REGEX_MAX_GROUPS, pcre2_general_context_create(take_room, leave_room, run));
    if (!run->match_data)
        return HR_JIT_GAVE_UP;
    int set_count = pcre2_jit_match(jit->code, (PCRE2_SPTR)(text.size > 0 ? text.data : ""),
                                    text.size, from, 0, run->match_data, jit->limits);
    if (set_count <= 0)
        return set_count == PCRE2_ERROR_NOMATCH ? HR_JIT_NOT_FOUND : HR_JIT_GAVE_UP;
    const size_t *offsets = pcre2_get_ovector_pointer(run->match_data);
    for (size_t i = 0; i < group_count; i++) {
        bool is_set = i < (size_t)set_count && offsets[2 * i] != PCRE2_UNSET;
        groups[i] = is_set ? (hr_span){offsets[2 * i], offsets[2 * i + 1]} : (hr_span){0};
    }
    return HR_JIT_FOUND;
}
