#include "device/tensorflow/child/values.h"

#include "common/base/alloc.h"
#include "common/base/macros.h"
#include "common/tensor/dtype.h"
#include "common/tensor/shape.h"

/* TensorFlow moves data that is aligned to less, without a thought for strings. */
#define TENSOR_ALIGNMENT 64

/* Runs an op of one output, and of one input or none. `type_attr` is set to variant, or is NULL. */
static hr_status apply(hr_child_session *session, const char *name, const char *type_attr,
                       TFE_TensorHandle *input, TFE_TensorHandle **out) {
    HR_AUTO(TFE_Op) *op = NULL;
    HR_TRY(HR_TF_CALL(op = tf.TFE_NewOp, session->context, name));
    if (type_attr)
        tf.TFE_OpSetAttrType(op, type_attr, HR_VARIANT);
    if (input)
        HR_TRY(HR_TF_CALL(tf.TFE_OpAddInput, op, input));
    return hr_child_execute(session, op, out, 1);
}

static void free_strings(void *data, size_t size, HR_UNUSED void *argument) {
    for (size_t i = 0; i < size / sizeof(TF_TString); i++)
        tf.TF_StringDealloc((TF_TString *)data + i);
    free(data);
}

static hr_status get_strings(hr_tf_channel *channel, const hr_shape *shape, TF_Tensor **out) {
    size_t count = (size_t)hr_shape_product(shape, 0, shape->rank);
    void *data;
    if (posix_memalign(&data, TENSOR_ALIGNMENT, (count + 1) * sizeof(TF_TString)) != 0)
        return hr_out_of_memory();
    for (TF_TString *string = data; string < (TF_TString *)data + count; string++) {
        hr_string bytes = hr_tf_get_bytes(channel);
        tf.TF_StringInit(string);
        tf.TF_StringCopy(string, bytes.data, bytes.size);
    }
    *out = tf.TF_NewTensor(HR_STRING, shape->dims, shape->rank, data, count * sizeof(TF_TString),
                           free_strings, NULL);
    return HR_OK;
}

static hr_status get_data(hr_tf_channel *channel, int dtype, const hr_shape *shape,
                          TFE_TensorHandle **out) {
    HR_AUTO(TF_Tensor) *tensor = NULL;
    if (dtype == HR_STRING) {
        HR_TRY(get_strings(channel, shape, &tensor));
    } else {
        hr_string data = hr_tf_get_bytes(channel);
        if ((tensor = tf.TF_AllocateTensor(dtype, shape->dims, shape->rank, data.size)))
            hr_copy_bytes(tf.TF_TensorData(tensor), data.data, data.size);
    }
    return tensor ? HR_TF_CALL(*out = tf.TFE_NewTensorHandle, tensor) : hr_out_of_memory();
}

static hr_status get_plain(hr_tf_channel *channel, TFE_TensorHandle **out) {
    int dtype = (int)hr_tf_get(channel);
    hr_shape shape = {0};
    for (size_t rank = hr_tf_get_count(channel); rank > 0; rank--)
        HR_TRY(hr_shape_append(&shape, (int64_t)hr_tf_get(channel)));
    return get_data(channel, dtype, &shape, out);
}

static hr_status get_encoded(hr_child_session *session, hr_tf_channel *channel,
                             TFE_TensorHandle **out) {
    HR_AUTO(TFE_TensorHandle) *proto = NULL;
    HR_TRY(get_data(channel, HR_STRING, HR_SCALAR, &proto));
    return apply(session, "ParseTensor", "out_type", proto, out);
}

hr_status hr_child_get_value(hr_child_session *session, hr_tf_channel *channel,
                             TFE_TensorHandle **out) {
    switch (hr_tf_get(channel)) {
    case HR_TF_PLAIN:
        return get_plain(channel, out);
    case HR_TF_ENCODED:
        return get_encoded(session, channel, out);
    case HR_TF_HANDLE:
        return hr_child_fetch(hr_tf_get(channel), out);
    default:
        return apply(session, "DummySeedGenerator", NULL, NULL, out);
    }
}

static void put_strings(hr_tf_channel *channel, const TF_Tensor *tensor) {
    const TF_TString *strings = tf.TF_TensorData(tensor);
    for (int64_t i = 0, count = tf.TF_TensorElementCount(tensor); i < count; i++)
        hr_tf_put_bytes(channel, (hr_string){tf.TF_StringGetDataPointer(&strings[i]),
                                             tf.TF_StringGetSize(&strings[i])});
}

static hr_status put_plain(hr_tf_channel *channel, int dtype, TFE_TensorHandle *value) {
    HR_AUTO(TF_Tensor) *tensor = NULL;
    HR_TRY(HR_TF_CALL(tensor = tf.TFE_TensorHandleResolve, value));
    int rank = tf.TF_NumDims(tensor);
    hr_tf_put(channel, HR_TF_PLAIN);
    hr_tf_put(channel, (uint64_t)dtype);
    hr_tf_put(channel, (uint64_t)rank);
    for (int axis = 0; axis < rank; axis++)
        hr_tf_put(channel, (uint64_t)tf.TF_Dim(tensor, axis));
    /* A slice shares the buffer of the whole, so the size of that says nothing. */
    size_t size = (size_t)tf.TF_TensorElementCount(tensor) * hr_dtype_size((hr_dtype)dtype);
    if (dtype == HR_STRING)
        put_strings(channel, tensor);
    else
        hr_tf_put_bytes(channel, (hr_string){size > 0 ? tf.TF_TensorData(tensor) : NULL, size});
    return HR_OK;
}

static hr_status put_handle(hr_child_session *session, hr_tf_channel *channel,
                            TFE_TensorHandle *value, hr_tf_value_kind kind, int64_t detail) {
    uint64_t number;
    HR_TRY(hr_child_keep(session, value, &number));
    hr_tf_put(channel, kind);
    hr_tf_put(channel, number);
    hr_tf_put(channel, (uint64_t)detail);
    return HR_OK;
}

static hr_status read_from(hr_child_session *session, const char *op, TFE_TensorHandle *value,
                           TF_Tensor **out) {
    HR_AUTO(TFE_TensorHandle) *result = NULL;
    HR_TRY(apply(session, op, NULL, value, &result));
    return HR_TF_CALL(*out = tf.TFE_TensorHandleResolve, result);
}

/* The C API cannot look into a variant, but only a dataset has a cardinality. */
static hr_status put_variant(hr_child_session *session, hr_tf_channel *channel, int rank,
                             TFE_TensorHandle *value) {
    HR_AUTO(TF_Tensor) *answer = NULL;
    if (rank == 0)
        hr_status_free(read_from(session, "DatasetCardinality", value, &answer));
    if (answer)
        return put_handle(session, channel, value, HR_TF_DATASET,
                          *(const int64_t *)tf.TF_TensorData(answer));
    HR_TRY(read_from(session, "SerializeTensor", value, &answer));
    hr_tf_put(channel, HR_TF_ENCODED);
    put_strings(channel, answer);
    return HR_OK;
}

hr_status hr_child_put_value(hr_child_session *session, hr_tf_channel *channel,
                             TFE_TensorHandle *value) {
    int dtype = tf.TFE_TensorHandleDataType(value), rank;
    HR_TRY(HR_TF_CALL(rank = tf.TFE_TensorHandleNumDims, value));
    if (dtype == HR_RESOURCE || !hr_dtype_from_number(dtype))
        return put_handle(session, channel, value, HR_TF_HANDLE, dtype);
    if (rank > HR_MAX_RANK)
        return hr_error(
            HR_UNIMPLEMENTED,
            "tensors have at most %d dimensions outside TensorFlow; name the dataset op "
            "whose function makes this one in --tensorflow-ops",
            HR_MAX_RANK);
    return dtype == HR_VARIANT ? put_variant(session, channel, rank, value)
                               : put_plain(channel, dtype, value);
}
