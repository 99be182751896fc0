#include "device/cpu/kernels/parse/csv_split.h"

#include "common/base/macros.h"

static bool is_line_break(char byte) {
    return byte == '\n' || byte == '\r';
}

static bool is_plain(hr_csv_dialect dialect, char byte) {
    return !is_line_break(byte) && !(dialect.quotes && byte == '"');
}

size_t hr_csv_split_c(hr_csv_dialect dialect, hr_string line, size_t limit, uint32_t *next_starts) {
    size_t count = 0;
    for (size_t i = 0; i < line.size; i++) {
        if (!is_plain(dialect, line.data[i]))
            return 0;
        next_starts[count] = (uint32_t)i + 1;
        count += (line.data[i] == dialect.delimiter) & (count < limit);
    }
    next_starts[count] = (uint32_t)line.size + 1;
    return HR_MIN(count + 1, limit);
}

hr_csv_split_fn *hr_csv_split_for(HR_UNUSED hr_simd_level level) {
#ifdef __x86_64__
    if (level >= HR_SIMD_AVX2)
        return hr_csv_split_avx2;
#endif
    return hr_csv_split_c;
}

static hr_status take_bare(hr_csv_dialect dialect, hr_csv_cursor *cursor, hr_csv_field *out) {
    hr_string line = cursor->line;
    size_t start = cursor->offset, at = start;
    for (; at < line.size && line.data[at] != dialect.delimiter; at++)
        HR_REQUIRE(is_plain(dialect, line.data[at]),
                   "a quote or a line break is allowed only inside quotes");
    *out = (hr_csv_field){.text = {line.data + start, at - start}};
    cursor->offset = at + 1;
    return HR_OK;
}

static hr_status take_quoted(hr_csv_dialect dialect, hr_csv_cursor *cursor, hr_csv_field *out) {
    const char *start = cursor->line.data + cursor->offset + 1;
    const char *end = cursor->line.data + cursor->line.size;
    size_t doubled = 0;
    for (const char *at = start;; at += 2, doubled++) {
        at = memchr(at, '"', (size_t)(end - at));
        HR_REQUIRE(at, "the closing quote is missing");
        if (at + 1 == end || at[1] == dialect.delimiter) {
            *out = (hr_csv_field){{start, (size_t)(at - start)}, doubled};
            cursor->offset = (size_t)(at - cursor->line.data) + 2;
            return HR_OK;
        }
        HR_REQUIRE(at[1] == '"', "a quote inside quotes must be doubled");
    }
}

hr_status hr_csv_next_field(hr_csv_dialect dialect, hr_csv_cursor *cursor, hr_csv_field *out,
                            bool *end) {
    hr_string line = cursor->line;
    while (cursor->offset < line.size && is_line_break(line.data[cursor->offset]))
        cursor->offset++;
    *end = false;
    if (cursor->offset < line.size)
        return dialect.quotes && line.data[cursor->offset] == '"'
                   ? take_quoted(dialect, cursor, out)
                   : take_bare(dialect, cursor, out);
    /* A delimiter at the very end has an empty field after it. */
    *end = cursor->finished || line.size == 0 || line.data[line.size - 1] != dialect.delimiter;
    *out = (hr_csv_field){0};
    cursor->finished = true;
    return HR_OK;
}

void hr_csv_unescape(const hr_csv_field *field, char *out) {
    for (size_t i = 0; i < field->text.size; i += field->text.data[i] == '"' ? 2 : 1)
        *out++ = field->text.data[i];
}
