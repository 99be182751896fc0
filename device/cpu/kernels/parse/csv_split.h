/* Finding the fields of a line of CSV. */
#pragma once

#include <stdint.h>

#include "common/base/string.h"
#include "common/system/simd.h"

typedef struct {
    char delimiter;
    bool quotes; /* whether '"' encloses fields */
} hr_csv_dialect;

/* Plain lines, without quotes or line breaks, are split in one sweep. */

#define HR_CSV_SPLIT_SLACK 72

/* For a line under 4 GiB. Returns the number of fields, or `limit` if there are more, and writes
 * where each of those ends, plus one. Returns 0 unless the whole line is plain. `next_starts` has
 * room for limit + HR_CSV_SPLIT_SLACK offsets, any of which may be overwritten. */
typedef size_t hr_csv_split_fn(hr_csv_dialect dialect, hr_string line, size_t limit,
                               uint32_t *next_starts);

hr_csv_split_fn hr_csv_split_c, hr_csv_split_avx2;
hr_csv_split_fn *hr_csv_split_for(hr_simd_level level);

/* Any line is read a field at a time. Start with `{.line = ...}`. */

typedef struct {
    hr_string line;
    size_t offset;
    bool finished;
} hr_csv_cursor;

typedef struct {
    hr_string text;        /* without the quotes around it */
    size_t doubled_quotes; /* how many pairs in it stand for one quote */
} hr_csv_field;

/* On success, either *end is true or *out is set. */
HR_MUST_USE hr_status hr_csv_next_field(hr_csv_dialect dialect, hr_csv_cursor *cursor,
                                        hr_csv_field *out, bool *end);

/* Writes field->text.size - field->doubled_quotes bytes. */
void hr_csv_unescape(const hr_csv_field *field, char *out);
