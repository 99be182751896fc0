#include "worker/snapshots/splits.h"

#include "common/snapshot/split_files.h"
#include "common/wire/message.h"
#include "proto/dispatcher.pb-c.h"
#include "worker/engine/dataset.h"
#include "worker/splits/one_by_one.h"

typedef struct {
    int64_t repetition;
    size_t next;          /* a local index */
    hr_split_files files; /* as last listed, by local index */
} source_state;

struct hr_stream_splits {
    hr_splits base;
    const hr_worker_context *worker;
    hr_pipeline *pipeline;
    const hr_snapshot_folder *folder;
    const Tf__SnapshotTaskDef *task;
    hr_status failure;
    size_t source_count;
    source_state sources[];
};

static hr_status list_files(hr_stream_splits *splits, size_t source) {
    HR_SCOPED(hr_split_files) files = {0};
    HR_TRY(
        hr_split_files_list(splits->folder, splits->task->stream_index, (int64_t)source, &files));
    HR_TRY(hr_split_files_check(splits->folder, &files));
    hr_split_files_clear(&splits->sources[source].files);
    splits->sources[source].files = HR_MOVE(files);
    return HR_OK;
}

/* NULL if no file is left. Those of a pass that the pipeline has left by itself are not owed. */
static const hr_split_file *next_file(source_state *source) {
    for (; source->next < source->files.count; source->next++)
        if (source->files.items[source->next].repetition >= source->repetition)
            return &source->files.items[source->next];
    return NULL;
}

static hr_status replay(hr_stream_splits *splits, const hr_split_file *file, hr_split *out) {
    HR_SCOPED(hr_tensor) split = {0};
    HR_TRY(hr_split_file_read(splits->folder, file, &split));
    return hr_split_from_tensor(&split, out);
}

static hr_status ask(hr_stream_splits *splits, size_t source, Tf__GetSnapshotSplitResponse **out) {
    Tf__GetSnapshotSplitRequest request = TF__GET_SNAPSHOT_SPLIT_REQUEST__INIT;
    request.base_path = splits->task->base_path;
    request.stream_index = splits->task->stream_index;
    request.worker_address = splits->worker->address;
    request.source_index = (int64_t)source;
    request.repetition_index = splits->sources[source].repetition;
    HR_TRY_CTX(hr_ask_dispatcher(splits->worker, splits->pipeline,
                                 HR_DISPATCHER_METHOD("GetSnapshotSplit"), &request,
                                 &tf__get_snapshot_split_response__descriptor, out),
               "asking for a split");
    return HR_OK;
}

/* After replies were lost, their splits and this reply's are all in files. */
static hr_status catch_up(hr_stream_splits *splits, size_t index, int64_t local, bool has_split) {
    const source_state *source = &splits->sources[index];
    if (local < (int64_t)source->next)
        return hr_error(HR_DATA_LOSS,
                        "source %zu has had %zu splits, but the dispatcher knows of %jd", index,
                        source->next, local);
    HR_TRY(list_files(splits, index));
    if (source->files.count < (size_t)local + has_split)
        return hr_error(HR_DATA_LOSS, "source %zu was given %zu splits, but has files for %zu",
                        index, (size_t)local + has_split, source->files.count);
    return HR_OK;
}

static hr_status take_split(hr_stream_splits *splits, size_t index, hr_split *out, bool *end) {
    source_state *source = &splits->sources[index];
    const hr_split_file *file;
    while (!(file = next_file(source))) {
        HR_AUTO_MESSAGE Tf__GetSnapshotSplitResponse *response = NULL;
        HR_TRY(ask(splits, index, &response));
        bool has_split = response->response_case == TF__GET_SNAPSHOT_SPLIT_RESPONSE__RESPONSE_SPLIT;
        if (response->local_split_index == (int64_t)source->next) {
            *end = !has_split;
            return *end ? HR_OK : hr_split_from_proto(splits->folder->memory, response->split, out);
        }
        HR_TRY(catch_up(splits, index, response->local_split_index, has_split));
    }
    *end = file->repetition > source->repetition;
    return *end ? HR_OK : replay(splits, file, out);
}

static hr_status take(hr_splits *base, const hr_split_request *wanted, hr_split *out,
                      size_t *count) {
    hr_stream_splits *splits = (hr_stream_splits *)base;
    bool end = true;
    *count = 0;
    if (splits->failure)
        return HR_OK;
    splits->failure = take_split(splits, wanted->source, out, &end);
    HR_TRY(hr_stream_splits_check(splits));
    *count = !end;
    splits->sources[wanted->source].next += *count;
    return HR_OK;
}

static void rewind_source(hr_splits *base, size_t source) {
    ((hr_stream_splits *)base)->sources[source].repetition++;
}

static const hr_splits_vtable vtable = {take, rewind_source};

hr_status hr_stream_splits_new(const hr_worker_context *worker, hr_pipeline *pipeline,
                               const hr_snapshot_folder *folder, const Tf__SnapshotTaskDef *task,
                               hr_stream_splits **out) {
    size_t source_count = pipeline->dataset->source_count;
    HR_REQUIRE(task->num_sources == (int64_t)source_count,
               "the dispatcher splits %jd sources, but the dataset has %zu", task->num_sources,
               source_count);
    HR_AUTO(hr_stream_splits) *splits =
        hr_calloc(1, sizeof *splits + source_count * sizeof *splits->sources);
    if (!splits)
        return hr_out_of_memory();
    splits->base = (hr_splits){.vtable = &vtable, .numbers_are_values = true};
    splits->worker = worker;
    splits->pipeline = pipeline;
    splits->folder = folder;
    splits->task = task;
    splits->source_count = source_count;
    for (size_t i = 0; i < source_count; i++)
        HR_TRY(list_files(splits, i));
    *out = HR_MOVE(splits);
    return HR_OK;
}

void hr_stream_splits_free(hr_stream_splits *splits) {
    if (!splits)
        return;
    hr_status_free(splits->failure);
    for (size_t i = 0; i < splits->source_count; i++)
        hr_split_files_clear(&splits->sources[i].files);
    free(splits);
}

hr_status hr_stream_splits_check(const hr_stream_splits *splits) {
    return hr_status_copy(splits->failure);
}

hr_splits *hr_stream_splits_base(hr_stream_splits *splits) {
    return &splits->base;
}
