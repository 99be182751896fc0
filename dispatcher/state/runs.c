#include "dispatcher/state/runs.h"

#include "common/base/macros.h"

static bool precedes(hr_run a, hr_run b) {
    if (a.source != b.source)
        return a.source < b.source;
    if (a.repetition != b.repetition)
        return a.repetition < b.repetition;
    return a.end <= b.begin;
}

static bool continues(hr_run a, hr_run b) {
    return a.source == b.source && a.repetition == b.repetition && a.end == b.begin &&
           a.debtor == b.debtor;
}

size_t hr_runs_seek(const hr_runs *runs, hr_run run) {
    size_t low = 0, high = runs->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (precedes(runs->items[middle], run))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool hr_runs_overlap(const hr_runs *runs, hr_run run) {
    size_t at = hr_runs_seek(runs, run);
    return run.begin < run.end && at < runs->count && !precedes(run, runs->items[at]);
}

/* There is room for it. */
static void insert(hr_runs *runs, size_t at, hr_run run) {
    memmove(runs->items + at + 1, runs->items + at, (runs->count++ - at) * sizeof run);
    runs->items[at] = run;
}

hr_status hr_runs_add(hr_runs *runs, hr_run run) {
    HR_TRY(HR_VECTOR_RESERVE(runs, 1));
    size_t at = hr_runs_seek(runs, run);
    if (at < runs->count && continues(run, runs->items[at])) {
        run.end = runs->items[at].end;
        HR_VECTOR_REMOVE(runs, at);
    }
    if (at > 0 && continues(runs->items[at - 1], run))
        runs->items[at - 1].end = run.end;
    else
        insert(runs, at, run);
    return HR_OK;
}

hr_status hr_runs_move(hr_runs *runs, hr_run run, hr_runs *to) {
    while (hr_runs_overlap(runs, run)) {
        HR_TRY(HR_VECTOR_RESERVE(runs, 1));
        size_t at = hr_runs_seek(runs, run);
        hr_run before = runs->items[at], after = before, common = run;
        before.end = common.begin = HR_MAX(run.begin, before.begin);
        after.begin = common.end = HR_MIN(run.end, after.end);
        if (to)
            HR_TRY(hr_runs_add(to, common));
        HR_VECTOR_REMOVE(runs, at);
        if (after.begin < after.end)
            insert(runs, at, after);
        if (before.begin < before.end)
            insert(runs, at, before);
    }
    return HR_OK;
}

uint64_t hr_runs_size(const hr_runs *runs) {
    uint64_t size = 0;
    HR_FOR_EACH (run, runs)
        size += (uint64_t)(run->end - run->begin);
    return size;
}

void hr_runs_clear(hr_runs *runs) {
    free(runs->items);
    *runs = (hr_runs){0};
}
