#include "common/wire/message.h"

#include "common/base/alloc.h"

hr_status hr_message_parse(const ProtobufCMessageDescriptor *descriptor, hr_string bytes,
                           void *out) {
    HR_REQUIRE(bytes.size <= INT32_MAX, "a %s of %zu bytes is past the format's limit of 2 GiB",
               descriptor->short_name, bytes.size);
    ProtobufCMessage *message =
        protobuf_c_message_unpack(descriptor, NULL, bytes.size, (const uint8_t *)bytes.data);
    HR_REQUIRE(message, "cannot parse %zu bytes as a %s", bytes.size, descriptor->short_name);
    memcpy(out, &message, sizeof message);
    return HR_OK;
}

void hr_message_free(void *message) {
    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}

void hr_message_free_indirect(void *pointer_to_message) {
    void *message;
    memcpy(&message, pointer_to_message, sizeof message);
    hr_message_free(message);
}

hr_status hr_message_serialize(const void *message, char **bytes, size_t *size) {
    uint8_t *packed = malloc(protobuf_c_message_get_packed_size(message) + 1);
    if (!packed)
        return hr_out_of_memory();
    *size = protobuf_c_message_pack(message, packed);
    *bytes = (char *)packed;
    return HR_OK;
}

hr_status hr_message_copy(const void *message, void *out) {
    HR_AUTO_FREE char *bytes = NULL;
    size_t size;
    HR_TRY(hr_message_serialize(message, &bytes, &size));
    const ProtobufCMessage *base = message;
    return hr_message_parse(base->descriptor, (hr_string){bytes, size}, out);
}
