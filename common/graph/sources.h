/* The sources of a pipeline, as dynamic sharding numbers and splits them. */
#pragma once

#include "common/graph/graph.h"
#include "proto/tensor.pb-c.h"

/* How many of a dataset node's inputs, from the first on, are datasets that it reads: 0 for a
 * source. Datasets that a function captures, or that are a source's data, do not count. */
size_t hr_node_dataset_input_count(const hr_node *node);

typedef HR_VECTOR(const hr_node *) hr_node_list;

/* Appends the sources beneath `dataset`, depth first; one that is reached twice is listed twice.
 * The caller frees out->items, also after a failure. */
HR_MUST_USE hr_status hr_list_sources(const hr_node *dataset, hr_node_list *out);

/* One pass over a source. Split i stands for the value first + i x step. */
typedef struct {
    int64_t count; /* at most INT64_MAX, though a range can be longer */
    int64_t first, step;
    /* If set, the splits are the chunks of the snapshot at this path, which the graph cannot count.
     * Whoever has measured the source frees it. */
    char *snapshot;
} hr_source;

/* UNIMPLEMENTED, naming the op, for a source that cannot be split. */
HR_MUST_USE hr_status hr_source_measure(const hr_node *node, hr_source *out);

/* `position` is less than the count. */
static inline int64_t hr_source_value(const hr_source *source, int64_t position) {
    return (int64_t)((uint64_t)source->first + (uint64_t)position * (uint64_t)source->step);
}

/* A split as GetSplit gives it. `proto` points into the struct, which therefore must not move. */
typedef struct {
    Tf__TensorProto proto;
    Tf__TensorShapeProto shape;
    int64_t value;
    ProtobufCBinaryData path;
} hr_split_tensor;

void hr_source_split(const hr_source *source, int64_t position, hr_split_tensor *out);

/* Borrows the path. */
void hr_chunk_split(const char *path, hr_split_tensor *out);
