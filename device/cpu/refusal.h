/* Why a function cannot run, and what its user can do about that. */
#pragma once

#include "device/cpu/signature.h"

/* All zeroes is empty. It borrows the names. */
typedef struct {
    hr_map seen;
    hr_text lacking, in_python;
} hr_missing_ops;

/* Whether the op calls the Python interpreter that made the graph. No device runs those. */
bool hr_op_calls_python(const char *op);

HR_MUST_USE hr_status hr_missing_ops_add(hr_missing_ops *missing, const char *op);
void hr_missing_ops_clear(hr_missing_ops *missing);

/* UNIMPLEMENTED, unless there are none. */
HR_MUST_USE hr_status hr_refuse_missing_ops(const hr_missing_ops *missing, const hr_op_set *ops);

/* Consumes a kernel's refusal of a node, and adds the way out, once. */
HR_FAILURE hr_status hr_suggest_fallback(hr_status refusal);
