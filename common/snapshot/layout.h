/* Where things lie in a distributed snapshot, and its small files. The layout is TensorFlow's.
 * Whatever takes a folder may block. */
#pragma once

#include <limits.h>
#include <protobuf-c/protobuf-c.h>

#include "common/fs/fs.h"

/* Paths within a snapshot, as formats for hr_snapshot_path. Every number is an int64_t. */
#define HR_SNAPSHOT_METADATA "snapshot.metadata"
#define HR_SNAPSHOT_GRAPH "dataset_def.proto"
#define HR_SNAPSHOT_SPEC "dataset_spec.pb"
#define HR_SNAPSHOT_DONE "DONE"
#define HR_SNAPSHOT_ERROR "ERROR"
#define HR_SNAPSHOT_CHUNKS "chunks"
#define HR_SNAPSHOT_STREAMS "streams"
#define HR_CHUNK_NAME                                                                              \
    "chunk_%jd_%jd_%jd" /* the stream, a place in it, a count of elements or -1                    \
                         */

/* These take the stream first, then the source, then the repetition. */
#define HR_STREAM_FOLDER HR_SNAPSHOT_STREAMS "/stream_%jd"
#define HR_STREAM_OWNER HR_STREAM_FOLDER "/owner_worker"
#define HR_STREAM_DONE HR_STREAM_FOLDER "/DONE"
#define HR_STREAM_ERROR HR_STREAM_FOLDER "/ERROR"
#define HR_STREAM_UNCOMMITTED HR_STREAM_FOLDER "/uncommitted_chunks"
#define HR_STREAM_CHECKPOINTS HR_STREAM_FOLDER "/checkpoints"
#define HR_STREAM_SPLITS HR_STREAM_FOLDER "/splits"
#define HR_STREAM_SOURCE HR_STREAM_SPLITS "/source_%jd"
#define HR_STREAM_REPETITION HR_STREAM_SOURCE "/repetition_%jd"

/* A plain value, which borrows `fs` and `memory`. */
typedef struct {
    hr_fs *fs;
    hr_memory *memory;
    char base[PATH_MAX - 1024]; /* which leaves room for any path within */
} hr_snapshot_folder;

/* Does not look at the disk. */
HR_MUST_USE hr_status hr_snapshot_folder_at(hr_fs *fs, hr_memory *memory, hr_string base,
                                            hr_snapshot_folder *out);

typedef struct {
    char chars[PATH_MAX];
} hr_path;

HR_PRINTF(2) hr_path hr_snapshot_path(const hr_snapshot_folder *folder, const char *format, ...);

/* The same as an hr_string, which lasts until the end of the statement. */
#define HR_SNAPSHOT_PATH(...) hr_string_of(hr_snapshot_path(__VA_ARGS__).chars)

/* hr_fs_list without the drafts of atomic writes. A missing folder is empty. */
HR_MUST_USE hr_status hr_snapshot_list(hr_fs *fs, hr_string folder, hr_names *out);

/* Whether `name` is `prefix` and then `count` times "_<number>". None is negative, but for a third
 * of -1, which a chunk's name may have. */
bool hr_snapshot_parse_name(const char *name, const char *prefix, size_t count, int64_t *numbers);

typedef enum {
    HR_BINARY_FILE,
    HR_TEXT_FILE,
} hr_message_form;

/* `out` is as for hr_message_parse. A file that holds no such message is DATA_LOSS. */
HR_MUST_USE hr_status hr_snapshot_read(const hr_snapshot_folder *folder, const char *name,
                                       hr_message_form form, const ProtobufCMessageDescriptor *type,
                                       void *out);

/* Atomic and durable, as is the next. */
HR_MUST_USE hr_status hr_snapshot_write(const hr_snapshot_folder *folder, const char *name,
                                        hr_message_form form, const void *message);
HR_MUST_USE hr_status hr_snapshot_write_error(const hr_snapshot_folder *folder, int code,
                                              const char *message);

/* The failure that ERROR records, if there is one, under a code that nobody retries. */
HR_MUST_USE hr_status hr_snapshot_check_error(const hr_snapshot_folder *folder);
