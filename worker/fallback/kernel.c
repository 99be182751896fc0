#include "worker/fallback/kernel.h"

#include "device/tensorflow/values.h"
#include "worker/fallback/dataset.h"
#include "worker/fallback/feeds.h"

/* A resource among the inputs, such as an iterator, may go on reading the datasets later. */
static hr_status run_with_feeds(const hr_tf_node *node, hr_tf_call call) {
    HR_AUTO(hr_feeds) *feeds = NULL;
    HR_TRY(hr_feeds_run_node(node, call, &feeds));
    for (size_t i = 0; i < call.input_count; i++) {
        hr_tf_handle *handle = hr_tf_handle_of(call.inputs[i]);
        if (handle && call.inputs[i]->dtype == HR_RESOURCE)
            hr_tf_handle_set_host(handle, hr_feeds_host(feeds));
    }
    return HR_OK;
}

static hr_status run_on_tensors(const hr_tf_node *node, hr_tf_call call) {
    for (size_t i = 0; i < call.input_count && !call.host; i++) {
        const hr_tf_handle *handle = hr_tf_handle_of(call.inputs[i]);
        call.host = handle ? hr_tf_handle_host(handle) : NULL;
    }
    HR_AUTO(hr_object) *host = (hr_object *)call.host;
    return hr_tf_node_run(node, call);
}

hr_status hr_run_in_tensorflow(hr_op_call *call) {
    const hr_tf_node *node = call->state;
    if (node->makes_dataset)
        return hr_make_foreign_dataset(call);
    bool reads_datasets = false;
    for (size_t i = 0; i < call->input_count; i++)
        reads_datasets |= hr_dataset_in(call->inputs[i]) != NULL;
    hr_tf_call request = {.inputs = call->inputs,
                          .input_count = call->input_count,
                          .outputs = call->outputs,
                          .output_count = call->output_count};
    HR_TRY(reads_datasets ? run_with_feeds(node, request) : run_on_tensors(node, request));
    return hr_adopt_datasets(node->session, call->outputs, call->output_count);
}
