#include "device/tensorflow/mirrors.h"

#include "common/thread/pool.h"
#include "device/cpu/kernels/state/table.h"
#include "device/cpu/kernels/state/variable.h"
#include "device/tensorflow/attrs.h"
#include "device/tensorflow/values.h"

struct hr_tf_mirror {
    hr_object *original;
    hr_tensor handle; /* of the copy */
    hr_tensor value;  /* of a variable, when the two last agreed */
    bool is_final;    /* a static table that has been filled, on both sides */
};

static void mirror_free(hr_tf_mirror *mirror) {
    hr_tensor_clear(&mirror->handle);
    hr_tensor_clear(&mirror->value);
    hr_object_unref(mirror->original);
    free(mirror);
}

void hr_tf_mirrors_init(hr_tf_mirrors *mirrors, hr_tf_session *session) {
    /* An op that holds it may read one of our datasets, whose functions come here again. */
    *mirrors = (hr_tf_mirrors){session, PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, {0}};
}

void hr_tf_mirrors_clear(hr_tf_mirrors *mirrors) {
    HR_FOR_EACH (mirror, &mirrors->all)
        mirror_free(*mirror);
    free(mirrors->all.items);
    pthread_mutex_destroy(&mirrors->mutex);
}

static hr_status find_mirror(hr_tf_mirrors *mirrors, hr_object *original, hr_tf_mirror **out) {
    for (size_t i = mirrors->all.count; i-- > 0;) {
        hr_tf_mirror *mirror = mirrors->all.items[i];
        if (mirror->original == original) {
            *out = mirror;
            return HR_OK;
        }
        if (hr_object_is_exclusive(mirror->original)) {
            mirror_free(mirror);
            HR_VECTOR_REMOVE(&mirrors->all, i);
        }
    }
    HR_TRY(HR_VECTOR_RESERVE(&mirrors->all, 1));
    HR_TRY(HR_NEW(*out));
    (*out)->original = hr_object_ref(original);
    mirrors->all.items[mirrors->all.count++] = *out;
    return HR_OK;
}

static bool is_same_value(const hr_tensor *a, const hr_tensor *b) {
    const void *left = hr_tensor_data(a), *right = hr_tensor_data(b);
    return a->dtype == b->dtype && hr_shape_equal(&a->shape, &b->shape) &&
           (left == right || memcmp(left, right, hr_tensor_bytes(a)) == 0);
}

static hr_status push_variable(hr_tf_session *session, hr_tf_mirror *mirror) {
    HR_SCOPED(hr_tensor) value = hr_variable_get(mirror->original);
    if (!value.dtype)
        return hr_error(HR_FAILED_PRECONDITION, "the variable has no value yet");
    if (is_same_value(&value, &mirror->value))
        return HR_OK;
    if (!mirror->handle.dtype) {
        HR_SCOPED(hr_text) attrs = {0};
        hr_tf_add_dtype(&attrs, "dtype", value.dtype);
        hr_tf_add_shape(&attrs, "shape", &value.shape);
        hr_tf_add_string(&attrs, "shared_name", hr_string_of(HR_ANONYMOUS_VARIABLE));
        HR_TRY(hr_tf_run(session, &(hr_tf_call){"VarHandleOp", &attrs, .outputs = &mirror->handle,
                                                .output_count = 1}));
    }
    HR_TRY(hr_tf_run(session,
                     &(hr_tf_call){"AssignVariableOp", HR_TF_INPUTS(&mirror->handle, &value)}));
    hr_tensor_clear(&mirror->value);
    hr_tensor_move(&mirror->value, &value);
    return HR_OK;
}

static hr_status pull_variable(hr_tf_session *session, hr_tf_mirror *mirror) {
    HR_SCOPED(hr_text) attrs = {0};
    hr_tf_add_dtype(&attrs, "dtype", mirror->value.dtype);
    HR_SCOPED(hr_tensor) value = {0};
    HR_TRY(hr_tf_run(session, &(hr_tf_call){"ReadVariableOp", &attrs, HR_TF_INPUTS(&mirror->handle),
                                            .outputs = &value, .output_count = 1}));
    /* An op that only reads must not undo what one of ours has written meanwhile. */
    if (is_same_value(&value, &mirror->value))
        return HR_OK;
    hr_variable_set(mirror->original, &value);
    hr_tensor_clear(&mirror->value);
    hr_tensor_move(&mirror->value, &value);
    return HR_OK;
}

static hr_status make_table(hr_tf_session *session, const hr_table_type *type, hr_tensor *out) {
    HR_SCOPED(hr_text) attrs = {0};
    hr_tf_add_dtype(&attrs, "key_dtype", type->key_dtype);
    hr_tf_add_dtype(&attrs, "value_dtype", type->value_dtype);
    const char *op =
        type->kind == HR_TABLE_STATIC ? "AnonymousHashTable" : "AnonymousMutableHashTable";
    if (type->value_shape.rank > 0) {
        op = "AnonymousMutableHashTableOfTensors";
        hr_tf_add_shape(&attrs, "value_shape", &type->value_shape);
    }
    return hr_tf_run(session, &(hr_tf_call){op, &attrs, .outputs = out, .output_count = 1});
}

static hr_status push_table(hr_tf_session *session, hr_tf_mirror *mirror, bool is_kept) {
    hr_table *table = (hr_table *)mirror->original;
    bool is_static = table->type.kind == HR_TABLE_STATIC;
    if (table->type.kind == HR_TABLE_DENSE || (!is_static && !is_kept))
        return hr_error(HR_UNIMPLEMENTED,
                        "an op in TensorFlow cannot share a mutable table with Headrace; name the "
                        "op that makes the table, and all that use it, in --tensorflow-ops");
    if (!mirror->handle.dtype)
        HR_TRY(make_table(session, &table->type, &mirror->handle));
    if (mirror->is_final || (is_static && !table->frozen))
        return HR_OK;
    HR_SCOPED(hr_tensor) keys = {0};
    HR_SCOPED(hr_tensor) values = {0};
    HR_TRY(hr_table_export(table, &keys, &values));
    HR_TRY(hr_tf_run(session, &(hr_tf_call){"LookupTableImportV2",
                                            HR_TF_INPUTS(&mirror->handle, &keys, &values)}));
    mirror->is_final = is_static;
    return HR_OK;
}

/* The table was empty, so an op that has succeeded with it has filled it. */
static hr_status pull_table(hr_tf_session *session, hr_tf_mirror *mirror) {
    hr_table *table = (hr_table *)mirror->original;
    HR_SCOPED(hr_text) attrs = {0};
    hr_tf_add_dtype(&attrs, "Tkeys", table->type.key_dtype);
    hr_tf_add_dtype(&attrs, "Tvalues", table->type.value_dtype);
    hr_tensor contents[2] = {0};
    hr_status status =
        hr_tf_run(session, &(hr_tf_call){"LookupTableExportV2", &attrs,
                                         HR_TF_INPUTS(&mirror->handle), contents, 2});
    if (!status)
        status = hr_table_import(table, &contents[0], &contents[1]);
    hr_tensors_clear(contents, 2);
    mirror->is_final = !status;
    return status;
}

static hr_object *resource_of_ours(const hr_tensor *tensor) {
    return tensor->dtype == HR_RESOURCE && !hr_tf_handle_of(tensor) ? hr_tensor_sole_object(tensor)
                                                                    : NULL;
}

static hr_status push(hr_tf_mirrors *mirrors, hr_object *original, bool is_kept,
                      hr_tf_mirror **out) {
    bool is_table = original->type == &hr_table_object_type;
    if (!is_table && !hr_is_variable(original))
        return hr_error(HR_UNIMPLEMENTED,
                        "an op in TensorFlow cannot use Headrace's %s; name the op that makes it, "
                        "and all that use it, in --tensorflow-ops",
                        original->type->name);
    HR_TRY(find_mirror(mirrors, original, out));
    return is_table ? push_table(mirrors->session, *out, is_kept)
                    : push_variable(mirrors->session, *out);
}

/* Puts the copies in `inputs`, which are the call's. Ops that may change one take turns; any other
 * is left for the caller to run, without the lock. */
static hr_status run_if_changing(hr_tf_mirrors *mirrors, const hr_tf_call *call,
                                 const hr_tensor **inputs, bool keeps, bool *has_run) {
    HR_AUTO_FREE hr_tf_mirror **changing = NULL;
    HR_TRY(HR_NEW_ARRAY(changing, call->input_count));
    HR_LOCK(&mirrors->mutex);
    size_t count = 0;
    for (size_t i = 0; i < call->input_count; i++) {
        hr_object *original = resource_of_ours(inputs[i]);
        if (!original)
            continue;
        HR_TRY_CTX(push(mirrors, original, keeps, &changing[count]), "input %zu", i);
        inputs[i] = &changing[count]->handle;
        count += !keeps && !changing[count]->is_final;
    }
    if ((*has_run = count > 0))
        HR_TRY(hr_tf_run(mirrors->session, call));
    for (size_t i = 0; i < count; i++)
        HR_TRY(hr_is_variable(changing[i]->original) ? pull_variable(mirrors->session, changing[i])
                                                     : pull_table(mirrors->session, changing[i]));
    return HR_OK;
}

hr_status hr_tf_run_mirrored(hr_tf_mirrors *mirrors, const hr_tf_call *call, bool keeps) {
    bool has_ours = false, has_run = false;
    for (size_t i = 0; i < call->input_count; i++)
        has_ours |= resource_of_ours(call->inputs[i]) != NULL;
    if (!has_ours)
        return hr_tf_run(mirrors->session, call);

    HR_AUTO_FREE const hr_tensor **inputs = NULL;
    HR_TRY(HR_NEW_ARRAY(inputs, call->input_count));
    memcpy(inputs, call->inputs, call->input_count * sizeof *inputs);
    hr_tf_call mirrored = *call;
    mirrored.inputs = inputs;
    hr_pool_begin_wait();
    hr_status status = run_if_changing(mirrors, &mirrored, inputs, keeps, &has_run);
    hr_pool_end_wait();
    return status || has_run ? status : hr_tf_run(mirrors->session, &mirrored);
}
