/* Dataset.snapshot: a pass that finds no finished snapshot of its input writes one on the way, in
 * TensorFlow's layout, and later passes and jobs read that.
 *
 * Each writer has a run of its own, which counts once the metadata names it. A worker that reads
 * only a share of the input leaves snapshots alone, as a snapshot stands for all of it. */
#include <stdio.h>

#include "common/random/philox.h"
#include "common/snapshot/elements.h"
#include "common/system/clock.h"
#include "common/wire/message.h"
#include "proto/snapshot.pb-c.h"
#include "worker/datasets/load.h"
#include "worker/datasets/stage.h"

/* Each is an open file with a buffer. */
#define MOST_SHARDS 1024

/* These take the run, and then the shard's number. */
#define SHARD_FOLDER "%s/%08ju.shard"
#define SHARD_FILE SHARD_FOLDER "/00000000.snapshot"

typedef struct {
    hr_dataset base;
    const hr_dataset_node *node;
    uint64_t hash; /* of the input's graph, from the client */
    hr_snapshot_folder folder;
    hr_closure reader, choose_shard;
} snapshot_dataset;

typedef struct {
    uint64_t number;
    hr_element_writer writer;
} shard;

typedef struct {
    hr_stage stage; /* reads the snapshot, if there was one */
    bool writing;
    char run[sizeof "18446744073709551615"];
    HR_VECTOR(shard) shards;
    int64_t count;
} snapshot_iterator;

static const snapshot_dataset *dataset_of(const snapshot_iterator *iterator) {
    return (const snapshot_dataset *)iterator->stage.base.dataset;
}

static hr_status is_finished(const hr_snapshot_folder *folder, bool *finished) {
    HR_TRY(hr_fs_exists(folder->fs, HR_SNAPSHOT_PATH(folder, HR_SNAPSHOT_METADATA), finished));
    if (!*finished)
        return HR_OK;
    HR_AUTO_MESSAGE Tf__SnapshotMetadataRecord *metadata = NULL;
    HR_TRY(hr_snapshot_read(folder, HR_SNAPSHOT_METADATA, HR_BINARY_FILE,
                            &tf__snapshot_metadata_record__descriptor, &metadata));
    *finished = metadata->finalized;
    return HR_OK;
}

static hr_status open(hr_iterator *base) {
    snapshot_iterator *iterator = (snapshot_iterator *)base;
    const snapshot_dataset *dataset = dataset_of(iterator);
    if (base->scope.splits || base->pipeline->shard_count > 1)
        return hr_stage_open(base);
    bool finished;
    HR_TRY(is_finished(&dataset->folder, &finished));
    if (finished)
        return hr_open_saved(base, dataset->node, &dataset->folder, &dataset->reader,
                             &iterator->stage.input.iterator);
    iterator->writing = dataset->base.cardinality != HR_INFINITE_CARDINALITY;
    snprintf(iterator->run, sizeof iterator->run, "%ju", hr_entropy());
    return hr_stage_open(base);
}

/* Removes the run, unless it is `kept`. */
static void stop_writing(snapshot_iterator *iterator, bool kept) {
    const hr_snapshot_folder *folder = &dataset_of(iterator)->folder;
    hr_fs *fs = iterator->stage.base.pipeline->engine->fs; /* works on after a cancellation */
    HR_FOR_EACH (each, &iterator->shards) {
        hr_element_writer_clear(&each->writer);
        if (!kept) {
            hr_status_free(hr_fs_remove(
                fs, HR_SNAPSHOT_PATH(folder, SHARD_FILE, iterator->run, each->number)));
            hr_status_free(hr_fs_remove(
                fs, HR_SNAPSHOT_PATH(folder, SHARD_FOLDER, iterator->run, each->number)));
        }
    }
    if (iterator->writing && !kept)
        hr_status_free(hr_fs_remove(fs, HR_SNAPSHOT_PATH(folder, "%s", iterator->run)));
    free(HR_MOVE(iterator->shards).items);
    iterator->writing = false;
}

static hr_status find_writer(snapshot_iterator *iterator, uint64_t number,
                             hr_element_writer **out) {
    HR_FOR_EACH (each, &iterator->shards) {
        *out = &each->writer;
        if (each->number == number)
            return HR_OK;
    }
    if (iterator->shards.count == MOST_SHARDS)
        return hr_error(HR_RESOURCE_EXHAUSTED, "shard_func gives more than %d shards", MOST_SHARDS);
    const snapshot_dataset *dataset = dataset_of(iterator);
    const hr_snapshot_folder *folder = &dataset->folder;
    HR_TRY(HR_VECTOR_PUSH(&iterator->shards, (shard){.number = number}));
    *out = &iterator->shards.items[iterator->shards.count - 1].writer;
    HR_TRY(hr_fs_make_folders(folder->fs,
                              HR_SNAPSHOT_PATH(folder, SHARD_FOLDER, iterator->run, number)));
    return hr_element_writer_open(*out, folder->fs, folder->memory,
                                  HR_SNAPSHOT_PATH(folder, SHARD_FILE, iterator->run, number),
                                  hr_attr_string(dataset->node->node, "compression", ""));
}

static hr_status write_element(snapshot_iterator *iterator, const hr_tensor *tensors,
                               size_t arity) {
    HR_SCOPED(hr_tensor) chosen = {0};
    int64_t number;
    hr_element_writer *writer;
    HR_TRY(hr_closure_call_for_one(&dataset_of(iterator)->choose_shard,
                                   iterator->stage.base.pipeline, tensors, arity, &chosen));
    HR_TRY(hr_tensor_get_int(&chosen, "the result of shard_func", &number));
    HR_TRY(find_writer(iterator, (uint64_t)number, &writer));
    iterator->count++;
    return hr_element_writer_write(writer, tensors, arity);
}

static hr_status publish(snapshot_iterator *iterator) {
    const snapshot_dataset *dataset = dataset_of(iterator);
    const hr_snapshot_folder *folder = &dataset->folder;
    HR_FOR_EACH (each, &iterator->shards)
        HR_TRY(hr_record_writer_finish(each->writer.records));
    bool overtaken;
    HR_TRY(is_finished(folder, &overtaken));
    if (!overtaken) {
        const Tf__AttrValue__ListValue *types = hr_attr_list(dataset->node->node, "output_types");
        char hash[sizeof iterator->run];
        snprintf(hash, sizeof hash, "%ju", dataset->hash);
        Tf__SnapshotMetadataRecord metadata = {
            .base = PROTOBUF_C_MESSAGE_INIT(&tf__snapshot_metadata_record__descriptor),
            .graph_hash = hash,
            .run_id = iterator->run,
            .creation_timestamp = hr_wall_time() / HR_MICROSECOND,
            .version = HR_SAVED_FORMAT_VERSION,
            .n_dtype = types->n_type,
            .dtype = types->type,
            .finalized = true,
        };
        HR_TRY(hr_fs_make_folders(folder->fs, HR_SNAPSHOT_PATH(folder, "%s", iterator->run)));
        /* A write that seems to fail may have named the run all the same. */
        stop_writing(iterator, true);
        return hr_snapshot_write(folder, HR_SNAPSHOT_METADATA, HR_BINARY_FILE, &metadata);
    }
    stop_writing(iterator, false);
    return HR_OK;
}

static hr_status keep(snapshot_iterator *iterator, const hr_chunk *read, size_t first) {
    for (size_t i = first; i < hr_chunk_count(read); i++)
        HR_TRY(write_element(iterator, hr_chunk_at(read, i)->tensors, read->arity));
    return hr_stage_has_read_all(&iterator->stage, iterator->count) ? publish(iterator) : HR_OK;
}

static hr_status next(hr_iterator *base, size_t max, hr_chunk *out) {
    snapshot_iterator *iterator = (snapshot_iterator *)base;
    size_t first = hr_chunk_count(out);
    HR_TRY(hr_iterator_next(iterator->stage.input.iterator, max, out));
    hr_status status = iterator->writing ? keep(iterator, out, first) : HR_OK;
    if (!status)
        return HR_OK;
    stop_writing(iterator, false);
    return hr_annotate(status, "writing a snapshot");
}

static void close(hr_iterator *base) {
    stop_writing((snapshot_iterator *)base, false);
    hr_stage_close(base);
}

static void release(hr_dataset *base) {
    hr_closure_clear(&((snapshot_dataset *)base)->reader);
    hr_closure_clear(&((snapshot_dataset *)base)->choose_shard);
}

static const hr_dataset_vtable vtable = {
    .dataset_size = sizeof(snapshot_dataset),
    .iterator_size = sizeof(snapshot_iterator),
    .open = open,
    .next = next,
    .close = close,
    .release = release,
};

static hr_status make_snapshot(hr_op_call *call) {
    const hr_dataset_node *node = hr_dataset_node_of(call);
    hr_string path;
    HR_TRY(hr_tensor_get_string(call->inputs[1], "path", &path));
    /* Inside a function nothing says which input a snapshot would belong to. */
    if (!hr_attr_bool(node->node, "hash_valid", false)) {
        call->outputs[0] = hr_tensor_share(call->inputs[0]);
        return HR_OK;
    }
    snapshot_dataset *dataset;
    HR_TRY(hr_op_new_dataset(call, &vtable, 1, &dataset));
    dataset->node = node;
    dataset->hash = (uint64_t)hr_attr_int(node->node, "hash", 0);
    HR_SCOPED(hr_text) base = {0};
    hr_text_append(&base, path.data, path.size);
    hr_text_printf(&base, "/%ju", dataset->hash);
    HR_TRY(hr_text_status(&base));
    const hr_run_context *context = &node->pipeline->context;
    HR_TRY(hr_snapshot_folder_at(context->fs, context->memory, (hr_string){base.data, base.size},
                                 &dataset->folder));
    size_t captured = hr_attr_list(node->node, "Treader_func_args")->n_type;
    HR_TRY(hr_closure_bind(&dataset->reader, call, 0, 2, captured));
    return hr_closure_bind(&dataset->choose_shard, call, 1, 2 + captured,
                           call->input_count - 2 - captured);
}

const hr_op_def hr_snapshot_dataset_ops[] = {
    HR_DATASET_OP("SnapshotDatasetV2", 2, make_snapshot, "reader_func", "shard_func"),
    {0},
};
