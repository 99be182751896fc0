/* A node's attributes. What is returned is borrowed from the graph.
 *
 * Graphs may leave out attributes that have their default value, so each getter takes the op's
 * default, and gives it also for an attribute of the wrong kind. */
#pragma once

#include "common/graph/graph.h"
#include "common/tensor/tensor.h"

/* NULL if it is absent. */
const Tf__AttrValue *hr_attr(const hr_node *node, const char *name);

int64_t hr_attr_int(const hr_node *node, const char *name, int64_t fallback);
float hr_attr_float(const hr_node *node, const char *name, float fallback);
bool hr_attr_bool(const hr_node *node, const char *name, bool fallback);
hr_string hr_attr_string(const hr_node *node, const char *name, const char *fallback);

/* HR_INVALID_DTYPE for a type that is not supported. */
hr_dtype hr_attr_dtype(const hr_node *node, const char *name, hr_dtype fallback);

/* Empty if it is absent, never NULL. Its types go through hr_dtype_from_number. */
const Tf__AttrValue__ListValue *hr_attr_list(const hr_node *node, const char *name);

/* The value of an integer, or the length of a list of types: how many tensors an argument has. */
int64_t hr_attr_count(const hr_node *node, const char *name);

/* A partial shape, of unknown rank if it is absent. */
HR_MUST_USE hr_status hr_attr_shape(const hr_node *node, const char *name, hr_shape *out);

/* These fail if it is absent. */
HR_MUST_USE hr_status hr_attr_tensor(const hr_node *node, const char *name,
                                     const Tf__TensorProto **out);
HR_MUST_USE hr_status hr_attr_function(const hr_node *node, const char *name,
                                       const hr_function **out);
