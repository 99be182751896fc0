/* Every loop that gains from vector instructions, in plain C. It is compiled once for each
 * instruction set, by a file that defines LOOPS as the name of that set's table. */

#include <math.h>

#include "device/cpu/kernels/math/loops/conversions.h"
#include "device/cpu/kernels/math/loops/each.h"
#include "device/cpu/kernels/math/loops/float_functions.h"
#include "device/cpu/kernels/math/loops/modulo.h"
#include "device/cpu/kernels/math/loops/variants.h"

static bool by_way_of(hr_dtype wide, const hr_tile *tile) {
    return hr_loop_by_way_of(&LOOPS, wide, tile);
}

/* NOLINTBEGIN(readability-duplicate-include, bugprone-signed-char-misuse): a template is included
 * once for each type, and int8_t is a number. */
#define T int8_t
#define U uint32_t
#define WIDE uint64_t
#define NAME(name) name##_int8
#include "device/cpu/kernels/math/loops/integer_template.h"

#define T uint8_t
#define U uint32_t
#define WIDE uint64_t
#define NAME(name) name##_uint8
#include "device/cpu/kernels/math/loops/integer_template.h"

#define T int16_t
#define U uint32_t
#define WIDE uint64_t
#define NAME(name) name##_int16
#include "device/cpu/kernels/math/loops/integer_template.h"

#define T uint16_t
#define U uint32_t
#define WIDE uint64_t
#define NAME(name) name##_uint16
#include "device/cpu/kernels/math/loops/integer_template.h"

#define T int32_t
#define U uint32_t
#define WIDE uint64_t
#define NAME(name) name##_int32
#include "device/cpu/kernels/math/loops/integer_template.h"

#define T uint32_t
#define U uint32_t
#define WIDE uint64_t
#define NAME(name) name##_uint32
#include "device/cpu/kernels/math/loops/integer_template.h"

#define T int64_t
#define U uint64_t
#define WIDE __uint128_t
#define NAME(name) name##_int64
#include "device/cpu/kernels/math/loops/integer_template.h"

#define T uint64_t
#define U uint64_t
#define WIDE __uint128_t
#define NAME(name) name##_uint64
#include "device/cpu/kernels/math/loops/integer_template.h"

#define T float
#define NAME(name) name##_float32
#define LIBM(name) name##f
#define FAST(name) hr_##name##f
#include "device/cpu/kernels/math/loops/float_template.h"

#define T double
#define NAME(name) name##_float64
#define LIBM(name) name
#define FAST(name) name
#include "device/cpu/kernels/math/loops/float_template.h"
/* NOLINTEND(readability-duplicate-include, bugprone-signed-char-misuse) */

/* TensorFlow rounds the quotient to 16 bits before it rounds it to an integer. */
static bool divide_halves(const hr_tile *tile, hr_math_op rounding) {
    hr_tile step = *tile;
    step.op = HR_MATH_DIV;
    by_way_of(HR_FLOAT32, &step);
    step.op = rounding;
    step.in[0] = tile->out;
    step.in[1] = NULL;
    return by_way_of(HR_FLOAT32, &step);
}

static bool loop_half(const hr_tile *tile) {
    typedef uint16_t T;
    if (tile->op == HR_MATH_CAST && tile->result == HR_FLOAT32)
        return tile->dtype == HR_FLOAT16 ? UNARY(float, hr_float16_to_float(a))
                                         : UNARY(float, hr_bfloat16_to_float(a));
    if (tile->op == HR_MATH_FLOOR_DIV)
        return divide_halves(tile, HR_MATH_FLOOR);
    if (tile->op == HR_MATH_TRUNCATE_DIV)
        return divide_halves(tile, HR_MATH_TRUNCATE);
    return by_way_of(HR_FLOAT32, tile);
}

/* Both sides are read first, which lets the choice be a blend. */
#define SELECT(Bits)                                                                               \
    __extension__({                                                                                \
        typedef Bits __attribute__((may_alias, aligned(1))) element;                               \
        const element *thens = tile->in[1], *elses = tile->in[2];                                  \
        element *out = tile->out;                                                                  \
        INDEPENDENT for (size_t i = 0; i < count; i++) {                                           \
            element then = thens[i], otherwise = elses[i];                                         \
            out[i] = conditions[i] ? then : otherwise;                                             \
        }                                                                                          \
        true;                                                                                      \
    })

static bool loop_select(const hr_tile *tile) {
    const uint8_t *conditions = tile->in[0];
    size_t count = tile->count;
    switch (hr_dtype_size(tile->dtype)) {
    case 1:
        return SELECT(uint8_t);
    case 2:
        return SELECT(uint16_t);
    case 4:
        return SELECT(uint32_t);
    case 8:
        return SELECT(uint64_t);
    default:
        return SELECT(__uint128_t);
    }
}

const hr_loops LOOPS = {
    .by_dtype =
        {
            [HR_BOOL] = loop_uint8,
            [HR_INT8] = loop_int8,
            [HR_UINT8] = loop_uint8,
            [HR_INT16] = loop_int16,
            [HR_UINT16] = loop_uint16,
            [HR_INT32] = loop_int32,
            [HR_UINT32] = loop_uint32,
            [HR_INT64] = loop_int64,
            [HR_UINT64] = loop_uint64,
            [HR_FLOAT16] = loop_half,
            [HR_BFLOAT16] = loop_half,
            [HR_FLOAT32] = loop_float32,
            [HR_FLOAT64] = loop_float64,
            [HR_COMPLEX64] = hr_loop_complex64,
            [HR_COMPLEX128] = hr_loop_complex128,
            [HR_STRING] = hr_loop_string,
        },
    .select = loop_select,
};
