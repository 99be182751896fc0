/* The way back from a CompressedElement, which is not trusted. */
#pragma once

#include "common/tensor/tensor.h"
#include "proto/data_service.pb-c.h"

/* Sets `count` tensors, which the caller clears after a failure too. */
HR_MUST_USE hr_status hr_uncompress(hr_memory *memory, const Tf__CompressedElement *element,
                                    hr_tensor *out, size_t count);

/* A scalar variant that the op UncompressElement takes. On success it owns the element, which is as
 * from hr_message_parse. */
HR_MUST_USE hr_status hr_tensor_of_compressed(Tf__CompressedElement *element, hr_tensor *out);
