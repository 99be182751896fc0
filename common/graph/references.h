/* The functions that a node's attributes name. */
#pragma once

#include "common/graph/graph.h"

/* The names in one attribute's value, which may be NULL. */
static inline Tf__NameAttrList *const *hr_attr_value_functions(const Tf__AttrValue *value,
                                                               size_t *count) {
    if (value && value->value_case == TF__ATTR_VALUE__VALUE_LIST) {
        *count = value->list->n_func;
        return value->list->func;
    }
    *count = value && value->value_case == TF__ATTR_VALUE__VALUE_FUNC;
    return *count ? &value->func : NULL;
}

/* Start with `{.node = node}`. */
typedef struct {
    const hr_node *node;
    size_t attr, item;
} hr_references;

/* NULL after the last. It passes over names that are no function's. */
static inline const hr_function *hr_references_next(hr_references *cursor) {
    const Tf__NodeDef *def = cursor->node->def;
    for (; cursor->attr < def->n_attr; cursor->attr++, cursor->item = 0) {
        size_t count;
        Tf__NameAttrList *const *names =
            hr_attr_value_functions(def->attr[cursor->attr]->value, &count);
        while (cursor->item < count) {
            const char *name = names[cursor->item++]->name;
            const hr_function *function = hr_graph_function(cursor->node->graph, name);
            if (function)
                return function;
        }
    }
    return NULL;
}

static inline bool hr_node_has_functions(const hr_node *node) {
    return hr_references_next(&(hr_references){.node = node}) != NULL;
}
