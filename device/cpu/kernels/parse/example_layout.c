#include "device/cpu/kernels/parse/example_layout.h"

#include "common/base/alloc.h"

enum {
    GROUP = 32,      /* records that are parsed side by side */
    MAX_LAYOUTS = 8, /* interleaved files may each have their own */
    MIN_ROWS = 4,    /* fewer do not repay the learning */
    MAX_ENTRIES = 1 << 16,
    /* An entry of one short value is these bytes, with n the size of the value:
     *     tag, size + n, tag, key's size, key, tag, 4 + n, tag, 2 + n, tag, n, value */
    BEFORE_KEY = 4,
    AFTER_KEY = 6,
    MAX_SHORT_ENTRY = 2 + 0x7f,
    WORDS = 3,
};

typedef enum {
    STEP_ABSENT, /* a feature that has no entry */
    STEP_ANY,
    STEP_SHORT,
} step_kind;

/* The 8 bytes at `offset` of a short entry are base + n * growth. */
typedef struct {
    size_t offset;
    uint64_t base, growth;
} header_word;

typedef struct {
    step_kind kind;
    const hr_feature *feature; /* NULL for an entry that is not asked for */
    hr_string key;
    header_word words[WORDS]; /* the first two and the last; a long key has more between them */
} step;

typedef HR_VECTOR(step) layout;

typedef struct {
    layout items[MAX_LAYOUTS];
    size_t count;
} layout_set;

typedef struct {
    hr_reader entries;
    int64_t row;
} lane;

/* The records that have followed a layout so far. */
typedef struct {
    lane items[GROUP];
    size_t count;
} lane_set;

/* Bit i is row i of a group. */
typedef uint32_t row_mask;

static void layout_set_clear(layout_set *layouts) {
    for (size_t i = 0; i < MAX_LAYOUTS; i++)
        free(layouts->items[i].items);
}

/* False unless the record is one Features message and nothing else. */
static bool open_record(hr_string record, hr_reader *entries) {
    hr_reader rest = hr_reader_of(record);
    return hr_reader_take_tag(&rest, HR_FIRST_FIELD) && hr_reader_take_message(&rest, entries) &&
           rest.at == rest.end;
}

/* Learning. */

static bool is_short(const hr_feature *feature, const hr_example_entry *entry, size_t entry_size) {
    return feature && feature->kind == HR_FEATURE_FIXED && feature->stride == 1 &&
           entry_size <= MAX_SHORT_ENTRY && entry->feature.size >= 4 &&
           entry->feature.data[2] == HR_FIRST_FIELD && entry->key.data < entry->feature.data &&
           hr_example_feature_dtype(entry->feature) == feature->dtype;
}

static void describe_header(step *next, char list_tag) {
    size_t key_size = next->key.size, size = BEFORE_KEY + key_size + AFTER_KEY;
    char base[MAX_SHORT_ENTRY] = {HR_FIRST_FIELD, (char)(size - 2), HR_FIRST_FIELD, (char)key_size};
    char growth[MAX_SHORT_ENTRY] = {0, 1};
    hr_copy_bytes(base + BEFORE_KEY, next->key.data, key_size);
    memcpy(base + size - AFTER_KEY, (char[]){HR_SECOND_FIELD, 4, list_tag, 2, HR_FIRST_FIELD, 0},
           AFTER_KEY);
    memcpy(growth + size - AFTER_KEY, (char[]){0, 1, 0, 1, 0, 1}, AFTER_KEY);
    for (size_t i = 0; i < WORDS; i++) {
        size_t offset = i == WORDS - 1 ? size - 8 : HR_MIN(8 * i, size - 8);
        next->words[i] =
            (header_word){offset, hr_load64(base + offset), hr_load64(growth + offset)};
    }
}

/* Appends a step for each entry, and marks the features that they hold as found. */
static bool learn_entries(const hr_example_batch *batch, hr_reader entries, layout *steps) {
    while (entries.at != entries.end) {
        const char *start = entries.at;
        hr_example_entry entry;
        if (!hr_example_take_entry(&entries, &entry))
            return false;
        step next = {STEP_ANY, hr_example_spec_find(batch->spec, entry.key), .key = entry.key};
        if (next.feature) {
            hr_string *found = &batch->columns[next.feature->index].found;
            if (found->size > 0)
                return false;
            *found = (hr_string){start, (size_t)(entries.at - start)};
            if (is_short(next.feature, &entry, found->size)) {
                next.kind = STEP_SHORT;
                describe_header(&next, entry.feature.data[0]);
            }
        }
        steps->items[steps->count++] = next;
    }
    return true;
}

static size_t count_entries(hr_reader entries) {
    size_t count = 0;
    for (hr_reader entry;
         hr_reader_take_tag(&entries, HR_FIRST_FIELD) && hr_reader_take_message(&entries, &entry);)
        count++;
    return count;
}

/* Leaves the layout empty for a record that has none, such as one with a repeated key. */
static hr_status learn(const hr_example_batch *batch, int64_t row, layout *steps) {
    steps->count = 0;
    hr_reader entries;
    if (!open_record(batch->records[row], &entries))
        return HR_OK;
    size_t entry_count = count_entries(entries);
    if (entry_count > MAX_ENTRIES)
        return HR_OK;
    HR_TRY(HR_VECTOR_RESERVE(steps, entry_count + batch->spec->count));
    bool regular = learn_entries(batch, entries, steps);
    for (size_t i = 0; i < batch->spec->count; i++)
        if (HR_MOVE(batch->columns[i].found).size == 0)
            steps->items[steps->count++] =
                (step){STEP_ABSENT, .feature = &batch->spec->features[i]};
    if (!regular)
        steps->count = 0;
    return HR_OK;
}

/* Applying. */

/* The varint that fills the `size` bytes before `end`; 8 bytes there can be read. */
static inline bool read_varint(const char *end, size_t size, int64_t *out) {
    if (HR_UNLIKELY(size - 1 >= 8)) {
        const char *at = end - size;
        return hr_varint_read(&at, end, (uint64_t *)out) && at == end;
    }
    unsigned spare = (unsigned)(-8 * size) & 63;
    uint64_t word = hr_load64(end - 8) >> spare, more = word & 0x8080808080808080;
    word ^= more;
    word -= (word & 0xff00ff00ff00ff00) >> 1;
    word = (word & 0x0000ffff0000ffff) | (word & 0xffff0000ffff0000) >> 2;
    *out = (int64_t)((word & 0xffffffff) | (word >> 32) << 28);
    return more == (uint64_t)0x0080808080808080 >> spare;
}

static inline uint64_t mismatch(header_word word, const char *entry, size_t value_size) {
    return hr_load64(entry + word.offset) ^ (word.base + value_size * word.growth);
}

/* Reads nothing outside the entry. Inlined once for each dtype. */
__attribute__((always_inline)) static inline bool take_short(const step *expected, hr_dtype dtype,
                                                             char *values, lane *record) {
    const char *entry = record->entries.at;
    size_t header_size = BEFORE_KEY + expected->key.size + AFTER_KEY;
    size_t left = hr_reader_left(&record->entries);
    if (left < header_size)
        return false;
    size_t size = dtype == HR_FLOAT32 ? sizeof(float) : (uint8_t)entry[header_size - 1];
    if (header_size + size > HR_MIN(left, MAX_SHORT_ENTRY) ||
        (mismatch(expected->words[0], entry, size) | mismatch(expected->words[1], entry, size) |
         mismatch(expected->words[2], entry, size)))
        return false;
    for (size_t offset = 16; HR_UNLIKELY(offset + 8 < header_size); offset += 8) {
        size_t from = HR_MIN(offset - BEFORE_KEY, expected->key.size - 8);
        if (hr_load64(entry + BEFORE_KEY + from) != hr_load64(expected->key.data + from))
            return false;
    }

    const char *value = entry + header_size;
    record->entries.at = value + size;
    if (dtype == HR_INT64)
        return read_varint(value + size, size, (int64_t *)(void *)values + record->row);
    if (dtype == HR_FLOAT32)
        memcpy(values + (size_t)record->row * sizeof(float), value, sizeof(float));
    else
        ((hr_string *)(void *)values)[record->row] = (hr_string){value, size};
    return true;
}

__attribute__((always_inline)) static inline void
take_short_in_lanes(step expected, hr_dtype dtype, char *values, lane_set *lanes) {
    lane *end = lanes->items + lanes->count;
    for (lane *record = lanes->items; record < end;) {
        if (HR_LIKELY(take_short(&expected, dtype, values, record)))
            record++;
        else
            *record = *--end;
    }
    lanes->count = (size_t)(end - lanes->items);
}

static bool take_any(const hr_example_batch *batch, const step *expected, lane *record) {
    hr_example_entry entry = {0};
    if (expected->kind == STEP_ANY && (!hr_example_take_entry(&record->entries, &entry) ||
                                       !hr_string_equal(entry.key, expected->key)))
        return false;
    if (!expected->feature)
        return true;
    /* A later entry with the same key may yet put a failure right. */
    hr_status status = hr_example_store(batch, expected->feature, record->row, entry.feature);
    if (!status)
        return true;
    hr_status_free(status);
    return false;
}

static void take_step(const hr_example_batch *batch, const step *expected, lane_set *lanes) {
    if (expected->kind != STEP_SHORT) {
        for (size_t i = lanes->count; i-- > 0;)
            if (!take_any(batch, expected, &lanes->items[i]))
                lanes->items[i] = lanes->items[--lanes->count];
        return;
    }
    char *values = batch->columns[expected->feature->index].values;
    if (expected->feature->dtype == HR_INT64)
        take_short_in_lanes(*expected, HR_INT64, values, lanes);
    else if (expected->feature->dtype == HR_FLOAT32)
        take_short_in_lanes(*expected, HR_FLOAT32, values, lanes);
    else
        take_short_in_lanes(*expected, HR_STRING, values, lanes);
}

/* Returns the rows that follow the layout, which are now parsed. */
static row_mask apply(const hr_example_batch *batch, const layout *steps, int64_t first,
                      row_mask rows) {
    lane_set lanes;
    lanes.count = 0;
    for (; rows && steps->count > 0; rows &= rows - 1) {
        lane *next = &lanes.items[lanes.count];
        next->row = first + __builtin_ctz(rows);
        lanes.count += open_record(batch->records[next->row], &next->entries);
    }
    for (size_t i = 0; i < steps->count && lanes.count > 0; i++)
        take_step(batch, &steps->items[i], &lanes);
    row_mask parsed = 0;
    for (size_t i = 0; i < lanes.count; i++)
        if (hr_reader_left(&lanes.items[i].entries) == 0)
            parsed |= (row_mask)1 << (lanes.items[i].row - first);
    return parsed;
}

/* Forgets the layouts that no record follows, and returns the rows that are left. */
static row_mask apply_known(const hr_example_batch *batch, layout_set *layouts, int64_t first,
                            row_mask rows) {
    for (size_t i = 0; i < layouts->count && rows;) {
        row_mask parsed = apply(batch, &layouts->items[i], first, rows);
        rows ^= parsed;
        if (parsed) {
            i++;
            continue;
        }
        layout unused = layouts->items[i];
        layouts->items[i] = layouts->items[--layouts->count];
        layouts->items[layouts->count] = unused;
    }
    return rows;
}

static hr_status parse_group(const hr_example_batch *batch, layout_set *layouts, int64_t first,
                             row_mask rows) {
    rows = apply_known(batch, layouts, first, rows);
    while (__builtin_popcount(rows) >= MIN_ROWS && layouts->count < MAX_LAYOUTS) {
        layout *fresh = &layouts->items[layouts->count];
        HR_TRY(learn(batch, first + __builtin_ctz(rows), fresh));
        row_mask parsed = apply(batch, fresh, first, rows);
        rows ^= parsed;
        if (__builtin_popcount(parsed) < 2)
            break;
        layouts->count++;
    }
    for (; rows; rows &= rows - 1)
        HR_TRY(hr_example_parse_row(batch, first + __builtin_ctz(rows)));
    return HR_OK;
}

/* A group's records are read a little at a time, which the processor does not foresee. */
static void prefetch_group(const hr_example_batch *batch, int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; row++)
        for (size_t offset = 0; offset < HR_MIN(batch->records[row].size, HR_KIB); offset += 64)
            __builtin_prefetch(batch->records[row].data + offset);
}

hr_status hr_example_parse_rows(const hr_example_batch *batch) {
    HR_SCOPED(layout_set) layouts = {0};
    for (int64_t first = 0; first < batch->rows; first += GROUP) {
        int64_t count = HR_MIN(GROUP, batch->rows - first);
        prefetch_group(batch, first, count);
        HR_TRY(parse_group(batch, &layouts, first, UINT32_MAX >> (GROUP - count)));
    }
    return HR_OK;
}
