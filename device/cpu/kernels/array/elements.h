/* What the kernels that move elements share. */
#pragma once

#include "common/tensor/copy.h"
#include "device/op.h"

/* A walk through a tensor's elements that stays inside it. Only `count` and `from` of the axes are
 * given, since what is read is written in order. */
typedef struct {
    int64_t first;
    int rank;
    hr_copy_axis axes[HR_MAX_COPY_RANK];
} hr_walk;

/* The walk through all of a tensor of this shape, in order. */
void hr_walk_init(hr_walk *walk, const hr_shape *shape);

/* Sets an output to the elements on a walk through `from`: a view if they are contiguous, else a
 * copy. `shape` has as many elements as the walk has steps. Overwrites the walk's `to` strides. */
HR_MUST_USE hr_status hr_op_output_walk(hr_op_call *call, size_t output, const hr_tensor *from,
                                        hr_walk *walk, const hr_shape *shape);

/* The axes of a copy that broadcasts. False if `from` cannot be broadcast to `to`. */
bool hr_broadcast_axes(const hr_shape *from, const hr_shape *to, hr_copy_axis *axes);

/* Sets output 0 to a new tensor, never a view, that holds `from` broadcast to `shape`. */
HR_MUST_USE hr_status hr_op_output_broadcast(hr_op_call *call, const hr_tensor *from,
                                             const hr_shape *shape);

/* Refuses variants and resources. That keeps a loop from nesting variants without end. */
HR_MUST_USE hr_status hr_expect_plain(const hr_tensor *tensor, const char *what);

HR_MUST_USE hr_status hr_expect_integers(const hr_tensor *tensor, const char *what, int rank);

/* A vector of exactly `count` integers. */
HR_MUST_USE hr_status hr_expect_integer_list(const hr_tensor *tensor, const char *what,
                                             int64_t count);

/* The integer in a tensor of any shape that holds exactly one. */
HR_MUST_USE hr_status hr_get_lone_int(const hr_tensor *tensor, const char *what, int64_t *out);

/* hr_tensor_get_shape that also takes a scalar, for a vector of one. */
HR_MUST_USE hr_status hr_get_loose_shape(const hr_tensor *tensor, const char *what, hr_shape *out);

/* Reads an attribute that names int32 or int64. */
HR_MUST_USE hr_status hr_attr_index_dtype(const hr_node *node, const char *name, hr_dtype fallback,
                                          hr_dtype *out);

/* Widens `shape` by a [rank, 2] matrix of margins. `corner` gets those that come before. */
HR_MUST_USE hr_status hr_read_paddings(const hr_tensor *paddings, hr_shape *shape, int64_t *corner);

/* For a state that is a bool: whether indices that are out of bounds are to be ignored. */
HR_MUST_USE hr_status hr_prepare_bad_indices_policy(hr_op_setup *setup);

/* hr_tensor_int_at that needs no call for int32 and int64. */
static inline int64_t hr_index_at(const hr_tensor *indices, int64_t at) {
    if (indices->dtype == HR_INT64)
        return ((const int64_t *)hr_tensor_data(indices))[at];
    if (indices->dtype == HR_INT32)
        return ((const int32_t *)hr_tensor_data(indices))[at];
    return hr_tensor_int_at(indices, at);
}

/* The row-major offset of the `rank` coordinates at indices[first]. Returns `rank`, or else the
 * first axis whose coordinate is out of bounds. */
static inline int hr_locate(const hr_tensor *indices, int64_t first, const int64_t *dims, int rank,
                            int64_t *offset) {
    *offset = 0;
    for (int axis = 0; axis < rank; axis++) {
        int64_t index = hr_index_at(indices, first + axis);
        if (index < 0 || index >= dims[axis])
            return axis;
        *offset = *offset * dims[axis] + index;
    }
    return rank;
}

/* Steps to the next position in row-major order. */
static inline void hr_next_position(int64_t *position, const int64_t *dims, int rank) {
    for (int axis = rank - 1; axis >= 0 && ++position[axis] == dims[axis]; axis--)
        position[axis] = 0;
}

/* For new tensors of int32 or int64. */
static inline void hr_set_index(hr_tensor *tensor, int64_t at, int64_t value) {
    if (tensor->dtype == HR_INT32)
        ((int32_t *)hr_tensor_mutable(tensor))[at] = (int32_t)value;
    else
        ((int64_t *)hr_tensor_mutable(tensor))[at] = value;
}

/* Fails if the value is too large for int32 and that is the dtype. */
HR_MUST_USE static inline hr_status hr_check_index_fits(hr_dtype dtype, int64_t value) {
    HR_REQUIRE(dtype != HR_INT32 || value <= INT32_MAX, "%jd is too large for int32", value);
    return HR_OK;
}

static inline const char *hr_element_at(const hr_tensor *tensor, int64_t index) {
    return (const char *)hr_tensor_data(tensor) + (size_t)index * hr_dtype_size(tensor->dtype);
}

static inline char *hr_mutable_element_at(hr_tensor *tensor, int64_t index) {
    return (char *)hr_tensor_mutable(tensor) + (size_t)index * hr_dtype_size(tensor->dtype);
}

/* Appends dims[begin, end) of `from`. */
HR_MUST_USE hr_status hr_shape_extend(hr_shape *shape, const hr_shape *from, int begin, int end);
