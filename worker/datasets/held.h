/* Elements that are held in memory: a window, a group or a cache. */
#pragma once

#include "worker/engine/dataset.h"

/* A dataset that takes the elements, which have no origins. The chunk is left empty. */
HR_MUST_USE hr_status hr_held_dataset_new(hr_chunk *elements, hr_dataset **out);

/* The same, as a scalar variant. */
HR_MUST_USE hr_status hr_held_tensor_new(hr_chunk *elements, hr_tensor *out);

/* Lays one component of all the elements end to end. The caller has checked that they have this
 * dtype, and fill this shape. The caller clears *out after a failure too. */
HR_MUST_USE hr_status hr_held_join(hr_memory *memory, const hr_chunk *elements, size_t component,
                                   hr_dtype dtype, const hr_shape *shape, hr_tensor *out);
