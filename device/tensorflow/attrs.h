/* An op's attributes, on their way to the child: for each, its name with a NUL, the size of its
 * AttrValue as a size_t, and that message. A lack of memory shows in hr_text_status. */
#pragma once

#include "common/graph/attr.h"

void hr_tf_add_attr(hr_text *attrs, const char *name, const Tf__AttrValue *value);

void hr_tf_add_int(hr_text *attrs, const char *name, int64_t value);
void hr_tf_add_string(hr_text *attrs, const char *name, hr_string value);
void hr_tf_add_dtype(hr_text *attrs, const char *name, hr_dtype value);
void hr_tf_add_shape(hr_text *attrs, const char *name, const hr_shape *value);
void hr_tf_add_dtypes(hr_text *attrs, const char *name, const int32_t *values, size_t count);
void hr_tf_add_function(hr_text *attrs, const char *name, const char *function);

/* The value of a list of dtypes, which it borrows. `list` is its storage. */
Tf__AttrValue hr_tf_dtypes_value(Tf__AttrValue__ListValue *list, const int32_t *values,
                                 size_t count);
