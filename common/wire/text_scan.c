#include "common/wire/text_scan.h"

#include <stdint.h>

static bool is_one_of(int character, const char *set) {
    return character > 0 && strchr(set, character);
}

/* 36 for what is neither a digit nor a letter. */
static unsigned digit_value(char character) {
    if (character >= '0' && character <= '9')
        return (unsigned)(character - '0');
    int lower = character | 0x20;
    return lower >= 'a' && lower <= 'z' ? (unsigned)(lower - 'a' + 10) : 36;
}

int hr_scan_peek(hr_text_scanner *scanner) {
    for (bool comment = false; scanner->at < scanner->end; scanner->at++) {
        comment = *scanner->at == '#' || (comment && !is_one_of(*scanner->at, "\r\n"));
        if (!comment && !is_one_of(*scanner->at, " \t\r\n\f\v"))
            break;
    }
    scanner->token = scanner->at;
    return scanner->at < scanner->end ? (unsigned char)*scanner->at : -1;
}

bool hr_scan_accept(hr_text_scanner *scanner, char symbol) {
    bool found = hr_scan_peek(scanner) == symbol;
    scanner->at += found;
    return found;
}

hr_string hr_scan_word(hr_text_scanner *scanner) {
    hr_scan_peek(scanner);
    while (scanner->at < scanner->end &&
           (digit_value(*scanner->at) < 36 || is_one_of(*scanner->at, "_.+-")))
        scanner->at++;
    return (hr_string){scanner->token, (size_t)(scanner->at - scanner->token)};
}

hr_status hr_scan_unexpected(const hr_text_scanner *scanner, const char *wanted) {
    HR_REQUIRE(scanner->token < scanner->end, "expected %s, but the text ends", wanted);
    hr_string found = {scanner->token, 1};
    while (found.data + found.size < scanner->end && !is_one_of(found.data[found.size], " \t\r\n"))
        found.size++;
    return hr_error(HR_INVALID_ARGUMENT, "expected %s, but found '%.*s'%s", wanted,
                    HR_STRING_ARGS(found),
                    *found.data & 0x80 ? ", whose first character is not ASCII" : "");
}

static hr_status scan_digits(hr_text_scanner *scanner, unsigned base, int fewest, int most,
                             uint32_t *value) {
    int count = 0;
    for (*value = 0; count < most && scanner->at < scanner->end && digit_value(*scanner->at) < base;
         count++)
        *value = *value * base + digit_value(*scanner->at++);
    HR_REQUIRE(count >= fewest, "an escape has too few digits");
    return HR_OK;
}

static hr_status scan_code_point(hr_text_scanner *scanner, int digits, uint32_t *code) {
    HR_TRY(scan_digits(scanner, 16, digits, digits, code));
    if (*code >> 10 == 0xd800 >> 10 && scanner->end - scanner->at > 2 &&
        memcmp(scanner->at, "\\u", 2) == 0) {
        scanner->at += 2;
        uint32_t low;
        HR_TRY(scan_digits(scanner, 16, 4, 4, &low));
        if (low >> 10 == 0xdc00 >> 10)
            *code = 0x10000 + ((*code & 0x3ff) << 10) + (low & 0x3ff);
    }
    HR_REQUIRE(*code <= 0x10ffff && *code >> 11 != 0xd800 >> 11, "U+%X is not a character", *code);
    return HR_OK;
}

static void append_utf8(hr_text *bytes, uint32_t code) {
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    unsigned char encoded[4];
    for (int i = tail; i > 0; i--, code >>= 6)
        encoded[i] = 0x80 | (code & 0x3f);
    encoded[0] = (unsigned char)(leads[tail] | code);
    hr_text_append(bytes, encoded, (size_t)tail + 1);
}

/* After the backslash, which is not the last character. */
static hr_status scan_escape(hr_text_scanner *scanner, hr_text *bytes) {
    static const char names[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    char kind = *scanner->at;
    uint32_t value;
    scanner->at += digit_value(kind) >= 8;
    if (is_one_of(kind, "uU")) {
        HR_TRY(scan_code_point(scanner, kind == 'u' ? 4 : 8, &value));
        append_utf8(bytes, value);
        return HR_OK;
    }
    if (is_one_of(kind, names))
        value = (uint32_t)meanings[strchr(names, kind) - names];
    else if (is_one_of(kind, "xX"))
        HR_TRY(scan_digits(scanner, 16, 1, 2, &value));
    else if (digit_value(kind) < 8)
        HR_TRY(scan_digits(scanner, 8, 1, 3, &value));
    else
        return hr_error(HR_INVALID_ARGUMENT, "\\%c is not an escape; a backslash is \\\\", kind);
    HR_REQUIRE(value <= UINT8_MAX, "\\%o is more than a byte", value);
    hr_text_append(bytes, &(uint8_t){(uint8_t)value}, 1);
    return HR_OK;
}

static hr_status scan_quoted(hr_text_scanner *scanner, hr_text *bytes) {
    char quote = *scanner->at++;
    while (scanner->at < scanner->end && *scanner->at != '\n') {
        char character = *scanner->at++;
        if (character == quote)
            return hr_text_status(bytes);
        if (character == '\\' && scanner->at < scanner->end)
            HR_TRY(scan_escape(scanner, bytes));
        else
            hr_text_append(bytes, &character, 1);
    }
    return hr_error(HR_INVALID_ARGUMENT, "a string lacks its closing quote");
}

hr_status hr_scan_string(hr_text_scanner *scanner, hr_text *bytes) {
    if (!is_one_of(hr_scan_peek(scanner), "'\""))
        return hr_scan_unexpected(scanner, "a string in quotes");
    for (hr_text_scanner ahead = *scanner; is_one_of(hr_scan_peek(&ahead), "'\"");
         ahead = *scanner) {
        *scanner = ahead;
        HR_TRY(scan_quoted(scanner, bytes));
    }
    return HR_OK;
}
