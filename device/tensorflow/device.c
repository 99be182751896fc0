#include "device/tensorflow/device.h"

#include "device/tensorflow/command.h"
#include "device/tensorflow/confinement.h"

struct hr_tf_device {
    const Tf__WorkerConfig *config;
    hr_tf_command command;
    pthread_mutex_t mutex;
    hr_tf_process *process;
};

HR_DEFINE_AUTO(hr_tf_device, hr_tf_device_free)

hr_status hr_tf_check_config(const Tf__WorkerConfig *config) {
    if (!*config->tensorflow_lib) {
        HR_REQUIRE(config->n_tensorflow_op_libs + config->n_tensorflow_ops == 0,
                   "--tensorflow-op-libs and --tensorflow-ops need --tensorflow-lib");
        return HR_OK;
    }
    HR_REQUIRE(config->n_data_root == 0 || config->tensorflow_unconfined ||
                   hr_landlock_version() > 0,
               "TensorFlow opens files itself, and without Landlock, which this kernel lacks, "
               "nothing keeps it inside --data-root. To accept that, add --tensorflow-unconfined");
    HR_SCOPED(hr_tf_command) command = {0};
    return hr_tf_command_make(config, &command);
}

hr_status hr_tf_device_new(const Tf__WorkerConfig *config, hr_tf_device **out) {
    HR_AUTO(hr_tf_device) *device = NULL;
    if (*config->tensorflow_lib) {
        HR_TRY(HR_NEW(device));
        device->config = config;
        pthread_mutex_init(&device->mutex, NULL);
        HR_TRY(hr_tf_command_make(config, &device->command));
    }
    *out = HR_MOVE(device);
    return HR_OK;
}

void hr_tf_device_free(hr_tf_device *device) {
    if (!device)
        return;
    hr_tf_process_unref(device->process);
    hr_tf_command_clear(&device->command);
    pthread_mutex_destroy(&device->mutex);
    free(device);
}

bool hr_tf_device_claims(const hr_tf_device *device, const char *op) {
    for (size_t i = 0; i < device->config->n_tensorflow_ops; i++)
        if (hr_streq(device->config->tensorflow_ops[i], op))
            return true;
    return false;
}

hr_status hr_tf_device_process(hr_tf_device *device, hr_tf_process **out) {
    HR_LOCK(&device->mutex);
    hr_status death = device->process ? hr_tf_process_check(device->process, 0) : HR_OK;
    if (death)
        hr_tf_process_unref(HR_MOVE(device->process));
    hr_status_free(death);
    if (!device->process)
        HR_TRY(hr_tf_process_start(device->command.items, &device->process));
    *out = hr_tf_process_ref(device->process);
    return HR_OK;
}
