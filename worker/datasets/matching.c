/* The paths that match some patterns, as a tensor or as a source. */
#include "common/fs/fs.h"
#include "worker/engine/dataset_op.h"

static hr_status match_all(hr_fs *fs, const hr_tensor *patterns, hr_names *paths) {
    HR_TRY(hr_tensor_expect(patterns, "the patterns", HR_STRING, patterns->shape.rank > 0));
    for (int64_t i = 0; i < patterns->count; i++)
        HR_TRY(hr_fs_match(fs, ((const hr_string *)hr_tensor_data(patterns))[i], paths));
    return HR_OK;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static hr_status run_matching_files(hr_op_call *call) {
    HR_SCOPED(hr_names) paths = {0};
    HR_TRY(match_all(call->context->fs, call->inputs[0], &paths));
    if (paths.count > 1)
        qsort(paths.items, paths.count, sizeof *paths.items, compare_paths);
    HR_TRY(hr_op_allocate(call, 0, HR_STRING, HR_SHAPE((int64_t)paths.count)));
    for (size_t i = 0; i < paths.count; i++)
        HR_TRY(hr_tensor_set_string(&call->outputs[0], (int64_t)i, hr_string_of(paths.items[i])));
    return HR_OK;
}

typedef struct {
    hr_dataset base;
    hr_tensor patterns;
} matching_dataset;

typedef struct {
    hr_iterator base;
    bool listed;
    hr_names paths;
    size_t position;
} matching_iterator;

static hr_status next(hr_iterator *base, size_t max, hr_chunk *out) {
    matching_iterator *iterator = (matching_iterator *)base;
    if (!iterator->listed) {
        iterator->listed = true;
        HR_TRY(match_all(base->pipeline->context.fs, &((matching_dataset *)base->dataset)->patterns,
                         &iterator->paths));
        if (iterator->paths.count == 0)
            return hr_error(HR_NOT_FOUND, "no file matches the patterns");
    }
    for (; max > 0 && iterator->position < iterator->paths.count; max--) {
        hr_string path = hr_string_of(iterator->paths.items[iterator->position++]);
        HR_TRY(hr_chunk_settle(out, hr_tensor_copy_string(hr_iterator_memory(base), path,
                                                          hr_chunk_begin(out)->tensors)));
    }
    return HR_OK;
}

static void close(hr_iterator *base) {
    hr_names_clear(&((matching_iterator *)base)->paths);
}

static void release(hr_dataset *base) {
    hr_tensor_clear(&((matching_dataset *)base)->patterns);
}

static const hr_dataset_vtable vtable = {
    .dataset_size = sizeof(matching_dataset),
    .iterator_size = sizeof(matching_iterator),
    .next = next,
    .close = close,
    .release = release,
};

static hr_status make_matching(hr_op_call *call) {
    matching_dataset *dataset;
    HR_TRY(hr_op_new_dataset(call, &vtable, 0, &dataset));
    dataset->base.arity = 1;
    dataset->patterns = hr_tensor_share(call->inputs[0]);
    return HR_OK;
}

const hr_op_def hr_matching_dataset_ops[] = {
    {.name = "MatchingFiles", .inputs = 1, .flags = HR_OP_STATEFUL, .run = run_matching_files},
    HR_DATASET_OP("MatchingFilesDataset", 1, make_matching, NULL),
    HR_DATASET_OP("ExperimentalMatchingFilesDataset", 1, make_matching, NULL),
    {0},
};
