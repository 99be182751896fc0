#include "common/tensor/variant.h"

#include "common/base/alloc.h"

static void destroy(hr_object *object) {
    hr_variant *variant = hr_variant_cast(object);
    hr_tensors_clear(variant->tensors, variant->tensor_count);
    free(variant);
}

const hr_object_type hr_variant_type = {.name = "variant", .destroy = destroy};

hr_status hr_variant_new(const char *type_name, hr_string metadata, size_t tensor_count,
                         hr_variant **out) {
    HR_REQUIRE(tensor_count <= UINT32_MAX, "a variant cannot hold %zu tensors", tensor_count);
    size_t name_size = strlen(type_name) + 1;
    hr_variant *variant = hr_calloc(1, sizeof *variant + tensor_count * sizeof(hr_tensor) +
                                           name_size + metadata.size);
    if (!variant)
        return hr_out_of_memory();
    hr_object_init(&variant->object, &hr_variant_type);
    char *text = (char *)&variant->tensors[tensor_count];
    variant->type_name = memcpy(text, type_name, name_size);
    hr_copy_bytes(text + name_size, metadata.data, metadata.size);
    variant->metadata = (hr_string){text + name_size, metadata.size};
    variant->tensor_count = tensor_count;
    *out = variant;
    return HR_OK;
}
