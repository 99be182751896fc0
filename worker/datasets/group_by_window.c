/* Gathers elements by key, and reads the dataset that a function makes of each full group. The
 * groups that are left at the end follow in the order of their keys. */
#include "common/base/macros.h"
#include "common/base/map.h"
#include "worker/datasets/held.h"
#include "worker/datasets/stage.h"

enum {
    KEY,
    REDUCE,
    WINDOW_SIZE,
    FUNCTION_COUNT
};

typedef struct {
    hr_dataset base;
    hr_closure functions[FUNCTION_COUNT];
} grouping_dataset;

typedef struct {
    int64_t key, full_size;
    hr_chunk members;
    hr_object *origin; /* stands for all the members' */
} group;

typedef struct {
    hr_stage stage;
    hr_map by_key;
    HR_VECTOR(group *) groups;
    size_t flushed;       /* how many groups have had their turn since the input ended */
    hr_iterator *reduced; /* what a group has become, or NULL */
    hr_object *origin;    /* that group's */
} grouping_iterator;

static const hr_closure *function_of(const grouping_iterator *iterator, int which) {
    return &((grouping_dataset *)iterator->stage.base.dataset)->functions[which];
}

static hr_status call_for_int(const grouping_iterator *iterator, int which, const char *what,
                              const hr_tensor *arguments, size_t count, int64_t *out) {
    HR_SCOPED(hr_tensor) result = {0};
    HR_TRY(hr_closure_call_for_one(function_of(iterator, which), iterator->stage.base.pipeline,
                                   arguments, count, &result));
    HR_REQUIRE(result.dtype == HR_INT64 && result.count == 1, "%s must be one int64", what);
    *out = hr_tensor_int_at(&result, 0);
    return HR_OK;
}

static hr_status add_group(grouping_iterator *iterator, int64_t key, group **out) {
    hr_tensor argument = hr_tensor_of_int64(key);
    int64_t size = 0;
    HR_TRY(call_for_int(iterator, WINDOW_SIZE, "a window size", &argument, 1, &size));
    HR_REQUIRE(size > 0, "Window size must be greater than zero, but got %jd.", size);
    HR_TRY(HR_VECTOR_RESERVE(&iterator->groups, 1));
    group *added;
    HR_TRY(HR_NEW(added));
    *added = (group){key, size, .members.arity = iterator->stage.input.ready.arity,
                     .members.memory = hr_iterator_memory(&iterator->stage.base)};
    *out = iterator->groups.items[iterator->groups.count++] = added;
    return hr_map_put(&iterator->by_key, hr_id_key(&added->key), added);
}

/* On success the group has taken the element. */
static hr_status file_element(grouping_iterator *iterator, hr_element *element, group **out) {
    hr_memory *memory = hr_iterator_memory(&iterator->stage.base);
    size_t arity = iterator->stage.input.ready.arity;
    int64_t key;
    HR_TRY(call_for_int(iterator, KEY, "a key", element->tensors, arity, &key));
    group *home = hr_map_get(&iterator->by_key, hr_id_key(&key));
    if (!home)
        HR_TRY(add_group(iterator, key, &home));
    HR_TRY(hr_chunk_check_growth(&home->members));
    HR_TRY(hr_chunk_reserve(&home->members, 1));
    HR_TRY(hr_element_compact(memory, element, arity));
    HR_TRY(hr_origin_merge(memory, &home->origin, element->origin));
    hr_object_unref(HR_MOVE(element->origin));
    hr_chunk_push(&home->members, element);
    *out = home;
    return HR_OK;
}

static int compare_keys(const void *left, const void *right) {
    int64_t a = (*(group *const *)left)->key, b = (*(group *const *)right)->key;
    return (a > b) - (a < b);
}

/* Leaves *out as it is once there is none. */
static hr_status next_group(grouping_iterator *iterator, group **out) {
    while (!iterator->stage.input.iterator->ended) {
        hr_element *element;
        HR_TRY(hr_stage_read(&iterator->stage, HR_MAX_CHUNK, &element));
        if (!element)
            break;
        group *home;
        hr_status status = file_element(iterator, element, &home);
        if (status) {
            hr_element_clear(element, iterator->stage.input.ready.arity);
            return status;
        }
        if (hr_chunk_count(&home->members) == (size_t)home->full_size) {
            *out = home;
            return HR_OK;
        }
    }
    if (iterator->flushed == 0 && iterator->groups.count > 1)
        qsort(iterator->groups.items, iterator->groups.count, sizeof(group *), compare_keys);
    while (iterator->flushed < iterator->groups.count && !*out) {
        group *left_over = iterator->groups.items[iterator->flushed++];
        if (hr_chunk_count(&left_over->members) > 0)
            *out = left_over;
    }
    return HR_OK;
}

/* Empties the group, even if it fails. */
static hr_status reduce(grouping_iterator *iterator, group *ready) {
    const hr_iterator *base = &iterator->stage.base;
    HR_AUTO(hr_object) *origin = HR_MOVE(ready->origin);
    hr_tensor arguments[2] = {hr_tensor_of_int64(ready->key)};
    hr_status status = hr_held_tensor_new(&ready->members, &arguments[1]);
    if (!status)
        status = hr_closure_open(function_of(iterator, REDUCE), base->pipeline, arguments, 2,
                                 base->dataset->arity, &iterator->reduced);
    hr_tensor_clear(&arguments[1]);
    hr_chunk_empty(&ready->members);
    if (!status)
        iterator->origin = HR_MOVE(origin);
    return status;
}

static void close_reduced(grouping_iterator *iterator) {
    hr_iterator_free(HR_MOVE(iterator->reduced));
    hr_object_unref(HR_MOVE(iterator->origin));
}

static hr_status next(hr_iterator *base, size_t max, hr_chunk *out) {
    grouping_iterator *iterator = (grouping_iterator *)base;
    size_t first = hr_chunk_count(out);
    while (hr_chunk_count(out) == first) {
        if (!iterator->reduced) {
            group *ready = NULL;
            HR_TRY(next_group(iterator, &ready));
            if (!ready)
                return HR_OK;
            HR_TRY(reduce(iterator, ready));
        }
        HR_TRY(hr_iterator_next(iterator->reduced, max, out));
        if (iterator->reduced->ended)
            close_reduced(iterator);
    }
    for (size_t i = first; i < hr_chunk_count(out); i++)
        hr_chunk_at(out, i)->origin = hr_object_ref(iterator->origin);
    return HR_OK;
}

static void close(hr_iterator *base) {
    grouping_iterator *iterator = (grouping_iterator *)base;
    close_reduced(iterator);
    HR_FOR_EACH (each, &iterator->groups) {
        hr_chunk_clear(&(*each)->members);
        hr_object_unref((*each)->origin);
        free(*each);
    }
    free(iterator->groups.items);
    hr_map_clear(&iterator->by_key);
    hr_stage_close(base);
}

static void release(hr_dataset *base) {
    for (int i = 0; i < FUNCTION_COUNT; i++)
        hr_closure_clear(&((grouping_dataset *)base)->functions[i]);
}

static const hr_dataset_vtable vtable = {
    .dataset_size = sizeof(grouping_dataset),
    .iterator_size = sizeof(grouping_iterator),
    .open = hr_stage_open,
    .next = next,
    .close = close,
    .release = release,
};

static hr_status make_grouping(hr_op_call *call) {
    static const char *const captures[FUNCTION_COUNT] = {"Tkey_func_other_arguments",
                                                         "Treduce_func_other_arguments",
                                                         "Twindow_size_func_other_arguments"};
    const hr_dataset_node *node = hr_dataset_node_of(call);
    grouping_dataset *dataset;
    HR_TRY(hr_op_new_dataset(call, &vtable, 1, &dataset));
    dataset->base.arity = node->arity;
    if (dataset->base.cardinality != HR_INFINITE_CARDINALITY)
        dataset->base.cardinality = HR_UNKNOWN_CARDINALITY;
    for (size_t i = 0, first = 1; i < FUNCTION_COUNT; i++) {
        size_t count = hr_attr_list(node->node, captures[i])->n_type;
        HR_TRY(hr_closure_bind(&dataset->functions[i], call, i, first, count));
        first += count;
    }
    return HR_OK;
}

const hr_op_def hr_group_by_window_dataset_ops[] = {
    HR_DATASET_OP("GroupByWindowDataset", 1, make_grouping, "key_func", "reduce_func",
                  "window_size_func"),
    {0},
};
