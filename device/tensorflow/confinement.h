/* Keeps the child inside the folders that --data-root names, since TensorFlow opens files itself.
 */
#pragma once

#include <stddef.h>

#include "common/status/status.h"

/* 0 if the kernel has no Landlock. */
int hr_landlock_version(void);

/* From now on the calling thread, and the threads that it starts, reach no files but those under
 * the roots, and open no sockets. It fails without Landlock. */
HR_MUST_USE hr_status hr_confine(const char *const *roots, size_t count);
