/* The tokens of protobuf's text format. */
#pragma once

#include "common/base/string.h"

/* Each function first skips space and comments. */
typedef struct {
    const char *at, *end;
    const char *token; /* where the last token that was asked for began */
} hr_text_scanner;

/* The next character, or -1 at the end. */
int hr_scan_peek(hr_text_scanner *scanner);

/* Takes the next character if it is `symbol`. */
bool hr_scan_accept(hr_text_scanner *scanner, char symbol);

/* A name or a number; empty if something else comes next. */
hr_string hr_scan_word(hr_text_scanner *scanner);

/* Appends the bytes of one or more quoted strings in a row. */
HR_MUST_USE hr_status hr_scan_string(hr_text_scanner *scanner, hr_text *bytes);

/* "expected <wanted>, but found <the last token>". */
HR_FAILURE hr_status hr_scan_unexpected(const hr_text_scanner *scanner, const char *wanted);
