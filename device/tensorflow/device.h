/* The tensorflow device: a child process that loads libtensorflow, whose gRPC cannot share a
 * process with ours. It starts when it is first needed, and again if it has died. */
#pragma once

#include "device/tensorflow/process.h"
#include "proto/config.pb-c.h"

typedef struct hr_tf_device hr_tf_device;

/* INVALID_ARGUMENT if the settings for it are bad. */
HR_MUST_USE hr_status hr_tf_check_config(const Tf__WorkerConfig *config);

/* Gives NULL if the config, which outlives the device, names no library. */
HR_MUST_USE hr_status hr_tf_device_new(const Tf__WorkerConfig *config, hr_tf_device **out);

/* Accepts NULL. */
void hr_tf_device_free(hr_tf_device *device);

/* Whether the settings send an op here though the cpu device has it. */
bool hr_tf_device_claims(const hr_tf_device *device, const char *op);

/* A new reference to a child that is alive, as far as can be known. Any thread. */
HR_MUST_USE hr_status hr_tf_device_process(hr_tf_device *device, hr_tf_process **out);
