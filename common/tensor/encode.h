/* Tensors as TensorFlow's messages: a few header bytes, then the data where it lies. */
#pragma once

#include "common/tensor/tensor.h"
#include "common/wire/rope.h"

/* Fields 1 and 2, the dtype and the shape, which several of the messages share. */
size_t hr_tensor_header_size(const hr_tensor *tensor);
void hr_tensor_encode_header(const hr_tensor *tensor, hr_rope *rope);

/* Fails for what cannot leave the process, such as a resource or a dataset. */
HR_MUST_USE hr_status hr_tensor_check_encodable(const hr_tensor *tensor);

/* The same check, after replacing objects that have another form outside, as tensor lists do. */
HR_MUST_USE hr_status hr_tensor_make_encodable(hr_memory *memory, hr_tensor *tensor);

/* A TensorProto, for a tensor that passes that check. */
size_t hr_tensor_encoded_size(const hr_tensor *tensor);
void hr_tensor_encode(const hr_tensor *tensor, hr_rope *rope);
