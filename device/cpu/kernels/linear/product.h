/* The product of two row-major matrices, which all of MatMul, Einsum and Conv2D come down to. */
#pragma once

#include "device/cpu/kernels/math/numeric.h"

/* The dtype in which products of a number dtype are computed: float32, or the widest of its kind.
 */
hr_dtype hr_product_dtype(hr_dtype dtype);

/* The right side of a product, made ready for many left sides. All zeroes is empty. */
typedef struct {
    int64_t depth, columns;
    hr_tensor matrix;
    /* For float32: the matrix in bands of HR_PANEL_WIDTH columns, and for each band the first and
     * the end of the rows that are not all zero. Those of a mel filter bank are few. */
    hr_tensor panels, spans;
    bool has_zero_margins;
} hr_factor;

/* `matrix` has rank 2 and a product dtype. `out` must be cleared, after a failure too. */
HR_MUST_USE hr_status hr_factor_init(hr_memory *memory, const hr_tensor *matrix, hr_factor *out);
void hr_factor_clear(hr_factor *factor);

/* Multiplies `rows` contiguous rows at `left`. Those of `out` lie `stride` elements apart. */
HR_MUST_USE hr_status hr_multiply(const void *left, int64_t rows, const hr_factor *right, void *out,
                                  int64_t stride, hr_effort *effort);

/* [batch..., rows, depth] times [batch..., depth, columns], where the batches broadcast. All three
 * have one product dtype, and `out` has the shape of the result. */
HR_MUST_USE hr_status hr_multiply_batches(const hr_op_call *call, const hr_tensor *left,
                                          const hr_tensor *right, hr_tensor *out);

/* Allocates output 0, and gives a tensor of its shape and its product dtype to compute in: the
 * output itself if that will do. hr_product_finish then makes sure that the output has the result.
 */
HR_MUST_USE hr_status hr_product_begin(hr_op_call *call, hr_dtype dtype, const hr_shape *shape,
                                       hr_tensor *work);
void hr_product_finish(hr_op_call *call, const hr_tensor *work);

/* Replaces a tensor of rank 2 or more with one whose last two axes have changed places. */
HR_MUST_USE hr_status hr_transpose_matrices(const hr_op_call *call, bool conjugates,
                                            hr_tensor *matrices);
