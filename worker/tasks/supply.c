#include "worker/tasks/supply.h"

#include "common/base/alloc.h"
#include "common/base/macros.h"
#include "common/tensor/encode.h"
#include "common/wire/varint.h"
#include "worker/datasets/compression.h"

enum {
    RESPONSE_COMPRESSED = 3,
    RESPONSE_UNCOMPRESSED = 5,
    ELEMENT_COMPONENT = 1
};

/* Enough to wake the producer only now and then, and little enough to stay in the cache. */
#define MOST_REPLIES ((size_t)1024)
#define MOST_BYTES (8 * HR_MIB)

static void destroy(hr_object *object) {
    hr_reply *reply = (hr_reply *)object;
    hr_rope_clear(&reply->message);
    hr_object_unref(reply->origin);
    free(reply);
}

static const hr_object_type reply_type = {.name = "reply", .destroy = destroy};

static const hr_compressed_element *as_compressed(const hr_element *element, size_t arity) {
    const hr_tensor *only = element->tensors;
    if (arity != 1 || only->dtype != HR_VARIANT || only->shape.rank != 0)
        return NULL;
    const hr_object *object = *(hr_object *const *)hr_tensor_data(only);
    return object && object->type == &hr_compressed_element_type ? (const void *)object : NULL;
}

static hr_status encode(hr_element *element, size_t arity, hr_rope *message) {
    const hr_compressed_element *compressed = as_compressed(element, arity);
    if (compressed) {
        hr_rope_begin_field(message, RESPONSE_COMPRESSED, compressed->message.size);
        const hr_rope_piece *pieces = hr_rope_pieces(&compressed->message);
        for (size_t i = 0; i < compressed->message.piece_count; i++)
            hr_rope_refer(message, pieces[i].data, pieces[i].size, pieces[i].owner);
        return hr_rope_finish(message);
    }
    size_t size = 0;
    for (size_t i = 0; i < arity; i++) {
        HR_TRY(hr_tensor_make_encodable(message->memory, &element->tensors[i]));
        size += hr_wire_field_size(hr_tensor_encoded_size(&element->tensors[i]));
    }
    hr_rope_begin_field(message, RESPONSE_UNCOMPRESSED, size);
    for (size_t i = 0; i < arity; i++) {
        hr_rope_begin_field(message, ELEMENT_COMPONENT,
                            hr_tensor_encoded_size(&element->tensors[i]));
        hr_tensor_encode(&element->tensors[i], message);
    }
    return hr_rope_finish(message);
}

hr_status hr_reply_new(hr_memory *memory, hr_element *element, size_t arity, hr_reply **out) {
    hr_reply *reply;
    HR_TRY(HR_NEW(reply));
    hr_object_init(&reply->object, &reply_type);
    HR_AUTO(hr_object) *owner = &reply->object;
    reply->message.memory = memory;
    HR_TRY(encode(element, arity, &reply->message));
    HR_REQUIRE(reply->message.size <= INT32_MAX,
               "an element of %zu bytes is past the protocol's limit of 2 GiB",
               reply->message.size);
    reply->origin = HR_MOVE(element->origin);
    *out = (hr_reply *)HR_MOVE(owner);
    return HR_OK;
}

void hr_supply_push(hr_supply *supply, hr_reply *reply) {
    hr_supply_append(supply, &(hr_supply){.first = reply, .last = reply, .count = 1});
}

void hr_supply_append(hr_supply *supply, hr_supply *more) {
    if (more->count == 0)
        return;
    *(supply->count > 0 ? &supply->last->next : &supply->first) = more->first;
    supply->last = more->last;
    supply->count += HR_MOVE(more->count);
    supply->reply_size = more->last->message.size;
}

static hr_reply *unlink_first(hr_supply *supply) {
    hr_reply *reply = supply->first;
    supply->first = HR_MOVE(reply->next);
    supply->count--;
    return reply;
}

hr_reply *hr_supply_pop(hr_supply *supply, int64_t now) {
    hr_rate_add(&supply->reads, now, 1);
    return unlink_first(supply);
}

size_t hr_supply_target(hr_supply *supply, size_t at_a_time, int64_t now) {
    size_t most = HR_MIN(MOST_REPLIES, MOST_BYTES / (supply->reply_size + 1));
    size_t stock = hr_rate_stock(&supply->reads, now);
    return HR_MAX(HR_MIN(stock, most), 2 * at_a_time);
}

void hr_supply_clear(hr_supply *supply) {
    while (supply->count > 0)
        hr_reply_unref(unlink_first(supply));
}
