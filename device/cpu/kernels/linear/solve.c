/* Inverses, solutions, determinants and Cholesky factors, by elimination. The matrices of an input
 * pipeline are small, so all dtypes are computed as complex128. */
#include <complex.h>
#include <math.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/linear/product.h"
#include "device/cpu/kernels/math/broadcast.h"

typedef double complex number;

typedef struct {
    bool adjoint, lower;
} solver_state;

/* A x = b, where `a` is [size, size] and `b` is [size, columns]. Both are overwritten. */
typedef struct {
    number *a, *b;
    int64_t size, columns;
    hr_effort effort;
} equations;

static hr_status prepare_solver(hr_op_setup *setup) {
    *(solver_state *)setup->state = (solver_state){hr_attr_bool(setup->node, "adjoint", false),
                                                   hr_attr_bool(setup->node, "lower", true)};
    return HR_OK;
}

static hr_status expect_matrices(const hr_tensor *tensor, const char *what) {
    HR_TRY(hr_expect_among(tensor, what, HR_INEXACT));
    HR_REQUIRE(tensor->shape.rank >= 2, "%s must have rank 2 or more, but has shape %s", what,
               hr_shape_text(&tensor->shape).chars);
    return HR_OK;
}

/* A copy to work on, of `from` broadcast to `shape`. */
static hr_status widen(const hr_op_call *call, const hr_tensor *from, const hr_shape *shape,
                       hr_tensor *out) {
    HR_SCOPED(hr_tensor) wide = {0};
    HR_TRY(hr_tensor_cast(call, from, HR_COMPLEX128, &wide));
    hr_op_call copy = {.context = call->context, .outputs = out, .output_count = 1};
    return hr_op_output_broadcast(&copy, &wide, shape);
}

/* Widens input 0 to `shape`, and takes the adjoints if the node says so. */
static hr_status open_squares(const hr_op_call *call, const hr_shape *shape, hr_tensor *squares,
                              equations *out) {
    HR_TRY(expect_matrices(call->inputs[0], "the input"));
    int64_t size = shape->dims[shape->rank - 1];
    HR_REQUIRE(shape->dims[shape->rank - 2] == size, "the matrices of shape %s are not square",
               hr_shape_text(&call->inputs[0]->shape).chars);
    HR_TRY(widen(call, call->inputs[0], shape, squares));
    if (((const solver_state *)call->state)->adjoint)
        HR_TRY(hr_transpose_matrices(call, true, squares));
    *out = (equations){hr_tensor_mutable(squares), .size = size, .effort.context = call->context};
    return HR_OK;
}

static void subtract_multiple(number *restrict row, const number *restrict other, number factor,
                              int64_t count) {
    for (int64_t i = 0; i < count; i++)
        row[i] -= factor * other[i];
}

static void swap_rows(number *matrix, int64_t i, int64_t j, int64_t length) {
    for (int64_t k = 0; k < length; k++) {
        number first = matrix[i * length + k];
        matrix[i * length + k] = matrix[j * length + k];
        matrix[j * length + k] = first;
    }
}

static double magnitude(number value) {
    return fabs(creal(value)) + fabs(cimag(value));
}

/* Makes the upper triangle of `a` that of an equivalent system. Each exchange of rows negates
 * *sign. */
static hr_status eliminate(equations *self, number *sign) {
    number *a = self->a;
    int64_t size = self->size, columns = self->columns;
    for (int64_t k = 0; k < size; k++) {
        int64_t pivot = k;
        for (int64_t i = k + 1; i < size; i++)
            if (magnitude(a[i * size + k]) > magnitude(a[pivot * size + k]))
                pivot = i;
        if (pivot != k) {
            swap_rows(a, k, pivot, size);
            swap_rows(self->b, k, pivot, columns);
            *sign = -*sign;
        }
        for (int64_t i = k + 1; i < size && a[k * size + k] != 0; i++) {
            number factor = a[i * size + k] / a[k * size + k];
            subtract_multiple(a + i * size + k, a + k * size + k, factor, size - k);
            if (columns > 0)
                subtract_multiple(self->b + i * columns, self->b + k * columns, factor, columns);
        }
        HR_TRY(hr_effort_add(&self->effort, (size - k) * (size - k + columns)));
    }
    return HR_OK;
}

/* Replaces `b` with the solution for one triangle of `a`. */
static hr_status substitute(equations *self, bool lower) {
    int64_t size = self->size, columns = self->columns;
    for (int64_t done = 0; done < size; done++) {
        int64_t i = lower ? done : size - 1 - done, first = lower ? 0 : i + 1;
        const number *factors = self->a + i * size;
        number *row = self->b + i * columns;
        for (int64_t k = first; k < first + done; k++)
            subtract_multiple(row, self->b + k * columns, factors[k], columns);
        for (int64_t column = 0; column < columns; column++)
            row[column] /= factors[i];
        HR_TRY(hr_effort_add(&self->effort, done * columns));
    }
    return HR_OK;
}

/* Solves for each matrix of `sides`, and makes the solutions output 0. */
static hr_status output_solutions(hr_op_call *call, equations *self, bool triangular,
                                  hr_tensor *sides) {
    const solver_state *state = call->state;
    int64_t size = self->size;
    self->columns = sides->shape.dims[sides->shape.rank - 1];
    for (int64_t first = 0; first < sides->count; first += size * self->columns) {
        self->b = (number *)hr_tensor_mutable(sides) + first;
        if (!triangular)
            HR_TRY(eliminate(self, &(number){1}));
        for (int64_t i = 0; i < size && !triangular; i++)
            HR_REQUIRE(self->a[i * size + i] != 0, "the matrix is not invertible");
        HR_TRY(substitute(self, triangular && state->lower != state->adjoint));
        self->a += size * size;
    }
    return hr_tensor_cast(call, sides, call->inputs[0]->dtype, &call->outputs[0]);
}

static hr_status run_inverse(hr_op_call *call) {
    HR_SCOPED(hr_tensor) squares = {0};
    HR_SCOPED(hr_tensor) identities = {0};
    equations self;
    HR_TRY(open_squares(call, &call->inputs[0]->shape, &squares, &self));
    HR_TRY(hr_op_scratch(call, HR_COMPLEX128, &squares.shape, &identities));
    number *entries = hr_tensor_mutable(&identities);
    hr_fill(entries, NULL, sizeof *entries, identities.count);
    for (int64_t row = 0; row * self.size < identities.count; row++)
        entries[row * self.size + row % self.size] = 1;
    return output_solutions(call, &self, false, &identities);
}

/* The batches of triangular systems broadcast, and those of others are equal. */
static hr_status run_solve(hr_op_call *call) {
    bool triangular = *(const bool *)call->op->data;
    const hr_tensor *matrix = call->inputs[0], *rhs = call->inputs[1];
    HR_TRY(expect_matrices(matrix, "matrix"));
    HR_TRY(expect_matrices(rhs, "rhs"));
    hr_shape left = matrix->shape, right = rhs->shape;
    const int64_t *left_dims = matrix->shape.dims + (left.rank -= 2);
    const int64_t *right_dims = rhs->shape.dims + (right.rank -= 2);
    bool fit = triangular ? hr_broadcast_shape(&left, &right) : hr_shape_equal(&left, &right);
    HR_REQUIRE(fit && left_dims[0] == right_dims[0], "matrix of shape %s does not fit rhs of %s",
               hr_shape_text(&matrix->shape).chars, hr_shape_text(&rhs->shape).chars);
    HR_TRY(hr_shape_append(&left, left_dims[0]));
    right = left;
    HR_TRY(hr_shape_append(&left, left_dims[1]));
    HR_TRY(hr_shape_append(&right, right_dims[1]));
    HR_SCOPED(hr_tensor) squares = {0};
    HR_SCOPED(hr_tensor) sides = {0};
    equations self;
    HR_TRY(open_squares(call, &left, &squares, &self));
    HR_TRY(widen(call, rhs, &right, &sides));
    return output_solutions(call, &self, triangular, &sides);
}

/* With a logarithm, *value is only the determinant's sign. */
static hr_status find_determinant(equations *self, number *value, number *logarithm) {
    double sum = 0;
    *value = 1;
    HR_TRY(eliminate(self, value));
    for (int64_t i = 0; i < self->size; i++) {
        number pivot = self->a[i * self->size + i];
        if (logarithm)
            sum += log(cabs(pivot));
        *value *= logarithm && pivot != 0 ? pivot / cabs(pivot) : pivot;
    }
    if (logarithm)
        *logarithm = sum;
    return HR_OK;
}

static hr_status run_determinant(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    HR_SCOPED(hr_tensor) squares = {0};
    HR_SCOPED(hr_tensor) values = {0};
    HR_SCOPED(hr_tensor) logarithms = {0};
    equations self;
    HR_TRY(open_squares(call, &input->shape, &squares, &self));
    hr_shape shape = input->shape;
    shape.rank -= 2;
    HR_TRY(hr_op_scratch(call, HR_COMPLEX128, &shape, &values));
    HR_TRY(hr_op_scratch(call, HR_COMPLEX128, &shape, &logarithms));
    number *value = hr_tensor_mutable(&values), *logarithm = hr_tensor_mutable(&logarithms);
    bool split = call->output_count == 2;
    for (int64_t i = 0; i < values.count; i++, self.a += self.size * self.size)
        HR_TRY(find_determinant(&self, value + i, split ? logarithm + i : NULL));
    HR_TRY(hr_tensor_cast(call, &values, input->dtype, &call->outputs[0]));
    return split ? hr_tensor_cast(call, &logarithms, input->dtype, &call->outputs[1]) : HR_OK;
}

/* Reads the lower triangle. A matrix that is not positive definite gives a triangle of NaNs. */
static hr_status factorise(equations *self) {
    number *a = self->a;
    int64_t size = self->size;
    bool definite = true;
    for (int64_t i = 0; i < size; i++) {
        for (int64_t j = 0; j <= i; j++) {
            number rest = a[i * size + j];
            for (int64_t k = 0; k < j; k++)
                rest -= a[i * size + k] * conj(a[j * size + k]);
            definite &= j < i || !(creal(rest) <= 0);
            a[i * size + j] = j < i ? rest / creal(a[j * size + j]) : sqrt(creal(rest));
        }
        hr_fill(a + i * size + i + 1, NULL, sizeof *a, size - i - 1);
        HR_TRY(hr_effort_add(&self->effort, i * i));
    }
    for (int64_t i = 0; i < size && !definite; i++)
        hr_fill(a + i * size, &(number){NAN}, sizeof *a, i + 1);
    return HR_OK;
}

static hr_status run_cholesky(hr_op_call *call) {
    HR_SCOPED(hr_tensor) squares = {0};
    equations self;
    HR_TRY(open_squares(call, &call->inputs[0]->shape, &squares, &self));
    for (const number *end = self.a + squares.count; self.a < end; self.a += self.size * self.size)
        HR_TRY(factorise(&self));
    return hr_tensor_cast(call, &squares, call->inputs[0]->dtype, &call->outputs[0]);
}

#define SOLVER(op_name, input_count, kernel)                                                       \
    .name = (op_name), .inputs = (input_count), .state_size = sizeof(solver_state),                \
    .prepare = prepare_solver, .run = (kernel)

const hr_op_def hr_linear_solve_ops[] = {
    {SOLVER("Cholesky", 1, run_cholesky)},
    {SOLVER("LogMatrixDeterminant", 1, run_determinant), .outputs = "sign log_abs_determinant"},
    {SOLVER("MatrixDeterminant", 1, run_determinant)},
    {SOLVER("MatrixInverse", 1, run_inverse)},
    {SOLVER("MatrixSolve", 2, run_solve), .data = &(const bool){false}},
    {SOLVER("MatrixTriangularSolve", 2, run_solve), .data = &(const bool){true}},
    {0},
};
