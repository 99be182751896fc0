#include "common/tensor/encode.h"

#include "common/tensor/variant.h"
#include "common/wire/varint.h"

enum {
    TENSOR_DTYPE = 1,
    TENSOR_SHAPE = 2,
    TENSOR_CONTENT = 4
};
enum {
    SHAPE_DIM = 2,
    DIM_SIZE = 1
};
enum {
    VARIANT_TYPE_NAME = 1,
    VARIANT_METADATA = 2,
    VARIANT_TENSORS = 3
};

/* A size of 0 is left out, so that serialised tensors are TensorFlow's byte for byte. */
static size_t dim_size(int64_t size) {
    return size > 0 ? 1 + hr_varint_size((uint64_t)size) : 0;
}

static size_t shape_size(const hr_shape *shape) {
    size_t total = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        total += hr_wire_field_size(dim_size(shape->dims[axis]));
    return total;
}

size_t hr_tensor_header_size(const hr_tensor *tensor) {
    return 2 + hr_wire_field_size(shape_size(&tensor->shape));
}

void hr_tensor_encode_header(const hr_tensor *tensor, hr_rope *rope) {
    hr_rope_append_int_field(rope, TENSOR_DTYPE, tensor->dtype);
    hr_rope_begin_field(rope, TENSOR_SHAPE, shape_size(&tensor->shape));
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        hr_rope_begin_field(rope, SHAPE_DIM, dim_size(tensor->shape.dims[axis]));
        if (tensor->shape.dims[axis] > 0)
            hr_rope_append_int_field(rope, DIM_SIZE, (uint64_t)tensor->shape.dims[axis]);
    }
}

static hr_object *object_at(const hr_tensor *tensor, int64_t index) {
    return ((hr_object *const *)hr_tensor_data(tensor))[index];
}

hr_status hr_tensor_check_encodable(const hr_tensor *tensor) {
    HR_REQUIRE(tensor->dtype != HR_RESOURCE, "a resource cannot leave the worker");
    for (int64_t i = 0; tensor->dtype == HR_VARIANT && i < tensor->count; i++) {
        hr_object *object = object_at(tensor, i);
        const hr_variant *variant = hr_variant_cast(object);
        HR_REQUIRE(variant || !object, "a %s cannot leave the worker", object->type->name);
        for (size_t k = 0; variant && k < variant->tensor_count; k++)
            HR_TRY(hr_tensor_check_encodable(&variant->tensors[k]));
    }
    return HR_OK;
}

static hr_status convert_objects(hr_memory *memory, hr_tensor *tensor) {
    HR_SCOPED(hr_tensor) converted = {0};
    HR_TRY(hr_tensor_new(memory, HR_VARIANT, &tensor->shape, &converted));
    for (int64_t i = 0; i < tensor->count; i++) {
        hr_object *object = object_at(tensor, i);
        HR_AUTO(hr_object) *variant = NULL;
        if (object && object->type->to_variant)
            HR_TRY(object->type->to_variant(object, &variant));
        HR_TRY(hr_tensor_set_object(&converted, i, variant ? variant : object));
    }
    hr_tensor_clear(tensor);
    hr_tensor_move(tensor, &converted);
    return HR_OK;
}

hr_status hr_tensor_make_encodable(hr_memory *memory, hr_tensor *tensor) {
    for (int64_t i = 0; tensor->dtype == HR_VARIANT && i < tensor->count; i++) {
        if (object_at(tensor, i) && object_at(tensor, i)->type->to_variant) {
            HR_TRY(convert_objects(memory, tensor));
            break;
        }
    }
    return hr_tensor_check_encodable(tensor);
}

static size_t item_size(const hr_tensor *tensor, int64_t index) {
    if (tensor->dtype == HR_STRING)
        return ((const hr_string *)hr_tensor_data(tensor))[index].size;
    const hr_variant *variant = hr_variant_cast(object_at(tensor, index));
    if (!variant)
        return 0;
    size_t total =
        hr_wire_field_size(strlen(variant->type_name)) + hr_wire_field_size(variant->metadata.size);
    for (size_t i = 0; i < variant->tensor_count; i++)
        total += hr_wire_field_size(hr_tensor_encoded_size(&variant->tensors[i]));
    return total;
}

static void encode_item(const hr_tensor *tensor, int64_t index, hr_rope *rope) {
    if (tensor->dtype == HR_STRING) {
        hr_string string = ((const hr_string *)hr_tensor_data(tensor))[index];
        hr_rope_refer(rope, string.data, string.size, tensor->owner);
        return;
    }
    const hr_variant *variant = hr_variant_cast(object_at(tensor, index));
    if (!variant)
        return;
    hr_rope_begin_field(rope, VARIANT_TYPE_NAME, strlen(variant->type_name));
    hr_rope_append(rope, variant->type_name, strlen(variant->type_name));
    hr_rope_begin_field(rope, VARIANT_METADATA, variant->metadata.size);
    hr_rope_append(rope, variant->metadata.data, variant->metadata.size);
    for (size_t i = 0; i < variant->tensor_count; i++) {
        hr_rope_begin_field(rope, VARIANT_TENSORS, hr_tensor_encoded_size(&variant->tensors[i]));
        hr_tensor_encode(&variant->tensors[i], rope);
    }
}

static size_t content_size(const hr_tensor *tensor) {
    if (!hr_dtype_is_reference(tensor->dtype))
        return hr_tensor_bytes(tensor);
    size_t total = 0;
    for (int64_t i = 0; i < tensor->count; i++) {
        size_t size = item_size(tensor, i);
        total += hr_varint_size(size) + size;
    }
    return total;
}

size_t hr_tensor_encoded_size(const hr_tensor *tensor) {
    size_t content = tensor->count > 0 ? hr_wire_field_size(content_size(tensor)) : 0;
    return hr_tensor_header_size(tensor) + content;
}

void hr_tensor_encode(const hr_tensor *tensor, hr_rope *rope) {
    hr_tensor_encode_header(tensor, rope);
    if (tensor->count == 0)
        return;
    hr_rope_begin_field(rope, TENSOR_CONTENT, content_size(tensor));
    if (!hr_dtype_is_reference(tensor->dtype)) {
        hr_rope_refer(rope, hr_tensor_data(tensor), hr_tensor_bytes(tensor), tensor->owner);
        return;
    }
    for (int64_t i = 0; i < tensor->count; i++)
        hr_rope_append_varint(rope, item_size(tensor, i));
    for (int64_t i = 0; i < tensor->count; i++)
        encode_item(tensor, i, rope);
}
