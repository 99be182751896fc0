#include "common/fs/roots.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40 /* as in Linux */
};

/* Resolved paths are absolute and have no slash at their end, so "/" is empty. */
typedef struct {
    char text[PATH_MAX];
    size_t size;
} resolved_path;

static void cut(resolved_path *path, size_t size) {
    path->size = size;
    path->text[size] = '\0';
}

static void go_up(resolved_path *path) {
    const char *slash = strrchr(path->text, '/');
    cut(path, slash ? (size_t)(slash - path->text) : 0);
}

/* realpath for paths that need not exist. Returns an errno, or 0. */
static int resolve(const char *path, hr_last_link last, int *links, resolved_path *out) {
    if (*path == '/')
        cut(out, 0);
    for (path += strspn(path, "/"); *path;) {
        hr_string name = {path, strcspn(path, "/")};
        path += name.size;
        path += strspn(path, "/");
        if (hr_string_is(name, "."))
            continue;
        if (hr_string_is(name, "..")) {
            go_up(out);
            continue;
        }
        if (out->size + 1 + name.size >= sizeof out->text)
            return ENAMETOOLONG;
        out->text[out->size] = '/';
        memcpy(out->text + out->size + 1, name.data, name.size);
        cut(out, out->size + 1 + name.size);
        if (!*path && last == HR_KEEP_LAST_LINK)
            break;

        char target[PATH_MAX];
        ssize_t size = readlink(out->text, target, sizeof target - 1);
        if (size < 0)
            continue;
        target[size] = '\0';
        go_up(out);
        int failure =
            ++*links > MAX_LINKS ? ELOOP : resolve(target, HR_FOLLOW_LAST_LINK, links, out);
        if (failure)
            return failure;
    }
    return 0;
}

static hr_status resolve_from_here(const char *path, hr_last_link last, resolved_path *out) {
    cut(out, 0);
    if (*path != '/') {
        if (!getcwd(out->text, sizeof out->text))
            return hr_error_from_errno(errno, "%s", path);
        cut(out, hr_streq(out->text, "/") ? 0 : strlen(out->text));
    }
    int links = 0;
    int failure = resolve(path, last, &links, out);
    return failure ? hr_error_from_errno(failure, "%s", path) : HR_OK;
}

hr_status hr_roots_add(hr_names *roots, const char *folder) {
    struct stat info;
    if (stat(folder, &info) != 0)
        return hr_error_from_errno(errno, "--data-root %s", folder);
    if (!S_ISDIR(info.st_mode))
        return hr_error_from_errno(ENOTDIR, "--data-root %s", folder);
    resolved_path root;
    HR_TRY(resolve_from_here(folder, HR_FOLLOW_LAST_LINK, &root));
    return hr_names_add(roots, hr_string_of(root.text));
}

static bool is_inside(const hr_names *roots, const char *path) {
    HR_FOR_EACH (root, roots) {
        size_t size = strlen(*root);
        if (strncmp(path, *root, size) == 0 && (path[size] == '/' || path[size] == '\0'))
            return true;
    }
    return false;
}

/* Opens each folder from the one before and follows no link, so what was checked is what is used.
 * Returns an errno, or 0. */
static int descend(char *resolved, hr_place *place) {
    place->folder = open("/", O_PATH | O_CLOEXEC);
    if (place->folder < 0)
        return errno;
    char *name = *resolved ? resolved + 1 : resolved;
    for (char *slash; (slash = strchr(name, '/')); name = slash + 1) {
        *slash = '\0';
        int inner = openat(place->folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (inner < 0)
            return errno;
        close(place->folder);
        place->folder = inner;
    }
    const char *last = *name ? name : ".";
    memcpy(place->name, last, strlen(last) + 1);
    place->is_resolved = true;
    return 0;
}

hr_status hr_roots_locate(const hr_names *roots, const char *path, hr_last_link last,
                          hr_place *place) {
    size_t size = strlen(path);
    if (size >= sizeof place->name)
        return hr_error_from_errno(ENAMETOOLONG, "%.256s...", path);
    if (roots->count == 0) {
        place->folder = AT_FDCWD;
        memcpy(place->name, path, size + 1);
        return HR_OK;
    }
    resolved_path resolved;
    HR_TRY(resolve_from_here(path, last, &resolved));
    if (!is_inside(roots, resolved.text))
        return hr_error(HR_PERMISSION_DENIED, "%s lies outside every --data-root", path);
    int failure = descend(resolved.text, place);
    return failure ? hr_error_from_errno(failure, "%s", path) : HR_OK;
}

void hr_place_clear(hr_place *place) {
    if (place->folder >= 0)
        close(place->folder);
    place->folder = -1;
}
