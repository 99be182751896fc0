/* Static sharding: where in the graph a worker drops the other workers' share. The place is the one
 * that TensorFlow picks, so that both kinds of worker can share a job. */
#pragma once

#include "common/graph/graph.h"
#include "proto/data_service.pb-c.h"

/* The op that is put in. It keeps the share that its pipeline has been given. */
#define HR_WORKER_SHARD_OP "HeadraceWorkerShard"

/* For FILE, DATA and FILE_OR_DATA. `dataset` is the edge by which the dataset to shard is read.
 * FILE gives NOT_FOUND where no files are read. */
HR_MUST_USE hr_status hr_shard_graph(hr_graph *graph, hr_edge *dataset, Tf__ShardingPolicy policy);
