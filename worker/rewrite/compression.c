#include "worker/rewrite/compression.h"

#include "common/graph/attr.h"

static bool is_compression_map(const hr_node *node) {
    const hr_function *function = NULL;
    if (node->inputs.count == 0 || !strstr(node->op, "MapDataset"))
        return false;
    hr_status_free(hr_attr_function(node, "f", &function));
    const hr_node *maker =
        function && function->results.count == 1 ? function->results.items[0].node : NULL;
    while (maker && hr_streq(maker->op, "Identity"))
        maker = hr_node_input(maker, 0);
    return maker && hr_streq(maker->op, "CompressElement");
}

static bool passes_elements_on(const hr_node *node) {
    return node->inputs.count > 0 &&
           (hr_streq(node->op, "OptionsDataset") || hr_streq(node->op, "PrefetchDataset"));
}

hr_edge *hr_find_compression(hr_graph *graph) {
    hr_edge *edge = graph->main.results.count == 1 ? graph->main.results.items : NULL;
    while (edge && edge->node && passes_elements_on(edge->node))
        edge = edge->node->inputs.items;
    return edge && edge->node && is_compression_map(edge->node) ? edge : NULL;
}

void hr_bypass_compression(hr_edge *edge) {
    *edge = edge->node->inputs.items[0];
}
