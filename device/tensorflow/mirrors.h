/* Copies, in the child, of the tables and variables that the cpu device has made. */
#pragma once

#include "device/tensorflow/session.h"

typedef struct hr_tf_mirror hr_tf_mirror;

typedef struct {
    hr_tf_session *session;
    pthread_mutex_t mutex;
    HR_VECTOR(hr_tf_mirror *) all;
} hr_tf_mirrors;

void hr_tf_mirrors_init(hr_tf_mirrors *mirrors, hr_tf_session *session);
void hr_tf_mirrors_clear(hr_tf_mirrors *mirrors);

/* hr_tf_run, with an up-to-date copy in place of each of our resources among the inputs. What the
 * op changes in them is copied back, unless it `keeps` them: then they are its own from now on. */
HR_MUST_USE hr_status hr_tf_run_mirrored(hr_tf_mirrors *mirrors, const hr_tf_call *call,
                                         bool keeps);
