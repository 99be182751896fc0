#include "device/cpu/kernels/parse/number.h"

#include <locale.h>

#include "common/base/alloc.h"
#include "common/base/excerpt.h"
#include "device/cpu/kernels/strings/ascii.h"

enum {
    MAX_EXACT_POWER = 22, /* of ten, in a double */
    MAX_SAFE_DIGITS = 19, /* in a uint64_t */
};

typedef struct {
    const char *at, *end;
} scanner;

HR_FAILURE static hr_status malformed(hr_string text, hr_dtype dtype) {
    return hr_error(HR_INVALID_ARGUMENT, "%s is not a valid %s", hr_excerpt_of(text).chars,
                    hr_dtype_name(dtype));
}

static bool take(scanner *text, char wanted) {
    bool found = text->at < text->end && *text->at == wanted;
    text->at += found;
    return found;
}

/* True for a minus. */
static bool take_sign(scanner *text) {
    return !take(text, '+') && take(text, '-');
}

/* Appends them to *value, which may wrap, and returns how many there were. */
static size_t take_digits(scanner *text, uint64_t *value) {
    const char *start = text->at;
    for (; text->at < text->end && *text->at >= '0' && *text->at <= '9'; text->at++)
        *value = *value * 10 + (uint64_t)(*text->at - '0');
    return (size_t)(text->at - start);
}

static bool parse_integer(scanner text, hr_dtype dtype, void *out) {
    bool negative = take_sign(&text), is_signed = hr_dtypes[dtype].kind == HR_KIND_SIGNED;
    if (text.at == text.end || (negative && !is_signed))
        return false;
    uint64_t value = 0;
    for (; text.at < text.end; text.at++) {
        unsigned digit = (unsigned)(*text.at - '0');
        if (digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    bool wide = hr_dtype_size(dtype) == sizeof(uint64_t);
    if (value > ((wide ? UINT64_MAX : UINT32_MAX) >> is_signed) + negative)
        return false;
    value = negative ? -value : value;
    if (wide)
        *(uint64_t *)out = value;
    else
        *(uint32_t *)out = (uint32_t)value;
    return true;
}

/* Digits and a power of ten that are both exact as doubles give the right result in one operation.
 * False for every other text. */
static bool parse_short_decimal(scanner text, double *out) {
    static const double powers[MAX_EXACT_POWER + 1] = {
        1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
        1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    bool negative = take_sign(&text);
    uint64_t digits = 0;
    size_t whole = take_digits(&text, &digits);
    size_t fraction = take(&text, '.') ? take_digits(&text, &digits) : 0;
    int64_t power = -(int64_t)fraction;
    if (take(&text, 'e') || take(&text, 'E')) {
        bool shrinks = take_sign(&text);
        uint64_t exponent = 0;
        size_t count = take_digits(&text, &exponent);
        if (count == 0 || count > 3)
            return false;
        power += shrinks ? -(int64_t)exponent : (int64_t)exponent;
    }
    if (text.at != text.end || whole + fraction == 0 || whole + fraction > MAX_SAFE_DIGITS ||
        digits > (uint64_t)1 << 53 || power < -MAX_EXACT_POWER || power > MAX_EXACT_POWER)
        return false;
    double value = power < 0 ? (double)digits / powers[-power] : (double)digits * powers[power];
    *out = negative ? -value : value;
    return true;
}

/* Rounding twice goes wrong only by way of a double that lies midway between two floats. */
static bool is_between_floats(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits & 0x1fffffff) == 0x10000000;
}

static hr_status parse_any_float(hr_string text, hr_dtype dtype, void *out) {
    char few[64], *end;
    HR_AUTO_FREE char *many = NULL;
    if (text.size >= sizeof few)
        HR_TRY(HR_NEW_ARRAY(many, text.size + 1));
    char *terminated = many ? many : few;
    *(char *)mempcpy(terminated, text.data, text.size) = '\0';

    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return hr_out_of_memory();
    if (dtype == HR_FLOAT32)
        *(float *)out = strtof_l(terminated, &end, plain);
    else
        *(double *)out = strtod_l(terminated, &end, plain);
    freelocale(plain);
    return end == terminated + text.size ? HR_OK : malformed(text, dtype);
}

hr_status hr_parse_number(hr_string text, hr_dtype dtype, void *out) {
    hr_string bare = hr_ascii_strip(text);
    if (bare.size == 0)
        return malformed(text, dtype);
    scanner number = {bare.data, bare.data + bare.size};
    if (hr_dtype_is_integer(dtype))
        return parse_integer(number, dtype, out) ? HR_OK : malformed(text, dtype);
    double value;
    if (!parse_short_decimal(number, &value) || (dtype == HR_FLOAT32 && is_between_floats(value)))
        return parse_any_float(bare, dtype, out);
    if (dtype == HR_FLOAT32)
        *(float *)out = (float)value;
    else
        *(double *)out = value;
    return HR_OK;
}
