#include "worker/rewrite/sharding.h"

#include "common/graph/attr.h"
#include "common/graph/sources.h"

/* A graph may reach a node along very many paths, or nest its functions without end. */
enum {
    MOST_VISITS = 1 << 20,
    MOST_NESTING = 64
};

typedef HR_VECTOR(hr_edge *) edge_list;

static void edge_list_clear(edge_list *edges) {
    free(edges->items);
}

/* Whether the op is `family`, or a later version of it. */
static bool is_a(const hr_node *node, const char *family) {
    if (!hr_starts_with(node->op, family))
        return false;
    const char *version = node->op + strlen(family);
    return !*version ||
           (*version == 'V' && strspn(version + 1, "0123456789") == strlen(version) - 1);
}

static bool is_any(const hr_node *node, const char *const *families) {
    while (*families && !is_a(node, *families))
        families++;
    return *families;
}

static const char *const readers[] = {"FixedLengthRecordDataset", "TextLineDataset",
                                      "TFRecordDataset", NULL};
static const char *const joins[] = {"ConcatenateDataset", "ZipDataset", NULL};
static const char *const trailers[] = {"FinalizeDataset", "OptionsDataset", "PrefetchDataset",
                                       NULL};

/* The ops that may come after a shard of files. */
static const char *const shardable[] = {
    "BatchDataset",
    "CacheDataset",
    "FilterDataset",
    "FinalizeDataset",
    "FlatMapDataset",
    "Identity",
    "InterleaveDataset",
    "LegacyParallelInterleaveDataset",
    "MapAndBatchDataset",
    "MapDataset",
    "MaxIntraOpParallelismDataset",
    "ModelDataset",
    "OptimizeDataset",
    "OptionsDataset",
    "PaddedBatchDataset",
    "ParallelBatchDataset",
    "ParallelInterleaveDataset",
    "ParallelMapDataset",
    "ParseExampleDataset",
    "PrefetchDataset",
    "PrivateThreadPoolDataset",
    "RebatchDataset",
    "RepeatDataset",
    "ShardDataset",
    "ShuffleAndRepeatDataset",
    "ShuffleDataset",
    "SkipDataset",
    "TakeDataset",
    "UnbatchDataset",
    "WindowDataset",
    NULL,
};

static bool function_reads_files(const hr_node *node, int nesting, size_t *visits) {
    const hr_function *function = NULL;
    if (hr_attr(node, "f") && nesting < MOST_NESTING)
        hr_status_free(hr_attr_function(node, "f", &function));
    for (size_t i = 0; function && i < function->nodes.count && ++*visits < MOST_VISITS; i++) {
        const hr_node *inner = function->nodes.items[i];
        if (is_any(inner, readers) || function_reads_files(inner, nesting + 1, visits))
            return true;
    }
    return false;
}

static hr_status push_inputs(edge_list *edges, hr_node *node, size_t count) {
    for (size_t i = 0; i < count; i++)
        HR_TRY(HR_VECTOR_PUSH(edges, &node->inputs.items[i]));
    return HR_OK;
}

/* Finds the edges that carry file names, and those from checks that a share would fail. */
static hr_status find_file_lists(hr_edge *dataset, edge_list *lists, edge_list *checks) {
    HR_SCOPED(edge_list) pending = {0};
    HR_TRY(HR_VECTOR_PUSH(&pending, dataset));
    for (size_t visits = 0; pending.count > 0; visits++) {
        HR_REQUIRE(visits < MOST_VISITS, "the graph is too large to shard");
        hr_edge *edge = pending.items[--pending.count];
        hr_node *node = edge->node;
        bool is_check = is_a(node, "AssertCardinalityDataset");
        if (node->inputs.count == 0 ||
            !(is_check || is_any(node, joins) || is_any(node, shardable)))
            return hr_error(
                HR_NOT_FOUND,
                "Found an unshardable source dataset: FILE sharding looked for a "
                "reader of files, and came to %s (node '%s'). Use DATA or FILE_OR_DATA.",
                node->op, node->name);
        if (is_check)
            HR_TRY(HR_VECTOR_PUSH(checks, edge));
        if (function_reads_files(node, 0, &visits))
            HR_TRY(push_inputs(lists, node, 1));
        else
            HR_TRY(push_inputs(&pending, node, is_any(node, joins) ? node->inputs.count : 1));
    }
    return HR_OK;
}

static void bypass(hr_edge *edge) {
    *edge = edge->node->inputs.items[0];
}

/* Makes `node` read the edge's dataset, and the edge's reader read `node`. */
static void splice(hr_edge *edge, hr_node *node) {
    node->inputs.items[0] = *edge;
    *edge = (hr_edge){.node = node};
}

static hr_status insert_shard(hr_graph *graph, hr_edge *edge) {
    static const Tf__NodeDef definition = {
        .base = PROTOBUF_C_MESSAGE_INIT(&tf__node_def__descriptor),
        .name = "shard",
        .op = HR_WORKER_SHARD_OP,
    };
    hr_node *shard;
    HR_TRY(hr_function_add_node(&graph->main, &definition, &shard));
    HR_TRY(HR_VECTOR_PUSH(&shard->inputs, *edge));
    splice(edge, shard);
    return HR_OK;
}

/* Workers shuffle differently, so they must divide the files first. The earliest shuffle is kept,
 * to go after the shard. */
static hr_status remove_shuffles(hr_edge *list, hr_node **earliest) {
    HR_SCOPED(edge_list) pending = {0};
    HR_TRY(HR_VECTOR_PUSH(&pending, list));
    for (size_t visits = 0; pending.count > 0; visits++) {
        HR_REQUIRE(visits < MOST_VISITS, "the graph is too large to shard");
        hr_edge *edge = pending.items[--pending.count];
        while (is_a(edge->node, "ShuffleDataset") && edge->node->inputs.count > 0) {
            *earliest = edge->node;
            bypass(edge);
        }
        HR_TRY(push_inputs(&pending, edge->node, hr_node_dataset_input_count(edge->node)));
    }
    return HR_OK;
}

static hr_status shard_files(hr_graph *graph, hr_edge *dataset) {
    HR_SCOPED(edge_list) lists = {0};
    HR_SCOPED(edge_list) checks = {0};
    HR_TRY(find_file_lists(dataset, &lists, &checks));
    while (checks.count > 0) {
        hr_edge *edge = checks.items[--checks.count];
        if (is_a(edge->node, "AssertCardinalityDataset"))
            bypass(edge);
    }
    HR_FOR_EACH (list, &lists) {
        hr_node *shuffle = NULL;
        HR_TRY(remove_shuffles(*list, &shuffle));
        HR_TRY(insert_shard(graph, *list));
        if (shuffle)
            splice(*list, shuffle);
    }
    return HR_OK;
}

static hr_status shard_data(hr_graph *graph, hr_edge *dataset) {
    while (is_any(dataset->node, trailers) && dataset->node->inputs.count > 0)
        dataset = dataset->node->inputs.items;
    return insert_shard(graph, dataset);
}

hr_status hr_shard_graph(hr_graph *graph, hr_edge *dataset, Tf__ShardingPolicy policy) {
    hr_status status = policy == TF__SHARDING_POLICY__DATA ? shard_data(graph, dataset)
                                                           : shard_files(graph, dataset);
    if (policy == TF__SHARDING_POLICY__FILE_OR_DATA && hr_status_code(status) == HR_NOT_FOUND) {
        hr_status_free(status);
        status = shard_data(graph, dataset);
    }
    return status ? status : hr_function_sort(&graph->main);
}
