#include "common/config/value.h"

#include <ctype.h>
#include <errno.h>

#include "common/base/cleanup.h"
#include "common/base/macros.h"
#include "common/wire/field.h"

bool hr_value_parse_bool(const char *text, bool *value) {
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};
    for (size_t i = 0; i < HR_COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

void hr_value_list_choices(const ProtobufCEnumDescriptor *type, const char *separator,
                           hr_text *text) {
    for (unsigned i = 0; i < type->n_values; i++) {
        hr_text_printf(text, "%s", i > 0 ? separator : "");
        for (const char *at = hr_enum_short_name(type, &type->values[i]); *at; at++)
            hr_text_printf(text, "%c", tolower((unsigned char)*at));
    }
}

/* As with dd: M, Mi and MiB are 1024 x 1024, and MB is 1000 x 1000. 0 if it is no unit. */
static int64_t unit_of(const char *text) {
    static const char prefixes[] = "kmgtp";
    if (!*text || strcasecmp(text, "b") == 0)
        return 1;
    const char *prefix = strchr(prefixes, tolower((unsigned char)*text)), *rest = text + 1;
    bool decimal = strcasecmp(rest, "b") == 0;
    if (!prefix || (*rest && !decimal && strcasecmp(rest, "i") != 0 && strcasecmp(rest, "ib") != 0))
        return 0;
    int64_t unit = 1;
    for (const char *step = prefixes; step <= prefix; step++)
        unit *= decimal ? 1000 : 1024;
    return unit;
}

static hr_status parse_size(const char *text, int64_t *size) {
    char *end;
    long double amount = strtold(text, &end);
    size_t length = strspn(text, "0123456789.");
    int64_t unit = unit_of(end + (*end == ' '));
    HR_REQUIRE(length > 0 && end == text + length && unit > 0 && (unit > 1 || !strchr(text, '.')),
               "'%s' is not a size such as 1000000, 512MiB or 1.5G", text);
    HR_REQUIRE(amount * unit < 0x1p63L, "%s is out of range", text);
    *size = (int64_t)(amount * unit);
    return HR_OK;
}

static hr_status parse_integer(const char *text, int64_t *number) {
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    HR_REQUIRE(end != text && !*end, "'%s' is not a whole number", text);
    HR_REQUIRE(errno == 0, "%s is out of range", text);
    return HR_OK;
}

static hr_status parse_choice(const ProtobufCEnumDescriptor *type, const char *text,
                              int64_t *number) {
    const ProtobufCEnumValue *value = hr_enum_find(type, hr_string_of(text));
    if (!value && isdigit((unsigned char)text[0]) && !text[1])
        value = protobuf_c_enum_descriptor_get_value(type, text[0] - '0');
    HR_SCOPED(hr_text) choices = {0};
    hr_value_list_choices(type, ", ", &choices);
    HR_REQUIRE(value, "'%s' is not one of %s", text, hr_text_chars(&choices));
    *number = value->value;
    return HR_OK;
}

static hr_status parse_number(const hr_setting *setting, const ProtobufCFieldDescriptor *field,
                              const char *text, int64_t *number) {
    if (field->type == PROTOBUF_C_TYPE_ENUM)
        return parse_choice(field->descriptor, text, number);
    if (field->type != PROTOBUF_C_TYPE_BOOL)
        return setting->is_size ? parse_size(text, number) : parse_integer(text, number);
    bool value;
    HR_REQUIRE(hr_value_parse_bool(text, &value), "'%s' is neither true nor false", text);
    *number = value;
    return HR_OK;
}

static void encode_list(const ProtobufCFieldDescriptor *field, const char *text, hr_text *wire) {
    for (bool more = *text; more; text++) {
        text += strspn(text, " ");
        hr_string item = {text, strcspn(text, ",")};
        text += item.size;
        more = *text;
        while (item.size > 0 && item.data[item.size - 1] == ' ')
            item.size--;
        hr_field_put_bytes(wire, field, item);
    }
}

hr_status hr_value_encode(const hr_setting *setting, const ProtobufCFieldDescriptor *field,
                          const char *text, hr_text *wire) {
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        encode_list(field, text, wire);
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        hr_field_put_bytes(wire, field, hr_string_of(text));
    } else {
        int64_t number = 0;
        HR_TRY(parse_number(setting, field, text, &number));
        hr_field_put_number(wire, field, (uint64_t)number);
    }
    return hr_text_status(wire);
}
