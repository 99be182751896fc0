/* A pattern in RE2's syntax, which is TensorFlow's, as a tree that has no flags left in it. */
#pragma once

#include <unicode/uset.h>

#include "common/base/alloc.h"
#include "common/base/string.h"

#define HR_REGEX_UNBOUNDED (-1)

/* A rewrite can name only the whole match and the first nine groups. */
#define HR_REGEX_MAX_GROUPS 10

typedef enum {
    HR_REGEX_LITERAL,
    HR_REGEX_CLASS,
    HR_REGEX_ANY_BYTE,
    HR_REGEX_ANCHOR,
    HR_REGEX_SEQUENCE,
    HR_REGEX_CHOICE, /* the earlier part is preferred */
    HR_REGEX_REPEAT,
    HR_REGEX_GROUP,
} hr_regex_kind;

typedef enum {
    HR_TEXT_START,
    HR_TEXT_END,
    HR_LINE_START,
    HR_LINE_END,
    HR_WORD_EDGE,
    HR_NO_WORD_EDGE,
} hr_regex_anchor;

typedef struct hr_regex_node hr_regex_node;
struct hr_regex_node {
    hr_regex_kind kind;
    int32_t value; /* a code point, an hr_regex_anchor or the number of a group */
    USet *set;     /* of a class */
    HR_VECTOR(hr_regex_node *) parts;
    int least, most;
    bool lazy;
    bool may_be_empty;
    int height;
    int copies; /* the largest product of nested counts */
};

/* All zeroes is empty. */
typedef struct {
    hr_regex_node *root;
    int group_count; /* with the whole match, which is number 0 */
    HR_VECTOR(hr_regex_node *) nodes;
} hr_regex_tree;

/* With `whole`, the tree matches only all of a text. Clear it after a failure too. */
HR_MUST_USE hr_status hr_regex_parse(hr_string pattern, bool whole, hr_regex_tree *tree);
void hr_regex_tree_clear(hr_regex_tree *tree);

/* Where a group matched. One that took no part is empty. */
typedef struct {
    size_t begin, end;
} hr_span;
