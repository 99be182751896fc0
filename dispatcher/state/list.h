/* A doubly linked list whose links lie in its members, so that joining it cannot fail. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct hr_link hr_link;

/* All zeroes is in no list. */
struct hr_link {
    hr_link *previous, *next;
    void *member;
};

/* All zeroes is empty. */
typedef struct {
    hr_link *first, *last;
    size_t count;
} hr_list;

/* NULL for no link. */
static inline void *hr_link_member(const hr_link *link) {
    return link ? link->member : NULL;
}

static inline void *hr_list_first(const hr_list *list) {
    return hr_link_member(list->first);
}

/* Does nothing if it is in the list already. */
static inline void hr_list_append(hr_list *list, hr_link *link, void *member) {
    if (link->member)
        return;
    *link = (hr_link){.previous = list->last, .member = member};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
    list->count++;
}

/* Does nothing if it is not in the list. */
static inline void hr_list_remove(hr_list *list, hr_link *link) {
    if (!link->member)
        return;
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    *link = (hr_link){0};
    list->count--;
}

/* Returns the member at *cursor, or NULL, and moves the cursor past it. */
static inline void *hr_list_step(hr_link **cursor) {
    hr_link *link = *cursor;
    if (link)
        *cursor = link->next;
    return hr_link_member(link);
}

/* `item` is each member in turn. The body may remove that member, but no other. */
#define HR_FOR_LIST(type, item, list)                                                              \
    for (hr_link *item##_cursor = (list)->first; item##_cursor; item##_cursor = NULL)              \
        for (__typeof__(type) *(item); ((item) = hr_list_step(&item##_cursor));)
