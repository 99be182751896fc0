/* The folder that the config's work_dir names. */
#pragma once

#include "dispatcher/store/store.h"

/* Creates the folder if there is to be one. In fault-tolerant mode it then opens the store there,
 * and restores the state; otherwise *out is NULL. */
HR_MUST_USE hr_status hr_work_dir_open(const Tf__DispatcherConfig *config, hr_state *state,
                                       hr_store **out);
