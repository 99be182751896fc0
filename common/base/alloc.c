#include "common/base/alloc.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/macros.h"

void *hr_calloc(size_t count, size_t size) {
    return calloc(HR_MAX(count, 1), HR_MAX(size, 1));
}

void hr_free_indirect(void *pointer_to_pointer) {
    void *pointer;
    memcpy(&pointer, pointer_to_pointer, sizeof pointer);
    free(pointer);
}

hr_status hr_strdup(const char *text, char **out) {
    *out = strdup(text);
    return *out ? HR_OK : hr_out_of_memory();
}

hr_status hr_memdup(const void *data, size_t size, void **out) {
    *out = malloc(HR_MAX(size, 1));
    if (!*out)
        return hr_out_of_memory();
    if (size > 0)
        memcpy(*out, data, size);
    return HR_OK;
}

hr_status hr_format(char **out, const char *format, ...) {
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        return hr_out_of_memory();
    *out = text;
    return HR_OK;
}

hr_status hr_vector_grow(void *items, size_t *capacity, size_t count, size_t extra,
                         size_t item_size) {
    size_t needed;
    if (__builtin_add_overflow(count, extra, &needed))
        return hr_out_of_memory();
    size_t wanted = HR_MAX(HR_MAX(needed, *capacity * 2), 4);
    void *array;
    memcpy(&array, items, sizeof array);
    array = reallocarray(array, wanted, item_size);
    if (!array)
        return hr_out_of_memory();
    memcpy(items, &array, sizeof array);
    *capacity = wanted;
    return HR_OK;
}
