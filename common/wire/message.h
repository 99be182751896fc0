/* Generated messages, with statuses and scoped ownership. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/base/string.h"

/* Frees a message from hr_message_parse at the end of its scope. */
#define HR_AUTO_MESSAGE __attribute__((cleanup(hr_message_free_indirect)))
void hr_message_free_indirect(void *pointer_to_message);

/* `out` is the address of a pointer to the descriptor's struct. */
HR_MUST_USE hr_status hr_message_parse(const ProtobufCMessageDescriptor *descriptor,
                                       hr_string bytes, void *out);

/* For messages from hr_message_parse and hr_message_copy. Accepts NULL. */
void hr_message_free(void *message);

/* The caller frees *bytes. */
HR_MUST_USE hr_status hr_message_serialize(const void *message, char **bytes, size_t *size);

/* `out` is as for hr_message_parse. */
HR_MUST_USE hr_status hr_message_copy(const void *message, void *out);

static inline hr_string hr_string_of_bytes(ProtobufCBinaryData bytes) {
    return (hr_string){(const char *)bytes.data, bytes.len};
}

static inline ProtobufCBinaryData hr_bytes_of_string(hr_string string) {
    return (ProtobufCBinaryData){string.size, (uint8_t *)string.data};
}
