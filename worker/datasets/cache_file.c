/* A cache in the file "<name>.headrace", which appears when a pass has read the whole input.
 *
 * Each pass that finds no such file writes a draft of its own, so workers need no lock. A worker
 * that reads only its share of the input must not pass that off as the whole: it keeps its draft
 * for its own later passes, as it would a cache in memory, and removes it with the job. */
#include "worker/datasets/cache_file.h"

#include <limits.h>

#include "common/log/log.h"
#include "common/random/philox.h"
#include "common/snapshot/elements.h"
#include "common/system/clock.h"
#include "worker/datasets/snapshot_files.h"
#include "worker/datasets/stage.h"

typedef struct {
    hr_dataset base;
    const hr_dataset_node *node;
    char *path;
    _Atomic(char *) share; /* the draft that holds this worker's share, once it is complete */
} cache_dataset;

typedef struct {
    hr_stage stage; /* reads the file, if there was one */
    bool has_share_only;
    char *draft; /* NULL unless it is being written */
    hr_element_writer writer;
} cache_iterator;

/* Not the pipeline's file system, whose work ends when the job is cancelled. */
static void remove_draft(const cache_dataset *dataset, char *path) {
    hr_status status =
        path ? hr_fs_remove(dataset->node->pipeline->engine->fs, hr_string_of(path)) : HR_OK;
    if (status && hr_status_code(status) != HR_NOT_FOUND)
        hr_log(HR_LOG_WARNING, "a cache's draft is left behind: %s", hr_status_message(status));
    hr_status_free(status);
    free(path);
}

static void stop_writing(cache_iterator *iterator) {
    hr_element_writer_clear(&iterator->writer);
    remove_draft((cache_dataset *)iterator->stage.base.dataset, HR_MOVE(iterator->draft));
}

static hr_status open_file(hr_stage *stage, const char *path) {
    hr_iterator *base = &stage->base;
    HR_SCOPED(hr_tensor) name = {0};
    HR_AUTO(hr_dataset) *file = NULL;
    HR_TRY(hr_tensor_copy_string(hr_iterator_memory(base), hr_string_of(path), &name));
    HR_TRY(
        hr_snapshot_files_new(((cache_dataset *)base->dataset)->node, HR_ONE_CHUNK, &name, &file));
    HR_REQUIRE(file->arity == base->dataset->arity, "output_types does not describe the input");
    /* A worker that came too late for a share would otherwise spin in an endless repeat. */
    if (base->scope.splits)
        HR_TRY(hr_pipeline_sleep(base->pipeline, HR_MILLISECOND));
    return hr_cursor_open(&stage->input, file, base->pipeline, &(hr_scope){0});
}

static hr_status open(hr_iterator *base) {
    cache_iterator *iterator = (cache_iterator *)base;
    cache_dataset *dataset = (cache_dataset *)base->dataset;
    iterator->has_share_only = base->scope.splits || base->pipeline->shard_count > 1;
    const char *path = iterator->has_share_only ? atomic_load(&dataset->share) : dataset->path;
    bool exists = iterator->has_share_only && path;
    if (!iterator->has_share_only)
        HR_TRY(hr_fs_exists(base->pipeline->context.fs, hr_string_of(dataset->path), &exists));
    if (exists)
        return open_file(&iterator->stage, path);
    if (dataset->base.cardinality != HR_INFINITE_CARDINALITY)
        HR_TRY(hr_format(&iterator->draft, "%s.%016jx", dataset->path, hr_entropy()));
    return hr_stage_open(base);
}

static hr_status publish(cache_iterator *iterator) {
    hr_iterator *base = &iterator->stage.base;
    cache_dataset *dataset = (cache_dataset *)base->dataset;
    HR_TRY(hr_record_writer_finish(iterator->writer.records));
    char *none = NULL;
    if (!iterator->has_share_only) {
        HR_TRY(hr_fs_rename(base->pipeline->context.fs, hr_string_of(iterator->draft),
                            hr_string_of(dataset->path)));
        free(HR_MOVE(iterator->draft));
    } else if (atomic_compare_exchange_strong(&dataset->share, &none, iterator->draft)) {
        iterator->draft = NULL;
    }
    stop_writing(iterator);
    return HR_OK;
}

static hr_status keep(cache_iterator *iterator, const hr_chunk *read, size_t first) {
    const hr_iterator *base = &iterator->stage.base;
    hr_element_writer *writer = &iterator->writer;
    if (!writer->records)
        HR_TRY(hr_element_writer_open(writer, base->pipeline->context.fs, hr_iterator_memory(base),
                                      hr_string_of(iterator->draft), (hr_string){0}));
    for (size_t i = first; i < hr_chunk_count(read); i++)
        HR_TRY(hr_element_writer_write(writer, hr_chunk_at(read, i)->tensors, read->arity));
    return hr_stage_has_read_all(&iterator->stage, writer->count) ? publish(iterator) : HR_OK;
}

static hr_status next(hr_iterator *base, size_t max, hr_chunk *out) {
    cache_iterator *iterator = (cache_iterator *)base;
    size_t first = hr_chunk_count(out);
    HR_TRY(hr_iterator_next(iterator->stage.input.iterator, max, out));
    hr_status status = iterator->draft ? keep(iterator, out, first) : HR_OK;
    if (!status)
        return HR_OK;
    stop_writing(iterator);
    return hr_annotate(status, "filling a cache");
}

static void close(hr_iterator *base) {
    stop_writing((cache_iterator *)base);
    hr_stage_close(base);
}

static void release(hr_dataset *base) {
    cache_dataset *dataset = (cache_dataset *)base;
    remove_draft(dataset, atomic_load(&dataset->share));
    free(dataset->path);
}

static const hr_dataset_vtable vtable = {
    .dataset_size = sizeof(cache_dataset),
    .iterator_size = sizeof(cache_iterator),
    .open = open,
    .next = next,
    .close = close,
    .release = release,
};

hr_status hr_make_file_cache(hr_op_call *call) {
    hr_string name;
    HR_TRY(hr_tensor_get_string(call->inputs[1], "filename", &name));
    HR_REQUIRE(name.size < PATH_MAX && !memchr(name.data, 0, name.size), "'%.*s' is no file name",
               HR_STRING_ARGS(name));
    cache_dataset *dataset;
    HR_TRY(hr_op_new_dataset(call, &vtable, 1, &dataset));
    dataset->node = hr_dataset_node_of(call);
    return hr_format(&dataset->path, "%.*s.headrace", (int)name.size, name.data);
}
