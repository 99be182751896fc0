/* An engine from a worker's settings. */
#pragma once

#include "proto/config.pb-c.h"
#include "worker/engine/pipeline.h"

/* Fills all but the timers. The config outlives the engine. Clear it after a failure too. */
HR_MUST_USE hr_status hr_engine_init(const Tf__WorkerConfig *config, hr_engine *engine);

/* Leaves the timers to their owner. */
void hr_engine_clear(hr_engine *engine);
