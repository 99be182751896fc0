#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/wire/field.h"
#include "common/wire/message.h"
#include "common/wire/text_format.h"

static void print_quoted(hr_string bytes, hr_text *text) {
    static const char specials[] = "\n\r\t\"'\\", names[] = "nrt\"'\\";
    hr_text_append(text, "\"", 1);
    for (size_t i = 0; i < bytes.size; i++) {
        unsigned char byte = (unsigned char)bytes.data[i];
        const char *special = byte ? strchr(specials, byte) : NULL;
        if (special)
            hr_text_printf(text, "\\%c", names[special - specials]);
        else if (byte < ' ' || byte > '~')
            hr_text_printf(text, "\\%03o", byte);
        else
            hr_text_append(text, &byte, 1);
    }
    hr_text_append(text, "\"", 1);
}

/* With few digits if those read back as the same number. */
static void print_real(double value, bool single, hr_text *text) {
    char brief[32];
    snprintf(brief, sizeof brief, "%.*g", single ? FLT_DIG : DBL_DIG, value);
    if ((single ? strtof(brief, NULL) : strtod(brief, NULL)) == value)
        hr_text_printf(text, "%s", brief);
    else
        hr_text_printf(text, "%.*g", single ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG, value);
}

static void print_enum(const ProtobufCEnumDescriptor *type, int number, hr_text *text) {
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, number);
    if (value)
        hr_text_printf(text, "%s", value->name);
    else
        hr_text_printf(text, "%d", number);
}

static void print_scalar(const ProtobufCFieldDescriptor *field, const void *value, hr_text *text) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_SINT32:
    case PROTOBUF_C_TYPE_SFIXED32:
        hr_text_printf(text, "%" PRId32, *(const int32_t *)value);
        break;
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32:
        hr_text_printf(text, "%" PRIu32, *(const uint32_t *)value);
        break;
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        hr_text_printf(text, "%" PRIu64, *(const uint64_t *)value);
        break;
    case PROTOBUF_C_TYPE_FLOAT:
        print_real(*(const float *)value, true, text);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        print_real(*(const double *)value, false, text);
        break;
    case PROTOBUF_C_TYPE_BOOL:
        hr_text_printf(text, "%s", *(const protobuf_c_boolean *)value ? "true" : "false");
        break;
    case PROTOBUF_C_TYPE_ENUM:
        print_enum(field->descriptor, *(const int *)value, text);
        break;
    case PROTOBUF_C_TYPE_STRING:
        print_quoted(hr_string_of(*(const char *const *)value), text);
        break;
    case PROTOBUF_C_TYPE_BYTES:
        print_quoted(hr_string_of_bytes(*(const ProtobufCBinaryData *)value), text);
        break;
    default:
        hr_text_printf(text, "%" PRId64, *(const int64_t *)value);
    }
}

static void print_fields(const ProtobufCMessage *message, int indent, hr_text *text) {
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        for (size_t index = 0; index < hr_field_count(message, field); index++) {
            const void *value = hr_field_value(message, field, index);
            if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
                hr_text_printf(text, "%*s%s {\n", indent, "", field->name);
                print_fields(*(const ProtobufCMessage *const *)value, indent + 2, text);
                hr_text_printf(text, "%*s}\n", indent, "");
            } else {
                hr_text_printf(text, "%*s%s: ", indent, "", field->name);
                print_scalar(field, value, text);
                hr_text_append(text, "\n", 1);
            }
        }
    }
}

void hr_text_format_print(const void *message, hr_text *text) {
    print_fields(message, 0, text);
}
