#include "common/graph/sources.h"

#include "common/base/macros.h"
#include "common/graph/attr.h"
#include "common/wire/message.h"

/* A few dozen nodes that each read the one before twice have more paths than can be walked. */
#define MAX_VISITS ((size_t)1 << 20)
#define MAX_SOURCES ((size_t)1 << 16)

static hr_status constant_input(const hr_node *node, size_t index, const Tf__TensorProto **out) {
    const hr_node *input = hr_node_input(node, index);
    HR_REQUIRE(input && hr_streq(input->op, "Const"), "input %zu is not a constant", index);
    return hr_attr_tensor(input, "value", out);
}

static hr_status int64_input(const hr_node *node, size_t index, int64_t *out) {
    const Tf__TensorProto *tensor;
    HR_TRY(constant_input(node, index, &tensor));
    size_t content_size = tensor->tensor_content.len;
    HR_REQUIRE(tensor->dtype == HR_INT64 &&
                   (!tensor->tensor_shape || tensor->tensor_shape->n_dim == 0) &&
                   (content_size == 0 || content_size == sizeof *out),
               "input %zu is not an int64 scalar", index);
    *out = tensor->n_int64_val > 0 ? tensor->int64_val[0] : 0;
    hr_copy_bytes(out, tensor->tensor_content.data, content_size);
    return HR_OK;
}

/* Each of these is given a source of positions, and sets its count. */

static hr_status measure_range(const hr_node *node, hr_source *source) {
    int64_t stop;
    HR_TRY(int64_input(node, 0, &source->first));
    HR_TRY(int64_input(node, 1, &stop));
    HR_TRY(int64_input(node, 2, &source->step));
    HR_REQUIRE(source->step != 0, "step must be a non-zero integer");
    bool rises = source->step > 0;
    int64_t low = rises ? source->first : stop, high = rises ? stop : source->first;
    uint64_t stride = rises ? (uint64_t)source->step : -(uint64_t)source->step;
    uint64_t count = low < high ? ((uint64_t)high - (uint64_t)low - 1) / stride + 1 : 0;
    source->count = (int64_t)HR_MIN(count, INT64_MAX);
    return HR_OK;
}

static hr_status measure_slices(const hr_node *node, hr_source *source) {
    /* A vector of datasets cannot be a constant, so it is stacked from their nodes. */
    const hr_node *input = hr_node_input(node, 0);
    if (input && hr_streq(input->op, "Pack")) {
        source->count = (int64_t)input->inputs.count;
        return HR_OK;
    }
    const Tf__TensorProto *tensor;
    HR_TRY(constant_input(node, 0, &tensor));
    const Tf__TensorShapeProto *shape = tensor->tensor_shape;
    HR_REQUIRE(shape && shape->n_dim > 0 && shape->dim[0]->size >= 0,
               "all components must be at least 1-dimensional");
    source->count = shape->dim[0]->size;
    return HR_OK;
}

static hr_status measure_list(const hr_node *node, hr_source *source) {
    size_t components = hr_attr_list(node, "output_types")->n_type;
    HR_REQUIRE(components > 0 && node->inputs.count % components == 0,
               "%zu tensors do not make elements of %zu components", node->inputs.count,
               components);
    source->count = (int64_t)(node->inputs.count / components);
    return HR_OK;
}

static hr_status measure_single(HR_UNUSED const hr_node *node, hr_source *source) {
    source->count = 1;
    return HR_OK;
}

static hr_status measure_endless(HR_UNUSED const hr_node *node, hr_source *source) {
    source->count = INT64_MAX;
    return HR_OK;
}

static hr_status name_snapshot(const hr_node *node, hr_source *source) {
    const Tf__TensorProto *tensor;
    HR_TRY(constant_input(node, 0, &tensor));
    hr_string path =
        tensor->n_string_val == 1 ? hr_string_of_bytes(tensor->string_val[0]) : (hr_string){0};
    HR_REQUIRE(tensor->dtype == HR_STRING && path.size > 0 && !memchr(path.data, 0, path.size),
               "input 0 is not a path");
    source->snapshot = strndup(path.data, path.size);
    return source->snapshot ? HR_OK : hr_out_of_memory();
}

typedef struct {
    const char *op;
    hr_status (*measure)(const hr_node *node, hr_source *source);
} source_op;

static const source_op source_ops[] = {
    {"RangeDataset", measure_range},
    {"TensorSliceDataset", measure_slices},
    {"ListDataset", measure_list},
    {"TensorDataset", measure_single},
    {"ListSnapshotChunksDataset", name_snapshot},
    {"RandomDataset", measure_endless},
    {"RandomDatasetV2", measure_endless},
    {"ExperimentalRandomDataset", measure_endless},
};

static const source_op *find_source_op(const hr_node *node) {
    for (size_t i = 0; i < HR_COUNT_OF(source_ops); i++)
        if (hr_streq(source_ops[i].op, node->op))
            return &source_ops[i];
    return NULL;
}

size_t hr_node_dataset_input_count(const hr_node *node) {
    static const char *const joins[] = {"ZipDataset", "ConcatenateDataset",
                                        "DirectedInterleaveDataset",
                                        "ExperimentalDirectedInterleaveDataset"};
    for (size_t i = 0; i < HR_COUNT_OF(joins); i++)
        if (hr_streq(joins[i], node->op))
            return node->inputs.count;
    const hr_node *input = hr_node_input(node, 0);
    return input && strstr(input->op, "Dataset") && !find_source_op(node);
}

static hr_status walk(hr_node_list *stack, hr_node_list *sources) {
    for (size_t visits = 0; stack->count > 0;) {
        const hr_node *node = stack->items[--stack->count];
        HR_REQUIRE(node, "a dataset of the graph is not the output of a node");
        size_t inputs = hr_node_dataset_input_count(node);
        visits += inputs;
        HR_REQUIRE(visits <= MAX_VISITS && sources->count < MAX_SOURCES,
                   "the pipeline has more than %zu stages or %zu sources", MAX_VISITS, MAX_SOURCES);
        if (inputs == 0)
            HR_TRY(HR_VECTOR_PUSH(sources, node));
        while (inputs > 0)
            HR_TRY(HR_VECTOR_PUSH(stack, hr_node_input(node, --inputs)));
    }
    return HR_OK;
}

hr_status hr_list_sources(const hr_node *dataset, hr_node_list *out) {
    hr_node_list stack = {0};
    HR_TRY(HR_VECTOR_PUSH(&stack, dataset));
    hr_status status = walk(&stack, out);
    free(stack.items);
    return status;
}

hr_status hr_source_measure(const hr_node *node, hr_source *out) {
    const source_op *op = find_source_op(node);
    if (!op)
        return hr_error(HR_UNIMPLEMENTED,
                        "Cannot create split providers for dataset of type %s: dynamic sharding "
                        "cannot split this source",
                        node->op);
    hr_source source = {.step = 1};
    HR_TRY_CTX(op->measure(node, &source), "%s", node->op);
    *out = source;
    return HR_OK;
}

void hr_source_split(const hr_source *source, int64_t position, hr_split_tensor *out) {
    *out = (hr_split_tensor){TF__TENSOR_PROTO__INIT, TF__TENSOR_SHAPE_PROTO__INIT,
                             .value = hr_source_value(source, position)};
    out->proto.dtype = HR_INT64;
    out->proto.tensor_shape = &out->shape;
    out->proto.tensor_content = (ProtobufCBinaryData){sizeof out->value, (uint8_t *)&out->value};
}

void hr_chunk_split(const char *path, hr_split_tensor *out) {
    *out = (hr_split_tensor){TF__TENSOR_PROTO__INIT, TF__TENSOR_SHAPE_PROTO__INIT,
                             .path = hr_bytes_of_string(hr_string_of(path))};
    out->proto.dtype = HR_STRING;
    out->proto.tensor_shape = &out->shape;
    out->proto.n_string_val = 1;
    out->proto.string_val = &out->path;
}
