/* Makes objects in a bucket. */
#pragma once

#include "common/fs/remote/resource.h"

/* Takes the resource over. The object appears when the output is closed. */
HR_MUST_USE hr_status hr_bucket_create(hr_resource *object, hr_output **out);

/* The store copies the bytes itself. */
HR_MUST_USE hr_status hr_bucket_copy(hr_resource *from, hr_resource *to);
