#include "device/client.h"

#include "device/cpu/client.h"

hr_status hr_client_new(const char *device, hr_client **out) {
    HR_REQUIRE(hr_streq(device, "cpu"), "there is no device '%s'", device);
    return hr_cpu_client_new(out);
}

hr_status hr_client_compile(hr_client *client, const hr_function *function,
                            const hr_compile_options *options, hr_executable **out) {
    return client->vtable->compile(client, function, options, out);
}

static hr_status check_count(const hr_function *function, size_t count) {
    HR_REQUIRE(count == function->arguments.count, "function '%s' takes %zu arguments, not %zu",
               function->name, function->arguments.count, count);
    return HR_OK;
}

static inline hr_status check_dtype(const hr_function *function, size_t index, hr_dtype dtype) {
    /* A dtype that we lack comes as a fallback's handle. */
    HR_REQUIRE(dtype == function->arguments.items[index] || !function->arguments.items[index],
               "argument %zu of function '%s' must be %s, but is %s", index, function->name,
               hr_dtype_name(function->arguments.items[index]), hr_dtype_name(dtype));
    return HR_OK;
}

hr_status hr_execute(const hr_executable *executable, const hr_run_context *context,
                     const hr_tensor *const *arguments, size_t argument_count, hr_tensor *results) {
    hr_status status = check_count(executable->function, argument_count);
    for (size_t i = 0; !status && i < argument_count; i++)
        status = check_dtype(executable->function, i, arguments[i]->dtype);
    if (!status)
        status = executable->vtable->execute(executable, context, arguments, results);
    if (status)
        hr_tensors_clear(results, executable->function->results.count);
    return status;
}

hr_status hr_execute_taking(const hr_executable *executable, const hr_run_context *context,
                            hr_tensor *arguments, size_t argument_count, hr_tensor *results) {
    hr_status status = check_count(executable->function, argument_count);
    for (size_t i = 0; !status && i < argument_count; i++)
        status = check_dtype(executable->function, i, arguments[i].dtype);
    if (!status)
        status = executable->vtable->execute_taking(executable, context, arguments, results);
    if (status) {
        hr_tensors_clear(arguments, argument_count);
        hr_tensors_clear(results, executable->function->results.count);
    }
    return status;
}
