#include "common/base/string.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/alloc.h"

void hr_text_append(hr_text *text, const void *data, size_t size) {
    if (text->capacity - text->size <= size) {
        hr_status status = hr_vector_grow(&text->data, &text->capacity, text->size + 1, size, 1);
        text->failed |= status != HR_OK;
        hr_status_free(status);
    }
    if (text->failed)
        return;
    *(char *)hr_copy_bytes(text->data + text->size, data, size) = '\0';
    text->size += size;
}

void hr_text_printf(hr_text *text, const char *format, ...) {
    char *piece;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&piece, format, args);
    va_end(args);
    if (length < 0) {
        text->failed = true;
        return;
    }
    hr_text_append(text, piece, (size_t)length);
    free(piece);
}

hr_status hr_text_status(const hr_text *text) {
    return text->failed ? hr_out_of_memory() : HR_OK;
}

const char *hr_text_chars(const hr_text *text) {
    return text->size > 0 ? text->data : "";
}

void hr_text_clear(hr_text *text) {
    free(text->data);
    *text = (hr_text){0};
}
