/* Datasets that run in TensorFlow, as stages like any other. */
#pragma once

#include "device/tensorflow/ops.h"
#include "worker/engine/dataset.h"

/* The kernel for a node that makes a dataset. */
HR_MUST_USE hr_status hr_make_foreign_dataset(hr_op_call *call);

/* Replaces each handle of a dataset among the tensors with a dataset of ours that reads it. */
HR_MUST_USE hr_status hr_adopt_datasets(hr_tf_session *session, hr_tensor *tensors, size_t count);

bool hr_dataset_is_foreign(const hr_dataset *dataset);
