/* Ops on the diagonals of matrices. Diagonal d holds the elements whose column is their row + d. */
#include "common/base/macros.h"
#include "device/cpu/kernels/math/numeric.h"

/* Several diagonals are packed as rows of one length, the highest first. The shorter ones lie at
 * the left or the right of their rows. */
typedef struct {
    bool upper_at_left, lower_at_left;
} alignment;

typedef struct {
    int64_t low, high; /* both included */
    int64_t rows, columns;
} band;

static hr_status prepare_alignment(hr_op_setup *setup) {
    bool has_choice = strstr(setup->op->name, "V3");
    hr_string align = hr_attr_string(setup->node, "align", has_choice ? "RIGHT_LEFT" : "LEFT_LEFT");
    bool both = hr_string_is(align, "LEFT_LEFT");
    alignment *state = setup->state;
    *state = (alignment){both || hr_string_is(align, "LEFT_RIGHT"),
                         both || hr_string_is(align, "RIGHT_LEFT")};
    HR_REQUIRE(state->upper_at_left || state->lower_at_left || hr_string_is(align, "RIGHT_RIGHT"),
               "align cannot be '%.*s'", HR_STRING_ARGS(align));
    return HR_OK;
}

/* The first versions of the ops have no such input, and mean the main diagonal. */
static hr_status read_diagonals(const hr_op_call *call, size_t input, band *out) {
    *out = (band){0};
    if (input >= call->input_count)
        return HR_OK;
    const hr_tensor *k = call->inputs[input];
    HR_TRY(hr_tensor_expect(k, "k", HR_INT32, HR_UNKNOWN_SIZE));
    HR_REQUIRE(k->shape.rank <= 1 && (k->count == 1 || k->count == 2),
               "k must be one or two integers, but has shape %s", hr_shape_text(&k->shape).chars);
    out->low = hr_index_at(k, 0);
    out->high = hr_index_at(k, k->count - 1);
    HR_REQUIRE(out->low <= out->high, "k must not fall, but is [%jd, %jd]", out->low, out->high);
    return HR_OK;
}

static int64_t longest(const band *self, int64_t low, int64_t high) {
    return HR_MIN(self->rows + HR_MIN(high, 0), self->columns - HR_MAX(low, 0));
}

/* Sets the band's size to that of the matrices, and gives the shape of its packed diagonals. */
static hr_status fit_band(const hr_shape *matrices, band *self, hr_shape *packed) {
    HR_REQUIRE(matrices->rank >= 2, "the shape %s has no matrices", hr_shape_text(matrices).chars);
    self->rows = matrices->dims[matrices->rank - 2];
    self->columns = matrices->dims[matrices->rank - 1];
    *packed = *matrices;
    packed->rank -= 2;
    if (self->low < self->high)
        packed->dims[packed->rank++] = self->high - self->low + 1;
    packed->dims[packed->rank++] = longest(self, self->low, self->high);
    return HR_OK;
}

static hr_status expect_inside(const band *self) {
    HR_REQUIRE((self->low == 0 || longest(self, self->low, self->low) > 0) &&
                   (self->high == 0 || longest(self, self->high, self->high) > 0),
               "a %jd x %jd matrix does not have the diagonals %jd to %jd", self->rows,
               self->columns, self->low, self->high);
    return HR_OK;
}

/* Copies a band from packed diagonals into the matrices of output 0, or the other way. */
static hr_status copy_band(hr_op_call *call, const band *self, const hr_tensor *from, bool packs) {
    const alignment *align = call->state;
    hr_tensor *to = &call->outputs[0];
    if (from->count == 0 || to->count == 0)
        return HR_OK;
    int64_t width = longest(self, self->low, self->high), area = self->rows * self->columns;
    int64_t matrices = (packs ? from : to)->count / area;
    int64_t packed_area = (self->high - self->low + 1) * width;
    for (int64_t d = HR_MAX(self->low, 1 - self->rows); d <= self->high && d < self->columns; d++) {
        int64_t length = longest(self, d, d);
        bool at_left = (d >= 0 && align->upper_at_left) || (d <= 0 && align->lower_at_left);
        int64_t packed = (self->high - d) * width + (at_left ? 0 : width - length);
        int64_t spread = d >= 0 ? d : -d * self->columns;
        hr_copy_axis packing[] = {{matrices, packed_area, area}, {length, 1, self->columns + 1}};
        hr_copy_axis spreading[] = {{matrices, area, packed_area}, {length, self->columns + 1, 1}};
        hr_copy_strided(hr_mutable_element_at(to, packs ? packed : spread),
                        hr_element_at(from, packs ? spread : packed), hr_dtype_size(to->dtype),
                        packs ? packing : spreading, 2);
    }
    return hr_tensor_keep(to, from);
}

/* Sets output 0 to the padding value, which is zero unless there is such an input. */
static hr_status output_padding(hr_op_call *call, size_t input, const hr_shape *shape) {
    hr_dtype dtype = call->inputs[0]->dtype;
    if (input >= call->input_count)
        return hr_op_output_zeros(call, dtype, shape);
    HR_TRY(hr_tensor_expect(call->inputs[input], "padding_value", dtype, 0));
    return hr_op_output_broadcast(call, call->inputs[input], shape);
}

static hr_status run_matrix_diag_part(hr_op_call *call) {
    band self;
    hr_shape packed;
    HR_TRY(read_diagonals(call, 1, &self));
    HR_TRY(fit_band(&call->inputs[0]->shape, &self, &packed));
    HR_TRY(expect_inside(&self));
    HR_TRY(output_padding(call, 2, &packed));
    return copy_band(call, &self, call->inputs[0], true);
}

static hr_status set_band(hr_op_call *call, band *self, const hr_tensor *diagonals) {
    hr_shape packed;
    HR_TRY(fit_band(&call->outputs[0].shape, self, &packed));
    HR_TRY(hr_tensor_expect(diagonals, "diagonal", call->outputs[0].dtype, HR_UNKNOWN_SIZE));
    HR_REQUIRE(hr_shape_equal(&diagonals->shape, &packed),
               "diagonal must have shape %s, but has %s", hr_shape_text(&packed).chars,
               hr_shape_text(&diagonals->shape).chars);
    return copy_band(call, self, diagonals, false);
}

static hr_status run_matrix_set_diag(hr_op_call *call) {
    band self;
    HR_TRY(read_diagonals(call, 2, &self));
    HR_TRY(hr_op_output_writable(call));
    HR_TRY(set_band(call, &self, call->inputs[1]));
    return expect_inside(&self);
}

static hr_status run_matrix_diag(hr_op_call *call) {
    band self;
    HR_TRY(read_diagonals(call, 1, &self));
    int64_t rows = -1, columns = -1;
    if (call->input_count > 1) {
        HR_TRY(hr_tensor_get_int(call->inputs[2], "num_rows", &rows));
        HR_TRY(hr_tensor_get_int(call->inputs[3], "num_cols", &columns));
    }
    hr_shape shape = call->inputs[0]->shape;
    int packed_axes = self.low < self.high ? 2 : 1;
    HR_REQUIRE(shape.rank >= packed_axes, "diagonal cannot have shape %s",
               hr_shape_text(&shape).chars);
    int64_t width = shape.dims[shape.rank - 1];
    int64_t least_rows = width - HR_MIN(self.high, 0), least_columns = width + HR_MAX(self.low, 0);
    if (rows == -1 && columns == -1)
        least_rows = least_columns = HR_MAX(least_rows, least_columns);
    shape.rank -= packed_axes;
    HR_TRY(hr_shape_append(&shape, rows == -1 ? least_rows : rows));
    HR_TRY(hr_shape_append(&shape, columns == -1 ? least_columns : columns));
    HR_TRY(output_padding(call, 4, &shape));
    return set_band(call, &self, call->inputs[0]);
}

static hr_status run_band_part(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    band self = {0};
    hr_shape unused;
    HR_TRY(fit_band(&input->shape, &self, &unused));
    int64_t below, above;
    HR_TRY(hr_tensor_get_int(call->inputs[1], "num_lower", &below));
    HR_TRY(hr_tensor_get_int(call->inputs[2], "num_upper", &above));
    HR_REQUIRE(below <= self.rows && above <= self.columns,
               "matrices of shape %s do not have %jd lower and %jd upper diagonals",
               hr_shape_text(&input->shape).chars, below, above);
    HR_TRY(hr_op_output_writable(call));
    size_t size = hr_dtype_size(input->dtype);
    for (int64_t line = 0; line * self.columns < input->count; line++) {
        int64_t row = line % self.rows;
        int64_t begin = below < 0 ? 0 : HR_CLAMP(row - below, 0, self.columns);
        int64_t end = above < 0 ? self.columns : HR_MIN(row + above + 1, self.columns);
        char *to = hr_mutable_element_at(&call->outputs[0], line * self.columns);
        hr_fill(to, NULL, size, begin);
        hr_fill(to + (size_t)end * size, NULL, size, self.columns - end);
    }
    return HR_OK;
}

/* These two see a tensor of shape s + s as a square matrix. */

static hr_status run_diag(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    hr_shape shape = input->shape;
    HR_REQUIRE(shape.rank > 0, "diagonal cannot be a scalar");
    HR_TRY(hr_shape_extend(&shape, &input->shape, 0, input->shape.rank));
    HR_TRY(hr_op_output_zeros(call, input->dtype, &shape));
    return copy_band(call, &(band){.rows = input->count, .columns = input->count}, input, false);
}

static hr_status run_diag_part(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    hr_shape half = input->shape;
    half.rank /= 2;
    hr_shape whole = half;
    HR_TRY(hr_shape_extend(&whole, &half, 0, half.rank));
    HR_REQUIRE(hr_shape_equal(&whole, &input->shape), "the halves of the shape %s differ",
               hr_shape_text(&input->shape).chars);
    HR_TRY(hr_op_allocate(call, 0, input->dtype, &half));
    int64_t count = call->outputs[0].count;
    return copy_band(call, &(band){.rows = count, .columns = count}, input, true);
}

#define ALIGNED(op_name, input_count, kernel)                                                      \
    {                                                                                              \
        .name = (op_name), .inputs = (input_count), .state_size = sizeof(alignment),               \
        .prepare = prepare_alignment, .run = (kernel)                                              \
    }

const hr_op_def hr_array_diagonal_ops[] = {
    ALIGNED("Diag", 1, run_diag),
    ALIGNED("DiagPart", 1, run_diag_part),
    ALIGNED("MatrixDiag", 1, run_matrix_diag),
    ALIGNED("MatrixDiagV2", 5, run_matrix_diag),
    ALIGNED("MatrixDiagV3", 5, run_matrix_diag),
    ALIGNED("MatrixDiagPart", 1, run_matrix_diag_part),
    ALIGNED("MatrixDiagPartV2", 3, run_matrix_diag_part),
    ALIGNED("MatrixDiagPartV3", 3, run_matrix_diag_part),
    ALIGNED("MatrixSetDiag", 2, run_matrix_set_diag),
    ALIGNED("MatrixSetDiagV2", 3, run_matrix_set_diag),
    ALIGNED("MatrixSetDiagV3", 3, run_matrix_set_diag),
    {.name = "MatrixBandPart", .inputs = 3, .run = run_band_part},
    {0},
};
