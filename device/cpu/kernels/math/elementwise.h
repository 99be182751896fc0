/* The kernel that elementwise ops share. A row's `data` says what it computes. */
#pragma once

#include "device/cpu/kernels/math/chain.h"
#include "device/op.h"

/* Sets of dtypes, with a bit for each hr_dtype_kind. */
enum {
    HR_BOOLS = 1 << HR_KIND_BOOL,
    HR_INTEGERS = 1 << HR_KIND_SIGNED | 1 << HR_KIND_UNSIGNED,
    HR_FLOATS = 1 << HR_KIND_FLOAT,
    HR_REALS = HR_INTEGERS | HR_FLOATS,
    HR_INEXACT = HR_FLOATS | 1 << HR_KIND_COMPLEX,
    HR_NUMBERS = HR_INTEGERS | HR_INEXACT,
    HR_REFERENCES = 1 << HR_KIND_REFERENCE,
};

static inline bool hr_dtype_is_among(hr_dtype dtype, unsigned kinds) {
    return kinds >> hr_dtypes[dtype].kind & 1;
}

typedef struct {
    hr_math_op op;
    unsigned
        kinds; /* of the operands; of references, only HR_MATH_SELECT takes more than strings */
    hr_dtype result; /* or HR_INVALID_DTYPE for the operands' */
} hr_math_def;

/* The state of an elementwise node, or its first member. */
typedef struct {
    hr_math_def def;
    const hr_loops *loops;
} hr_elementwise;

HR_MUST_USE hr_status hr_elementwise_prepare(hr_op_setup *setup);
HR_MUST_USE hr_status hr_elementwise_run(hr_op_call *call);

/* The members of a row. The last arguments are those of an hr_math_def. */
#define HR_ELEMENTWISE(op_name, operands, kernel, ...)                                             \
    .name = (op_name), .inputs = (operands), .state_size = sizeof(hr_elementwise),                 \
    .prepare = hr_elementwise_prepare, .run = (kernel), .data = &(const hr_math_def) {             \
        __VA_ARGS__                                                                                \
    }

/* A whole row, for an op that needs no kernel of its own and whose result is like its operands. */
#define HR_MATH_ROW(name, operands, op, operand_kinds)                                             \
    {                                                                                              \
        HR_ELEMENTWISE(name, operands, hr_elementwise_run, op, .kinds = (operand_kinds)),          \
            .flags = HR_OP_ELEMENTWISE                                                             \
    }

/* Whether the op takes operands of these dtypes. Its hr_tile's `dtype` is that of the last. */
static inline bool hr_math_accepts(const hr_math_def *def, const hr_dtype *dtypes, size_t count) {
    hr_dtype dtype = dtypes[count - 1];
    if (def->op == HR_MATH_SELECT)
        return dtypes[0] == HR_BOOL && dtypes[count / 2] == dtype;
    return hr_dtype_is_among(dtype, def->kinds) && dtype != HR_VARIANT && dtype != HR_RESOURCE &&
           dtypes[0] == dtype && dtypes[count / 2] == dtype;
}

static inline hr_dtype hr_math_result(const hr_math_def *def, hr_dtype dtype) {
    return def->result == HR_INVALID_DTYPE ? dtype : def->result;
}

/* Makes "no tensor" a scalar, whose value the caller writes inside it. */
static inline void hr_become_scalar(hr_tensor *tensor, hr_dtype dtype) {
    tensor->outside = NULL;
    tensor->count = 1;
    tensor->dtype = dtype;
    tensor->shape.rank = 0;
}

/* The shape to which all of the call's inputs broadcast. */
HR_MUST_USE hr_status hr_elementwise_shape(const hr_op_call *call, hr_shape *out);
