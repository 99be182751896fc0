/* Python's subscripts: x[1, 2:8:3, ..., None]. */
#include "common/base/macros.h"
#include "device/cpu/kernels/array/elements.h"

/* A mask has a bit for each term. */
enum {
    MAX_TERMS = 32
};

typedef enum {
    TERM_RANGE,
    TERM_INDEX,
    TERM_NEW_AXIS,
    TERM_ELLIPSIS,
} term_kind;

/* Bounds that were left out are replaced by ones that clamp to the same. */
typedef struct {
    term_kind kind;
    int64_t begin, end, stride;
} term;

/* The terms include one ellipsis, which is the last unless the graph has put it elsewhere. */
typedef struct {
    int term_count;
    int named_axes;  /* how many of the input's axes the ranges and indices take */
    bool takes_rows; /* it is x[i] or x[i:j] */
    term terms[MAX_TERMS + 1];
} subscript;

typedef struct {
    uint32_t begin, end, ellipsis, new_axis, shrink_axis;
} term_masks;

typedef struct {
    term_masks masks;
    bool is_constant;
    subscript constant;
} slice_state;

static hr_status parse_term(const term_masks *masks, const hr_tensor *const *bounds, int i,
                            term *out) {
    *out = (term){TERM_RANGE, hr_tensor_int_at(bounds[0], i), hr_tensor_int_at(bounds[1], i),
                  hr_tensor_int_at(bounds[2], i)};
    if (masks->ellipsis >> i & 1) {
        out->kind = TERM_ELLIPSIS;
    } else if (masks->new_axis >> i & 1) {
        out->kind = TERM_NEW_AXIS;
    } else if (masks->shrink_axis >> i & 1) {
        HR_REQUIRE(out->stride > 0, "strides[%d] belongs to an index, so it must be positive", i);
        out->kind = TERM_INDEX;
    } else {
        HR_REQUIRE(out->stride != 0, "strides[%d] must be non-zero", i);
        if (masks->begin >> i & 1)
            out->begin = out->stride > 0 ? 0 : INT64_MAX;
        if (masks->end >> i & 1)
            out->end = out->stride > 0 ? INT64_MAX : INT64_MIN;
    }
    return HR_OK;
}

/* `bounds` are the inputs begin, end and strides. */
static hr_status parse_subscript(const term_masks *masks, const hr_tensor *const *bounds,
                                 subscript *out) {
    int64_t count = bounds[2]->count;
    HR_TRY(hr_expect_integer_list(bounds[0], "begin", count));
    HR_TRY(hr_expect_integer_list(bounds[1], "end", count));
    HR_TRY(hr_expect_integer_list(bounds[2], "strides", count));
    HR_REQUIRE(count < MAX_TERMS, "a slice cannot have %jd terms", count);

    out->term_count = (int)count;
    out->named_axes = 0;
    for (int i = 0; i < count; i++) {
        HR_TRY(parse_term(masks, bounds, i, &out->terms[i]));
        out->named_axes += out->terms[i].kind == TERM_RANGE || out->terms[i].kind == TERM_INDEX;
    }
    if ((masks->ellipsis & ((1U << count) - 1)) == 0)
        out->terms[out->term_count++] = (term){.kind = TERM_ELLIPSIS};
    out->takes_rows = count == 1 && out->named_axes == 1 && out->terms[0].stride == 1;
    return HR_OK;
}

static inline int64_t clamp_bound(int64_t bound, int64_t size, int64_t lowest) {
    int64_t position = bound < 0 ? bound + size : bound;
    return HR_CLAMP(position, lowest, size + lowest);
}

/* Which positions a range or an index takes from an axis of `size`. */
static inline hr_status resolve_term(const term *slice, int axis, int64_t size, int64_t *first,
                                     int64_t *count) {
    if (slice->kind == TERM_INDEX) {
        *first = slice->begin < 0 ? slice->begin + size : slice->begin;
        *count = 1;
        HR_REQUIRE(*first >= 0 && *first < size, "slice index %jd of dimension %d out of bounds",
                   slice->begin, axis);
        return HR_OK;
    }
    int64_t direction = slice->stride > 0 ? 1 : -1, lowest = HR_MIN(direction, 0);
    *first = clamp_bound(slice->begin, size, lowest);
    int64_t span = clamp_bound(slice->end, size, lowest) - *first;
    if (span * direction <= 0)
        *count = 0;
    else
        *count = slice->stride == 1 ? span : (span - direction) / slice->stride + 1;
    return HR_OK;
}

static hr_status take_rows(const hr_tensor *input, const term *rows, hr_tensor *out) {
    int64_t first, count;
    HR_TRY(resolve_term(rows, 0, input->shape.dims[0], &first, &count));
    hr_tensor_rows(input, first, count, out);
    if (rows->kind == TERM_INDEX)
        hr_shape_remove(&out->shape, 0);
    return HR_OK;
}

/* Inlined, its large frame would be paid for by the short path too. */
__attribute__((noinline)) static hr_status take_any(hr_op_call *call, const subscript *slice) {
    const hr_tensor *input = call->inputs[0];
    hr_walk walk;
    hr_walk_init(&walk, &input->shape);
    hr_shape shape = {0};
    int axis = 0;
    for (const term *next = slice->terms; next < slice->terms + slice->term_count; next++) {
        if (next->kind == TERM_NEW_AXIS) {
            HR_TRY(hr_shape_append(&shape, 1));
        } else if (next->kind == TERM_ELLIPSIS) {
            int skipped = input->shape.rank - slice->named_axes;
            HR_TRY(hr_shape_extend(&shape, &input->shape, axis, axis + skipped));
            axis += skipped;
        } else {
            hr_copy_axis *step = &walk.axes[axis];
            int64_t first;
            HR_TRY(resolve_term(next, axis++, step->count, &first, &step->count));
            walk.first += first * step->from;
            /* A stride that is never taken may be large enough to overflow. */
            step->from *= step->count > 1 ? next->stride : 1;
            if (next->kind == TERM_RANGE)
                HR_TRY(hr_shape_append(&shape, step->count));
        }
    }
    return hr_op_output_walk(call, 0, input, &walk, &shape);
}

static hr_status take(hr_op_call *call, const subscript *slice) {
    const hr_tensor *input = call->inputs[0];
    HR_REQUIRE(slice->named_axes <= input->shape.rank,
               "Index out of range: a tensor of shape %s cannot be sliced along %d axes",
               hr_shape_text(&input->shape).chars, slice->named_axes);
    if (slice->takes_rows)
        return take_rows(input, &slice->terms[0], &call->outputs[0]);
    return take_any(call, slice);
}

static hr_status prepare_strided_slice(hr_op_setup *setup) {
    slice_state *state = setup->state;
    state->masks = (term_masks){
        .begin = (uint32_t)hr_attr_int(setup->node, "begin_mask", 0),
        .end = (uint32_t)hr_attr_int(setup->node, "end_mask", 0),
        .ellipsis = (uint32_t)hr_attr_int(setup->node, "ellipsis_mask", 0),
        .new_axis = (uint32_t)hr_attr_int(setup->node, "new_axis_mask", 0),
        .shrink_axis = (uint32_t)hr_attr_int(setup->node, "shrink_axis_mask", 0),
    };
    HR_REQUIRE(__builtin_popcount(state->masks.ellipsis) <= 1, "a slice has several ellipses");
    const hr_tensor *const *bounds = setup->constants + 1;
    state->is_constant = bounds[0] && bounds[1] && bounds[2];
    return state->is_constant ? parse_subscript(&state->masks, bounds, &state->constant) : HR_OK;
}

static hr_status run_strided_slice(hr_op_call *call) {
    const slice_state *state = call->state;
    if (state->is_constant)
        return take(call, &state->constant);
    subscript slice;
    HR_TRY(parse_subscript(&state->masks, call->inputs + 1, &slice));
    return take(call, &slice);
}

const hr_op_def hr_array_strided_slice_ops[] = {
    {.name = "StridedSlice",
     .inputs = 4,
     .state_size = sizeof(slice_state),
     .prepare = prepare_strided_slice,
     .run = run_strided_slice},
    {0},
};
