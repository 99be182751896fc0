/* Heap memory for bookkeeping. Pipeline data comes from common/memory instead. */
#pragma once

#include "common/base/cleanup.h"
#include "common/status/status.h"

/* Zeroed. NULL only on failure, even for a count of 0. */
void *hr_calloc(size_t count, size_t size);

/* Each sets `pointer` to zeroed memory and gives a status: HR_TRY(HR_NEW(task)). */
#define HR_NEW(pointer) HR_NEW_ARRAY(pointer, 1)
#define HR_NEW_ARRAY(pointer, count)                                                               \
    (((pointer) = hr_calloc(count, sizeof *(pointer))) ? HR_OK : hr_out_of_memory())

/* The caller frees *out. */
HR_MUST_USE hr_status hr_strdup(const char *text, char **out);
HR_MUST_USE hr_status hr_memdup(const void *data, size_t size, void **out);
HR_MUST_USE HR_PRINTF(2) hr_status hr_format(char **out, const char *format, ...);

/* A growing array. All zeroes is empty; free(v.items) releases it. */
#define HR_VECTOR(type)                                                                            \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `extra` more items. */
#define HR_VECTOR_RESERVE(vector, extra)                                                           \
    ((vector)->capacity - (vector)->count >= (size_t)(extra)                                       \
         ? HR_OK                                                                                   \
         : hr_vector_grow(&(vector)->items, &(vector)->capacity, (vector)->count, extra,           \
                          sizeof *(vector)->items))

#define HR_VECTOR_PUSH(vector, ...)                                                                \
    __extension__({                                                                                \
        hr_status hr_push_status = HR_VECTOR_RESERVE(vector, 1);                                   \
        if (!hr_push_status)                                                                       \
            (vector)->items[(vector)->count++] = (__VA_ARGS__);                                    \
        hr_push_status;                                                                            \
    })

/* Keeps the order of the rest. */
#define HR_VECTOR_REMOVE(vector, index)                                                            \
    memmove((vector)->items + (index), (vector)->items + (index) + 1,                              \
            (--(vector)->count - (index)) * sizeof *(vector)->items)

/* `item` points at each item in turn. */
#define HR_FOR_EACH(item, vector)                                                                  \
    for (__typeof__(*(vector)->items) *(item) = (vector)->items;                                   \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

HR_MUST_USE hr_status hr_vector_grow(void *items, size_t *capacity, size_t count, size_t extra,
                                     size_t item_size);
