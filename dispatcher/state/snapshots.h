/* What the state knows of distributed snapshots: which are being written, and which chunks have
 * been found of those that iterations read. Looking at their folders is for the caller. */
#pragma once

#include "common/snapshot/chunk_list.h"
#include "dispatcher/state/state.h"

/* Snapshots that are being written. The rest of their state lies in their folders. */

HR_MUST_USE hr_status hr_state_add_snapshot(hr_state *state, const char *path, int64_t *id);
void hr_state_remove_snapshot(hr_state *state, int64_t id);

/* The path of the one that follows *id, which starts as 0 and becomes its id. NULL at the end. */
const char *hr_state_next_snapshot(const hr_state *state, int64_t *id);

/* The graph as workers should get it. */
const Tf__DatasetDef *hr_dataset_definition(const hr_dataset *dataset);

/* Lends the sources, or says why the dataset cannot be split. */
HR_MUST_USE hr_status hr_dataset_sources(const hr_dataset *dataset, const hr_source **sources,
                                         size_t *count);

/* Snapshots that are read. A request for splits that has outrun the chunks known so far gets
 * neither a split nor the end, and leaves its listing starved. */

/* As hr_state_next_snapshot, for a starved listing, which then no longer counts as one. */
const char *hr_state_take_starved_listing(hr_state *state, int64_t *id);

/* Takes chunks from `found`, or else consumes a failure, which then answers all requests. The
 * listing may have gone meanwhile. */
void hr_state_feed_listing(hr_state *state, int64_t id, hr_status failure, hr_chunk_list *found);
