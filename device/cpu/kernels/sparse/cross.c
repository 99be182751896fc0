/* Feature crosses: in each row, every way to take one value from each of several columns, as a
 * joined string or as a hash. */
#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/checked.h"
#include "common/base/macros.h"
#include "common/hash/farmhash.h"
#include "common/hash/siphash.h"
#include "device/cpu/kernels/math/numeric.h"
#include "device/cpu/kernels/ragged/splits.h"
#include "device/cpu/kernels/sparse/sparse.h"

#define INT64_CHARS 21

typedef struct {
    char kind;                  /* as in RaggedCross's input_order: 'R', 'S' or 'D' */
    size_t values, rows, shape; /* its inputs; `rows` are row splits or sparse indices */
} column_def;

typedef struct {
    size_t column_count;
    column_def *columns;
    bool hashed;
    int64_t buckets;
    uint64_t key;
    hr_dtype splits_dtype; /* of a ragged result */
} cross_state;

static void release_cross(void *state) {
    free(((cross_state *)state)->columns);
}

/* The inputs are lists: ragged values and splits, sparse indices, values and shapes, and dense
 * tensors. The columns come in that order, unless `order` gives another. */
static hr_status prepare_cross(hr_op_setup *setup) {
    cross_state *self = setup->state;
    const hr_node *node = setup->node;
    hr_string order = hr_attr_string(node, "input_order", "");
    size_t ragged = hr_attr_list(node, "ragged_values_types")->n_type;
    size_t sparse =
        hr_attr_list(node, order.size > 0 ? "sparse_values_types" : "sparse_types")->n_type;
    size_t dense = hr_attr_list(node, "dense_types")->n_type;
    size_t first_sparse = 2 * ragged, first_dense = first_sparse + 3 * sparse;
    self->column_count = ragged + sparse + dense;
    HR_REQUIRE(self->column_count > 0 &&
                   setup->input_count == first_dense + dense + setup->op->inputs &&
                   (order.size == 0 || order.size == self->column_count),
               "the attributes do not describe the %zu inputs", setup->input_count);
    HR_TRY(HR_NEW_ARRAY(self->columns, self->column_count));
    for (size_t i = 0, r = 0, s = 0, d = 0; i < self->column_count; i++) {
        char kind = (char)(order.size > 0 ? order.data[i] : (s < sparse ? 'S' : 'D'));
        if (kind == 'R' && r < ragged) {
            self->columns[i] = (column_def){kind, r, .rows = ragged + r};
            r++;
        } else if (kind == 'S' && s < sparse) {
            size_t at = first_sparse + s++;
            self->columns[i] = (column_def){kind, at + sparse, at, at + 2 * sparse};
        } else {
            HR_REQUIRE(kind == 'D' && d < dense, "input_order does not describe the inputs");
            self->columns[i] = (column_def){kind, .values = first_dense + d++};
        }
    }
    self->hashed = hr_attr_bool(node, "hashed_output", false);
    self->buckets = hr_attr_int(node, "num_buckets", 0);
    self->key = (uint64_t)hr_attr_int(node, "hash_key", 0);
    return hr_attr_index_dtype(node, "out_row_splits_type", HR_INT64, &self->splits_dtype);
}

typedef struct {
    const column_def *def;
    const hr_tensor *values, *rows;
    int64_t begin, end; /* the current row's values */
    int64_t at;         /* the one in the current cross */
    hr_tensor terms;    /* for each value, a hash or a string */
} column;

/* How a run turns values into a cross. */
typedef struct {
    bool hashed;
    hr_string separator;
    const uint64_t *key; /* that every hash begins with, or NULL */
    int64_t buckets;     /* 0 for as many as there can be */
    bool hashes_sparse_integers;
    const uint64_t *salt; /* for SipHash in place of FarmHash, or NULL */
} recipe;

typedef struct {
    column *columns;
    size_t count;
    int64_t rows;
} table;

static void table_clear(table *self) {
    for (size_t i = 0; i < self->count; i++)
        hr_tensor_clear(&self->columns[i].terms);
    free(self->columns);
}

static hr_status count_rows(const hr_op_call *call, const column *self, int64_t *rows) {
    if (self->def->kind == 'S') {
        hr_sparse sparse;
        HR_TRY(hr_sparse_of(self->rows, self->values, call->inputs[self->def->shape], &sparse));
        HR_REQUIRE(sparse.shape.rank == 2, "a sparse input must have rank 2, not %d",
                   sparse.shape.rank);
        *rows = sparse.shape.dims[0];
    } else if (self->def->kind == 'R') {
        int64_t count;
        HR_TRY(hr_splits_check(self->rows, &count));
        HR_TRY(hr_tensor_expect(self->values, "ragged values", self->values->dtype, 1));
        HR_REQUIRE(count == self->values->count, "row splits end at %jd, but there are %jd values",
                   count, self->values->count);
        *rows = self->rows->count - 1;
    } else {
        HR_TRY(hr_tensor_expect(self->values, "a dense input", self->values->dtype, 2));
        *rows = self->values->shape.dims[0];
    }
    return HR_OK;
}

static uint64_t hash_value(const recipe *how, const column *self, int64_t at) {
    const char *value = hr_element_at(self->values, at);
    /* Of an integer, TensorFlow hashes four bytes, if any. */
    hr_string bytes = {value, sizeof(int32_t)};
    if (self->values->dtype == HR_STRING)
        bytes = ((const hr_string *)hr_tensor_data(self->values))[at];
    else if (!how->salt && !(how->hashes_sparse_integers && self->def->kind == 'S'))
        return (uint64_t)hr_index_at(self->values, at);
    return how->salt ? hr_siphash(how->salt, bytes) : hr_fingerprint64(bytes);
}

static hr_status make_terms(const hr_op_call *call, const recipe *how, column *self) {
    const hr_tensor *values = self->values;
    if (values->dtype != HR_STRING && values->dtype != HR_INT64)
        return hr_unsupported_dtype("a feature", values->dtype);
    if (!how->hashed && values->dtype == HR_STRING) {
        self->terms = hr_tensor_share(values);
        return HR_OK;
    }
    HR_TRY(hr_op_scratch(call, how->hashed ? HR_UINT64 : HR_STRING, &values->shape, &self->terms));
    for (int64_t at = 0; how->hashed && at < values->count; at++)
        ((uint64_t *)hr_tensor_mutable(&self->terms))[at] = hash_value(how, self, at);
    for (int64_t at = 0; !how->hashed && at < values->count; at++) {
        char digits[INT64_CHARS];
        int size = snprintf(digits, sizeof digits, "%jd", hr_index_at(values, at));
        HR_TRY(hr_tensor_set_string(&self->terms, at, (hr_string){digits, (size_t)size}));
    }
    return HR_OK;
}

static hr_status read_table(const hr_op_call *call, const recipe *how, table *self) {
    const cross_state *state = call->state;
    HR_TRY(HR_NEW_ARRAY(self->columns, state->column_count));
    for (; self->count < state->column_count; self->count++) {
        const column_def *def = &state->columns[self->count];
        column *next = &self->columns[self->count];
        *next = (column){def, call->inputs[def->values], .rows = call->inputs[def->rows]};
        int64_t rows = 0;
        HR_TRY(count_rows(call, next, &rows));
        HR_REQUIRE(self->count == 0 || rows == self->rows,
                   "the inputs have batch sizes of %jd and %jd", self->rows, rows);
        self->rows = rows;
    }
    for (size_t i = 0; i < self->count; i++)
        HR_TRY(make_terms(call, how, &self->columns[i]));
    return HR_OK;
}

/* Rows are entered in turn, from 0. Gives how many crosses this one has. */
static hr_status enter_row(table *self, int64_t row, int64_t *crosses) {
    *crosses = 1;
    for (column *each = self->columns; each < self->columns + self->count; each++) {
        each->at = each->begin = each->end = row > 0 ? each->end : 0;
        if (each->def->kind == 'D')
            each->end += each->values->shape.dims[1];
        else if (each->def->kind == 'R')
            each->end = hr_index_at(each->rows, row + 1);
        else
            while (each->end < each->values->count && hr_index_at(each->rows, 2 * each->end) == row)
                each->end++;
        HR_TRY(hr_checked_mul(*crosses, each->end - each->begin, crosses));
    }
    return HR_OK;
}

/* The last column changes fastest. */
static void next_cross(table *self) {
    for (size_t i = self->count; i-- > 0 && ++self->columns[i].at == self->columns[i].end;)
        self->columns[i].at = self->columns[i].begin;
}

/* TensorFlow's FingerprintCat64. */
static uint64_t chain(uint64_t first, uint64_t second) {
    const uint64_t factor = 0xc6a4a7935bd1e995;
    uint64_t mixed = (first ^ factor ^ hr_farm_fold(second * factor) * factor) * factor;
    return hr_farm_fold(hr_farm_fold(mixed) * factor);
}

static int64_t hash_cross(const table *self, const recipe *how) {
    uint64_t hash = how->key ? *how->key : 0;
    for (size_t i = 0; i < self->count; i++) {
        uint64_t term =
            ((const uint64_t *)hr_tensor_data(&self->columns[i].terms))[self->columns[i].at];
        hash = i > 0 || how->key ? chain(hash, term) : term;
    }
    return (int64_t)(hash % (uint64_t)(how->buckets > 0 ? how->buckets : INT64_MAX));
}

static hr_string term_of(const column *self) {
    return ((const hr_string *)hr_tensor_data(&self->terms))[self->at];
}

static hr_status join_cross(const table *self, hr_string separator, hr_tensor *out, int64_t place) {
    size_t size = (self->count - 1) * separator.size;
    for (size_t i = 0; i < self->count; i++)
        size += term_of(&self->columns[i]).size;
    char *to;
    HR_TRY(hr_tensor_new_string(out, place, size, &to));
    for (size_t i = 0; i < self->count; i++) {
        hr_string term = term_of(&self->columns[i]);
        to = hr_copy_bytes(to, separator.data, i > 0 ? separator.size : 0);
        to = hr_copy_bytes(to, term.data, term.size);
    }
    return HR_OK;
}

/* Makes the crosses, and their row splits as int64. */
static hr_status cross(const hr_op_call *call, const recipe *how, hr_tensor *values,
                       hr_tensor *splits) {
    HR_SCOPED(table) self = {0};
    HR_TRY(read_table(call, how, &self));
    int64_t split_count, crosses;
    HR_TRY(hr_checked_add(self.rows, 1, &split_count));
    HR_TRY(hr_op_scratch(call, HR_INT64, HR_SHAPE(split_count), splits));
    int64_t *split = hr_tensor_mutable(splits);
    split[0] = 0;
    for (int64_t row = 0; row < self.rows; row++) {
        HR_TRY(enter_row(&self, row, &crosses));
        HR_TRY(hr_checked_add(split[row], crosses, &split[row + 1]));
    }
    HR_TRY(hr_op_scratch(call, how->hashed ? HR_INT64 : HR_STRING, HR_SHAPE(split[self.rows]),
                         values));
    for (int64_t row = 0; row < self.rows; row++) {
        HR_TRY(enter_row(&self, row, &crosses));
        for (int64_t place = split[row]; place < split[row + 1]; place++, next_cross(&self)) {
            if (how->hashed)
                hr_set_index(values, place, hash_cross(&self, how));
            else
                HR_TRY(join_cross(&self, how->separator, values, place));
        }
    }
    return HR_OK;
}

static hr_status output_sparse(hr_op_call *call, const recipe *how) {
    HR_SCOPED(hr_tensor) splits = {0};
    HR_TRY(cross(call, how, &call->outputs[HR_SPARSE_VALUES], &splits));
    const int64_t *split = hr_tensor_data(&splits);
    int64_t rows = splits.count - 1, widest = 0;
    HR_TRY(hr_op_allocate(call, HR_SPARSE_INDICES, HR_INT64, HR_SHAPE(split[rows], 2)));
    int64_t *index = hr_tensor_mutable(&call->outputs[HR_SPARSE_INDICES]);
    for (int64_t row = 0; row < rows; row++) {
        int64_t width = split[row + 1] - split[row];
        for (int64_t place = 0; place < width; place++) {
            *index++ = row;
            *index++ = place;
        }
        widest = HR_MAX(widest, width);
    }
    return hr_sparse_output_shape(call, HR_SPARSE_SHAPE, HR_SHAPE(rows, widest));
}

static recipe recipe_of(const cross_state *state) {
    return (recipe){state->hashed, hr_string_of("_X_"), &state->key, .buckets = state->buckets};
}

static hr_status run_sparse(hr_op_call *call) {
    recipe how = recipe_of(call->state);
    return output_sparse(call, &how);
}

static hr_status run_joined(hr_op_call *call) {
    recipe how = {0};
    HR_TRY(hr_tensor_get_string(call->inputs[call->input_count - 1], "sep", &how.separator));
    return output_sparse(call, &how);
}

static hr_status run_hashed(hr_op_call *call) {
    const hr_tensor *const *settings = call->inputs + call->input_count - 3;
    recipe how = {.hashed = true, .hashes_sparse_integers = true};
    bool strong;
    HR_TRY(hr_tensor_get_int(settings[0], "num_buckets", &how.buckets));
    HR_TRY(hr_tensor_get_bool(settings[1], "strong_hash", &strong));
    HR_REQUIRE(settings[2]->dtype == HR_INT64 && settings[2]->count == 2, "salt must be two int64");
    how.salt = strong ? hr_tensor_data(settings[2]) : NULL;
    return output_sparse(call, &how);
}

static hr_status run_ragged(hr_op_call *call) {
    const cross_state *state = call->state;
    recipe how = recipe_of(state);
    HR_SCOPED(hr_tensor) splits = {0};
    HR_TRY(cross(call, &how, &call->outputs[0], &splits));
    HR_TRY(hr_check_index_fits(state->splits_dtype, call->outputs[0].count));
    return hr_tensor_cast(call, &splits, state->splits_dtype, &call->outputs[1]);
}

/* `settings` is how many inputs follow the columns. */
#define CROSS(op, settings, output_names, kernel)                                                  \
    {                                                                                              \
        .name = (op), .inputs = (settings), .outputs = (output_names), .flags = HR_OP_VARIADIC,    \
        .state_size = sizeof(cross_state), .prepare = prepare_cross, .run = (kernel),              \
        .release = release_cross,                                                                  \
    }

static const char sparse_outputs[] = "output_indices output_values output_shape";

const hr_op_def hr_sparse_cross_ops[] = {
    CROSS("SparseCross", 0, sparse_outputs, run_sparse),
    CROSS("SparseCrossV2", 1, sparse_outputs, run_joined),
    CROSS("SparseCrossHashed", 3, sparse_outputs, run_hashed),
    CROSS("RaggedCross", 0, "output_values output_row_splits", run_ragged),
    {0},
};
