/* Single elements of any real dtype, as doubles. */
#pragma once

#include "common/tensor/half.h"
#include "common/tensor/tensor.h"

/* Integers count as signed. */
static inline double hr_real_at(const hr_tensor *tensor, int64_t index) {
    const void *data = hr_tensor_data(tensor);
    if (tensor->dtype == HR_FLOAT32)
        return ((const float *)data)[index];
    if (tensor->dtype == HR_FLOAT64)
        return ((const double *)data)[index];
    if (tensor->dtype == HR_FLOAT16)
        return hr_float16_to_float(((const uint16_t *)data)[index]);
    if (tensor->dtype == HR_BFLOAT16)
        return hr_bfloat16_to_float(((const uint16_t *)data)[index]);
    return (double)hr_tensor_int_at(tensor, index);
}

/* For floating dtypes. As in TensorFlow, the way to 16 bits leads through float32. */
static inline void hr_store_real(hr_dtype dtype, void *data, int64_t index, double value) {
    if (dtype == HR_FLOAT32)
        ((float *)data)[index] = (float)value;
    else if (dtype == HR_FLOAT64)
        ((double *)data)[index] = value;
    else if (dtype == HR_FLOAT16)
        ((uint16_t *)data)[index] = hr_float16_from_float((float)value);
    else
        ((uint16_t *)data)[index] = hr_bfloat16_from_float((float)value);
}

/* The nearest value of a floating dtype. Other dtypes leave it as it is. */
static inline double hr_round_to(hr_dtype dtype, double value) {
    if (dtype == HR_FLOAT16)
        return hr_float16_to_float(hr_float16_from_float((float)value));
    if (dtype == HR_BFLOAT16)
        return hr_bfloat16_to_float(hr_bfloat16_from_float((float)value));
    return dtype == HR_FLOAT32 ? (float)value : value;
}
