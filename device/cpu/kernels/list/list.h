/* Tensor lists, which TensorArray and map_fn are made of. A list is a value in a scalar variant: an
 * op that changes one gives a new one, which is the old one if nothing else can see that. */
#pragma once

#include "device/cpu/kernels/array/elements.h"

typedef struct {
    hr_object object;
    hr_memory *memory;
    hr_dtype dtype;
    hr_shape element_shape; /* partial */
    int64_t most;           /* items, or -1 for any number */
    int64_t count, capacity;
    hr_tensor *items; /* "no tensor" where nothing has been written, which reads as zeroes */
} hr_list;

static inline void hr_list_unref(hr_list *list) {
    hr_object_unref((hr_object *)list);
}
HR_DEFINE_AUTO(hr_list, hr_list_unref)

/* Input `input`, to be read. The caller owns *out. */
HR_MUST_USE hr_status hr_list_open(const hr_op_call *call, size_t input, hr_list **out);

/* These two set output 0, and lend its list to the kernel to change. */
HR_MUST_USE hr_status hr_list_output_empty(hr_op_call *call, hr_dtype dtype,
                                           const hr_shape *element_shape, hr_list **out);
HR_MUST_USE hr_status hr_list_output_input(hr_op_call *call, hr_list **out);

HR_MUST_USE hr_status hr_list_resize(hr_list *list, int64_t count);

/* Checks the index, and the item's dtype and shape. */
HR_MUST_USE hr_status hr_list_set(hr_list *list, int64_t index, const hr_tensor *item);

HR_MUST_USE hr_status hr_list_check_index(const hr_list *list, int64_t index);

/* A partial shape as the ops take it: a vector, or the scalar -1 for an unknown rank. */
HR_MUST_USE hr_status hr_list_read_shape(const hr_tensor *tensor, hr_shape *out);

/* Adds to a partial shape what another says. Fails if they disagree. */
HR_MUST_USE hr_status hr_shape_merge(hr_shape *shape, const hr_shape *other);

/* For ops whose state begins with an hr_dtype: their attribute element_dtype. */
HR_MUST_USE hr_status hr_list_prepare(hr_op_setup *setup);

/* hr_list_open on input 0, for such an op. *shape is what the list and input `shape_input` together
 * say of the items. */
HR_MUST_USE hr_status hr_list_open_typed(const hr_op_call *call, size_t shape_input, hr_list **out,
                                         hr_shape *shape);

/* The members of such an op's row. */
#define HR_TYPED_LIST_OP(op_name, input_count, kernel)                                             \
    .name = (op_name), .inputs = (input_count), .state_size = sizeof(hr_dtype),                    \
    .prepare = hr_list_prepare, .run = (kernel)
