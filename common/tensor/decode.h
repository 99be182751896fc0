/* Tensors and shapes from TensorFlow's messages, which are not trusted. */
#pragma once

#include "common/tensor/tensor.h"
#include "proto/tensor.pb-c.h"

/* Gives a partial shape. NULL is a scalar's. */
HR_MUST_USE hr_status hr_shape_from_proto(const Tf__TensorShapeProto *proto, hr_shape *out);

/* Copies the data. A resource becomes NULL, since its handle belongs to another process. */
HR_MUST_USE hr_status hr_tensor_from_proto(hr_memory *memory, const Tf__TensorProto *proto,
                                           hr_tensor *out);

/* The same, from a serialised TensorProto. */
HR_MUST_USE hr_status hr_tensor_parse(hr_memory *memory, hr_string bytes, hr_tensor *out);
