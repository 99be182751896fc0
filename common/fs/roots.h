/* Keeps local paths inside the folders that --data-root names. */
#pragma once

#include <limits.h>

#include "common/fs/fs.h"

/* Appends the folder's absolute path, free of links. */
HR_MUST_USE hr_status hr_roots_add(hr_names *roots, const char *folder);

/* The arguments for openat and its kin. Start with `{.folder = -1}`. */
typedef struct {
    int folder;
    char name[PATH_MAX];
    bool is_resolved; /* if so, a link at `name` has appeared since and must not be followed */
} hr_place;

typedef enum {
    HR_FOLLOW_LAST_LINK,
    HR_KEEP_LAST_LINK,
} hr_last_link;

/* PERMISSION_DENIED if there are roots and the path leads outside them, whether or not anything is
 * there. Links that change meanwhile cannot move the place outside. */
HR_MUST_USE hr_status hr_roots_locate(const hr_names *roots, const char *path, hr_last_link last,
                                      hr_place *place);
void hr_place_clear(hr_place *place);
