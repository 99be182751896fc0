/* Einsum of one or two operands, as a batch of matrix products between two rearrangements. */
#include "common/base/checked.h"
#include "common/base/macros.h"
#include "device/cpu/kernels/linear/product.h"

/* Labels are characters. The axes of an ellipsis get 1, 2, ..., counting from its end. */
#define LABELS 128
#define ELLIPSIS '.'

enum {
    LEFT,
    RIGHT,
    RESULT,
    TERMS,
};

typedef struct {
    char labels[HR_MAX_RANK + 1];
    int count;
} term;

typedef struct {
    term terms[TERMS];
} equation;

static hr_status parse_term(hr_string text, size_t *at, term *out) {
    for (; *at < text.size && text.data[*at] != ',' && text.data[*at] != '-'; ++*at) {
        char label = text.data[*at];
        HR_REQUIRE(label > ' ' && label <= '~' && out->count <= HR_MAX_RANK,
                   "a term is too long, or has a bad label");
        if (label == ELLIPSIS) {
            HR_REQUIRE(text.size - *at >= 3 && memcmp(text.data + *at, "...", 3) == 0 &&
                           !memchr(out->labels, ELLIPSIS, (size_t)out->count),
                       "a term has dots that are not one ellipsis");
            *at += 2;
        }
        out->labels[out->count++] = label;
    }
    return HR_OK;
}

static hr_status parse_equation(hr_string text, size_t operands, equation *out) {
    size_t at = 0;
    for (size_t k = 0; k < operands; k++) {
        HR_TRY(parse_term(text, &at, &out->terms[k]));
        const char *separator = k + 1 < operands ? "," : "->";
        size_t size = strlen(separator);
        HR_REQUIRE(text.size - at >= size && memcmp(text.data + at, separator, size) == 0,
                   "operand %zu is not followed by '%s'", k, separator);
        at += size;
    }
    HR_TRY(parse_term(text, &at, &out->terms[RESULT]));
    HR_REQUIRE(at == text.size, "it has more than one result");
    return HR_OK;
}

static hr_status prepare_einsum(hr_op_setup *setup) {
    HR_REQUIRE(setup->input_count <= 2, "there are %zu operands, not 1 or 2", setup->input_count);
    hr_string text = hr_attr_string(setup->node, "equation", "");
    HR_TRY_CTX(parse_equation(text, setup->input_count, setup->state), "equation '%.*s'",
               HR_STRING_ARGS(text));
    return HR_OK;
}

/* An equation, applied to the shapes of one run. */
typedef struct {
    term terms[TERMS];  /* with a label for each axis */
    int ellipsis_rank;  /* of the result */
    uint8_t in[LABELS]; /* a bit for each term that has the label */
    int64_t sizes[LABELS];
} binding;

static bool has_ellipsis(const term *given) {
    return memchr(given->labels, ELLIPSIS, (size_t)given->count);
}

static void spell_out(const term *given, int ellipsis_rank, term *out) {
    for (int i = 0; i < given->count; i++) {
        if (given->labels[i] != ELLIPSIS)
            out->labels[out->count++] = given->labels[i];
        for (int label = ellipsis_rank; given->labels[i] == ELLIPSIS && label > 0; label--)
            out->labels[out->count++] = (char)label;
    }
}

static hr_status bind_operand(binding *self, int k, const term *given, const hr_shape *shape) {
    int unnamed = shape->rank - (given->count - has_ellipsis(given));
    HR_REQUIRE(unnamed == 0 || (unnamed > 0 && has_ellipsis(given)),
               "operand %d, of shape %s, does not have an axis for each label", k,
               hr_shape_text(shape).chars);
    self->ellipsis_rank = HR_MAX(self->ellipsis_rank, unnamed);
    spell_out(given, unnamed, &self->terms[k]);
    for (int axis = 0; axis < shape->rank; axis++) {
        size_t label = (size_t)self->terms[k].labels[axis];
        int64_t size = shape->dims[axis];
        bool broadcasts = label <= HR_MAX_RANK;
        if (!self->in[label] || (broadcasts && self->sizes[label] == 1))
            self->sizes[label] = size;
        HR_REQUIRE(size == self->sizes[label] || (broadcasts && size == 1),
                   "axis %d of operand %d has size %jd, but its label has %jd", axis, k, size,
                   self->sizes[label]);
        self->in[label] |= 1 << k;
    }
    return HR_OK;
}

static hr_status bind_result(binding *self, const term *given, hr_shape *shape) {
    HR_REQUIRE(has_ellipsis(given) || self->ellipsis_rank == 0, "the result needs an ellipsis");
    if (given->count - has_ellipsis(given) + self->ellipsis_rank > HR_MAX_RANK)
        return hr_error(HR_UNIMPLEMENTED, "tensors have at most %d dimensions", HR_MAX_RANK);
    spell_out(given, self->ellipsis_rank, &self->terms[RESULT]);
    shape->rank = self->terms[RESULT].count;
    for (int axis = 0; axis < shape->rank; axis++) {
        size_t label = (size_t)self->terms[RESULT].labels[axis];
        HR_REQUIRE(self->in[label], "no operand has the label '%c'", (char)label);
        self->in[label] |= 1 << RESULT;
        shape->dims[axis] = self->sizes[label];
    }
    return HR_OK;
}

/* The product is [BATCH, ROWS, DEPTH] times [BATCH, DEPTH, COLUMNS]. */
typedef enum {
    BATCH,
    ROWS,
    COLUMNS,
    DEPTH,
} role;

static role role_of(unsigned in) {
    if (!(in >> RESULT & 1))
        return DEPTH;
    return !(in >> RIGHT & 1) ? ROWS : !(in >> LEFT & 1) ? COLUMNS : BATCH;
}

/* A term's tensor as a batch of matrices, and the copy between the two. */
typedef struct {
    hr_shape shape;
    int rank;
    hr_copy_axis axes[HR_MAX_COPY_RANK]; /* to the matrices */
} arrangement;

/* A repeated label walks a diagonal, and one that the term lacks stays in place. */
static int64_t stride_of(const term *labelled, const hr_shape *shape, int label) {
    int64_t stride = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        if (labelled->labels[axis] == label && shape->dims[axis] > 1)
            stride += hr_shape_product(shape, axis + 1, shape->rank);
    return stride;
}

static hr_status arrange(const binding *self, int k, const hr_shape *shape, arrangement *out) {
    static const role roles[TERMS][3] = {
        {BATCH, ROWS, DEPTH}, {BATCH, DEPTH, COLUMNS}, {BATCH, ROWS, COLUMNS}};
    *out = (arrangement){.shape = {3, {1, 1, 1}}};
    for (int group = 0; group < 3; group++) {
        for (int label = 0; label < LABELS; label++) {
            if (!self->in[label] || role_of(self->in[label]) != roles[k][group])
                continue;
            HR_TRY(hr_checked_mul(out->shape.dims[group], self->sizes[label],
                                  &out->shape.dims[group]));
            out->axes[out->rank++] = (hr_copy_axis){
                self->sizes[label], .from = stride_of(&self->terms[k], shape, label)};
        }
    }
    int64_t count, stride = 1;
    HR_TRY(hr_shape_count(&out->shape, &count));
    for (int i = out->rank - 1; i >= 0 && count > 0; i--) {
        out->axes[i].to = stride;
        stride *= out->axes[i].count;
    }
    return HR_OK;
}

static hr_status open_operand(const hr_op_call *call, const binding *self, int k,
                              const hr_tensor *operand, hr_tensor *out) {
    arrangement order;
    HR_TRY(arrange(self, k, &operand->shape, &order));
    HR_SCOPED(hr_tensor) wide = {0};
    HR_TRY(hr_tensor_cast(call, operand, hr_product_dtype(call->inputs[0]->dtype), &wide));
    HR_TRY(hr_op_scratch(call, wide.dtype, &order.shape, out));
    hr_copy_strided(hr_tensor_mutable(out), hr_tensor_data(&wide), hr_dtype_size(wide.dtype),
                    order.axes, order.rank);
    return HR_OK;
}

static hr_status output_product(hr_op_call *call, const binding *self, const hr_tensor *left,
                                const hr_tensor *right, const hr_shape *shape) {
    HR_TRY(hr_op_output_zeros(call, call->inputs[0]->dtype, shape));
    hr_tensor *output = &call->outputs[0];
    arrangement order;
    HR_TRY(arrange(self, RESULT, shape, &order));
    HR_SCOPED(hr_tensor) wide = {0};
    HR_SCOPED(hr_tensor) product = {0};
    HR_TRY(hr_op_scratch(call, left->dtype, &order.shape, &wide));
    HR_TRY(hr_multiply_batches(call, left, right, &wide));
    HR_TRY(hr_tensor_cast(call, &wide, output->dtype, &product));
    for (hr_copy_axis *axis = order.axes; axis < order.axes + order.rank; axis++)
        *axis = (hr_copy_axis){axis->count, .to = axis->from, .from = axis->to};
    hr_copy_strided(hr_tensor_mutable(output), hr_tensor_data(&product),
                    hr_dtype_size(output->dtype), order.axes, order.rank);
    return HR_OK;
}

static hr_status run_einsum(hr_op_call *call) {
    const equation *given = call->state;
    /* A lone operand is multiplied by a scalar 1. */
    hr_tensor one = hr_tensor_of_int64(1);
    const hr_tensor *operands[] = {call->inputs[0], call->input_count > 1 ? call->inputs[1] : &one};
    binding self = {0};
    for (int k = LEFT; k <= RIGHT; k++) {
        HR_TRY(hr_expect_among(operands[k], "an operand", HR_NUMBERS));
        HR_TRY(bind_operand(&self, k, &given->terms[k], &operands[k]->shape));
    }
    hr_shape shape;
    HR_TRY(bind_result(&self, &given->terms[RESULT], &shape));
    HR_SCOPED(hr_tensor) left = {0};
    HR_SCOPED(hr_tensor) right = {0};
    HR_TRY(open_operand(call, &self, LEFT, operands[LEFT], &left));
    HR_TRY(open_operand(call, &self, RIGHT, operands[RIGHT], &right));
    return output_product(call, &self, &left, &right, &shape);
}

const hr_op_def hr_linear_einsum_ops[] = {
    {.name = "Einsum",
     .inputs = 1,
     .flags = HR_OP_VARIADIC,
     .state_size = sizeof(equation),
     .prepare = prepare_einsum,
     .run = run_einsum},
    {0},
};
