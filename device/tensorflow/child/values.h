/* Tensors on their way from and to the worker; see hr_tf_value_kind. */
#pragma once

#include "device/tensorflow/channel.h"
#include "device/tensorflow/child/session.h"

/* The caller deletes *out. */
HR_MUST_USE hr_status hr_child_get_value(hr_child_session *session, hr_tf_channel *channel,
                                         TFE_TensorHandle **out);

HR_MUST_USE hr_status hr_child_put_value(hr_child_session *session, hr_tf_channel *channel,
                                         TFE_TensorHandle *value);
