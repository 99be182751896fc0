/* Reading a snapshot's state back from its folder. All may block. */
#pragma once

#include "dispatcher/snapshots/snapshot.h"

/* Whether the folder says that the snapshot is done, or has failed. */
HR_MUST_USE hr_status hr_snapshot_has_ended(const hr_snapshot_folder *folder, bool *out);

/* Streams or splits that cannot be parsed, or that have gaps, are DATA_LOSS. */
HR_MUST_USE hr_status hr_snapshot_recover(const hr_snapshot_folder *folder, hr_snapshot **out);

typedef HR_VECTOR(Tf__SnapshotStreamInfo) hr_stream_infos;
void hr_stream_infos_clear(hr_stream_infos *infos);

/* Appends the streams that have an owner, by their index. */
HR_MUST_USE hr_status hr_snapshot_list_streams(const hr_snapshot_folder *folder,
                                               hr_stream_infos *out);
