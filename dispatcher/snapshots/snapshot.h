/* One snapshot that is being written. All that is here can be read back from its folder, where it
 * is written before anyone hears of it. Functions that return a status may block. */
#pragma once

#include "dispatcher/state/snapshots.h"

typedef struct {
    int64_t repetition, position; /* of its next split */
} hr_snapshot_pass;

/* A stream may need a split of a pass that others have left, to go with half of a zipped pair. So
 * every pass keeps its position. */
typedef struct {
    HR_VECTOR(hr_snapshot_pass) passes; /* by repetition */
    hr_chunk_list chunks;               /* if the source is another snapshot */
} hr_snapshot_cursor;

typedef struct {
    int64_t split_count;
    int64_t folder_count; /* no repetition from this one on is known to have its folder */
} hr_stream_source;

typedef struct {
    Tf__SnapshotTaskDef task; /* borrows from the snapshot */
    char *owner;
    bool is_done;
    hr_stream_source sources[];
} hr_snapshot_stream;

typedef struct {
    int64_t id; /* of its row in the state */
    hr_snapshot_folder folder;
    Tf__DistributedSnapshotMetadata *metadata;
    hr_dataset *dataset;
    const hr_source *sources;
    hr_snapshot_cursor *cursors;
    size_t source_count;
    int64_t split_count;

    hr_map streams; /* by owner */
    size_t streams_done;
    int64_t next_stream;
} hr_snapshot;

/* Writes nothing. Fails for a dataset that cannot be split. */
HR_MUST_USE hr_status hr_snapshot_new(const hr_snapshot_folder *folder, Tf__DatasetDef *definition,
                                      const Tf__DistributedSnapshotMetadata *metadata,
                                      hr_snapshot **out);
void hr_snapshot_free(hr_snapshot *snapshot);
HR_DEFINE_AUTO(hr_snapshot, hr_snapshot_free)

/* Makes its folder, which must not exist. */
HR_MUST_USE hr_status hr_snapshot_create(const hr_snapshot *snapshot);

/* The stream is not yet the snapshot's, and has no folder. */
HR_MUST_USE hr_status hr_snapshot_stream_new(const hr_snapshot *snapshot, int64_t index,
                                             hr_string owner, hr_snapshot_stream **out);
void hr_snapshot_stream_free(hr_snapshot_stream *stream);
HR_DEFINE_AUTO(hr_snapshot_stream, hr_snapshot_stream_free)

HR_MUST_USE hr_status hr_snapshot_stream_create(const hr_snapshot *snapshot,
                                                const hr_snapshot_stream *stream);

/* Moves the stream into the snapshot. Does not block. */
HR_MUST_USE hr_status hr_snapshot_adopt(hr_snapshot *snapshot, hr_snapshot_stream **stream);

static inline hr_snapshot_stream *hr_snapshot_stream_of(const hr_snapshot *snapshot,
                                                        const char *owner) {
    return hr_map_get(&snapshot->streams, hr_string_of(owner));
}

/* Borrowed until the next call. A pass that is new starts at 0. Does not block. */
HR_MUST_USE hr_status hr_snapshot_pass_of(hr_snapshot_cursor *cursor, int64_t repetition,
                                          hr_snapshot_pass **out);

/* The response points into *split. It has neither a split nor the end while the source is a
 * snapshot that has no new chunk. */
HR_MUST_USE hr_status hr_snapshot_give_split(hr_snapshot *snapshot,
                                             const Tf__GetSnapshotSplitRequest *request,
                                             hr_split_tensor *split,
                                             Tf__GetSnapshotSplitResponse *response);
