/* Text is turned into the binary format, from which protobuf-c builds the message. */
#include <errno.h>

#include "common/base/alloc.h"
#include "common/wire/field.h"
#include "common/wire/message.h"
#include "common/wire/text_format.h"
#include "common/wire/text_scan.h"

enum {
    MAX_DEPTH = 64,
    END_OF_TEXT = -1
};

/* A number as a C string. One that does not fit is left empty, and so is no number. */
typedef struct {
    char text[400];
} numeral;

static numeral scan_numeral(hr_text_scanner *scanner) {
    numeral number = {{0}};
    hr_string word = hr_scan_word(scanner);
    if (word.size < sizeof number.text)
        hr_copy_bytes(number.text, word.data, word.size);
    return number;
}

static hr_status parse_integer(hr_text_scanner *scanner, int64_t lowest, uint64_t highest,
                               uint64_t *value) {
    numeral number = scan_numeral(scanner);
    bool negative = number.text[0] == '-';
    const char *digits = number.text + negative;
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(digits, &end, 0);
    if (*digits < '0' || *digits > '9' || *end)
        return hr_scan_unexpected(scanner, "a whole number");
    HR_REQUIRE(errno == 0 && magnitude <= (negative ? 0 - (uint64_t)lowest : highest),
               "%s is out of range", number.text);
    *value = negative ? 0 - magnitude : magnitude;
    return HR_OK;
}

static hr_status parse_real(hr_text_scanner *scanner, bool single, uint64_t *bits) {
    numeral number = scan_numeral(scanner);
    char *end;
    union {
        double real;
        uint64_t bits;
    } wide = {strtod(number.text, &end)};
    if (end == number.text || (*end && strcasecmp(end, "f") != 0))
        return hr_scan_unexpected(scanner, "a number");
    union {
        float real;
        uint32_t bits;
    } narrow = {strtof(number.text, NULL)};
    *bits = single ? narrow.bits : wide.bits;
    return HR_OK;
}

static hr_status parse_bool(hr_text_scanner *scanner, uint64_t *value) {
    static const char *const spellings[] = {"false", "true", "f", "t", "0", "1", NULL};
    numeral word = scan_numeral(scanner);
    for (size_t i = 0; spellings[i]; i++) {
        *value = i % 2;
        if (strcasecmp(word.text, spellings[i]) == 0)
            return HR_OK;
    }
    return hr_scan_unexpected(scanner, "true or false");
}

static hr_status parse_enum(hr_text_scanner *scanner, const ProtobufCEnumDescriptor *type,
                            uint64_t *value) {
    int first = hr_scan_peek(scanner);
    if (first == '-' || (first >= '0' && first <= '9'))
        return parse_integer(scanner, INT32_MIN, INT32_MAX, value);
    const ProtobufCEnumValue *named = hr_enum_find(type, hr_scan_word(scanner));
    if (named) {
        *value = (uint64_t)(int64_t)named->value;
        return HR_OK;
    }
    HR_SCOPED(hr_text) names = {0};
    for (unsigned i = 0; i < type->n_values; i++)
        hr_text_printf(&names, "%s%s", i > 0 ? " or " : "", type->values[i].name);
    return hr_scan_unexpected(scanner, hr_text_chars(&names));
}

static hr_status parse_number(hr_text_scanner *scanner, const ProtobufCFieldDescriptor *field,
                              uint64_t *value) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_SINT32:
    case PROTOBUF_C_TYPE_SFIXED32:
        return parse_integer(scanner, INT32_MIN, INT32_MAX, value);
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32:
        return parse_integer(scanner, 0, UINT32_MAX, value);
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        return parse_integer(scanner, 0, UINT64_MAX, value);
    case PROTOBUF_C_TYPE_FLOAT:
    case PROTOBUF_C_TYPE_DOUBLE:
        return parse_real(scanner, field->type == PROTOBUF_C_TYPE_FLOAT, value);
    case PROTOBUF_C_TYPE_BOOL:
        return parse_bool(scanner, value);
    case PROTOBUF_C_TYPE_ENUM:
        return parse_enum(scanner, field->descriptor, value);
    default:
        return parse_integer(scanner, INT64_MIN, INT64_MAX, value);
    }
}

static hr_status parse_fields(hr_text_scanner *scanner, const ProtobufCMessageDescriptor *type,
                              int closer, int depth, hr_text *wire);

static hr_status parse_nested(hr_text_scanner *scanner, const ProtobufCMessageDescriptor *type,
                              int depth, hr_text *wire) {
    HR_REQUIRE(depth < MAX_DEPTH, "messages nest more than %d deep", MAX_DEPTH);
    if (hr_scan_accept(scanner, '{'))
        return parse_fields(scanner, type, '}', depth + 1, wire);
    if (hr_scan_accept(scanner, '<'))
        return parse_fields(scanner, type, '>', depth + 1, wire);
    return hr_scan_unexpected(scanner, "'{'");
}

static hr_status parse_value(hr_text_scanner *scanner, const ProtobufCFieldDescriptor *field,
                             int depth, hr_text *wire) {
    HR_SCOPED(hr_text) bytes = {0};
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        HR_TRY(parse_nested(scanner, field->descriptor, depth, &bytes));
    } else if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BYTES) {
        HR_TRY(hr_scan_string(scanner, &bytes));
        HR_REQUIRE(field->type == PROTOBUF_C_TYPE_BYTES ||
                       strlen(hr_text_chars(&bytes)) == bytes.size,
                   "a string cannot hold a NUL");
    } else {
        uint64_t number = 0;
        HR_TRY(parse_number(scanner, field, &number));
        hr_field_put_number(wire, field, number);
        return HR_OK;
    }
    hr_field_put_bytes(wire, field, (hr_string){bytes.data, bytes.size});
    return HR_OK;
}

static hr_status parse_values(hr_text_scanner *scanner, const ProtobufCFieldDescriptor *field,
                              int depth, hr_text *wire) {
    if (!hr_scan_accept(scanner, ':') && field->type != PROTOBUF_C_TYPE_MESSAGE)
        return hr_scan_unexpected(scanner, "':'");
    if (field->label != PROTOBUF_C_LABEL_REPEATED || !hr_scan_accept(scanner, '['))
        return parse_value(scanner, field, depth, wire);
    while (!hr_scan_accept(scanner, ']')) {
        HR_TRY(parse_value(scanner, field, depth, wire));
        if (!hr_scan_accept(scanner, ',') && hr_scan_peek(scanner) != ']')
            return hr_scan_unexpected(scanner, "',' or ']'");
    }
    return HR_OK;
}

static hr_status parse_name(hr_text_scanner *scanner, const ProtobufCMessageDescriptor *type,
                            unsigned *index) {
    hr_string name = hr_scan_word(scanner);
    if (name.size == 0)
        return hr_scan_unexpected(scanner, "the name of a field");
    for (*index = 0; *index < type->n_fields; ++*index)
        if (hr_string_is(name, type->fields[*index].name))
            return HR_OK;
    return hr_error(HR_INVALID_ARGUMENT, "%s has no field '%.*s'", type->short_name,
                    HR_STRING_ARGS(name));
}

static hr_status check_is_first(const ProtobufCMessageDescriptor *type, const bool *seen,
                                unsigned index) {
    const ProtobufCFieldDescriptor *field = &type->fields[index];
    HR_REQUIRE(!seen[index] || field->label == PROTOBUF_C_LABEL_REPEATED, "%s is given twice",
               field->name);
    for (unsigned i = 0; i < type->n_fields && field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF; i++)
        HR_REQUIRE(!seen[i] || type->fields[i].quantifier_offset != field->quantifier_offset,
                   "%s cannot be given along with %s", field->name, type->fields[i].name);
    return HR_OK;
}

static hr_status parse_fields(hr_text_scanner *scanner, const ProtobufCMessageDescriptor *type,
                              int closer, int depth, hr_text *wire) {
    HR_AUTO_FREE bool *seen = NULL;
    HR_TRY(HR_NEW_ARRAY(seen, type->n_fields));
    while (hr_scan_peek(scanner) != closer) {
        unsigned index = 0;
        HR_TRY(parse_name(scanner, type, &index));
        HR_TRY(check_is_first(type, seen, index));
        seen[index] = true;
        HR_TRY_CTX(parse_values(scanner, &type->fields[index], depth, wire), "%s",
                   type->fields[index].name);
        if (!hr_scan_accept(scanner, ','))
            hr_scan_accept(scanner, ';');
    }
    scanner->at += closer != END_OF_TEXT;
    return hr_text_status(wire);
}

static size_t line_of(hr_string text, const char *place) {
    size_t line = 1;
    for (const char *at = text.data; at < place; at++)
        line += *at == '\n';
    return line;
}

hr_status hr_text_format_parse(const ProtobufCMessageDescriptor *type, hr_string text, void *out) {
    static const char byte_order_mark[3] = "\xef\xbb\xbf";
    if (text.size == 0)
        return hr_message_parse(type, text, out);
    hr_text_scanner scanner = {text.data, text.data + text.size, text.data};
    if (text.size >= sizeof byte_order_mark &&
        memcmp(text.data, byte_order_mark, sizeof byte_order_mark) == 0)
        scanner.at += sizeof byte_order_mark;
    HR_SCOPED(hr_text) wire = {0};
    HR_TRY_CTX(parse_fields(&scanner, type, END_OF_TEXT, 0, &wire), "line %zu",
               line_of(text, scanner.token));
    return hr_message_parse(type, (hr_string){wire.data, wire.size}, out);
}
