#include "dispatcher/snapshots/recover.h"

#include "common/base/macros.h"
#include "common/snapshot/split_files.h"
#include "common/wire/message.h"

hr_status hr_snapshot_has_ended(const hr_snapshot_folder *folder, bool *out) {
    HR_TRY(hr_fs_exists(folder->fs, HR_SNAPSHOT_PATH(folder, HR_SNAPSHOT_DONE), out));
    return *out ? HR_OK
                : hr_fs_exists(folder->fs, HR_SNAPSHOT_PATH(folder, HR_SNAPSHOT_ERROR), out);
}

void hr_stream_infos_clear(hr_stream_infos *infos) {
    free(infos->items);
}

static int compare_streams(const void *left, const void *right) {
    const Tf__SnapshotStreamInfo *a = left, *b = right;
    return (a->index > b->index) - (a->index < b->index);
}

hr_status hr_snapshot_list_streams(const hr_snapshot_folder *folder, hr_stream_infos *out) {
    HR_SCOPED(hr_names) names = {0};
    HR_TRY(hr_snapshot_list(folder->fs, HR_SNAPSHOT_PATH(folder, HR_SNAPSHOT_STREAMS), &names));
    HR_FOR_EACH (name, &names) {
        Tf__SnapshotStreamInfo info = TF__SNAPSHOT_STREAM_INFO__INIT;
        if (!hr_snapshot_parse_name(*name, "stream", 1, &info.index))
            return hr_error(HR_DATA_LOSS, "Can't parse %s. Expected stream_<stream_index>",
                            hr_snapshot_path(folder, HR_SNAPSHOT_STREAMS "/%s", *name).chars);
        bool is_owned, is_done;
        HR_TRY(hr_fs_exists(folder->fs, HR_SNAPSHOT_PATH(folder, HR_STREAM_OWNER, info.index),
                            &is_owned));
        HR_TRY(hr_fs_exists(folder->fs, HR_SNAPSHOT_PATH(folder, HR_STREAM_DONE, info.index),
                            &is_done));
        info.state = is_done ? TF__SNAPSHOT_STREAM_INFO__STATE__DONE
                             : TF__SNAPSHOT_STREAM_INFO__STATE__ASSIGNED;
        /* No worker has heard of a stream whose folder a crash left half made. */
        if (is_owned)
            HR_TRY(HR_VECTOR_PUSH(out, info));
    }
    if (out->count > 1)
        qsort(out->items, out->count, sizeof *out->items, compare_streams);
    return HR_OK;
}

static hr_status recover_splits(const hr_snapshot *snapshot, hr_snapshot_stream *stream,
                                hr_split_files *files) {
    const hr_snapshot_folder *folder = &snapshot->folder;
    hr_path path = hr_snapshot_path(folder, HR_STREAM_SPLITS, stream->task.stream_index);
    HR_SCOPED(hr_names) names = {0};
    HR_TRY(hr_snapshot_list(folder->fs, hr_string_of(path.chars), &names));
    HR_FOR_EACH (name, &names) {
        int64_t source;
        if (!hr_snapshot_parse_name(*name, "source", 1, &source))
            return hr_error(HR_DATA_LOSS, "Can't parse %s/%s. Expected source_<source_index>",
                            path.chars, *name);
        if (source >= stream->task.num_sources)
            return hr_error(HR_DATA_LOSS,
                            "Found conflict between the number of sources, %zu, and %s/%s",
                            snapshot->source_count, path.chars, *name);
        size_t before = files->count;
        HR_TRY(hr_split_files_list(folder, stream->task.stream_index, source, files));
        stream->sources[source].split_count = (int64_t)(files->count - before);
    }
    return HR_OK;
}

static hr_status recover_stream(hr_snapshot *snapshot, const Tf__SnapshotStreamInfo *info,
                                hr_split_files *files) {
    const hr_snapshot_folder *folder = &snapshot->folder;
    HR_AUTO(hr_block) *owner = NULL;
    HR_TRY(hr_fs_read_all(folder->fs, folder->memory,
                          HR_SNAPSHOT_PATH(folder, HR_STREAM_OWNER, info->index), &owner));
    HR_AUTO(hr_snapshot_stream) *stream = NULL;
    HR_TRY(hr_snapshot_stream_new(snapshot, info->index, (hr_string){owner->data, owner->size},
                                  &stream));
    stream->is_done = info->state == TF__SNAPSHOT_STREAM_INFO__STATE__DONE;
    HR_TRY(recover_splits(snapshot, stream, files));
    const hr_snapshot_stream *other = hr_snapshot_stream_of(snapshot, stream->owner);
    if (other)
        return hr_error(HR_DATA_LOSS,
                        "stream %jd is %s's, but that worker is already assigned stream %jd",
                        info->index, stream->owner, other->task.stream_index);
    return hr_snapshot_adopt(snapshot, &stream);
}

static int compare_globals(const void *left, const void *right) {
    const hr_split_file *a = left, *b = right;
    return (a->global > b->global) - (a->global < b->global);
}

/* Puts the files in the order in which their splits were given out. */
static hr_status sort_globally(hr_split_files *files) {
    if (files->count > 1)
        qsort(files->items, files->count, sizeof *files->items, compare_globals);
    for (size_t i = 1; i < files->count; i++)
        if (files->items[i].global == files->items[i - 1].global)
            return hr_error(HR_DATA_LOSS, "Found duplicate global split index %jd",
                            files->items[i].global);
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].global != (int64_t)i)
            return hr_error(HR_DATA_LOSS, "Found missing global split index %zu", i);
    return HR_OK;
}

/* Chunks appear in no fixed order, so only the files can tell which have been given out. */
static hr_status recall_chunk(const hr_snapshot_folder *folder, const hr_split_file *file,
                              hr_names *paths) {
    HR_SCOPED(hr_tensor) split = {0};
    hr_string path;
    HR_TRY(hr_split_file_read(folder, file, &split));
    HR_TRY(hr_tensor_get_string(&split, "the split of a snapshot's chunks", &path));
    HR_TRY(HR_VECTOR_RESERVE(paths, 1));
    HR_TRY(hr_format(&paths->items[paths->count], "%.*s", (int)HR_MIN(path.size, PATH_MAX),
                     path.data));
    paths->count++;
    return HR_OK;
}

static hr_status recover_cursors(hr_snapshot *snapshot, const hr_split_files *files) {
    HR_FOR_EACH (file, files) {
        hr_snapshot_cursor *cursor = &snapshot->cursors[file->source];
        hr_snapshot_pass *pass;
        HR_TRY(hr_snapshot_pass_of(cursor, file->repetition, &pass));
        bool is_new_chunk = snapshot->sources[file->source].snapshot &&
                            (size_t)pass->position == cursor->chunks.paths.count;
        if (is_new_chunk)
            HR_TRY(recall_chunk(&snapshot->folder, file, &cursor->chunks.paths));
        pass->position++;
    }
    snapshot->split_count = (int64_t)files->count;
    return HR_OK;
}

hr_status hr_snapshot_recover(const hr_snapshot_folder *folder, hr_snapshot **out) {
    HR_AUTO_MESSAGE Tf__DistributedSnapshotMetadata *metadata = NULL;
    HR_AUTO_MESSAGE Tf__DatasetDef *definition = NULL;
    HR_TRY(hr_snapshot_read(folder, HR_SNAPSHOT_METADATA, HR_TEXT_FILE,
                            &tf__distributed_snapshot_metadata__descriptor, &metadata));
    HR_TRY(hr_snapshot_read(folder, HR_SNAPSHOT_GRAPH, HR_BINARY_FILE, &tf__dataset_def__descriptor,
                            &definition));
    HR_AUTO(hr_snapshot) *snapshot = NULL;
    HR_TRY(hr_snapshot_new(folder, definition, metadata, &snapshot));

    HR_SCOPED(hr_stream_infos) streams = {0};
    HR_SCOPED(hr_split_files) files = {0};
    HR_TRY(hr_snapshot_list_streams(folder, &streams));
    HR_FOR_EACH (info, &streams)
        HR_TRY(recover_stream(snapshot, info, &files));
    HR_TRY(hr_split_files_check(folder, &files));
    HR_TRY(sort_globally(&files));
    HR_TRY(recover_cursors(snapshot, &files));
    *out = HR_MOVE(snapshot);
    return HR_OK;
}
