/* The feature lists of SequenceExamples: FeatureList { 1: repeated Feature }, one for each step. */
#pragma once

#include "device/cpu/kernels/parse/example_batch.h"
#include "device/op.h"

/* Makes a feature's outputs from its serialised FeatureList in each of the batch's rows. The
 * records are input 0. A dense feature has an output for its lengths if `has_lengths`. */
HR_MUST_USE hr_status hr_feature_list_write(hr_op_call *call, const hr_example_batch *batch,
                                            const hr_feature *feature, const hr_string *rows,
                                            bool has_lengths);
