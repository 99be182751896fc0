#include "device/cpu/kernels/strings/regex/characters.h"

#include <stdio.h>
#include <unicode/uchar.h>

#include "common/base/cleanup.h"
#include "common/base/macros.h"
#include "common/base/utf8.h"

HR_DEFINE_AUTO(USet, uset_close)

hr_status hr_pattern_take_plain(hr_pattern *pattern, int32_t *code) {
    HR_REQUIRE(pattern->at != pattern->end, "it ends too early");
    size_t size = hr_utf8_peek_exact(pattern->at, pattern->end, code);
    HR_REQUIRE(size > 0, "it is not valid UTF-8");
    pattern->at += size;
    return HR_OK;
}

/* Appends up to `most` digits to *code, and counts them. It stops once *code is out of range. */
static int take_digits(hr_pattern *pattern, int8_t base, int most, int32_t *code) {
    int count = 0;
    for (; count < most && pattern->at != pattern->end && *code <= HR_MAX_CODE_POINT; count++) {
        int32_t digit = u_digit((uint8_t)*pattern->at, base);
        if (digit < 0)
            break;
        *code = *code * base + digit;
        pattern->at++;
    }
    return count;
}

static bool take_hexadecimal(hr_pattern *pattern, int32_t *code) {
    *code = 0;
    if (!hr_pattern_take(pattern, "{"))
        return take_digits(pattern, 16, 2, code) == 2;
    return take_digits(pattern, 16, INT32_MAX, code) > 0 && *code <= HR_MAX_CODE_POINT &&
           hr_pattern_take(pattern, "}");
}

/* *code is the character after the backslash, and becomes what the escape stands for. */
static bool take_escape(hr_pattern *pattern, int32_t *code) {
    static const char letters[] = "afnrtv", controls[] = "\a\f\n\r\t\v";
    int32_t first = *code;
    if (first >= 0x80 || !u_isalnum(first))
        return first < 0x80;
    if (first == 'x')
        return take_hexadecimal(pattern, code);
    if (first <= '7') {
        *code = first - '0';
        /* A lone digit would be a back reference. */
        return take_digits(pattern, 8, 2, code) > 0 || first == '0';
    }
    const char *letter = strchr(letters, first);
    if (letter)
        *code = (uint8_t)controls[letter - letters];
    return letter;
}

hr_status hr_pattern_take_literal(hr_pattern *pattern, int32_t *code) {
    const char *start = pattern->at;
    bool is_escaped = hr_pattern_take(pattern, "\\");
    HR_TRY(hr_pattern_take_plain(pattern, code));
    HR_REQUIRE(!is_escaped || take_escape(pattern, code), "invalid escape sequence: %.*s",
               (int)(pattern->at - start), start);
    return HR_OK;
}

hr_status hr_add_other_cases(USet *set) {
    /* ICU visits every member, and most members of a large set have no case. */
    UErrorCode error = U_ZERO_ERROR;
    const USet *all_cased = u_getBinaryPropertySet(UCHAR_CASE_SENSITIVE, &error);
    HR_AUTO(USet) *cased = uset_cloneAsThawed(set);
    if (U_FAILURE(error) || !cased)
        return hr_out_of_memory();
    uset_retainAll(cased, all_cased);
    uset_closeOver(cased, USET_CASE_INSENSITIVE);
    uset_removeAllStrings(cased);
    uset_addAll(set, cased);
    return HR_OK;
}

/* Classes that have a name. */

static const struct {
    const char *name;
    char letter;       /* Perl's, or 0 */
    const char *pairs; /* the first and last of each range */
    size_t size;
} ascii_classes[] = {
#define PAIRS(text) text, sizeof(text) - 1
    {"alnum", 0, PAIRS("09AZaz")},
    {"alpha", 0, PAIRS("AZaz")},
    {"ascii", 0, PAIRS("\0\x7f")},
    {"blank", 0, PAIRS("\t\t  ")},
    {"cntrl", 0, PAIRS("\0\x1f\x7f\x7f")},
    {"digit", 'd', PAIRS("09")},
    {"graph", 0, PAIRS("!~")},
    {"lower", 0, PAIRS("az")},
    {"print", 0, PAIRS(" ~")},
    {"punct", 0, PAIRS("!/:@[`{~")},
    {"space", 0, PAIRS("\t\r  ")},
    {"upper", 0, PAIRS("AZ")},
    {"word", 'w', PAIRS("09AZ__az")},
    {"xdigit", 0, PAIRS("09AFaf")},
    {NULL, 's', PAIRS("\t\n\f\r  ")},
#undef PAIRS
};

static bool find_ascii_class(hr_string name, char letter, USet *set) {
    for (size_t i = 0; i < HR_COUNT_OF(ascii_classes); i++) {
        const char *known = ascii_classes[i].name, *pairs = ascii_classes[i].pairs;
        if (letter ? letter != ascii_classes[i].letter : !known || !hr_string_is(name, known))
            continue;
        for (size_t at = 0; at < ascii_classes[i].size; at += 2)
            uset_addRange(set, pairs[at], pairs[at + 1]);
        return true;
    }
    return false;
}

/* ICU also takes other spellings, which RE2 does not. */
static bool find_value(UProperty property, UPropertyNameChoice form, hr_string name,
                       int32_t *value) {
    char terminated[64];
    snprintf(terminated, sizeof terminated, "%.*s", HR_STRING_ARGS(name));
    *value = u_getPropertyValueEnum(property, terminated);
    const char *spelling = u_getPropertyValueName(property, *value, form);
    return spelling && hr_string_is(name, spelling);
}

/* RE2 knows only assigned characters, so its "C" lacks "Cn". */
static bool find_unicode_class(hr_string name, USet *set) {
    UErrorCode error = U_ZERO_ERROR;
    int32_t value;
    if (hr_string_is(name, "Any"))
        uset_addRange(set, 0, HR_MAX_CODE_POINT);
    else if (hr_string_is(name, "LC") || hr_string_is(name, "Unknown"))
        return false;
    else if (find_value(UCHAR_GENERAL_CATEGORY_MASK, U_SHORT_PROPERTY_NAME, name, &value))
        uset_applyIntPropertyValue(set, UCHAR_GENERAL_CATEGORY_MASK, value & ~(int32_t)U_GC_CN_MASK,
                                   &error);
    else if (find_value(UCHAR_SCRIPT, U_LONG_PROPERTY_NAME, name, &value))
        uset_applyIntPropertyValue(set, UCHAR_SCRIPT, value, &error);
    return U_SUCCESS(error) && !uset_isEmpty(set);
}

/* What follows "\p": one letter, or a name in braces. */
static hr_status take_unicode_name(hr_pattern *pattern, hr_pattern *name) {
    if (hr_pattern_take(pattern, "{")) {
        *name = (hr_pattern){pattern->at,
                             memchr(pattern->at, '}', (size_t)(pattern->end - pattern->at))};
        HR_REQUIRE(name->end, "missing }");
        pattern->at = name->end + 1;
        return HR_OK;
    }
    int32_t letter;
    name->at = pattern->at;
    HR_TRY(hr_pattern_take_plain(pattern, &letter));
    name->end = pattern->at;
    return HR_OK;
}

static bool has_class_escape(const hr_pattern *pattern) {
    return pattern->end - pattern->at >= 2 && pattern->at[0] == '\\' && pattern->at[1] &&
           strchr("dDsSwWpP", pattern->at[1]);
}

/* Where the name in "[:name:]" ends, or NULL if none comes next. */
static const char *posix_name_end(const hr_pattern *pattern) {
    hr_pattern rest = *pattern;
    return hr_pattern_take(&rest, "[:") ? memmem(rest.at, (size_t)(rest.end - rest.at), ":]", 2)
                                        : NULL;
}

/* Cases are added before a class is negated, so that "(?i)\W" lacks every form of "k". */
static hr_status add_named_class(hr_pattern *pattern, bool any_case, USet *set) {
    const char *start = pattern->at;
    hr_pattern name = {start + 2, posix_name_end(pattern)};
    char letter = (char)(name.end ? 0 : start[1] | ('a' ^ 'A'));
    bool negated = letter && letter != start[1];
    pattern->at = name.end ? name.end + 2 : name.at;
    if (letter == 'p')
        HR_TRY(take_unicode_name(pattern, &name));
    else if (letter)
        name.end = name.at;
    negated ^= hr_pattern_take(&name, "^");

    HR_AUTO(USet) *members = uset_openEmpty();
    if (!members)
        return hr_out_of_memory();
    hr_string word = {name.at, (size_t)(name.end - name.at)};
    HR_REQUIRE(letter == 'p' ? find_unicode_class(word, members)
                             : find_ascii_class(word, letter, members),
               "invalid character class: %.*s", (int)(pattern->at - start), start);
    if (any_case)
        HR_TRY(hr_add_other_cases(members));
    if (negated)
        uset_complement(members);
    uset_addAll(set, members);
    return HR_OK;
}

/* Classes in brackets. */

static hr_status add_range(hr_pattern *pattern, USet *set) {
    const char *start = pattern->at;
    int32_t first, last;
    HR_TRY(hr_pattern_take_literal(pattern, &first));
    last = first;
    if (pattern->end - pattern->at >= 2 && pattern->at[1] != ']' && hr_pattern_take(pattern, "-"))
        HR_TRY(hr_pattern_take_literal(pattern, &last));
    HR_REQUIRE(first <= last, "invalid character class range: %.*s", (int)(pattern->at - start),
               start);
    uset_addRange(set, first, last);
    return HR_OK;
}

bool hr_pattern_has_class(const hr_pattern *pattern) {
    return has_class_escape(pattern) || (pattern->at != pattern->end && *pattern->at == '[');
}

hr_status hr_pattern_take_class(hr_pattern *pattern, bool any_case, USet *set) {
    if (!hr_pattern_take(pattern, "["))
        return add_named_class(pattern, any_case, set);
    bool negated = hr_pattern_take(pattern, "^");
    do { /* so a "]" that comes first is a member */
        HR_REQUIRE(pattern->at != pattern->end, "missing ]");
        bool is_named = has_class_escape(pattern) || posix_name_end(pattern);
        HR_TRY(is_named ? add_named_class(pattern, any_case, set) : add_range(pattern, set));
    } while (!hr_pattern_take(pattern, "]"));
    if (any_case)
        HR_TRY(hr_add_other_cases(set));
    if (negated)
        uset_complement(set);
    return HR_OK;
}
