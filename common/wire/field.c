#include "common/wire/field.h"

#include <endian.h>

#include "common/base/cleanup.h"
#include "common/wire/message.h"
#include "common/wire/varint.h"

static size_t value_size(ProtobufCType type) {
    switch (type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(uint64_t);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    default:
        return sizeof(uint32_t);
    }
}

static const void *member_at(const void *message, size_t offset) {
    return (const char *)message + offset;
}

static bool is_default(const ProtobufCFieldDescriptor *field, const void *value) {
    static const char zeroes[sizeof(uint64_t)];
    if (field->type == PROTOBUF_C_TYPE_BYTES)
        return ((const ProtobufCBinaryData *)value)->len == 0;
    if (memcmp(value, zeroes, value_size(field->type)) == 0)
        return true;
    return field->type == PROTOBUF_C_TYPE_STRING && **(const char *const *)value == '\0';
}

size_t hr_field_count(const void *message, const ProtobufCFieldDescriptor *field) {
    const void *quantifier = member_at(message, field->quantifier_offset);
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return *(const size_t *)quantifier;
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        return *(const uint32_t *)quantifier == field->id;
    return !is_default(field, member_at(message, field->offset));
}

const void *hr_field_value(const void *message, const ProtobufCFieldDescriptor *field,
                           size_t index) {
    const void *member = member_at(message, field->offset);
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return member;
    return member_at(*(const void *const *)member, index * value_size(field->type));
}

hr_status hr_field_put_all(hr_text *wire, const void *message) {
    HR_AUTO_FREE char *bytes = NULL;
    size_t size;
    HR_TRY(hr_message_serialize(message, &bytes, &size));
    hr_text_append(wire, bytes, size);
    return hr_text_status(wire);
}

static void put_varint(hr_text *wire, uint64_t value) {
    char bytes[HR_MAX_VARINT_SIZE];
    hr_text_append(wire, bytes, (size_t)(hr_varint_write(bytes, value) - bytes));
}

static void put_fixed(hr_text *wire, const ProtobufCFieldDescriptor *field, uint64_t value) {
    size_t size = value_size(field->type);
    put_varint(
        wire, HR_WIRE_TAG(field->id, size == sizeof(uint64_t) ? HR_WIRE_FIXED64 : HR_WIRE_FIXED32));
    uint64_t little_endian = htole64(value);
    hr_text_append(wire, &little_endian, size);
}

void hr_field_put_number(hr_text *wire, const ProtobufCFieldDescriptor *field, uint64_t value) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_FIXED32:
    case PROTOBUF_C_TYPE_SFIXED32:
    case PROTOBUF_C_TYPE_FLOAT:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        put_fixed(wire, field, value);
        return;
    case PROTOBUF_C_TYPE_SINT32:
    case PROTOBUF_C_TYPE_SINT64:
        value = (value << 1) ^ (0 - (value >> 63));
        break;
    default:
        break;
    }
    put_varint(wire, HR_WIRE_TAG(field->id, HR_WIRE_VARINT));
    put_varint(wire, value);
}

void hr_field_put_bytes(hr_text *wire, const ProtobufCFieldDescriptor *field, hr_string value) {
    put_varint(wire, HR_WIRE_TAG(field->id, HR_WIRE_BYTES));
    put_varint(wire, value.size);
    hr_text_append(wire, value.data, value.size);
}

const char *hr_enum_short_name(const ProtobufCEnumDescriptor *type,
                               const ProtobufCEnumValue *value) {
    size_t prefix = 0;
    for (size_t size = 1; value->name[size - 1]; size++) {
        for (unsigned i = 0; i < type->n_values; i++)
            if (strncmp(type->values[i].name, value->name, size) != 0)
                return value->name + prefix;
        if (value->name[size - 1] == '_')
            prefix = size;
    }
    return value->name + prefix;
}

static bool is_spelled(hr_string text, const char *name) {
    return strlen(name) == text.size && strncasecmp(name, text.data, text.size) == 0;
}

const ProtobufCEnumValue *hr_enum_find(const ProtobufCEnumDescriptor *type, hr_string name) {
    for (unsigned i = 0; i < type->n_values; i++) {
        const ProtobufCEnumValue *value = &type->values[i];
        if (is_spelled(name, value->name) || is_spelled(name, hr_enum_short_name(type, value)))
            return value;
    }
    return NULL;
}
