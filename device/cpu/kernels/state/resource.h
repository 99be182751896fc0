/* Tables and variables are counted objects, and a handle is a scalar that points at one. */
#pragma once

#include "device/op.h"

/* Replaces *resource with the first of its type that the node's graph has seen under this name and
 * the node's container. */
HR_MUST_USE hr_status hr_resource_share(const hr_node *node, hr_string name, hr_object **resource);

/* Borrows the resource behind a handle. */
HR_MUST_USE hr_status hr_resource_of(const hr_tensor *handle, const hr_object_type *type,
                                     hr_object **out);

/* A reference to a tensor that a resource is going to hold, without what it is a view of. */
HR_MUST_USE hr_status hr_resource_retain(hr_memory *memory, const hr_tensor *tensor,
                                         hr_tensor *out);
