/* tf.sets: the last axis of a dense or a sparse tensor holds a set of integers or strings. */
#include "common/base/macros.h"
#include "device/cpu/kernels/math/numeric.h"
#include "device/cpu/kernels/sparse/sparse.h"

/* The members of all the sets of one input, sorted by their set and their value. */
typedef struct {
    const hr_tensor *values;
    hr_shape groups; /* the shape without its last axis */
    hr_tensor sets;  /* for each value, the row-major number of its set */
    hr_tensor order;
    int64_t place; /* of the next member in `order` */
} members;

static void members_clear(members *self) {
    hr_tensor_clear(&self->sets);
    hr_tensor_clear(&self->order);
}

static int compare_members(const members *a, int64_t i, const members *b, int64_t j) {
    int64_t left = hr_index_at(&a->sets, i), right = hr_index_at(&b->sets, j);
    if (left == right && a->values->dtype == HR_STRING) {
        hr_string x = ((const hr_string *)hr_tensor_data(a->values))[i];
        hr_string y = ((const hr_string *)hr_tensor_data(b->values))[j];
        size_t common = HR_MIN(x.size, y.size);
        int sign = common > 0 ? memcmp(x.data, y.data, common) : 0;
        return sign ? sign : (x.size > y.size) - (x.size < y.size);
    }
    if (left == right) {
        left = hr_index_at(a->values, i);
        right = hr_index_at(b->values, j);
    }
    return (left > right) - (left < right);
}

static int compare_own(const void *items, int64_t a, int64_t b) {
    return compare_members(items, a, items, b);
}

/* Which of two sets' values a result keeps. */
enum {
    FIRST_ONLY = 1 << 0,
    BOTH = 1 << 1,
    SECOND_ONLY = 1 << 2,
};

typedef struct {
    unsigned kept;
    bool validate;
} set_state;

static hr_status read_members(const hr_op_call *call, size_t first, bool is_sparse, members *self) {
    hr_sparse sparse = {.values = call->inputs[first], .shape = call->inputs[first]->shape};
    if (is_sparse) {
        HR_TRY(hr_sparse_input(call, first, &sparse));
        bool validate = ((const set_state *)call->state)->validate;
        HR_TRY(validate ? hr_sparse_validate(&sparse) : hr_sparse_check_bounds(&sparse));
    }
    self->values = sparse.values;
    if (self->values->dtype != HR_STRING)
        HR_TRY(hr_expect_integers(self->values, "a set", HR_UNKNOWN_SIZE));
    HR_REQUIRE(sparse.shape.rank >= 2, "sets must have a rank of at least 2, not %d",
               sparse.shape.rank);
    self->groups = sparse.shape;
    int rank = --self->groups.rank;
    HR_TRY(hr_shape_count(&self->groups, &(int64_t){0}));
    HR_TRY(hr_op_scratch(call, HR_INT64, HR_SHAPE(self->values->count), &self->sets));
    int64_t *sets = hr_tensor_mutable(&self->sets);
    for (int64_t i = 0; i < self->values->count; i++) {
        if (is_sparse)
            hr_locate(sparse.indices, i * (rank + 1), self->groups.dims, rank, &sets[i]);
        else
            sets[i] = i / sparse.shape.dims[rank];
    }
    return hr_sort_entries(call->context, self->values->count, compare_own, self, &self->order);
}

static bool is_spent(const members *self) {
    return self->place == self->order.count;
}

static int64_t peek(const members *self) {
    return hr_index_at(&self->order, self->place);
}

/* Returns the next member, and moves past its repeats. */
static int64_t take(members *self) {
    int64_t member = peek(self);
    while (!is_spent(self) && compare_own(self, member, peek(self)) == 0)
        self->place++;
    return member;
}

static hr_status prepare_sets(hr_op_setup *setup) {
    static const struct {
        const char *name;
        unsigned kept;
    } operations[] = {{"a-b", FIRST_ONLY},
                      {"b-a", SECOND_ONLY},
                      {"intersection", BOTH},
                      {"union", FIRST_ONLY | BOTH | SECOND_ONLY}};
    set_state *state = setup->state;
    state->validate = hr_attr_bool(setup->node, "validate_indices", true);
    hr_string name = hr_attr_string(setup->node, "set_operation", "union");
    for (size_t i = 0; i < HR_COUNT_OF(operations); i++)
        if (name.size == strlen(operations[i].name) &&
            strncasecmp(name.data, operations[i].name, name.size) == 0)
            state->kept = operations[i].kept;
    HR_REQUIRE(state->kept, "'%.*s' is no set operation", HR_STRING_ARGS(name));
    return HR_OK;
}

static hr_status run_size(hr_op_call *call) {
    HR_SCOPED(members) sets = {0};
    HR_TRY(read_members(call, 0, true, &sets));
    HR_TRY(hr_op_output_zeros(call, HR_INT32, &sets.groups));
    int32_t *sizes = hr_tensor_mutable(&call->outputs[0]);
    while (!is_spent(&sets))
        sizes[hr_index_at(&sets.sets, take(&sets))]++;
    return HR_OK;
}

/* Returns the size of the largest result. */
static int64_t merge(members *a, members *b, unsigned kept, hr_sparse_writer *out) {
    int64_t largest = 0, size = 0, current = -1;
    while (!is_spent(a) || !is_spent(b)) {
        int sign = is_spent(a) - is_spent(b);
        if (sign == 0)
            sign = compare_members(a, peek(a), b, peek(b));
        if (sign == 0)
            take(b);
        members *from = sign <= 0 ? a : b;
        int64_t member = take(from), set = hr_index_at(&from->sets, member);
        unsigned found = sign < 0 ? FIRST_ONLY : SECOND_ONLY;
        if (!(kept & (sign == 0 ? BOTH : found)))
            continue;
        size = set == current ? size + 1 : 1;
        current = set;
        largest = HR_MAX(largest, size);
        int64_t *index = hr_sparse_append(out, NULL, hr_element_at(from->values, member));
        index[a->groups.rank] = size - 1;
        for (int axis = a->groups.rank - 1; axis >= 0; set /= a->groups.dims[axis--])
            index[axis] = set % a->groups.dims[axis];
    }
    return largest;
}

static hr_status run_operation(hr_op_call *call) {
    bool both_sparse = call->input_count == 2 * (size_t)HR_SPARSE_PARTS;
    HR_SCOPED(members) a = {0};
    HR_SCOPED(members) b = {0};
    HR_TRY(read_members(call, 0, both_sparse, &a));
    HR_TRY(read_members(call, both_sparse ? HR_SPARSE_PARTS : 1, call->input_count > 2, &b));
    HR_TRY(hr_tensor_expect(b.values, "the second set", a.values->dtype, HR_UNKNOWN_SIZE));
    HR_REQUIRE(hr_shape_equal(&a.groups, &b.groups), "there are sets in the shapes %s and %s",
               hr_shape_text(&a.groups).chars, hr_shape_text(&b.groups).chars);
    hr_shape shape = a.groups;
    hr_sparse_writer out;
    HR_TRY(hr_sparse_begin(call, 0, 1, a.values->count + b.values->count, ++shape.rank,
                           a.values->dtype, &out));
    shape.dims[a.groups.rank] = merge(&a, &b, ((const set_state *)call->state)->kept, &out);
    hr_sparse_end(&out);
    HR_TRY(hr_tensor_keep(out.values, a.values));
    HR_TRY(hr_tensor_keep(out.values, b.values));
    return hr_sparse_output_shape(call, HR_SPARSE_SHAPE, &shape);
}

#define ON_SETS .state_size = sizeof(set_state), .prepare = prepare_sets
#define OPERATION                                                                                  \
    ON_SETS, .outputs = "result_indices result_values result_shape", .run = run_operation

const hr_op_def hr_sparse_set_ops[] = {
    {.name = "SetSize", .inputs = 3, ON_SETS, .run = run_size},
    {.name = "DenseToDenseSetOperation", .inputs = 2, OPERATION},
    {.name = "DenseToSparseSetOperation", .inputs = 4, OPERATION},
    {.name = "SparseToSparseSetOperation", .inputs = 6, OPERATION},
    {0},
};
