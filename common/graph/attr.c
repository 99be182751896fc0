#include "common/graph/attr.h"

#include "common/tensor/decode.h"
#include "common/wire/message.h"

const Tf__AttrValue *hr_attr(const hr_node *node, const char *name) {
    for (size_t i = 0; i < node->def->n_attr; i++)
        if (hr_streq(node->def->attr[i]->key, name))
            return node->def->attr[i]->value;
    return NULL;
}

static const Tf__AttrValue *of_kind(const hr_node *node, const char *name,
                                    Tf__AttrValue__ValueCase kind) {
    const Tf__AttrValue *value = hr_attr(node, name);
    return value && value->value_case == kind ? value : NULL;
}

int64_t hr_attr_int(const hr_node *node, const char *name, int64_t fallback) {
    const Tf__AttrValue *value = of_kind(node, name, TF__ATTR_VALUE__VALUE_I);
    return value ? value->i : fallback;
}

float hr_attr_float(const hr_node *node, const char *name, float fallback) {
    const Tf__AttrValue *value = of_kind(node, name, TF__ATTR_VALUE__VALUE_F);
    return value ? value->f : fallback;
}

bool hr_attr_bool(const hr_node *node, const char *name, bool fallback) {
    const Tf__AttrValue *value = of_kind(node, name, TF__ATTR_VALUE__VALUE_B);
    return value ? value->b : fallback;
}

hr_string hr_attr_string(const hr_node *node, const char *name, const char *fallback) {
    const Tf__AttrValue *value = of_kind(node, name, TF__ATTR_VALUE__VALUE_S);
    return value ? hr_string_of_bytes(value->s) : hr_string_of(fallback);
}

hr_dtype hr_attr_dtype(const hr_node *node, const char *name, hr_dtype fallback) {
    const Tf__AttrValue *value = of_kind(node, name, TF__ATTR_VALUE__VALUE_TYPE);
    return value ? hr_dtype_from_number(value->type) : fallback;
}

const Tf__AttrValue__ListValue *hr_attr_list(const hr_node *node, const char *name) {
    static const Tf__AttrValue__ListValue empty = TF__ATTR_VALUE__LIST_VALUE__INIT;
    const Tf__AttrValue *value = of_kind(node, name, TF__ATTR_VALUE__VALUE_LIST);
    return value ? value->list : &empty;
}

int64_t hr_attr_count(const hr_node *node, const char *name) {
    return hr_attr_int(node, name, (int64_t)hr_attr_list(node, name)->n_type);
}

hr_status hr_attr_shape(const hr_node *node, const char *name, hr_shape *out) {
    const Tf__AttrValue *value = of_kind(node, name, TF__ATTR_VALUE__VALUE_SHAPE);
    if (value)
        return hr_shape_from_proto(value->shape, out);
    *out = (hr_shape){.rank = HR_UNKNOWN_SIZE};
    return HR_OK;
}

hr_status hr_attr_tensor(const hr_node *node, const char *name, const Tf__TensorProto **out) {
    const Tf__AttrValue *value = of_kind(node, name, TF__ATTR_VALUE__VALUE_TENSOR);
    HR_REQUIRE(value, "the attribute '%s' must be a tensor", name);
    *out = value->tensor;
    return HR_OK;
}

hr_status hr_attr_function(const hr_node *node, const char *name, const hr_function **out) {
    const Tf__AttrValue *value = of_kind(node, name, TF__ATTR_VALUE__VALUE_FUNC);
    HR_REQUIRE(value, "the attribute '%s' must name a function", name);
    *out = hr_graph_function(node->graph, value->func->name);
    HR_REQUIRE(*out, "the graph has no function '%s'", value->func->name);
    return HR_OK;
}
