#include "worker/fallback/feeds.h"

#include "device/tensorflow/values.h"
#include "worker/fallback/generator.h"

typedef struct {
    hr_dataset *dataset;
    bool was_opened; /* for this reader */
} feed;

typedef struct {
    hr_object object;
    hr_object *merged;
} growing_origin;

struct hr_feeds {
    hr_tf_host host;
    hr_tf_session *session;
    hr_pipeline *pipeline;
    HR_VECTOR(feed) all;
    HR_VECTOR(hr_cursor) passes; /* closed ones are used again */
    hr_iterator *reader;
    growing_origin *origin;
    bool stopped;
};

static void destroy_origin(hr_object *object) {
    hr_object_unref(((growing_origin *)object)->merged);
    free(object);
}

static const hr_object_type origin_type = {.name = "origin", .destroy = destroy_origin};

hr_dataset *hr_dataset_in(const hr_tensor *tensor) {
    hr_object *object = hr_tensor_sole_object(tensor);
    return object && object->type == &hr_dataset_type ? (hr_dataset *)object : NULL;
}

static bool was_cut_short(const hr_feeds *feeds) {
    return feeds->reader && feeds->reader->scope.splits && feeds->reader->scope.splits->cut_short;
}

/* Shares the tensor, unless it is a dataset. */
static hr_status stand_in_for(hr_feeds *feeds, const hr_tensor *tensor, bool is_input,
                              hr_tensor *out) {
    hr_dataset *dataset = hr_dataset_in(tensor);
    if (!dataset) {
        *out = hr_tensor_share(tensor);
        return HR_OK;
    }
    /* Each input has its place, so that the first feeds line up with the reader's inputs. */
    if (dataset->maker || is_input) {
        HR_TRY(HR_VECTOR_PUSH(&feeds->all, (feed){.dataset = dataset}));
        hr_dataset_ref(dataset);
    }
    if (!dataset->maker)
        return hr_copy_to_tensorflow(feeds->session, feeds->pipeline, dataset, out);
    return hr_generator_new(feeds->session, dataset, &feeds->host.address,
                            (int64_t)feeds->all.count - 1, out);
}

/* A second pass over an input is what a repeat makes, so it gets the next round of splits. */
static hr_scope scope_of_pass(hr_feeds *feeds, size_t index) {
    if (!feeds->reader || index >= feeds->reader->dataset->input_count)
        return (hr_scope){0};
    feed *input = &feeds->all.items[index];
    hr_scope scope = hr_input_scope(feeds->reader, index);
    scope.on_demand = true;
    if (scope.splits && input->was_opened && !was_cut_short(feeds))
        for (size_t i = 0; i < input->dataset->source_count; i++)
            scope.splits->vtable->rewind(scope.splits, scope.first_source + i);
    input->was_opened = true;
    return scope;
}

static hr_status open_pass(hr_feeds *feeds, size_t index, hr_tensor_list *results) {
    HR_REQUIRE(index < feeds->all.count, "there is no feed %zu", index);
    size_t pass = 0;
    while (pass < feeds->passes.count && feeds->passes.items[pass].iterator)
        pass++;
    if (pass == feeds->passes.count)
        HR_TRY(HR_VECTOR_PUSH(&feeds->passes, (hr_cursor){0}));
    hr_scope scope = scope_of_pass(feeds, index);
    HR_TRY(hr_cursor_open(&feeds->passes.items[pass], feeds->all.items[index].dataset,
                          feeds->pipeline, &scope));
    return HR_VECTOR_PUSH(results, hr_tensor_of_int64((int64_t)pass));
}

static hr_status hand_over(hr_feeds *feeds, const hr_element *element, size_t arity,
                           hr_tensor_list *results) {
    if (feeds->origin)
        HR_TRY(hr_origin_merge(feeds->pipeline->context.memory, &feeds->origin->merged,
                               element->origin));
    for (size_t i = 0; i < arity; i++) {
        HR_TRY(HR_VECTOR_PUSH(results, (hr_tensor){0}));
        HR_TRY(stand_in_for(feeds, &element->tensors[i], false, &results->items[i]));
    }
    return HR_OK;
}

/* To TensorFlow, OUT_OF_RANGE is the end of the pass. */
static hr_status read_pass(hr_feeds *feeds, hr_cursor *pass, hr_tensor_list *results) {
    hr_element *element;
    hr_status status = hr_cursor_next(pass, 1, &element);
    if (status)
        return hr_status_code(status) == HR_OUT_OF_RANGE ? hr_recode(status, HR_INVALID_ARGUMENT)
                                                         : status;
    if (!element)
        return hr_error(HR_OUT_OF_RANGE, "End of sequence");
    status = hand_over(feeds, element, pass->ready.arity, results);
    hr_element_clear(element, pass->ready.arity);
    return status;
}

static hr_status answer(hr_tf_host *host, int64_t subject, int64_t action,
                        hr_tensor_list *results) {
    hr_feeds *feeds = (hr_feeds *)host;
    size_t index = (size_t)subject;
    if (feeds->stopped && action != HR_CLOSE_PASS)
        return hr_error(HR_CANCELLED, "the iterator is being closed");
    if (action == HR_OPEN_PASS)
        return open_pass(feeds, index, results);
    HR_REQUIRE(index < feeds->passes.count && feeds->passes.items[index].iterator,
               "there is no pass %zu", index);
    if (action == HR_READ_PASS)
        return read_pass(feeds, &feeds->passes.items[index], results);
    /* What a pass still holds after a drain is not done, and must not seem so. */
    if (!was_cut_short(feeds))
        hr_cursor_clear(&feeds->passes.items[index]);
    return HR_VECTOR_PUSH(results, hr_tensor_of_int64(subject));
}

static void destroy(hr_object *object) {
    hr_feeds *feeds = (hr_feeds *)object;
    hr_feeds_detach(feeds);
    HR_FOR_EACH (each, &feeds->all)
        hr_dataset_unref(each->dataset);
    free(feeds->all.items);
    free(feeds->passes.items);
    free(feeds);
}

static const hr_object_type feeds_type = {.name = "feeds", .destroy = destroy};

hr_status hr_feeds_run_node(const hr_tf_node *node, hr_tf_call call, hr_feeds **out) {
    HR_AUTO(hr_feeds) *feeds = NULL;
    HR_TRY(HR_NEW(feeds));
    hr_object_init(&feeds->host.object, &feeds_type);
    /* A dataset may read ahead on threads of its own, between two requests for its elements. */
    feeds->host.address = hr_tf_session_new_address(node->session, node->makes_dataset);
    feeds->host.answer = answer;
    feeds->session = node->session;
    feeds->pipeline = node->host;

    HR_SCOPED(hr_tensor_list) stand_ins = {0};
    HR_AUTO_FREE const hr_tensor **inputs = NULL;
    HR_TRY(HR_VECTOR_RESERVE(&stand_ins, call.input_count));
    HR_TRY(HR_NEW_ARRAY(inputs, call.input_count));
    for (size_t i = 0; i < call.input_count; i++) {
        HR_TRY(HR_VECTOR_PUSH(&stand_ins, (hr_tensor){0}));
        HR_TRY(stand_in_for(feeds, call.inputs[i], true, &stand_ins.items[i]));
        inputs[i] = &stand_ins.items[i];
    }
    call.inputs = inputs;
    call.host = &feeds->host;
    HR_TRY(hr_tf_node_run(node, call));
    *out = HR_MOVE(feeds);
    return HR_OK;
}

hr_status hr_feeds_attach(hr_feeds *feeds, hr_iterator *reader) {
    if (reader->scope.splits) {
        HR_TRY(HR_NEW(feeds->origin));
        hr_object_init(&feeds->origin->object, &origin_type);
    }
    feeds->reader = reader;
    feeds->stopped = false;
    HR_FOR_EACH (each, &feeds->all)
        each->was_opened = false;
    return HR_OK;
}

hr_object *hr_feeds_origin(const hr_feeds *feeds) {
    return hr_object_ref((hr_object *)feeds->origin);
}

void hr_feeds_finish(hr_feeds *feeds) {
    /* A drain may have ended one input of several, and the op then dropped the others' elements. */
    if (!was_cut_short(feeds) || feeds->reader->dataset->input_count == 1)
        hr_object_unref((hr_object *)HR_MOVE(feeds->origin));
}

void hr_feeds_stop(hr_feeds *feeds) {
    feeds->stopped = true;
}

void hr_feeds_detach(hr_feeds *feeds) {
    HR_FOR_EACH (pass, &feeds->passes)
        hr_cursor_clear(pass);
    hr_object_unref((hr_object *)HR_MOVE(feeds->origin));
    feeds->reader = NULL;
}
