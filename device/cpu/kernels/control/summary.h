/* Tensors as text, in TensorFlow's two styles. A negative limit means all elements. */
#pragma once

#include "common/tensor/tensor.h"

/* The first `limit` elements of each, as in " [[0 1 2][3...]...]", cut to fit in a message. */
void hr_summarize_heads(hr_text *text, const hr_tensor *const *tensors, size_t count,
                        int64_t limit);

/* The first and last `limit` items of each axis, as in "[0 1 ... 8 9]". It stops soon after the
 * text has `enough` bytes. */
void hr_summarize_ends(hr_text *text, const hr_tensor *tensor, int64_t limit, size_t enough);
