/* What a kind of storage implements. The contracts are those of fs.h.
 *
 * Paths arrive terminated, and local ones without a scheme. Failures must name them. */
#pragma once

#include "common/fs/fs.h"

typedef struct {
    hr_status (*read)(hr_file *file, int64_t offset, void *data, size_t size, size_t *got);
    void (*destroy)(hr_file *file);
} hr_file_vtable;

struct hr_file {
    const hr_file_vtable *vtable;
    const char *path;
    int64_t size;
};

typedef struct {
    hr_status (*write)(hr_output *output, const void *data, size_t size);
    hr_status (*sync)(hr_output *output);
    hr_status (*close)(hr_output *output);
    void (*destroy)(hr_output *output);
} hr_output_vtable;

struct hr_output {
    const hr_output_vtable *vtable;
};

typedef struct hr_storage hr_storage;

typedef struct {
    hr_status (*open)(hr_storage *storage, const char *path, hr_file **out);
    hr_status (*create)(hr_storage *storage, const char *path, hr_write_mode mode, hr_output **out);
    hr_status (*stat)(hr_storage *storage, const char *path, hr_file_info *out);
    /* In any order, and maybe twice. It may leave out the names that do not begin with `start`. */
    hr_status (*list)(hr_storage *storage, const char *folder, hr_string start, hr_names *names);
    hr_status (*make_folder)(hr_storage *storage, const char *folder); /* NOT_FOUND: no parent */
    hr_status (*rename)(hr_storage *storage, const char *from, const char *to, bool durably);
    hr_status (*remove)(hr_storage *storage, const char *path);
    void (*destroy)(hr_storage *storage);
} hr_storage_vtable;

struct hr_storage {
    const hr_storage_vtable *vtable;
};

HR_MUST_USE hr_status hr_local_storage_new(const char *const *roots, size_t root_count,
                                           hr_storage **out);
