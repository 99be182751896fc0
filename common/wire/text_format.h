/* Protobuf's text format, for any generated proto3 message. Extensions and Any are not read. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/base/string.h"

/* `out` is as for hr_message_parse. INVALID_ARGUMENT names the line and what is wrong in it. */
HR_MUST_USE hr_status hr_text_format_parse(const ProtobufCMessageDescriptor *type, hr_string text,
                                           void *out);

/* Appends the message, laid out as protobuf's own printer does it. Unknown fields are left out. */
void hr_text_format_print(const void *message, hr_text *text);
