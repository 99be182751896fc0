/* Complex numbers are rare in input pipelines, so all their arithmetic is done in complex128. */
#include <complex.h>
#include <math.h>

#include "device/cpu/kernels/math/loops/each.h"
#include "device/cpu/kernels/math/loops/variants.h"

bool hr_loop_complex64(const hr_tile *tile) {
    typedef float complex T;
    if (tile->op == HR_MATH_CAST && tile->result == HR_COMPLEX128)
        return UNARY(double complex, a);
    return hr_loop_by_way_of(&hr_loops_plain, HR_COMPLEX128, tile);
}

/* exp(a) - 1 would cancel near zero; 2 exp(a/2) sinh(a/2) does not. */
static double complex complex_expm1(double complex a) {
    return cabs(a) < 1 ? 2 * cexp(a / 2) * csinh(a / 2) : cexp(a) - 1;
}

static double complex complex_log1p(double complex a) {
    return cabs(a) < 0.5 ? 2 * catanh(a / (2 + a)) : clog(1 + a);
}

static bool cast(const hr_tile *tile) {
    typedef double complex T;
    switch (tile->result) {
    case HR_COMPLEX64:
        return UNARY(float complex, a);
    case HR_COMPLEX128:
        return UNARY(T, a);
    case HR_FLOAT64:
        return UNARY(double, creal(a));
    default:
        return hr_loop_by_way_of(&hr_loops_plain, HR_FLOAT64, tile);
    }
}

bool hr_loop_complex128(const hr_tile *tile) {
    typedef double complex T;
    switch (tile->op) {
    case HR_MATH_CAST:
        return cast(tile);
    case HR_MATH_ADD:
        return BINARY(T, a + b);
    case HR_MATH_SUB:
        return BINARY(T, a - b);
    case HR_MATH_MUL:
        return BINARY(T, (a * b));
    case HR_MATH_DIV:
        return BINARY(T, a / b);
    case HR_MATH_MUL_NO_NAN:
        return BINARY(T, b == 0 ? 0 : a * b);
    case HR_MATH_DIV_NO_NAN:
        return BINARY(T, b == 0 ? 0 : a / b);
    case HR_MATH_NEG:
        return UNARY(T, -a);
    case HR_MATH_SIGN:
        return UNARY(T, a == 0 ? 0 : a / cabs(a));
    case HR_MATH_SQUARE:
        return UNARY(T, (a * a));
    case HR_MATH_SQUARED_DIFFERENCE:
        return BINARY(T, (a - b) * conj(a - b));
    case HR_MATH_POW:
        return BINARY(T, b == 0 ? 1 : cpow(a, b));
    case HR_MATH_RECIPROCAL:
        return UNARY(T, 1 / a);
    case HR_MATH_SQRT:
        return UNARY(T, csqrt(a));
    case HR_MATH_RSQRT:
        return UNARY(T, 1 / csqrt(a));
    case HR_MATH_EXP:
        return UNARY(T, cexp(a));
    case HR_MATH_EXPM1:
        return UNARY(T, complex_expm1(a));
    case HR_MATH_LOG:
        return UNARY(T, clog(a));
    case HR_MATH_LOG1P:
        return UNARY(T, complex_log1p(a));
    case HR_MATH_SIN:
        return UNARY(T, csin(a));
    case HR_MATH_COS:
        return UNARY(T, ccos(a));
    case HR_MATH_TAN:
        return UNARY(T, ctan(a));
    case HR_MATH_TANH:
        return UNARY(T, ctanh(a));
    case HR_MATH_SIGMOID:
        return UNARY(T, 1 / (1 + cexp(-a)));
    case HR_MATH_EQUAL:
        return BINARY(uint8_t, a == b);
    case HR_MATH_NOT_EQUAL:
        return BINARY(uint8_t, a != b);
    default:
        return false;
    }
}
