#include "dispatcher/work_dir.h"

#include <unistd.h>

#include "common/fs/fs.h"

static hr_status make_folder(const char *folder) {
    HR_AUTO(hr_fs) *fs = NULL;
    HR_TRY(hr_fs_new(NULL, 0, &fs));
    return hr_fs_make_folders(fs, hr_string_of(folder));
}

static hr_status mention_foreign_journal(const char *folder) {
    HR_AUTO_FREE char *journal = NULL;
    HR_TRY(hr_format(&journal, "%s/tf_data_dispatcher_journal", folder));
    if (access(journal, F_OK) == 0)
        hr_log(HR_LOG_WARNING,
               "%s is TensorFlow's journal, which is not read: its datasets and jobs are unknown "
               "here",
               journal);
    return HR_OK;
}

hr_status hr_work_dir_open(const Tf__DispatcherConfig *config, hr_state *state, hr_store **out) {
    *out = NULL;
    if (!*config->work_dir)
        return HR_OK;
    const char *folder = config->work_dir;
    if (hr_starts_with(folder, "file://"))
        folder += strlen("file://");
    /* TensorFlow's configs may name a bucket. Only fault-tolerant mode would need it. */
    if (strstr(folder, "://") && !config->fault_tolerant_mode)
        return HR_OK;
    HR_TRY_CTX(make_folder(config->work_dir), "work_dir");
    HR_TRY(mention_foreign_journal(folder));
    return config->fault_tolerant_mode ? hr_store_open(folder, state, out) : HR_OK;
}
