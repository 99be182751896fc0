#include "worker/datasets/compression.h"

#include <snappy-c.h>

#include "common/tensor/encode.h"
#include "common/wire/varint.h"
#include "device/op.h"

enum {
    ELEMENT_DATA = 1,
    ELEMENT_METADATA = 2,
    METADATA_BYTES = 4
};

static void destroy(hr_object *object) {
    hr_rope_clear(&((hr_compressed_element *)object)->message);
    free(object);
}

const hr_object_type hr_compressed_element_type = {.name = "compressed element",
                                                   .destroy = destroy};

/* The runs of bytes that the metadata lists: one for each string, else one, or none if empty. */
static size_t run_count(const hr_tensor *tensor) {
    if (tensor->dtype == HR_STRING)
        return (size_t)tensor->count;
    return tensor->dtype == HR_VARIANT || tensor->count > 0;
}

static size_t run_size(const hr_tensor *tensor, size_t index) {
    if (tensor->dtype == HR_STRING)
        return ((const hr_string *)hr_tensor_data(tensor))[index].size;
    return tensor->dtype == HR_VARIANT ? hr_tensor_encoded_size(tensor) : hr_tensor_bytes(tensor);
}

static void append_metadata(const hr_tensor *tensor, hr_rope *message) {
    size_t sizes_size = 0;
    for (size_t i = 0; i < run_count(tensor); i++)
        sizes_size += hr_varint_size(run_size(tensor, i));
    hr_rope_begin_field(message, ELEMENT_METADATA,
                        hr_tensor_header_size(tensor) + hr_wire_field_size(sizes_size));
    hr_tensor_encode_header(tensor, message);
    hr_rope_begin_field(message, METADATA_BYTES, sizes_size);
    for (size_t i = 0; i < run_count(tensor); i++)
        hr_rope_append_varint(message, run_size(tensor, i));
}

static void append_contents(const hr_tensor *tensor, hr_rope *contents) {
    const hr_string *strings = hr_tensor_data(tensor);
    if (tensor->dtype == HR_VARIANT)
        hr_tensor_encode(tensor, contents);
    else if (tensor->dtype != HR_STRING)
        hr_rope_refer(contents, hr_tensor_data(tensor), hr_tensor_bytes(tensor), tensor->owner);
    for (int64_t i = 0; tensor->dtype == HR_STRING && i < tensor->count; i++)
        hr_rope_refer(contents, strings[i].data, strings[i].size, tensor->owner);
}

static hr_status append_snappy(const hr_rope *contents, hr_rope *message) {
    if (contents->size > UINT32_MAX)
        return hr_error(HR_INVALID_ARGUMENT, "an element of %zu bytes is past Snappy's 4 GiB",
                        contents->size);
    HR_AUTO(hr_block) *flat = NULL;
    if (contents->piece_count != 1) {
        HR_TRY(hr_block_new(message->memory, contents->size, &flat));
        hr_rope_flatten(contents, flat->data);
    }
    HR_AUTO(hr_block) *packed = NULL;
    size_t size = snappy_max_compressed_length(contents->size);
    HR_TRY(hr_block_new(message->memory, size, &packed));
    if (snappy_compress(flat ? flat->data : hr_rope_pieces(contents)->data, contents->size,
                        packed->data, &size) != SNAPPY_OK)
        return hr_error(HR_INTERNAL, "Snappy failed");
    hr_rope_begin_field(message, ELEMENT_DATA, size);
    hr_rope_refer(message, packed->data, size, &packed->object);
    return HR_OK;
}

static hr_status run_compress(hr_op_call *call) {
    hr_compressed_element *element;
    HR_TRY(HR_NEW(element));
    hr_object_init(&element->object, &hr_compressed_element_type);
    call->outputs[0] = hr_tensor_of_object(HR_VARIANT, &element->object);
    hr_object_unref(&element->object);
    element->message.memory = call->context->memory;

    HR_SCOPED(hr_rope) contents = {.memory = call->context->memory};
    for (size_t i = 0; i < call->input_count; i++) {
        HR_SCOPED(hr_tensor) component = hr_tensor_share(call->inputs[i]);
        HR_TRY(hr_tensor_make_encodable(call->context->memory, &component));
        append_metadata(&component, &element->message);
        append_contents(&component, &contents);
    }
    HR_TRY(hr_rope_finish(&contents));
    HR_TRY(append_snappy(&contents, &element->message));
    return hr_rope_finish(&element->message);
}

const hr_op_def hr_compression_ops[] = {
    {.name = "CompressElement", .flags = HR_OP_VARIADIC, .run = run_compress},
    {0},
};
