#include "device/tensorflow/values.h"

#include "common/tensor/decode.h"
#include "common/tensor/encode.h"

static pthread_mutex_t hosts_mutex = PTHREAD_MUTEX_INITIALIZER;

static void destroy(hr_object *object) {
    hr_tf_handle *handle = (hr_tf_handle *)object;
    if (handle->number != 0)
        hr_tf_release_later(handle->session, handle->number);
    hr_object_unref((hr_object *)handle->host);
    hr_object_unref((hr_object *)handle->session);
    free(handle);
}

static const hr_object_type handle_type = {.name = "value that lives in TensorFlow",
                                           .destroy = destroy};

hr_object *hr_tensor_sole_object(const hr_tensor *tensor) {
    bool holds_one =
        (tensor->dtype == HR_VARIANT || tensor->dtype == HR_RESOURCE) && tensor->count == 1;
    return holds_one ? *(hr_object *const *)hr_tensor_data(tensor) : NULL;
}

hr_tf_handle *hr_tf_handle_of(const hr_tensor *tensor) {
    hr_object *object = hr_tensor_sole_object(tensor);
    return object && object->type == &handle_type ? (hr_tf_handle *)object : NULL;
}

hr_tf_host *hr_tf_handle_host(const hr_tf_handle *handle) {
    HR_LOCK(&hosts_mutex);
    return (hr_tf_host *)hr_object_ref((hr_object *)handle->host);
}

void hr_tf_handle_set_host(hr_tf_handle *handle, hr_tf_host *host) {
    HR_AUTO(hr_object) *former = NULL;
    HR_LOCK(&hosts_mutex);
    former = (hr_object *)handle->host;
    handle->host = (hr_tf_host *)hr_object_ref(&host->object);
}

static void put_plain(hr_tf_channel *channel, const hr_tensor *tensor) {
    hr_tf_put(channel, HR_TF_PLAIN);
    hr_tf_put(channel, tensor->dtype);
    hr_tf_put(channel, (uint64_t)tensor->shape.rank);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        hr_tf_put(channel, (uint64_t)tensor->shape.dims[axis]);
    if (tensor->dtype != HR_STRING)
        hr_tf_put_bytes(channel, (hr_string){hr_tensor_data(tensor), hr_tensor_bytes(tensor)});
    for (int64_t i = 0; tensor->dtype == HR_STRING && i < tensor->count; i++)
        hr_tf_put_bytes(channel, ((const hr_string *)hr_tensor_data(tensor))[i]);
}

static hr_status put_encoded(hr_memory *memory, hr_tf_channel *channel, const hr_tensor *tensor) {
    HR_SCOPED(hr_tensor) data = hr_tensor_share(tensor);
    HR_TRY_CTX(hr_tensor_make_encodable(memory, &data), "cannot give it to TensorFlow");
    HR_SCOPED(hr_rope) proto = {.memory = memory};
    hr_tensor_encode(&data, &proto);
    HR_TRY(hr_rope_finish(&proto));
    hr_tf_put(channel, HR_TF_ENCODED);
    char *room = hr_tf_put_room(channel, proto.size);
    if (room)
        hr_rope_flatten(&proto, room);
    return HR_OK;
}

hr_status hr_tf_put_value(hr_tf_session *session, hr_tf_channel *channel, const hr_tensor *tensor) {
    const hr_tf_handle *handle = hr_tf_handle_of(tensor);
    if (handle) {
        HR_REQUIRE(handle->session == session, "the handle belongs to another job");
        hr_tf_put(channel, HR_TF_HANDLE);
        hr_tf_put(channel, handle->number);
    } else if (tensor->dtype == HR_RESOURCE && !hr_tensor_sole_object(tensor)) {
        hr_tf_put(channel, HR_TF_NOTHING);
    } else if (tensor->dtype == HR_RESOURCE || tensor->dtype == HR_VARIANT) {
        return put_encoded(hr_tf_session_context(session)->memory, channel, tensor);
    } else {
        put_plain(channel, tensor);
    }
    return HR_OK;
}

static hr_status get_plain(hr_memory *memory, hr_tf_channel *channel, hr_tensor *out) {
    hr_dtype dtype = hr_dtype_from_number((int64_t)hr_tf_get(channel));
    HR_REQUIRE(dtype && dtype != HR_RESOURCE && dtype != HR_VARIANT, "its dtype has no plain form");
    hr_shape shape = {0};
    for (size_t rank = hr_tf_get_count(channel); rank > 0; rank--)
        HR_TRY(hr_shape_append(&shape, (int64_t)hr_tf_get(channel)));
    HR_TRY(hr_tensor_new(memory, dtype, &shape, out));
    if (dtype == HR_STRING) {
        for (int64_t i = 0; i < out->count; i++)
            HR_TRY(hr_tensor_set_string(out, i, hr_tf_get_bytes(channel)));
        return HR_OK;
    }
    hr_string data = hr_tf_get_bytes(channel);
    HR_REQUIRE(data.size == hr_tensor_bytes(out), "its data does not fit its shape");
    hr_copy_bytes(hr_tensor_mutable(out), data.data, data.size);
    return HR_OK;
}

static hr_status get_handle(hr_tf_session *session, hr_tf_channel *channel, bool is_dataset,
                            hr_tensor *out) {
    hr_tf_handle *handle;
    HR_TRY(HR_NEW(handle));
    hr_object_init(&handle->object, &handle_type);
    handle->session = (hr_tf_session *)hr_object_ref((hr_object *)session);
    handle->number = hr_tf_get(channel);
    handle->is_dataset = is_dataset;
    bool is_resource = false;
    if (is_dataset)
        handle->cardinality = (int64_t)hr_tf_get(channel);
    else
        is_resource = hr_tf_get(channel) == HR_RESOURCE;
    *out = hr_tensor_of_object(is_resource ? HR_RESOURCE : HR_VARIANT, &handle->object);
    hr_object_unref(&handle->object);
    return HR_OK;
}

hr_status hr_tf_get_value(hr_tf_session *session, hr_tf_channel *channel, hr_tensor *out) {
    hr_memory *memory = hr_tf_session_context(session)->memory;
    uint64_t kind = hr_tf_get(channel);
    if (kind == HR_TF_PLAIN)
        HR_TRY(get_plain(memory, channel, out));
    else if (kind == HR_TF_ENCODED)
        HR_TRY(hr_tensor_parse(memory, hr_tf_get_bytes(channel), out));
    else
        HR_TRY(get_handle(session, channel, kind == HR_TF_DATASET, out));
    return hr_tf_channel_status(channel);
}
