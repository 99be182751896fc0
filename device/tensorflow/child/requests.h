#pragma once

#include "device/tensorflow/channel.h"
#include "device/tensorflow/child/session.h"

/* Answers a channel's requests until the worker closes it. If `refusal`, which is borrowed, is a
 * failure, then that is the answer to each. */
void hr_serve_requests(hr_child_session *session, hr_tf_channel *channel, hr_status refusal);
