#include "device/tensorflow/attrs.h"

#include "common/wire/field.h"
#include "common/wire/message.h"

/* An AttrValue whose `field`, of the case `kind`, is set. */
#define VALUE(kind, field, ...)                                                                    \
    ((Tf__AttrValue){PROTOBUF_C_MESSAGE_INIT(&tf__attr_value__descriptor),                         \
                     .value_case = TF__ATTR_VALUE__VALUE_##kind, .field = (__VA_ARGS__)})

void hr_tf_add_attr(hr_text *attrs, const char *name, const Tf__AttrValue *value) {
    size_t size = protobuf_c_message_get_packed_size(&value->base);
    hr_text_append(attrs, name, strlen(name) + 1);
    hr_text_append(attrs, &size, sizeof size);
    hr_status status = hr_field_put_all(attrs, value);
    attrs->failed |= status != HR_OK;
    hr_status_free(status);
}

void hr_tf_add_int(hr_text *attrs, const char *name, int64_t value) {
    hr_tf_add_attr(attrs, name, &VALUE(I, i, value));
}

void hr_tf_add_string(hr_text *attrs, const char *name, hr_string value) {
    hr_tf_add_attr(attrs, name, &VALUE(S, s, hr_bytes_of_string(value)));
}

void hr_tf_add_dtype(hr_text *attrs, const char *name, hr_dtype value) {
    hr_tf_add_attr(attrs, name, &VALUE(TYPE, type, (int32_t)value));
}

void hr_tf_add_shape(hr_text *attrs, const char *name, const hr_shape *value) {
    Tf__TensorShapeProto__Dim dims[HR_MAX_RANK], *list[HR_MAX_RANK];
    Tf__TensorShapeProto shape = TF__TENSOR_SHAPE_PROTO__INIT;
    shape.dim = list;
    for (int axis = 0; axis < value->rank; axis++) {
        tf__tensor_shape_proto__dim__init(&dims[axis]);
        dims[axis].size = value->dims[axis];
        list[shape.n_dim++] = &dims[axis];
    }
    hr_tf_add_attr(attrs, name, &VALUE(SHAPE, shape, &shape));
}

Tf__AttrValue hr_tf_dtypes_value(Tf__AttrValue__ListValue *list, const int32_t *values,
                                 size_t count) {
    tf__attr_value__list_value__init(list);
    list->type = (int32_t *)values;
    list->n_type = count;
    return VALUE(LIST, list, list);
}

void hr_tf_add_dtypes(hr_text *attrs, const char *name, const int32_t *values, size_t count) {
    Tf__AttrValue__ListValue list;
    Tf__AttrValue value = hr_tf_dtypes_value(&list, values, count);
    hr_tf_add_attr(attrs, name, &value);
}

void hr_tf_add_function(hr_text *attrs, const char *name, const char *function) {
    Tf__NameAttrList reference = TF__NAME_ATTR_LIST__INIT;
    reference.name = function;
    hr_tf_add_attr(attrs, name, &VALUE(FUNC, func, &reference));
}
