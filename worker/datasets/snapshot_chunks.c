/* The two ops that Dataset.load makes of a distributed snapshot: its chunks, and one chunk. */
#include "common/base/macros.h"
#include "common/snapshot/chunk_list.h"
#include "common/system/clock.h"
#include "worker/datasets/snapshot_files.h"

#define FIRST_PAUSE (10 * HR_MILLISECOND)
#define LONGEST_PAUSE HR_SECOND

typedef struct {
    hr_dataset base;
    hr_snapshot_folder folder;
} list_dataset;

typedef struct {
    hr_iterator base;
    hr_chunk_list chunks;
    size_t position;
    bool has_failed;
} list_iterator;

/* Takes over `origin`. */
static hr_status push_path(hr_iterator *iterator, const char *path, hr_object *origin,
                           hr_chunk *out) {
    hr_element *element = hr_chunk_begin(out);
    element->origin = origin;
    if (!path)
        return hr_chunk_settle(out, hr_error(HR_INTERNAL, "a snapshot's split is not a path"));
    return hr_chunk_settle(out, hr_tensor_copy_string(hr_iterator_memory(iterator),
                                                      hr_string_of(path), element->tensors));
}

/* One at a time, as a chunk is a lot of work to keep from other workers. */
static hr_status next_from_splits(hr_iterator *iterator, hr_chunk *out) {
    HR_SCOPED(hr_split) split = {0};
    size_t count;
    HR_TRY(hr_take_splits(iterator, 1, &split, &count));
    return count > 0 ? push_path(iterator, split.path, HR_MOVE(split.origin), out) : HR_OK;
}

static hr_status await_chunk(list_iterator *iterator) {
    hr_pipeline *pipeline = iterator->base.pipeline;
    const hr_snapshot_folder *folder = &((list_dataset *)iterator->base.dataset)->folder;
    hr_chunk_list *chunks = &iterator->chunks;
    /* Workers that divide the elements must agree on their order, which only the end settles. */
    bool needs_all = pipeline->shard_count > 1;
    for (int64_t pause = FIRST_PAUSE;; pause = HR_MIN(2 * pause, LONGEST_PAUSE)) {
        if (needs_all)
            hr_chunk_list_clear(chunks);
        HR_TRY(hr_chunk_list_refresh(chunks, folder));
        if (chunks->is_complete || (!needs_all && iterator->position < chunks->paths.count))
            return HR_OK;
        HR_TRY(hr_pipeline_sleep(pipeline, pause));
    }
}

static hr_status next_from_folder(list_iterator *iterator, size_t max, hr_chunk *out) {
    const hr_names *paths = &iterator->chunks.paths;
    if (iterator->position == paths->count && !iterator->chunks.is_complete)
        HR_TRY(await_chunk(iterator));
    for (; max > 0 && iterator->position < paths->count; max--)
        HR_TRY(push_path(&iterator->base, paths->items[iterator->position++], NULL, out));
    return HR_OK;
}

/* A snapshot that has failed stays so, and a reader that ignores the failure must not spin. */
static hr_status next(hr_iterator *base, size_t max, hr_chunk *out) {
    list_iterator *iterator = (list_iterator *)base;
    if (iterator->has_failed)
        return HR_OK;
    hr_status status =
        base->scope.splits ? next_from_splits(base, out) : next_from_folder(iterator, max, out);
    iterator->has_failed = status != HR_OK;
    return status;
}

static void close(hr_iterator *base) {
    hr_chunk_list_clear(&((list_iterator *)base)->chunks);
}

static const hr_dataset_vtable vtable = {
    .dataset_size = sizeof(list_dataset),
    .iterator_size = sizeof(list_iterator),
    .next = next,
    .close = close,
};

static hr_status make_list(hr_op_call *call) {
    const hr_run_context *context = &hr_dataset_node_of(call)->pipeline->context;
    hr_string path;
    HR_TRY(hr_tensor_get_string(call->inputs[0], "snapshot_path", &path));
    list_dataset *dataset;
    HR_TRY(hr_op_new_dataset(call, &vtable, 0, &dataset));
    dataset->base.arity = 1;
    dataset->base.split_count = 1;
    return hr_snapshot_folder_at(context->fs, context->memory, path, &dataset->folder);
}

static hr_status make_chunk(hr_op_call *call) {
    hr_dataset *dataset;
    HR_TRY(
        hr_snapshot_files_new(hr_dataset_node_of(call), HR_ONE_CHUNK, call->inputs[0], &dataset));
    hr_op_set_dataset(call, dataset);
    return HR_OK;
}

const hr_op_def hr_snapshot_chunk_dataset_ops[] = {
    HR_DATASET_OP("ListSnapshotChunksDataset", 1, make_list, NULL),
    HR_DATASET_OP("SnapshotChunkDataset", 1, make_chunk, NULL),
    {0},
};
