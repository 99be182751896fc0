#include "dispatcher/state/snapshots.h"

#include "dispatcher/state/model.h"

hr_status hr_snapshot_row_add(hr_state *state, int64_t id, const char *path,
                              hr_snapshot_row **out) {
    HR_AUTO_FREE char *copy = NULL;
    HR_TRY(hr_strdup(path, &copy));
    HR_TRY(hr_row_new(state, HR_ROW_SNAPSHOT, id, sizeof **out, out));
    (*out)->path = HR_MOVE(copy);
    return HR_OK;
}

hr_status hr_state_add_snapshot(hr_state *state, const char *path, int64_t *id) {
    hr_snapshot_row *snapshot;
    HR_TRY(hr_snapshot_row_add(state, HR_NEW_ID, path, &snapshot));
    *id = snapshot->row.id;
    return HR_OK;
}

void hr_state_remove_snapshot(hr_state *state, int64_t id) {
    hr_row *row = hr_row_find(state, HR_ROW_SNAPSHOT, id);
    if (row)
        hr_row_delete(state, row);
}

const char *hr_state_next_snapshot(const hr_state *state, int64_t *id) {
    HR_FOR_LIST (hr_snapshot_row, snapshot, &state->by_kind[HR_ROW_SNAPSHOT]) {
        if (snapshot->row.id > *id) {
            *id = snapshot->row.id;
            return snapshot->path;
        }
    }
    return NULL;
}

const Tf__DatasetDef *hr_dataset_definition(const hr_dataset *dataset) {
    return &dataset->definition;
}

hr_status hr_dataset_sources(const hr_dataset *dataset, const hr_source **sources, size_t *count) {
    *sources = dataset->sources.items;
    *count = dataset->sources.count;
    return hr_status_copy(dataset->unsplittable);
}

hr_status hr_listing_add(hr_state *state, int64_t id, hr_iteration *iteration, int64_t source,
                         hr_listing **out) {
    HR_TRY(hr_row_new(state, HR_ROW_LISTING, id, sizeof **out, out));
    (*out)->iteration = iteration;
    (*out)->source = source;
    hr_list_append(&iteration->listings, &(*out)->in_iteration, *out);
    return HR_OK;
}

hr_status hr_listings_start(hr_state *state, hr_iteration *iteration) {
    hr_listing *listing;
    for (size_t i = 0; i < iteration->cursors.count; i++)
        if (iteration->job->dataset->sources.items[i].snapshot)
            HR_TRY(hr_listing_add(state, HR_NEW_ID, iteration, (int64_t)i, &listing));
    return HR_OK;
}

hr_listing *hr_listing_find(const hr_iteration *iteration, int64_t source) {
    HR_FOR_LIST (hr_listing, listing, &iteration->listings)
        if (listing->source == source)
            return listing;
    return NULL;
}

hr_status hr_listing_paths(const hr_listing *listing, hr_run run, const char ***out) {
    if (run.begin < 0 || run.end < run.begin || (uint64_t)run.end > listing->chunks.paths.count)
        return hr_error(HR_DATA_LOSS, "the stored state names chunks [%jd, %jd) of only %zu",
                        run.begin, run.end, listing->chunks.paths.count);
    *out = (const char **)listing->chunks.paths.items + run.begin;
    return HR_OK;
}

const char *hr_state_take_starved_listing(hr_state *state, int64_t *id) {
    HR_FOR_LIST (hr_listing, listing, &state->by_kind[HR_ROW_LISTING]) {
        if (listing->row.id > *id && HR_MOVE(listing->is_starved)) {
            *id = listing->row.id;
            return listing->iteration->job->dataset->sources.items[listing->source].snapshot;
        }
    }
    return NULL;
}

void hr_state_feed_listing(hr_state *state, int64_t id, hr_status failure, hr_chunk_list *found) {
    hr_listing *listing = hr_row_find(state, HR_ROW_LISTING, id);
    if (!listing || listing->failure || listing->chunks.is_complete) {
        hr_status_free(failure);
        return;
    }
    size_t known = listing->chunks.paths.count;
    listing->failure = failure ? failure : hr_chunk_list_merge(&listing->chunks, found);
    if (listing->chunks.is_complete || listing->chunks.paths.count > known)
        hr_row_touch(state, &listing->row);
}
