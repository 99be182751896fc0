/* Tensors on their way to and from the child. Data is copied. What has no meaning outside the child
 * stays there, behind a handle: resources, datasets, and tensors of a dtype that we lack.
 */
#pragma once

#include "device/tensorflow/session.h"

/* The object in a scalar resource or variant. */
typedef struct {
    hr_object object;
    hr_tf_session *session;
    uint64_t number; /* 0 once it is released */
    bool is_dataset;
    int64_t cardinality; /* of a dataset */
    hr_tf_host *host;    /* see hr_tf_handle_host */
} hr_tf_handle;

/* NULL unless the tensor is a handle. */
hr_tf_handle *hr_tf_handle_of(const hr_tensor *tensor);

/* The host that ops on this resource may call, as those on an iterator do. The getter gives a new
 * reference or NULL, and the setter takes a new one. Any thread. */
hr_tf_host *hr_tf_handle_host(const hr_tf_handle *handle);
void hr_tf_handle_set_host(hr_tf_handle *handle, hr_tf_host *host);

/* The object in a variant or resource of one element, else NULL. */
hr_object *hr_tensor_sole_object(const hr_tensor *tensor);

HR_MUST_USE hr_status hr_tf_put_value(hr_tf_session *session, hr_tf_channel *channel,
                                      const hr_tensor *tensor);

/* The caller clears *out after a failure too. */
HR_MUST_USE hr_status hr_tf_get_value(hr_tf_session *session, hr_tf_channel *channel,
                                      hr_tensor *out);
