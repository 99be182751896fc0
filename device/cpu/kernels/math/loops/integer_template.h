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

/* A negative dividend is complemented, since floor(a / d) = ~(~a / d), which frees its top bit. */
static inline U NAME(floor_by)(T a, U reciprocal, int shift) {
    U sign = 0 - (U)NAME(is_negative)(a);
    return ((U)((WIDE)((U)a ^ sign) * reciprocal >> 8 * sizeof(U)) >> shift) ^ sign;
}

/* For a signed T and one divisor above 1, by a multiplication (Granlund and Montgomery). */
static bool NAME(divide_by_reciprocal)(const hr_tile *tile, U divisor) {
    int shift = 63 - __builtin_clzll(divisor - 1);
    U reciprocal = (U)((((WIDE)1 << (8 * sizeof(U) + shift)) - 1) / divisor) + 1;
    if (tile->op == HR_MATH_FLOOR_DIV)
        return UNARY(T, NAME(floor_by)(a, reciprocal, shift));
    return UNARY(T, (U)a - NAME(floor_by)(a, reciprocal, shift) * divisor);
}

static bool NAME(divide)(const hr_tile *tile) {
    const T *divisors = tile->in[1];
    bool floors = tile->op == HR_MATH_FLOOR_DIV || tile->op == HR_MATH_FLOOR_MOD;
    if (floors && tile->uniform && tile->count >= 16 && *divisors > 1) {
        if (sizeof(T) == 8 && tile->op == HR_MATH_FLOOR_MOD && hr_try_small_modulo(tile))
            return true;
        if (NAME(is_negative)((T)-1))
            return NAME(divide_by_reciprocal)(tile, (U)*divisors);
    }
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
