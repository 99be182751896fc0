#include "device/tensorflow/child/library.h"

#include <dlfcn.h>

hr_tf_api tf;

static pthread_key_t status_key;

static void delete_status(void *status) {
    tf.TF_DeleteStatus(status);
}

static hr_status find(void *library, const char *path, const char *name, void *out) {
    void *function = dlsym(library, name);
    if (!function)
        return hr_error(HR_FAILED_PRECONDITION, "%s has no function %s", path, name);
    memcpy(out, &function, sizeof function);
    return HR_OK;
}

hr_status hr_tf_load(const char *path) {
    /* Op libraries look for its symbols. */
    void *library = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
    if (!library)
        return hr_error(HR_FAILED_PRECONDITION, "%s", dlerror());
#define FIND(result, name, ...) HR_TRY(find(library, path, #name, &tf.name));
    HR_TF_FUNCTIONS(FIND)
    int error = pthread_key_create(&status_key, delete_status);
    return error ? hr_error_from_errno(error, "cannot make a thread key") : HR_OK;
}

hr_status hr_tf_load_ops(const char *path) {
    hr_status status = HR_TF_CALL(tf.TF_LoadLibrary, path);
    return status ? hr_recode(status, HR_FAILED_PRECONDITION) : HR_OK;
}

TF_Status *hr_tf_status(void) {
    TF_Status *status = pthread_getspecific(status_key);
    if (!status)
        pthread_setspecific(status_key, status = tf.TF_NewStatus());
    tf.TF_SetStatus(status, 0, "");
    return status;
}

hr_status hr_tf_outcome(void) {
    const TF_Status *status = pthread_getspecific(status_key);
    int code = tf.TF_GetCode(status);
    return code == 0 ? HR_OK : hr_error((hr_code)code, "%s", tf.TF_Message(status));
}
