/* The inner loops of all elementwise arithmetic: one function for each dtype, over operands that
 * are contiguous and equally long. */
#pragma once

#include "common/system/simd.h"
#include "common/tensor/dtype.h"

#define HR_MAX_OPERANDS 3

typedef enum {
    HR_MATH_CAST,
    HR_MATH_SELECT,

    HR_MATH_ADD,
    HR_MATH_SUB,
    HR_MATH_MUL,
    HR_MATH_DIV,
    HR_MATH_NEG,
    HR_MATH_SIGN,
    HR_MATH_SQUARE,
    HR_MATH_SQUARED_DIFFERENCE,
    HR_MATH_POW,
    HR_MATH_EQUAL,
    HR_MATH_NOT_EQUAL,

    /* Not for complex numbers. */
    HR_MATH_FLOOR_DIV,
    HR_MATH_FLOOR_MOD,
    HR_MATH_TRUNCATE_DIV,
    HR_MATH_TRUNCATE_MOD,
    HR_MATH_ABS,
    HR_MATH_ROUND,
    HR_MATH_MAXIMUM,
    HR_MATH_MINIMUM,
    HR_MATH_CLIP,
    HR_MATH_RELU,
    HR_MATH_RELU6,
    HR_MATH_LESS,
    HR_MATH_LESS_EQUAL,
    HR_MATH_GREATER,
    HR_MATH_GREATER_EQUAL,

    /* For integers and bool. */
    HR_MATH_AND,
    HR_MATH_OR,
    HR_MATH_XOR,
    HR_MATH_NOT,
    HR_MATH_INVERT,
    HR_MATH_LEFT_SHIFT,
    HR_MATH_RIGHT_SHIFT,

    /* For floats and complex numbers. */
    HR_MATH_DIV_NO_NAN,
    HR_MATH_MUL_NO_NAN,
    HR_MATH_RECIPROCAL,
    HR_MATH_SQRT,
    HR_MATH_RSQRT,
    HR_MATH_EXP,
    HR_MATH_EXPM1,
    HR_MATH_LOG,
    HR_MATH_LOG1P,
    HR_MATH_SIN,
    HR_MATH_COS,
    HR_MATH_TAN,
    HR_MATH_TANH,
    HR_MATH_SIGMOID,

    /* For floats. */
    HR_MATH_FLOOR,
    HR_MATH_CEIL,
    HR_MATH_TRUNCATE,
    HR_MATH_IS_NAN,
    HR_MATH_IS_INF,
    HR_MATH_IS_FINITE,

    HR_MATH_END,
} hr_math_op;

typedef struct {
    hr_math_op op;
    hr_dtype dtype;  /* of the operands, but for HR_MATH_SELECT's first, which is bool */
    hr_dtype result; /* `dtype`; bool for a predicate; any number or bool for a cast */
    bool uniform;    /* a hint: all elements of the second operand are the same */
    size_t count;
    void *out;                       /* may be an operand, but overlaps none in any other way */
    const void *in[HR_MAX_OPERANDS]; /* NULL past the op's last */
} hr_tile;

/* False if the op is not defined for the dtype, or an integer is divided by zero or raised to a
 * negative power. */
typedef bool (*hr_loop)(const hr_tile *tile);

typedef struct {
    hr_loop by_dtype[HR_DTYPE_END];
    hr_loop select; /* for every dtype */
} hr_loops;

/* All levels give the same bits, except in which NaN comes of two NaNs or of a signalling one. */
const hr_loops *hr_loops_for(hr_simd_level level);

static inline bool hr_loops_run(const hr_loops *loops, const hr_tile *tile) {
    return (tile->op == HR_MATH_SELECT ? loops->select : loops->by_dtype[tile->dtype])(tile);
}

/* Converts between any two dtypes that are numbers or bool. */
static inline void hr_loops_cast(const hr_loops *loops, hr_dtype from, const void *in, hr_dtype to,
                                 void *out, size_t count) {
    loops->by_dtype[from](&(hr_tile){
        .op = HR_MATH_CAST, .dtype = from, .result = to, .count = count, .out = out, .in = {in}});
}
