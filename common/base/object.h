/* Reference counting. A counted struct has an hr_object as its first member. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "common/base/cleanup.h"
#include "common/status/status.h"

typedef struct hr_object hr_object;

typedef struct {
    const char *name;
    void (*destroy)(hr_object *object); /* on whichever thread drops the last reference */
    /* May be NULL. Makes the hr_variant that stands for the object in another process. */
    hr_status (*to_variant)(const hr_object *object, hr_object **out);
} hr_object_type;

struct hr_object {
    const hr_object_type *type;
    atomic_size_t references;
};

/* The caller holds the first reference. */
static inline void hr_object_init(hr_object *object, const hr_object_type *type) {
    object->type = type;
    atomic_init(&object->references, 1);
}

/* Accepts NULL. */
static inline hr_object *hr_object_ref(hr_object *object) {
    if (object)
        atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
    return object;
}

/* Takes `count` references for the price of one. `object` may be NULL if `count` is 0. */
static inline void hr_object_ref_many(hr_object *object, size_t count) {
    if (count > 0)
        atomic_fetch_add_explicit(&object->references, count, memory_order_relaxed);
}

/* Whether the caller's reference is the only one. */
static inline bool hr_object_is_exclusive(hr_object *object) {
    return atomic_load_explicit(&object->references, memory_order_acquire) == 1;
}

/* Accepts NULL. */
static inline void hr_object_unref(hr_object *object) {
    if (object && (hr_object_is_exclusive(object) ||
                   atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) == 1))
        object->type->destroy(object);
}
HR_DEFINE_AUTO(hr_object, hr_object_unref)
