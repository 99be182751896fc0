#include "common/snapshot/chunk_list.h"

#include "common/base/map.h"

typedef struct {
    int64_t stream, index;
} chunk_place;

/* A file with another kind of name is read too, as in TensorFlow, and goes last. */
static chunk_place place_of(const char *name) {
    int64_t numbers[3];
    if (!hr_snapshot_parse_name(name, "chunk", 3, numbers))
        return (chunk_place){INT64_MAX, INT64_MAX};
    return (chunk_place){numbers[0], numbers[1]};
}

static int compare_names(const void *left, const void *right) {
    const char *left_name = *(char *const *)left, *right_name = *(char *const *)right;
    chunk_place a = place_of(left_name), b = place_of(right_name);
    if (a.index != b.index)
        return a.index < b.index ? -1 : 1;
    if (a.stream != b.stream)
        return a.stream < b.stream ? -1 : 1;
    return strcmp(left_name, right_name);
}

static hr_status list_anew(hr_chunk_list *list, const hr_snapshot_folder *folder) {
    hr_file_info info;
    HR_TRY_CTX(hr_fs_stat(folder->fs, hr_string_of(folder->base), &info), "loading a snapshot");
    HR_TRY(hr_snapshot_check_error(folder));
    /* DONE comes after the last chunk, so it has to be seen before they are listed. */
    HR_TRY(
        hr_fs_exists(folder->fs, HR_SNAPSHOT_PATH(folder, HR_SNAPSHOT_DONE), &list->is_complete));
    hr_names *paths = &list->paths;
    HR_TRY(hr_snapshot_list(folder->fs, HR_SNAPSHOT_PATH(folder, HR_SNAPSHOT_CHUNKS), paths));
    if (paths->count > 1)
        qsort(paths->items, paths->count, sizeof *paths->items, compare_names);
    HR_FOR_EACH (path, paths) {
        HR_AUTO_FREE char *name = HR_MOVE(*path);
        HR_TRY(hr_strdup(hr_snapshot_path(folder, HR_SNAPSHOT_CHUNKS "/%s", name).chars, path));
    }
    return HR_OK;
}

hr_status hr_chunk_list_refresh(hr_chunk_list *list, const hr_snapshot_folder *folder) {
    HR_SCOPED(hr_chunk_list) later = {0};
    HR_TRY(list_anew(&later, folder));
    return hr_chunk_list_merge(list, &later);
}

hr_status hr_chunk_list_merge(hr_chunk_list *list, hr_chunk_list *later) {
    HR_SCOPED(hr_map) known = {0};
    HR_FOR_EACH (path, &list->paths)
        HR_TRY(hr_map_put(&known, hr_string_of(*path), *path));
    HR_TRY(HR_VECTOR_RESERVE(&list->paths, later->paths.count));
    HR_FOR_EACH (path, &later->paths)
        if (!hr_map_get(&known, hr_string_of(*path)))
            list->paths.items[list->paths.count++] = HR_MOVE(*path);
    list->is_complete = later->is_complete;
    return HR_OK;
}

void hr_chunk_list_clear(hr_chunk_list *list) {
    hr_names_clear(&list->paths);
}
