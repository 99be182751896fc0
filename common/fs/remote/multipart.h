/* An object that is sent, or copied, in parts. It appears whole or not at all. */
#pragma once

#include "common/fs/remote/request.h"

/* Start with `{.target = ...}`. */
typedef struct {
    hr_resource *target;
    char *id; /* NULL before the first part and after the end */
    int count;
    int64_t size;
    hr_text query, manifest;
    hr_request part; /* under way, unless it is zeroed */
} hr_multipart;

/* Waits for the part before, and sends this one: a request with a body, or with a source and a
 * range. What that points at stays until the part has been waited for. */
HR_MUST_USE hr_status hr_multipart_add(hr_multipart *upload, hr_request part);

/* Waits for the part that is under way, if any. */
HR_MUST_USE hr_status hr_multipart_await(hr_multipart *upload);
HR_MUST_USE hr_status hr_multipart_complete(hr_multipart *upload);

/* Tries briefly to have the parts of an upload that is not complete thrown away. */
void hr_multipart_clear(hr_multipart *upload);
