/* A task's stock of replies that are ready to be sent. The task's mutex guards it. */
#pragma once

#include "common/wire/rope.h"
#include "worker/engine/chunk.h"
#include "worker/engine/pace.h"

/* A serialised GetElementResponse, whose large parts point at the element's tensors. */
typedef struct hr_reply {
    hr_object object;
    hr_rope message;
    hr_object *origin; /* the element's, until it is first sent */
    struct hr_reply *next;
} hr_reply;

/* Takes the element's origin. */
HR_MUST_USE hr_status hr_reply_new(hr_memory *memory, hr_element *element, size_t arity,
                                   hr_reply **out);

static inline hr_reply *hr_reply_ref(hr_reply *reply) {
    return (hr_reply *)hr_object_ref(&reply->object);
}

static inline void hr_reply_unref(hr_reply *reply) {
    hr_object_unref((hr_object *)reply);
}

/* All zeroes is empty. */
typedef struct {
    hr_reply *first, *last;
    size_t count;
    size_t reply_size; /* of the latest */
    hr_rate reads;
} hr_supply;

/* Takes the reference. */
void hr_supply_push(hr_supply *supply, hr_reply *reply);

/* Moves all of `more` to the end. */
void hr_supply_append(hr_supply *supply, hr_supply *more);

/* It is not empty. The caller gets the reference. */
hr_reply *hr_supply_pop(hr_supply *supply, int64_t now);

/* How many replies to have ready for readers that take `at_a_time`. */
size_t hr_supply_target(hr_supply *supply, size_t at_a_time, int64_t now);

void hr_supply_clear(hr_supply *supply);
