/* Settings' values as people type them in flags and variables. */
#pragma once

#include "common/config/settings.h"

/* Appends the value to a serialised config. A list has commas between its items. */
HR_MUST_USE hr_status hr_value_encode(const hr_setting *setting,
                                      const ProtobufCFieldDescriptor *field, const char *text,
                                      hr_text *wire);

/* False unless the text is a word for true or false. */
bool hr_value_parse_bool(const char *text, bool *value);

/* Appends an enum's values as they are typed. */
void hr_value_list_choices(const ProtobufCEnumDescriptor *type, const char *separator,
                           hr_text *text);
