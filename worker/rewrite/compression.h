/* The map with which a client ends its graph, to compress each element. */
#pragma once

#include "common/graph/graph.h"

/* The edge by which that map's dataset is read, or NULL if the graph has none. */
hr_edge *hr_find_compression(hr_graph *graph);

/* Makes the reader of that edge read the map's input. */
void hr_bypass_compression(hr_edge *edge);
