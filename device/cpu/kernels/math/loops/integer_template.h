/* The loop of one integer type. Its includer defines T, NAME(name), U (an unsigned type in which
 * T's arithmetic may wrap, and which is not promoted to int) and WIDE (twice as wide as U). */

static inline bool NAME(is_negative)(T a) {
    const T zero = 0;
    return a < zero;
}

static inline bool NAME(is_minus_one)(T a) {
    return NAME(is_negative)(a) && a == (T)-1;
}

/* The processor traps on the least number over -1, where TensorFlow wraps. */
static inline T NAME(quotient)(T a, T b) {
    return NAME(is_minus_one)(b) ? (T)(0 - (U)a) : (T)(a / b);
}

static inline T NAME(remainder)(T a, T b) {
    return NAME(is_minus_one)(b) ? (T)0 : (T)(a % b);
}

/* Whether the quotient, which C rounds towards zero, lies above its floor. */
static inline bool NAME(rounds_up)(T a, T b) {
    return NAME(remainder)(a, b) != 0 && NAME(is_negative)(a) != NAME(is_negative)(b);
}

/* For a signed T and one divisor d > 1, by a multiplication (Granlund and Montgomery). A negative
 * dividend is complemented, since floor(a / d) = ~(~a / d), which also frees its top bit. */
static bool NAME(floor_by_reciprocal)(const hr_tile *tile) {
    enum {
        BITS = 8 * sizeof(U)
    };
    U divisor = (U) * (const T *)tile->in[1];
    int shift = 63 - __builtin_clzll(divisor - 1);
    U reciprocal = (U)((((WIDE)1 << (BITS + shift)) - 1) / divisor) + 1;
    const T *in = tile->in[0];
    T *out = tile->out;
    size_t count = tile->count;
    bool modulo = tile->op == HR_MATH_FLOOR_MOD;
    INDEPENDENT for (size_t i = 0; i < count; i++) {
        U sign = 0 - (U)NAME(is_negative)(in[i]);
        U quotient = ((U)((WIDE)((U)in[i] ^ sign) * reciprocal >> BITS) >> shift) ^ sign;
        out[i] = (T)(modulo ? (U)in[i] - quotient * divisor : quotient);
    }
    return true;
}

static bool NAME(divide)(const hr_tile *tile) {
    const T *divisors = tile->in[1];
    bool floors = tile->op == HR_MATH_FLOOR_DIV || tile->op == HR_MATH_FLOOR_MOD;
    if (NAME(is_negative)((T)-1) && floors && tile->uniform && tile->count >= 16 && *divisors > 1)
        return NAME(floor_by_reciprocal)(tile);
    for (size_t i = 0; i < tile->count; i++)
        if (divisors[i] == 0)
            return false;
    switch (tile->op) {
    case HR_MATH_FLOOR_DIV:
        return BINARY(T, NAME(quotient)(a, b) - NAME(rounds_up)(a, b));
    case HR_MATH_FLOOR_MOD:
        return BINARY(T, NAME(remainder)(a, b) + (NAME(rounds_up)(a, b) ? b : 0));
    case HR_MATH_TRUNCATE_MOD:
        return BINARY(T, NAME(remainder)(a, b));
    default:
        return BINARY(T, NAME(quotient)(a, b));
    }
}

static bool NAME(power)(const hr_tile *tile) {
    const T *bases = tile->in[0], *exponents = tile->in[1];
    for (size_t i = 0; i < tile->count; i++) {
        if (NAME(is_negative)(exponents[i]))
            return false;
        U result = 1;
        for (U square = (U)bases[i], rest = (U)exponents[i]; rest > 0; rest >>= 1, square *= square)
            result *= (rest & 1) ? square : 1;
        ((T *)tile->out)[i] = (T)result;
    }
    return true;
}

static inline T NAME(clamp)(T a, T low, T high) {
    return HR_MAX((T)HR_MIN(a, high), low);
}

static bool NAME(cast)(const hr_tile *tile) {
    switch (tile->result) {
    case HR_BOOL:
        return UNARY(uint8_t, a != 0);
    case HR_INT8:
    case HR_UINT8:
        return UNARY(uint8_t, a);
    case HR_INT16:
    case HR_UINT16:
        return UNARY(uint16_t, a);
    case HR_INT32:
    case HR_UINT32:
        return UNARY(uint32_t, a);
    case HR_INT64:
    case HR_UINT64:
        return UNARY(uint64_t, a);
    case HR_FLOAT16:
    case HR_BFLOAT16:
        return by_way_of(HR_FLOAT32, tile);
    case HR_FLOAT32:
        return UNARY(float, a);
    case HR_FLOAT64:
        return UNARY(double, a);
    default:
        return by_way_of(HR_FLOAT64, tile);
    }
}

static bool NAME(loop)(const hr_tile *tile) {
    const T last_bit = 8 * sizeof(T) - 1;
    switch (tile->op) {
    case HR_MATH_CAST:
        return NAME(cast)(tile);
    case HR_MATH_ADD:
        return BINARY(T, (U)a + (U)b);
    case HR_MATH_SUB:
        return BINARY(T, (U)a - (U)b);
    case HR_MATH_MUL:
        return BINARY(T, (U)a * (U)b);
    case HR_MATH_DIV:
    case HR_MATH_FLOOR_DIV:
    case HR_MATH_FLOOR_MOD:
    case HR_MATH_TRUNCATE_DIV:
    case HR_MATH_TRUNCATE_MOD:
        return NAME(divide)(tile);
    case HR_MATH_POW:
        return NAME(power)(tile);
    case HR_MATH_NEG:
        return UNARY(T, 0 - (U)a);
    case HR_MATH_ABS:
        return UNARY(T, NAME(is_negative)(a) ? 0 - (U)a : (U)a);
    case HR_MATH_SIGN:
        return UNARY(T, (a > 0) - NAME(is_negative)(a));
    case HR_MATH_ROUND:
        return UNARY(T, a);
    case HR_MATH_SQUARE:
        return UNARY(T, (U)a * (U)a);
    case HR_MATH_SQUARED_DIFFERENCE:
        return BINARY(T, ((U)a - (U)b) * ((U)a - (U)b));
    case HR_MATH_MAXIMUM:
        return BINARY(T, HR_MAX(a, b));
    case HR_MATH_MINIMUM:
        return BINARY(T, HR_MIN(a, b));
    case HR_MATH_CLIP:
        return TERNARY(T, NAME(clamp)(a, b, c));
    case HR_MATH_RELU:
        return UNARY(T, HR_MAX(a, 0));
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
    case HR_MATH_AND:
        return BINARY(T, a & b);
    case HR_MATH_OR:
        return BINARY(T, a | b);
    case HR_MATH_XOR:
        return BINARY(T, a ^ b);
    case HR_MATH_NOT:
        return UNARY(T, !a);
    case HR_MATH_INVERT:
        return UNARY(T, ~a);
    case HR_MATH_LEFT_SHIFT:
        return BINARY(T, (U)a << NAME(clamp)(b, 0, last_bit));
    case HR_MATH_RIGHT_SHIFT:
        return BINARY(T, a >> NAME(clamp)(b, 0, last_bit));
    default:
        return false;
    }
}

#undef T
#undef U
#undef WIDE
#undef NAME
