/* Reads a resource in ranges, several of them ahead of the reader. */
#pragma once

#include "common/fs/remote/resource.h"

/* Takes the resource over. One request gives the file's size and its first bytes. */
HR_MUST_USE hr_status hr_remote_open(hr_resource *resource, hr_file **out);
