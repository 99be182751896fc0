#include "worker/datasets/held.h"

typedef struct {
    hr_dataset base;
    hr_chunk elements;
} held_dataset;

typedef struct {
    hr_iterator base;
    size_t position;
} held_iterator;

static hr_status next(hr_iterator *base, size_t max, hr_chunk *out) {
    held_iterator *iterator = (held_iterator *)base;
    const hr_chunk *elements = &((held_dataset *)base->dataset)->elements;
    for (; max > 0 && iterator->position < hr_chunk_count(elements); max--)
        hr_chunk_push_shared(out, hr_chunk_at(elements, iterator->position++)->tensors);
    return HR_OK;
}

static void release(hr_dataset *base) {
    hr_chunk_clear(&((held_dataset *)base)->elements);
}

static const hr_dataset_vtable vtable = {
    .dataset_size = sizeof(held_dataset),
    .iterator_size = sizeof(held_iterator),
    .next = next,
    .release = release,
};

hr_status hr_held_dataset_new(hr_chunk *elements, hr_dataset **out) {
    held_dataset *dataset;
    HR_TRY(hr_dataset_allocate(&vtable, NULL, 0, &dataset));
    dataset->base.arity = elements->arity;
    dataset->base.cardinality = (int64_t)hr_chunk_count(elements);
    dataset->elements = *elements;
    *elements = (hr_chunk){.arity = elements->arity, .memory = elements->memory};
    *out = &dataset->base;
    return HR_OK;
}

hr_status hr_held_tensor_new(hr_chunk *elements, hr_tensor *out) {
    HR_AUTO(hr_dataset) *dataset = NULL;
    HR_TRY(hr_held_dataset_new(elements, &dataset));
    *out = hr_tensor_of_object(HR_VARIANT, &dataset->object);
    return HR_OK;
}

hr_status hr_held_join(hr_memory *memory, const hr_chunk *elements, size_t component,
                       hr_dtype dtype, const hr_shape *shape, hr_tensor *out) {
    HR_TRY(hr_tensor_new(memory, dtype, shape, out));
    void *end = hr_tensor_mutable(out);
    for (size_t i = 0; i < hr_chunk_count(elements); i++) {
        const hr_tensor *part = &hr_chunk_at(elements, i)->tensors[component];
        end = hr_copy_bytes(end, hr_tensor_data(part), hr_tensor_bytes(part));
        HR_TRY(hr_tensor_keep(out, part));
    }
    return HR_OK;
}
