/* The loop of one floating-point type. Its includer defines T, NAME(name), LIBM(name) for the C
 * library's function of that type, and FAST(name) for exp, log and log1p. */

/* These two pass on a NaN from either side. */
static inline T NAME(maximum)(T a, T b) {
    return ((a < b) | (b != b)) ? b : a;
}

static inline T NAME(minimum)(T a, T b) {
    return ((b < a) | (b != b)) ? b : a;
}

/* This one only from `a`. The lower bound wins over the upper. */
static inline T NAME(clamp)(T a, T low, T high) {
    a = high < a ? high : a;
    return a < low ? low : a;
}

static inline T NAME(floor_mod)(T a, T b) {
    T rest = LIBM(fmod)(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static bool NAME(cast)(const hr_tile *tile) {
    switch (tile->result) {
    case HR_BOOL:
        return UNARY(uint8_t, a != 0);
    case HR_INT8:
        return UNARY(int8_t, hr_saturate(TO_INT32(a), INT8_MIN, INT8_MAX));
    case HR_UINT8:
        return UNARY(uint8_t, hr_saturate(TO_INT32(a), 0, UINT8_MAX));
    case HR_INT16:
        return UNARY(int16_t, hr_saturate(TO_INT32(a), INT16_MIN, INT16_MAX));
    case HR_UINT16:
        return UNARY(uint16_t, hr_saturate(TO_INT32(a), 0, UINT16_MAX));
    case HR_INT32:
        return UNARY(int32_t, TO_INT32(a));
    case HR_UINT32:
        return UNARY(uint32_t, TO_UINT32(a));
    case HR_INT64:
        return UNARY(int64_t, TO_INT64(a));
    case HR_UINT64:
        return UNARY(uint64_t, TO_UINT64(a));
    case HR_FLOAT16:
        return UNARY(uint16_t, hr_float16_from_float((float)a));
    case HR_BFLOAT16:
        return UNARY(uint16_t, hr_bfloat16_from_float((float)a));
    case HR_FLOAT32:
        return UNARY(float, a);
    case HR_FLOAT64:
        return UNARY(double, a);
    case HR_COMPLEX64:
        return UNARY(float _Complex, a);
    case HR_COMPLEX128:
        return UNARY(double _Complex, a);
    default:
        return false;
    }
}

static bool NAME(transcendental)(const hr_tile *tile) {
    switch (tile->op) {
    case HR_MATH_POW:
        return BINARY(T, LIBM(pow)(a, b));
    case HR_MATH_EXP:
        return UNARY(T, FAST(exp)(a));
    case HR_MATH_EXPM1:
        return UNARY(T, LIBM(expm1)(a));
    case HR_MATH_LOG:
        return UNARY(T, FAST(log)(a));
    case HR_MATH_LOG1P:
        return UNARY(T, FAST(log1p)(a));
    case HR_MATH_SIN:
        return UNARY(T, LIBM(sin)(a));
    case HR_MATH_COS:
        return UNARY(T, LIBM(cos)(a));
    case HR_MATH_TAN:
        return UNARY(T, LIBM(tan)(a));
    case HR_MATH_TANH:
        return UNARY(T, LIBM(tanh)(a));
    case HR_MATH_SIGMOID:
        return UNARY(T, 1 / (1 + FAST(exp)(-a)));
    default:
        return false;
    }
}

static bool NAME(loop)(const hr_tile *tile) {
    switch (tile->op) {
    case HR_MATH_CAST:
        return NAME(cast)(tile);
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
    case HR_MATH_FLOOR_DIV:
        return BINARY(T, LIBM(floor)(a / b));
    case HR_MATH_FLOOR_MOD:
        return BINARY(T, NAME(floor_mod)(a, b));
    case HR_MATH_TRUNCATE_DIV:
        return BINARY(T, LIBM(trunc)(a / b));
    case HR_MATH_TRUNCATE_MOD:
        return BINARY(T, LIBM(fmod)(a, b));
    case HR_MATH_NEG:
        return UNARY(T, -a);
    case HR_MATH_ABS:
        return UNARY(T, LIBM(fabs)(a));
    case HR_MATH_SIGN:
        return UNARY(T, a != a ? a : (T)(a > 0) - (T)(a < 0));
    case HR_MATH_SQUARE:
        return UNARY(T, (a * a));
    case HR_MATH_SQUARED_DIFFERENCE:
        return BINARY(T, (a - b) * (a - b));
    case HR_MATH_RECIPROCAL:
        return UNARY(T, 1 / a);
    case HR_MATH_SQRT:
        return UNARY(T, LIBM(sqrt)(a));
    case HR_MATH_RSQRT:
        return UNARY(T, 1 / LIBM(sqrt)(a));
    case HR_MATH_FLOOR:
        return UNARY(T, LIBM(floor)(a));
    case HR_MATH_CEIL:
        return UNARY(T, LIBM(ceil)(a));
    case HR_MATH_TRUNCATE:
        return UNARY(T, LIBM(trunc)(a));
    case HR_MATH_ROUND:
        return UNARY(T, LIBM(rint)(a));
    case HR_MATH_MAXIMUM:
        return BINARY(T, NAME(maximum)(a, b));
    case HR_MATH_MINIMUM:
        return BINARY(T, NAME(minimum)(a, b));
    case HR_MATH_CLIP:
        return TERNARY(T, NAME(clamp)(a, b, c));
    case HR_MATH_RELU:
        return UNARY(T, a < 0 ? 0 : a);
    case HR_MATH_RELU6:
        return UNARY(T, NAME(clamp)(a, 0, 6));
    case HR_MATH_EQUAL:
        return BINARY(uint8_t, a == b);
    case HR_MATH_NOT_EQUAL:
        return BINARY(uint8_t, a != b);
    case HR_MATH_LESS:
        return BINARY(uint8_t, a < b);
    case HR_MATH_LESS_EQUAL:
        return BINARY(uint8_t, a <= b);
    case HR_MATH_GREATER:
        return BINARY(uint8_t, a > b);
    case HR_MATH_GREATER_EQUAL:
        return BINARY(uint8_t, a >= b);
    case HR_MATH_IS_NAN:
        return UNARY(uint8_t, a != a);
    case HR_MATH_IS_INF:
        return UNARY(uint8_t, LIBM(fabs)(a) == INFINITY);
    case HR_MATH_IS_FINITE:
        return UNARY(uint8_t, LIBM(fabs)(a) < INFINITY);
    default:
        return NAME(transcendental)(tile);
    }
}

#undef T
#undef NAME
#undef LIBM
#undef FAST
