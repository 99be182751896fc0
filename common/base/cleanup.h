/* Ownership that ends with a scope. */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/* Lets `HR_AUTO(type) *p` call `release(p)` at the end of its scope, unless p is NULL by then. */
#define HR_DEFINE_AUTO(type, release)                                                              \
    __attribute__((unused)) static inline void type##_auto(__typeof__(type) **pointer) {           \
        if (*pointer)                                                                              \
            release(*pointer);                                                                     \
    }
#define HR_AUTO(type) __attribute__((cleanup(type##_auto))) type

/* For values: `HR_SCOPED(hr_text) text = {0};` calls hr_text_clear(&text). */
#define HR_SCOPED(type) __attribute__((cleanup(type##_clear))) type

/* For pointers from malloc: `HR_AUTO_FREE char *name = NULL;` */
#define HR_AUTO_FREE __attribute__((cleanup(hr_free_indirect)))
void hr_free_indirect(void *pointer_to_pointer);

/* Takes the value out of a variable and leaves it zeroed. */
#define HR_MOVE(variable)                                                                          \
    __extension__({                                                                                \
        __typeof__(variable) *hr_move_source = &(variable);                                        \
        __typeof__(variable) hr_move_value = *hr_move_source;                                      \
        *hr_move_source = (__typeof__(variable)){0};                                               \
        hr_move_value;                                                                             \
    })

static inline pthread_mutex_t *hr_guard_lock(pthread_mutex_t *mutex) {
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void hr_guard_unlock(pthread_mutex_t **mutex) {
    pthread_mutex_unlock(*mutex);
}

/* Holds a mutex until the end of the scope. */
#define HR_LOCK(mutex)                                                                             \
    __attribute__((cleanup(hr_guard_unlock), unused)) pthread_mutex_t *hr_guard =                  \
        hr_guard_lock(mutex)
