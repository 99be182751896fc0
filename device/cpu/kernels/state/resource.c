#include "device/cpu/kernels/state/resource.h"

#include "common/tensor/encode.h"

hr_status hr_resource_share(const hr_node *node, hr_string name, hr_object **resource) {
    hr_string container = hr_attr_string(node, "container", "");
    HR_SCOPED(hr_text) key = {0};
    hr_text_printf(&key, "%s %zu ", (*resource)->type->name, container.size);
    hr_text_append(&key, container.data, container.size);
    hr_text_append(&key, name.data, name.size);
    HR_TRY(hr_text_status(&key));
    hr_object *first;
    HR_TRY(hr_graph_share(node->graph, (hr_string){key.data, key.size}, *resource, &first));
    hr_object_ref(first);
    hr_object_unref(*resource);
    *resource = first;
    return HR_OK;
}

hr_status hr_resource_of(const hr_tensor *handle, const hr_object_type *type, hr_object **out) {
    if (handle->dtype == HR_RESOURCE && handle->count == 1 &&
        !*(hr_object *const *)hr_tensor_data(handle))
        return hr_error(HR_NOT_FOUND,
                        "the %s lives in the process that made the dataset, which did not put its "
                        "contents in the graph",
                        type->name);
    return hr_tensor_get_object(handle, "the handle", type, out);
}

hr_status hr_resource_retain(hr_memory *memory, const hr_tensor *tensor, hr_tensor *out) {
    /* A dataset or a handle could lead back to the resource, which would then never be freed. */
    HR_TRY_CTX(hr_tensor_check_encodable(tensor), "only data can be stored");
    HR_SCOPED(hr_tensor) kept = hr_tensor_share(tensor);
    HR_TRY(hr_tensor_compact(memory, &kept));
    hr_tensor_move(out, &kept);
    return HR_OK;
}
