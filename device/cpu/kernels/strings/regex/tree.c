#include "device/cpu/kernels/strings/regex/tree.h"

#include <unicode/uchar.h>

#include "common/base/macros.h"
#include "common/base/utf8.h"
#include "device/cpu/kernels/strings/regex/characters.h"

enum {
    MAX_COPIES = 1000, /* RE2's limit */
    MAX_HEIGHT = 1000, /* the tree is walked by recursion */
    MAX_NODES = 1 << 19,
    MAX_RANGES = 1 << 20, /* in all classes */
};

/* In the order of their letters in "imsU". */
enum {
    ANY_CASE = 1 << 0,
    MANY_LINES = 1 << 1,
    DOT_TAKES_NEWLINE = 1 << 2,
    LAZY = 1 << 3,
};

typedef struct {
    hr_pattern rest;
    hr_regex_tree *tree;
    unsigned flags;
    int depth;
    size_t range_count;
} parser;

/* Building. */

static hr_status new_node(parser *p, hr_regex_kind kind, int32_t value, hr_regex_node **out) {
    HR_REQUIRE(p->tree->nodes.count < MAX_NODES, "it is too large");
    HR_TRY(HR_VECTOR_RESERVE(&p->tree->nodes, 1));
    HR_TRY(HR_NEW(*out));
    **out = (hr_regex_node){.kind = kind,
                            .value = value,
                            .may_be_empty = kind == HR_REGEX_ANCHOR || kind == HR_REGEX_SEQUENCE,
                            .copies = 1};
    p->tree->nodes.items[p->tree->nodes.count++] = *out;
    return HR_OK;
}

/* For a node whose parts are complete. */
static hr_status sum_up(hr_regex_node *node) {
    bool any_empty = false, all_empty = true;
    HR_FOR_EACH (part, &node->parts) {
        any_empty |= (*part)->may_be_empty;
        all_empty &= (*part)->may_be_empty;
        node->height = HR_MAX(node->height, (*part)->height + 1);
        node->copies = HR_MAX(node->copies, (*part)->copies);
    }
    node->may_be_empty = node->kind == HR_REGEX_CHOICE ? any_empty : all_empty;
    HR_REQUIRE(node->height <= MAX_HEIGHT, "it is nested too deeply");
    return HR_OK;
}

/* sum_up that puts a lone part in the place of its sequence or choice. */
static hr_status close_list(hr_regex_node **node) {
    if ((*node)->parts.count != 1)
        return sum_up(*node);
    *node = (*node)->parts.items[0];
    return HR_OK;
}

static hr_status wrap(parser *p, hr_regex_kind kind, int32_t value, hr_regex_node **node) {
    hr_regex_node *inner = *node;
    HR_TRY(new_node(p, kind, value, node));
    HR_TRY(HR_VECTOR_PUSH(&(*node)->parts, inner));
    return sum_up(*node);
}

static hr_status append(parser *p, hr_regex_node *sequence, hr_regex_kind kind, int32_t value) {
    hr_regex_node *node;
    HR_TRY(new_node(p, kind, value, &node));
    return HR_VECTOR_PUSH(&sequence->parts, node);
}

static hr_status append_class(parser *p, hr_regex_node *sequence, USet **set) {
    HR_TRY(append(p, sequence, HR_REGEX_CLASS, 0));
    *set = sequence->parts.items[sequence->parts.count - 1]->set = uset_openEmpty();
    return *set ? HR_OK : hr_out_of_memory();
}

static hr_status append_literal(parser *p, hr_regex_node *sequence, int32_t code) {
    if (!(p->flags & ANY_CASE) || !u_hasBinaryProperty(code, UCHAR_CASE_SENSITIVE))
        return append(p, sequence, HR_REGEX_LITERAL, code);
    USet *set;
    HR_TRY(append_class(p, sequence, &set));
    uset_add(set, code);
    return hr_add_other_cases(set);
}

/* Repeats. */

static bool take_count(hr_pattern *rest, int *count) {
    const char *start = rest->at;
    *count = 0;
    for (; rest->at != rest->end && u_isdigit((uint8_t)*rest->at); rest->at++) {
        if (rest->at - start == 9)
            return false;
        *count = *count * 10 + (*rest->at - '0');
    }
    return rest->at - start == 1 || (rest->at != start && *start != '0');
}

/* A brace that begins no repeat is a literal. */
static bool take_bounds(hr_pattern *rest, int *least, int *most) {
    *least = hr_pattern_take(rest, "+");
    *most = HR_REGEX_UNBOUNDED;
    if (*least || hr_pattern_take(rest, "*"))
        return true;
    *most = 1;
    if (hr_pattern_take(rest, "?"))
        return true;
    hr_pattern ahead = *rest;
    if (!hr_pattern_take(&ahead, "{") || !take_count(&ahead, least))
        return false;
    *most = *least;
    if (hr_pattern_take(&ahead, ",}"))
        *most = HR_REGEX_UNBOUNDED;
    else if ((hr_pattern_take(&ahead, ",") && !take_count(&ahead, most)) ||
             !hr_pattern_take(&ahead, "}"))
        return false;
    *rest = ahead;
    return true;
}

/* Whether the bounds are those of "*", "+" or "?". */
static bool is_simple(int least, int most) {
    return most == HR_REGEX_UNBOUNDED ? least <= 1 : least == 0 && most == 1;
}

static hr_status repeat_last(parser *p, hr_regex_node *sequence, int least, int most) {
    HR_REQUIRE(sequence->parts.count > 0, "there is nothing to repeat");
    hr_regex_node **last = &sequence->parts.items[sequence->parts.count - 1], *node = *last;
    bool lazy = hr_pattern_take(&p->rest, "?") != !!(p->flags & LAZY);
    int count = most == HR_REGEX_UNBOUNDED ? least : most;
    HR_REQUIRE(least <= count && count <= MAX_COPIES / node->copies,
               "invalid repetition size; nested counts may multiply to %d", MAX_COPIES);
    if (node->kind == HR_REGEX_REPEAT && node->lazy == lazy && is_simple(least, most) &&
        is_simple(node->least, node->most)) {
        /* RE2 makes one loop of the two, which matters where the body may be empty. */
        least = HR_MIN(least, node->least);
        most = HR_MIN(most, node->most);
    } else {
        HR_TRY(wrap(p, HR_REGEX_REPEAT, 0, last));
        node = *last;
    }
    node->least = least;
    node->most = most;
    node->lazy = lazy;
    node->may_be_empty |= least == 0;
    node->copies *= HR_MAX(count, 1);
    return HR_OK;
}

/* Groups. */

static hr_status parse_choice(parser *p, hr_regex_node **out);

static hr_status skip_group_name(hr_pattern *rest) {
    const uint32_t allowed =
        U_GC_L_MASK | U_GC_NL_MASK | U_GC_MN_MASK | U_GC_MC_MASK | U_GC_ND_MASK | U_GC_PC_MASK;
    do {
        int32_t code;
        HR_TRY(hr_pattern_take_plain(rest, &code));
        HR_REQUIRE(U_GET_GC_MASK(code) & allowed, "invalid named group; there is no lookbehind");
    } while (!hr_pattern_take(rest, ">"));
    return HR_OK;
}

static unsigned take_flags(hr_pattern *rest) {
    static const char letters[] = {'i', 'm', 's', 'U'};
    unsigned flags = 0;
    for (const char *found;
         rest->at != rest->end && (found = memchr(letters, *rest->at, sizeof letters)); rest->at++)
        flags |= 1U << (found - letters);
    return flags;
}

/* What follows "(?", up to the ")" or ":" that *has_body tells apart. */
static hr_status change_flags(parser *p, bool *has_body) {
    p->flags |= take_flags(&p->rest);
    bool has_minus = hr_pattern_take(&p->rest, "-");
    unsigned cleared = take_flags(&p->rest);
    p->flags &= ~cleared;
    *has_body = hr_pattern_take(&p->rest, ":");
    HR_REQUIRE((!has_minus || cleared) && (*has_body || hr_pattern_take(&p->rest, ")")),
               "invalid or unsupported syntax after (?");
    return HR_OK;
}

static hr_status parse_group(parser *p, hr_regex_node *sequence) {
    unsigned outer_flags = p->flags;
    bool captures = true, has_body = true;
    if (hr_pattern_take(&p->rest, "?P<") || hr_pattern_take(&p->rest, "?<")) {
        HR_TRY(skip_group_name(&p->rest));
    } else if (hr_pattern_take(&p->rest, "?")) {
        captures = false;
        HR_TRY(change_flags(p, &has_body));
    }
    if (!has_body)
        return HR_OK;
    int number = captures ? p->tree->group_count++ : 0;
    hr_regex_node *body;
    HR_REQUIRE(++p->depth <= MAX_HEIGHT, "it is nested too deeply");
    HR_TRY(parse_choice(p, &body));
    HR_REQUIRE(hr_pattern_take(&p->rest, ")"), "missing )");
    p->depth--;
    p->flags = outer_flags;
    if (captures)
        HR_TRY(wrap(p, HR_REGEX_GROUP, number, &body));
    return HR_VECTOR_PUSH(&sequence->parts, body);
}

/* Everything else. */

static bool take_anchor(parser *p, hr_regex_anchor *anchor) {
    bool many_lines = p->flags & MANY_LINES;
    const struct {
        const char *text;
        hr_regex_anchor anchor;
    } anchors[] = {
        {"^", many_lines ? HR_LINE_START : HR_TEXT_START},
        {"$", many_lines ? HR_LINE_END : HR_TEXT_END},
        {"\\A", HR_TEXT_START},
        {"\\z", HR_TEXT_END},
        {"\\b", HR_WORD_EDGE},
        {"\\B", HR_NO_WORD_EDGE},
    };
    for (size_t i = 0; i < HR_COUNT_OF(anchors); i++) {
        *anchor = anchors[i].anchor;
        if (hr_pattern_take(&p->rest, anchors[i].text))
            return true;
    }
    return false;
}

static hr_status parse_quotation(parser *p, hr_regex_node *sequence) {
    while (p->rest.at != p->rest.end && !hr_pattern_take(&p->rest, "\\E")) {
        int32_t code;
        HR_TRY(hr_pattern_take_plain(&p->rest, &code));
        HR_TRY(append_literal(p, sequence, code));
    }
    return HR_OK;
}

static hr_status parse_class(parser *p, hr_regex_node *sequence) {
    USet *set;
    HR_TRY(append_class(p, sequence, &set));
    if (hr_pattern_take(&p->rest, ".")) {
        uset_addRange(set, 0, HR_MAX_CODE_POINT);
        if (!(p->flags & DOT_TAKES_NEWLINE))
            uset_remove(set, '\n');
        return HR_OK;
    }
    HR_TRY(hr_pattern_take_class(&p->rest, p->flags & ANY_CASE, set));
    p->range_count += (size_t)uset_getItemCount(set);
    HR_REQUIRE(p->range_count <= MAX_RANGES, "it is too large");
    return HR_OK;
}

static hr_status parse_item(parser *p, hr_regex_node *sequence) {
    hr_regex_anchor anchor;
    if (hr_pattern_take(&p->rest, "("))
        return parse_group(p, sequence);
    if (take_anchor(p, &anchor))
        return append(p, sequence, HR_REGEX_ANCHOR, (int32_t)anchor);
    if (hr_pattern_take(&p->rest, "\\C"))
        return append(p, sequence, HR_REGEX_ANY_BYTE, 0);
    if (hr_pattern_take(&p->rest, "\\Q"))
        return parse_quotation(p, sequence);
    if (*p->rest.at == '.' || hr_pattern_has_class(&p->rest))
        return parse_class(p, sequence);
    int32_t code;
    HR_TRY(hr_pattern_take_literal(&p->rest, &code));
    return append_literal(p, sequence, code);
}

static hr_status parse_sequence(parser *p, hr_regex_node **out) {
    HR_TRY(new_node(p, HR_REGEX_SEQUENCE, 0, out));
    bool follows_repeat = false;
    while (p->rest.at != p->rest.end && *p->rest.at != '|' && *p->rest.at != ')') {
        int least, most;
        bool is_repeat = take_bounds(&p->rest, &least, &most);
        HR_REQUIRE(!is_repeat || !follows_repeat, "one repetition operator follows another");
        HR_TRY(is_repeat ? repeat_last(p, *out, least, most) : parse_item(p, *out));
        follows_repeat = is_repeat;
    }
    return close_list(out);
}

static hr_status parse_choice(parser *p, hr_regex_node **out) {
    HR_TRY(new_node(p, HR_REGEX_CHOICE, 0, out));
    do {
        hr_regex_node *sequence;
        HR_TRY(parse_sequence(p, &sequence));
        HR_TRY(HR_VECTOR_PUSH(&(*out)->parts, sequence));
    } while (hr_pattern_take(&p->rest, "|"));
    return close_list(out);
}

hr_status hr_regex_parse(hr_string pattern, bool whole, hr_regex_tree *tree) {
    const char *start = pattern.size > 0 ? pattern.data : "";
    parser p = {.rest = {start, start + pattern.size}, .tree = tree};
    tree->group_count = 1;
    hr_regex_node *body;
    HR_TRY(parse_choice(&p, &body));
    HR_REQUIRE(p.rest.at == p.rest.end, "unexpected )");
    HR_TRY(new_node(&p, HR_REGEX_SEQUENCE, 0, &tree->root));
    if (whole)
        HR_TRY(append(&p, tree->root, HR_REGEX_ANCHOR, HR_TEXT_START));
    HR_TRY(HR_VECTOR_PUSH(&tree->root->parts, body));
    if (whole)
        HR_TRY(append(&p, tree->root, HR_REGEX_ANCHOR, HR_TEXT_END));
    return sum_up(tree->root);
}

void hr_regex_tree_clear(hr_regex_tree *tree) {
    HR_FOR_EACH (node, &tree->nodes) {
        if ((*node)->set)
            uset_close((*node)->set);
        free((*node)->parts.items);
        free(*node);
    }
    free(tree->nodes.items);
    *tree = (hr_regex_tree){0};
}
