#include "worker/datasets/load.h"

#include "common/wire/message.h"
#include "proto/snapshot.pb-c.h"
#include "worker/datasets/snapshot_files.h"

typedef struct {
    hr_dataset base;
    const hr_dataset_node *node;
    hr_names paths;
} shards_dataset;

typedef struct {
    hr_iterator base;
    size_t position;
} shards_iterator;

static hr_status next_shard(hr_iterator *base, size_t max, hr_chunk *out) {
    shards_iterator *iterator = (shards_iterator *)base;
    const shards_dataset *shards = (shards_dataset *)base->dataset;
    for (; max > 0 && iterator->position < shards->paths.count; max--) {
        HR_SCOPED(hr_tensor) path = {0};
        HR_TRY(hr_tensor_copy_string(hr_iterator_memory(base),
                                     hr_string_of(shards->paths.items[iterator->position++]),
                                     &path));
        HR_AUTO(hr_dataset) *shard = NULL;
        HR_TRY(hr_snapshot_files_new(shards->node, HR_ONE_SHARD, &path, &shard));
        hr_chunk_begin(out)->tensors[0] = hr_tensor_of_object(HR_VARIANT, &shard->object);
        hr_chunk_commit(out);
    }
    return HR_OK;
}

static void release_shards(hr_dataset *base) {
    hr_names_clear(&((shards_dataset *)base)->paths);
}

static const hr_dataset_vtable shards_vtable = {
    .dataset_size = sizeof(shards_dataset),
    .iterator_size = sizeof(shards_iterator),
    .next = next_shard,
    .release = release_shards,
};

static hr_status list_shards(const hr_snapshot_folder *folder, hr_names *paths) {
    HR_AUTO_MESSAGE Tf__SnapshotMetadataRecord *metadata = NULL;
    HR_TRY(hr_snapshot_read(folder, HR_SNAPSHOT_METADATA, HR_BINARY_FILE,
                            &tf__snapshot_metadata_record__descriptor, &metadata));
    if (metadata->version != HR_SAVED_FORMAT_VERSION)
        return hr_error(HR_UNIMPLEMENTED, "the dataset at %s has format version %jd, not %d",
                        folder->base, metadata->version, HR_SAVED_FORMAT_VERSION);
    const char *run = metadata->run_id;
    HR_REQUIRE(strlen(run) <= NAME_MAX, "the dataset at %s has too long a run id", folder->base);
    HR_SCOPED(hr_names) names = {0};
    HR_TRY(hr_fs_list(folder->fs, HR_SNAPSHOT_PATH(folder, "%s", run), &names));
    HR_TRY(HR_VECTOR_RESERVE(paths, names.count));
    HR_FOR_EACH (name, &names) {
        const char *extension = strrchr(*name, '.');
        if (!extension || !hr_streq(extension, ".shard"))
            continue;
        HR_TRY(hr_strdup(hr_snapshot_path(folder, "%s/%s", run, *name).chars,
                         &paths->items[paths->count]));
        paths->count++;
    }
    return HR_OK;
}

hr_status hr_open_saved(const hr_iterator *parent, const hr_dataset_node *node,
                        const hr_snapshot_folder *folder, const hr_closure *reader,
                        hr_iterator **out) {
    shards_dataset *shards;
    HR_TRY(hr_dataset_allocate(&shards_vtable, NULL, 0, &shards));
    HR_SCOPED(hr_tensor) argument = hr_tensor_of_object(HR_VARIANT, &shards->base.object);
    hr_dataset_unref(&shards->base);
    shards->base.arity = 1;
    shards->node = node;
    HR_TRY(list_shards(folder, &shards->paths));
    shards->base.cardinality = (int64_t)shards->paths.count;
    return hr_closure_open(reader, parent->pipeline, &argument, 1, parent->dataset->arity, out);
}

typedef struct {
    hr_dataset base;
    const hr_dataset_node *node;
    hr_snapshot_folder folder;
    hr_closure reader;
} load_dataset;

typedef struct {
    hr_iterator base;
    hr_iterator *elements;
} load_iterator;

static hr_status open(hr_iterator *base) {
    const load_dataset *dataset = (load_dataset *)base->dataset;
    return hr_open_saved(base, dataset->node, &dataset->folder, &dataset->reader,
                         &((load_iterator *)base)->elements);
}

static hr_status next(hr_iterator *base, size_t max, hr_chunk *out) {
    return hr_iterator_next(((load_iterator *)base)->elements, max, out);
}

static void close(hr_iterator *base) {
    hr_iterator_free(((load_iterator *)base)->elements);
}

static void release(hr_dataset *base) {
    hr_closure_clear(&((load_dataset *)base)->reader);
}

static const hr_dataset_vtable load_vtable = {
    .dataset_size = sizeof(load_dataset),
    .iterator_size = sizeof(load_iterator),
    .open = open,
    .next = next,
    .close = close,
    .release = release,
};

static hr_status make_load(hr_op_call *call) {
    const hr_dataset_node *node = hr_dataset_node_of(call);
    const hr_run_context *context = &node->pipeline->context;
    hr_string path;
    HR_TRY(hr_tensor_get_string(call->inputs[0], "path", &path));
    load_dataset *dataset;
    HR_TRY(hr_op_new_dataset(call, &load_vtable, 0, &dataset));
    dataset->base.arity = node->arity;
    dataset->node = node;
    HR_TRY(hr_snapshot_folder_at(context->fs, context->memory, path, &dataset->folder));
    return hr_closure_bind(&dataset->reader, call, 0, 1, call->input_count - 1);
}

const hr_op_def hr_load_dataset_ops[] = {
    HR_DATASET_OP("LoadDataset", 1, make_load, "reader_func"),
    {0},
};
