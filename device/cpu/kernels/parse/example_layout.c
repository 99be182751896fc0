#include "device/cpu/kernels/parse/example_layout.h"

#include "common/base/alloc.h"

enum {
    GROUP = HR_MAX_LANES,
    MAX_LAYOUTS = 8, /* interleaved files may each have their own */
    MIN_ROWS = 4,    /* fewer do not repay the learning */
    MAX_ENTRIES = 1 << 14,
};

typedef enum {
    STEP_ABSENT, /* a feature that has no entry */
    STEP_ANY,
    STEP_SHORT,
} step_kind;

typedef struct {
    step_kind kind;
    const hr_feature *feature; /* NULL for an entry that is not asked for */
    hr_string key;
    hr_short_entry header; /* for STEP_SHORT */
} step;

typedef HR_VECTOR(step) layout;

typedef struct {
    layout items[MAX_LAYOUTS];
    size_t count;
} layout_set;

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
            if (hr_example_is_short(next.feature, entry.feature) &&
                entry.key.data < entry.feature.data && found->size <= HR_SHORT_MAX_ENTRY &&
                hr_short_entry_describe(entry.key, next.feature->dtype, &next.header))
                next.kind = STEP_SHORT;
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

static bool take_any(const hr_example_batch *batch, const step *expected, hr_lane *record) {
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

static void take_step(const hr_example_batch *batch, const step *expected, hr_lanes *lanes) {
    if (expected->kind == STEP_SHORT) {
        batch->spec->take_short(&expected->header, batch->columns[expected->feature->index].values,
                                lanes);
        return;
    }
    for (size_t i = lanes->count; i-- > 0;)
        if (!take_any(batch, expected, &lanes->items[i]))
            lanes->items[i] = lanes->items[--lanes->count];
}

/* Returns the rows that follow the layout, which are now parsed. */
static row_mask apply(const hr_example_batch *batch, const layout *steps, int64_t first,
                      row_mask rows) {
    hr_lanes lanes;
    lanes.count = 0;
    for (; rows && steps->count > 0; rows &= rows - 1) {
        hr_lane *next = &lanes.items[lanes.count];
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
