#include "worker/datasets/uncompress.h"

#include <snappy-c.h>

#include "common/tensor/decode.h"
#include "common/wire/message.h"
#include "device/op.h"
#include "worker/datasets/compression.h"

typedef struct {
    hr_object object;
    Tf__CompressedElement *element;
} received_element;

static void destroy(hr_object *object) {
    hr_message_free(((received_element *)object)->element);
    free(object);
}

static const hr_object_type received_type = {.name = "compressed element", .destroy = destroy};

hr_status hr_tensor_of_compressed(Tf__CompressedElement *element, hr_tensor *out) {
    received_element *received;
    HR_TRY(HR_NEW(received));
    hr_object_init(&received->object, &received_type);
    received->element = element;
    *out = hr_tensor_of_object(HR_VARIANT, &received->object);
    hr_object_unref(&received->object);
    return HR_OK;
}

static hr_status take_run(hr_string *rest, uint64_t size, hr_string *out) {
    HR_REQUIRE(size <= rest->size, "its bytes are cut off");
    *out = (hr_string){rest->data, size};
    *rest = (hr_string){rest->data + size, rest->size - size};
    return HR_OK;
}

static hr_status take_strings(const Tf__CompressedComponentMetadata *metadata, hr_block *contents,
                              hr_string *rest, hr_tensor *out) {
    hr_shape shape;
    HR_TRY(hr_shape_from_proto(metadata->tensor_shape, &shape));
    HR_TRY(hr_tensor_new(contents->memory, HR_STRING, &shape, out));
    HR_REQUIRE((size_t)out->count == metadata->n_uncompressed_bytes, "it has %zu of %jd strings",
               metadata->n_uncompressed_bytes, out->count);
    hr_string *strings = hr_tensor_mutable(out);
    for (int64_t i = 0; i < out->count; i++)
        HR_TRY(take_run(rest, metadata->uncompressed_bytes[i], &strings[i]));
    return hr_tensor_keep(out, &(hr_tensor){.owner = &contents->object});
}

static hr_status take_component(const Tf__CompressedComponentMetadata *metadata, hr_block *contents,
                                hr_string *rest, hr_tensor *out) {
    if (metadata->dtype == HR_STRING)
        return take_strings(metadata, contents, rest, out);
    hr_string run = {0};
    if (metadata->n_uncompressed_bytes > 0)
        HR_TRY(take_run(rest, metadata->uncompressed_bytes[0], &run));
    if (metadata->dtype == HR_VARIANT)
        return hr_tensor_parse(contents->memory, run, out);
    Tf__TensorProto proto = TF__TENSOR_PROTO__INIT;
    proto.dtype = metadata->dtype;
    proto.tensor_shape = metadata->tensor_shape;
    proto.tensor_content = hr_bytes_of_string(run);
    HR_TRY(hr_tensor_from_proto(contents->memory, &proto, out));
    HR_REQUIRE(run.size == hr_tensor_bytes(out), "its size does not match its shape");
    return HR_OK;
}

hr_status hr_uncompress(hr_memory *memory, const Tf__CompressedElement *element, hr_tensor *out,
                        size_t count) {
    if (element->version != 0)
        return hr_error(HR_INTERNAL, "a compressed element has version %d", element->version);
    if (element->n_component_metadata != count)
        return hr_error(HR_FAILED_PRECONDITION, "an element has %zu components in place of %zu",
                        element->n_component_metadata, count);
    hr_string packed = hr_string_of_bytes(element->data), rest;
    HR_AUTO(hr_block) *contents = NULL;
    if (snappy_uncompressed_length(packed.data, packed.size, &rest.size) == SNAPPY_OK)
        HR_TRY(hr_block_new(memory, rest.size, &contents));
    if (!contents ||
        snappy_uncompress(packed.data, packed.size, contents->data, &rest.size) != SNAPPY_OK)
        return hr_error(HR_INTERNAL, "a compressed element is not valid Snappy");
    rest.data = contents->data;
    for (size_t i = 0; i < count; i++)
        HR_TRY_CTX(take_component(element->component_metadata[i], contents, &rest, &out[i]),
                   "component %zu of a compressed element", i);
    return HR_OK;
}

static hr_status parse_rope(const hr_rope *message, Tf__CompressedElement **out) {
    HR_AUTO(hr_block) *flat = NULL;
    HR_TRY(hr_block_new(message->memory, message->size, &flat));
    hr_rope_flatten(message, flat->data);
    return hr_message_parse(&tf__compressed_element__descriptor,
                            (hr_string){flat->data, message->size}, out);
}

static hr_status run_uncompress(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_tensor_expect(input, "the input", HR_VARIANT, 0));
    hr_object *object = *(hr_object *const *)hr_tensor_data(input);
    HR_AUTO_MESSAGE Tf__CompressedElement *parsed = NULL;
    if (object && object->type == &hr_compressed_element_type)
        HR_TRY(parse_rope(&((hr_compressed_element *)object)->message, &parsed));
    else
        HR_REQUIRE(object && object->type == &received_type, "the input is no compressed element");
    return hr_uncompress(call->context->memory,
                         parsed ? parsed : ((received_element *)object)->element, call->outputs,
                         call->output_count);
}

const hr_op_def hr_uncompress_ops[] = {
    {.name = "UncompressElement",
     .inputs = 1,
     .outputs = "components*output_types",
     .run = run_uncompress},
    {0},
};
