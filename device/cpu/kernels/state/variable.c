/* Variables. A reader shares the value, so a writer changes it in place only if nobody does. */
#include "device/cpu/kernels/state/variable.h"

#include "device/cpu/kernels/families.h"
#include "device/cpu/kernels/math/numeric.h"
#include "device/cpu/kernels/state/resource.h"

typedef struct {
    hr_object object;
    pthread_rwlock_t lock;
    hr_tensor value; /* "no tensor" until it is assigned */
} variable;

static void destroy(hr_object *object) {
    variable *self = (variable *)object;
    hr_tensor_clear(&self->value);
    pthread_rwlock_destroy(&self->lock);
    free(self);
}

static const hr_object_type variable_type = {.name = "variable", .destroy = destroy};

static hr_status variable_new(hr_object **out) {
    variable *self;
    HR_TRY(HR_NEW(self));
    hr_object_init(&self->object, &variable_type);
    pthread_rwlock_init(&self->lock, NULL);
    *out = &self->object;
    return HR_OK;
}

hr_status hr_variable_change(const hr_tensor *handle,
                             hr_status (*change)(hr_tensor *value, void *context), void *context) {
    hr_object *object;
    HR_TRY(hr_resource_of(handle, &variable_type, &object));
    variable *self = (variable *)object;
    pthread_rwlock_wrlock(&self->lock);
    hr_status status = self->value.dtype == HR_INVALID_DTYPE
                           ? hr_error(HR_NOT_FOUND, "the variable has no value yet")
                           : change(&self->value, context);
    pthread_rwlock_unlock(&self->lock);
    return status;
}

bool hr_is_variable(const hr_object *object) {
    return object->type == &variable_type;
}

hr_tensor hr_variable_get(hr_object *object) {
    variable *self = (variable *)object;
    pthread_rwlock_rdlock(&self->lock);
    hr_tensor value = hr_tensor_share(&self->value);
    pthread_rwlock_unlock(&self->lock);
    return value;
}

void hr_variable_set(hr_object *object, const hr_tensor *value) {
    variable *self = (variable *)object;
    pthread_rwlock_wrlock(&self->lock);
    hr_tensor_clear(&self->value);
    self->value = hr_tensor_share(value);
    pthread_rwlock_unlock(&self->lock);
}

/* The state is the variable, or NULL if it is anonymous. */
static hr_status prepare_handle(hr_op_setup *setup) {
    hr_string name = hr_attr_string(setup->node, "shared_name", "");
    if (hr_string_is(name, HR_ANONYMOUS_VARIABLE))
        return HR_OK;
    HR_TRY(variable_new(setup->state));
    return hr_resource_share(setup->node, name, setup->state);
}

static void release_handle(void *state) {
    hr_object_unref(*(hr_object **)state);
}

static hr_status run_handle(hr_op_call *call) {
    hr_object *named = *(hr_object **)call->state;
    HR_AUTO(hr_object) *fresh = NULL;
    if (!named)
        HR_TRY(variable_new(&fresh));
    call->outputs[0] = hr_tensor_of_object(HR_RESOURCE, named ? named : fresh);
    return HR_OK;
}

/* What an op does with the variable behind its input 0. */
typedef struct {
    hr_status (*apply)(hr_op_call *call, hr_tensor *value); /* under the variable's lock */
    const char *kernel; /* the op that does the same to a tensor, if `apply` needs it */
} access_def;

typedef struct {
    hr_dtype dtype; /* HR_INVALID_DTYPE if any will do */
    bool validate_shape;
    int64_t batch_dims;
    const hr_op_def *kernel;
    void *kernel_state;
} access_state;

static const hr_op_def *find_kernel(const char *name) {
    for (const hr_op_def *const *family = hr_cpu_op_families; *family; family++)
        for (const hr_op_def *op = *family; op->name; op++)
            if (hr_streq(op->name, name))
                return op;
    return NULL;
}

/* The kernel reads its attributes from our node, where they have the same names. */
static hr_status prepare_kernel(const hr_op_setup *setup, const char *name) {
    access_state *self = setup->state;
    if (!(self->kernel = find_kernel(name)))
        return hr_error(HR_UNIMPLEMENTED, "the cpu device lacks this op: %s", name);
    if (!(self->kernel_state = hr_calloc(1, self->kernel->state_size)))
        return hr_out_of_memory();
    static const hr_tensor *const unknown[3];
    hr_op_setup inner = *setup;
    inner.op = self->kernel;
    inner.input_count = self->kernel->inputs;
    inner.output_count = 1;
    inner.constants = unknown;
    inner.state = self->kernel_state;
    return self->kernel->prepare ? self->kernel->prepare(&inner) : HR_OK;
}

static hr_status prepare_access(hr_op_setup *setup) {
    access_state *self = setup->state;
    self->dtype = hr_attr_dtype(setup->node, "dtype", HR_INVALID_DTYPE);
    self->validate_shape = hr_attr_bool(setup->node, "validate_shape", false);
    self->batch_dims = hr_attr_int(setup->node, "batch_dims", 0);
    HR_REQUIRE(self->batch_dims >= 0, "batch_dims is negative: %jd", self->batch_dims);
    const access_def *def = setup->op->data;
    return def->kernel ? prepare_kernel(setup, def->kernel) : HR_OK;
}

static void release_access(void *state) {
    access_state *self = state;
    if (self->kernel_state && self->kernel->release)
        self->kernel->release(self->kernel_state);
    free(self->kernel_state);
}

static hr_status run_access(hr_op_call *call) {
    hr_object *object;
    HR_TRY(hr_resource_of(call->inputs[0], &variable_type, &object));
    variable *self = (variable *)object;
    if (call->op->flags & HR_OP_ORDER_SENSITIVE)
        pthread_rwlock_wrlock(&self->lock);
    else
        pthread_rwlock_rdlock(&self->lock);
    hr_status status = ((const access_def *)call->op->data)->apply(call, &self->value);
    pthread_rwlock_unlock(&self->lock);
    return status;
}

static hr_status check_readable(const hr_op_call *call, const hr_tensor *value, hr_code if_unset) {
    hr_dtype dtype = ((const access_state *)call->state)->dtype;
    if (value->dtype == HR_INVALID_DTYPE)
        return hr_error(if_unset, "the variable has no value yet");
    return dtype ? hr_tensor_expect(value, "the variable", dtype, HR_UNKNOWN_SIZE) : HR_OK;
}

static hr_status check_same_shape(const hr_tensor *value, const hr_tensor *other) {
    HR_REQUIRE(hr_shape_equal(&value->shape, &other->shape), "the variable has shape %s, not %s",
               hr_shape_text(&value->shape).chars, hr_shape_text(&other->shape).chars);
    return HR_OK;
}

static hr_status run_kernel(const hr_op_call *call, const hr_tensor *const *inputs,
                            uint32_t last_uses, hr_tensor *output) {
    const access_state *self = call->state;
    return self->kernel->run(&(hr_op_call){.op = self->kernel,
                                           .state = self->kernel_state,
                                           .context = call->context,
                                           .inputs = inputs,
                                           .input_count = self->kernel->inputs,
                                           .outputs = output,
                                           .output_count = 1,
                                           .place = call->place,
                                           .last_uses = last_uses});
}

static hr_status read_value(hr_op_call *call, hr_tensor *value) {
    HR_TRY(check_readable(call, value, HR_FAILED_PRECONDITION));
    call->outputs[0] = hr_tensor_share(value);
    return HR_OK;
}

static hr_status read_shape(hr_op_call *call, hr_tensor *value) {
    HR_TRY(check_readable(call, value, HR_NOT_FOUND));
    return run_kernel(call, (const hr_tensor *[]){value}, 0, call->outputs);
}

static hr_status gather(hr_op_call *call, hr_tensor *value) {
    HR_TRY(check_readable(call, value, HR_NOT_FOUND));
    hr_tensor axis = hr_tensor_of_int64(((const access_state *)call->state)->batch_dims);
    return run_kernel(call, (const hr_tensor *[]){value, call->inputs[1], &axis}, 0, call->outputs);
}

static hr_status gather_nd(hr_op_call *call, hr_tensor *value) {
    HR_TRY(check_readable(call, value, HR_NOT_FOUND));
    return run_kernel(call, (const hr_tensor *[]){value, call->inputs[1]}, 0, call->outputs);
}

static hr_status is_assigned(hr_op_call *call, hr_tensor *value) {
    call->outputs[0] = hr_tensor_scalar(HR_BOOL, &(bool){value->dtype != HR_INVALID_DTYPE});
    return HR_OK;
}

static hr_status assign(hr_op_call *call, hr_tensor *value) {
    const hr_tensor *input = call->inputs[1];
    if (value->dtype != HR_INVALID_DTYPE) {
        HR_TRY(hr_tensor_expect(input, "the new value", value->dtype, HR_UNKNOWN_SIZE));
        if (((const access_state *)call->state)->validate_shape)
            HR_TRY(check_same_shape(value, input));
    }
    hr_tensor kept;
    HR_TRY(hr_resource_retain(call->context->memory, input, &kept));
    hr_tensor_clear(value);
    *value = kept;
    return HR_OK;
}

static hr_status update(hr_op_call *call, hr_tensor *value) {
    HR_TRY(check_readable(call, value, HR_NOT_FOUND));
    HR_TRY(check_same_shape(value, call->inputs[1]));
    HR_SCOPED(hr_tensor) updated = {0};
    HR_TRY(run_kernel(call, (const hr_tensor *[]){value, call->inputs[1]}, 1, &updated));
    hr_tensor_clear(value);
    hr_tensor_move(value, &updated);
    return HR_OK;
}

/* Strings that only point at those of earlier values would keep all of these alive. */
static hr_status own_strings(const hr_op_call *call, hr_tensor *tensor) {
    HR_SCOPED(hr_tensor) copy = {0};
    HR_TRY(hr_op_scratch(call, HR_STRING, &tensor->shape, &copy));
    for (int64_t i = 0; i < copy.count; i++)
        HR_TRY(hr_tensor_set_string(&copy, i, ((const hr_string *)hr_tensor_data(tensor))[i]));
    hr_tensor_clear(tensor);
    hr_tensor_move(tensor, &copy);
    return HR_OK;
}

/* `indices` is seen in `shape`, whose last axis holds coordinates. */
static hr_status scatter(hr_op_call *call, hr_tensor *value, const hr_shape *shape,
                         const hr_tensor *updates) {
    HR_SCOPED(hr_tensor) indices = {0};
    HR_SCOPED(hr_tensor) updated = {0};
    bool of_strings = value->dtype == HR_STRING;
    HR_TRY(hr_tensor_view(call->inputs[1], 0, shape, &indices));
    HR_TRY(
        run_kernel(call, (const hr_tensor *[]){value, &indices, updates}, !of_strings, &updated));
    if (of_strings)
        HR_TRY(own_strings(call, &updated));
    hr_tensor_clear(value);
    hr_tensor_move(value, &updated);
    return HR_OK;
}

static hr_status scatter_nd(hr_op_call *call, hr_tensor *value) {
    HR_TRY(check_readable(call, value, HR_NOT_FOUND));
    hr_shape shape = call->inputs[1]->shape;
    if (shape.rank == 1)
        HR_TRY(hr_shape_append(&shape, 1));
    return scatter(call, value, &shape, call->inputs[2]);
}

/* The indices name rows, and a scalar stands for all the updates. */
static hr_status scatter_rows(hr_op_call *call, hr_tensor *value) {
    HR_TRY(check_readable(call, value, HR_NOT_FOUND));
    const hr_tensor *indices = call->inputs[1], *given = call->inputs[2];
    HR_REQUIRE(value->shape.rank > 0, "the variable is a scalar, which has no rows");
    hr_shape expected = indices->shape, flat = value->shape;
    flat.dims[0] = indices->count;
    HR_TRY(hr_shape_extend(&expected, &value->shape, 1, value->shape.rank));
    HR_SCOPED(hr_tensor) updates = {0};
    if (given->shape.rank == 0) {
        hr_op_call filling = {.context = call->context, .outputs = &updates, .output_count = 1};
        HR_TRY(hr_op_output_broadcast(&filling, given, &flat));
    } else {
        HR_REQUIRE(hr_shape_equal(&given->shape, &expected),
                   "updates must be a scalar or have shape %s, but has %s",
                   hr_shape_text(&expected).chars, hr_shape_text(&given->shape).chars);
        HR_TRY(hr_tensor_view(given, 0, &flat, &updates));
    }
    return scatter(call, value, HR_SHAPE(indices->count, 1), &updates);
}

/* An op that writes has no output. */
#define ACCESS(op, input_count, writes, apply, kernel)                                             \
    {                                                                                              \
        .name = (op), .inputs = (input_count), .outputs = (writes) ? "" : NULL,                    \
        .flags = HR_OP_STATEFUL | ((writes) ? HR_OP_ORDER_SENSITIVE : 0),                          \
        .state_size = sizeof(access_state), .prepare = prepare_access, .run = run_access,          \
        .release = release_access, .data = &(const access_def){apply, kernel},                     \
    }

const hr_op_def hr_variable_ops[] = {
    {.name = "VarHandleOp",
     .flags = HR_OP_STATEFUL,
     .state_size = sizeof(hr_object *),
     .prepare = prepare_handle,
     .run = run_handle,
     .release = release_handle},
    ACCESS("ReadVariableOp", 1, false, read_value, NULL),
    ACCESS("VariableShape", 1, false, read_shape, "Shape"),
    ACCESS("ResourceGather", 2, false, gather, "GatherV2"),
    ACCESS("VarIsInitializedOp", 1, false, is_assigned, NULL),
    ACCESS("ResourceGatherNd", 2, false, gather_nd, "GatherNd"),
    ACCESS("AssignVariableOp", 2, true, assign, NULL),
    ACCESS("AssignAddVariableOp", 2, true, update, "AddV2"),
    ACCESS("AssignSubVariableOp", 2, true, update, "Sub"),
    ACCESS("ResourceScatterUpdate", 3, true, scatter_rows, "TensorScatterUpdate"),
    ACCESS("ResourceScatterAdd", 3, true, scatter_rows, "TensorScatterAdd"),
    ACCESS("ResourceScatterSub", 3, true, scatter_rows, "TensorScatterSub"),
    ACCESS("ResourceScatterMin", 3, true, scatter_rows, "TensorScatterMin"),
    ACCESS("ResourceScatterMax", 3, true, scatter_rows, "TensorScatterMax"),
    ACCESS("ResourceScatterNdUpdate", 3, true, scatter_nd, "TensorScatterUpdate"),
    ACCESS("ResourceScatterNdAdd", 3, true, scatter_nd, "TensorScatterAdd"),
    ACCESS("ResourceScatterNdSub", 3, true, scatter_nd, "TensorScatterSub"),
    ACCESS("ResourceScatterNdMin", 3, true, scatter_nd, "TensorScatterMin"),
    ACCESS("ResourceScatterNdMax", 3, true, scatter_nd, "TensorScatterMax"),
    {0},
};
