/* Fields of any generated message, by their descriptors. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/base/string.h"

/* How many values the field has. A singular one at its default has none, unless it is in a oneof.
 */
size_t hr_field_count(const void *message, const ProtobufCFieldDescriptor *field);

/* Points at a value, which has the field's C type. `index` is 0 for a singular field. */
const void *hr_field_value(const void *message, const ProtobufCFieldDescriptor *field,
                           size_t index);

/* Appends all of a message's fields, serialised. */
HR_MUST_USE hr_status hr_field_put_all(hr_text *wire, const void *message);

/* Each appends one value to a serialised message. When that is parsed, the last value of a
 * singular field is the one that counts. */

/* For any numeric type. Floats come as their bits, and signed integers extended to 64. */
void hr_field_put_number(hr_text *wire, const ProtobufCFieldDescriptor *field, uint64_t value);

/* For strings, bytes and serialised messages. */
void hr_field_put_bytes(hr_text *wire, const ProtobufCFieldDescriptor *field, hr_string value);

/* The name without the prefix that all the enum's names share: "REMOTE" of DEPLOYMENT_MODE_REMOTE.
 */
const char *hr_enum_short_name(const ProtobufCEnumDescriptor *type,
                               const ProtobufCEnumValue *value);

/* By its full or short name, in any case. NULL if there is none. */
const ProtobufCEnumValue *hr_enum_find(const ProtobufCEnumDescriptor *type, hr_string name);
