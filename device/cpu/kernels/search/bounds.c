/* Ops that find between which bounds each value lies. */
#include <math.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/search/keys.h"

/* Nothing is less than the key `unordered`, which is a NaN's for floats. */
static int64_t bisect(const uint64_t *sorted, int64_t count, uint64_t key, uint64_t unordered,
                      bool upper) {
    int64_t first = 0;
    while (count > 0) {
        int64_t half = count / 2;
        uint64_t middle = sorted[first + half];
        bool beyond =
            upper ? !(key < middle && middle != unordered) : middle < key && key != unordered;
        first += beyond ? half + 1 : 0;
        count = beyond ? count - half - 1 : half;
    }
    return first;
}

static hr_status prepare_bound(hr_op_setup *setup) {
    return hr_attr_index_dtype(setup->node, "out_type", HR_INT32, setup->state);
}

static hr_status output_bounds(hr_op_call *call, bool upper) {
    const hr_tensor *sorted = call->inputs[0], *values = call->inputs[1];
    hr_dtype dtype = *(const hr_dtype *)call->state;
    HR_TRY(hr_tensor_expect(sorted, "sorted_inputs", values->dtype, 2));
    HR_REQUIRE(values->shape.rank == 2 && values->shape.dims[0] == sorted->shape.dims[0],
               "values of shape %s do not have a row for each of sorted_inputs, of shape %s",
               hr_shape_text(&values->shape).chars, hr_shape_text(&sorted->shape).chars);
    int64_t length = sorted->shape.dims[1], width = values->shape.dims[1];
    HR_TRY(hr_check_index_fits(dtype, length));
    HR_SCOPED(hr_tensor) sorted_keys = {0};
    HR_SCOPED(hr_tensor) value_keys = {0};
    HR_TRY(hr_order_keys(call, sorted, &sorted_keys));
    HR_TRY(hr_order_keys(call, values, &value_keys));
    HR_TRY(hr_op_allocate(call, 0, dtype, &values->shape));
    const uint64_t *row = hr_tensor_data(&sorted_keys), *keys = hr_tensor_data(&value_keys);
    uint64_t unordered = hr_dtype_is_among(values->dtype, HR_FLOATS) ? HR_NAN_KEY : 0;
    for (int64_t first = 0; first < values->count; first += width, row += length)
        for (int64_t i = first; i < first + width; i++)
            hr_set_index(&call->outputs[0], i, bisect(row, length, keys[i], unordered, upper));
    return HR_OK;
}

static hr_status run_lower_bound(hr_op_call *call) {
    return output_bounds(call, false);
}

static hr_status run_upper_bound(hr_op_call *call) {
    return output_bounds(call, true);
}

typedef struct {
    const float *bounds;
    size_t count;
} buckets;

static hr_status prepare_bucketize(hr_op_setup *setup) {
    const Tf__AttrValue__ListValue *list = hr_attr_list(setup->node, "boundaries");
    for (size_t i = 1; i < list->n_f; i++)
        HR_REQUIRE(!(list->f[i] < list->f[i - 1]), "the boundaries are not sorted");
    *(buckets *)setup->state = (buckets){list->f, list->n_f};
    return HR_OK;
}

/* The number of steps does not depend on the value, so no branch is mispredicted. */
static int32_t find_bucket(const buckets *self, double value) {
    if (self->count == 0)
        return 0;
    size_t first = 0;
    for (size_t left = self->count; left > 1; left -= left / 2)
        first += value < self->bounds[first + left / 2] ? 0 : left / 2;
    return (int32_t)(first + !(value < self->bounds[first]));
}

static hr_status run_bucketize(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_expect_among(input, "the input", HR_REALS));
    /* TensorFlow compares integers as float32. */
    bool doubles = input->dtype == HR_FLOAT64;
    HR_SCOPED(hr_tensor) values = {0};
    HR_TRY(hr_tensor_cast(call, input, doubles ? HR_FLOAT64 : HR_FLOAT32, &values));
    HR_TRY(hr_op_allocate(call, 0, HR_INT32, &input->shape));
    const void *from = hr_tensor_data(&values);
    int32_t *to = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t i = 0; i < input->count; i++)
        to[i] = find_bucket(call->state,
                            doubles ? ((const double *)from)[i] : ((const float *)from)[i]);
    return HR_OK;
}

#define HISTOGRAM_TILE 512

static hr_status prepare_histogram(hr_op_setup *setup) {
    return hr_attr_index_dtype(setup->node, "dtype", HR_INT32, setup->state);
}

/* TensorFlow takes the distance from the low bound in the values' own precision, and divides it in
 * double precision. */
static hr_status count_values(const hr_tensor *values, double low, double step, hr_tensor *counts) {
    double tile[HISTOGRAM_TILE], last = (double)(counts->count - 1);
    bool narrow = hr_at_least_float32(values->dtype) == HR_FLOAT32;
    for (int64_t first = 0; first < values->count; first += HISTOGRAM_TILE) {
        size_t count = (size_t)HR_MIN(HISTOGRAM_TILE, values->count - first);
        hr_loops_cast(hr_best_loops(), values->dtype, hr_element_at(values, first), HR_FLOAT64,
                      tile, count);
        for (size_t i = 0; i < count; i++)
            tile[i] = (narrow ? (float)(tile[i] - low) : tile[i] - low) / step;
        for (size_t i = 0; i < count; i++) {
            HR_REQUIRE(!isnan(tile[i]), "the values of a histogram cannot be NaN");
            int64_t bin = (int64_t)HR_CLAMP(tile[i], 0, last);
            hr_set_index(counts, bin, hr_index_at(counts, bin) + 1);
        }
    }
    return HR_OK;
}

static hr_status run_histogram(hr_op_call *call) {
    const hr_tensor *values = call->inputs[0], *range = call->inputs[1];
    HR_TRY(hr_expect_among(values, "values", HR_REALS));
    HR_TRY(hr_tensor_expect(range, "value_range", values->dtype, 1));
    HR_REQUIRE(range->count == 2, "value_range must have 2 entries, but has %jd", range->count);
    double bounds[2];
    hr_loops_cast(hr_best_loops(), range->dtype, hr_tensor_data(range), HR_FLOAT64, bounds, 2);
    HR_REQUIRE(bounds[0] < bounds[1], "value_range is empty: [%g, %g]", bounds[0], bounds[1]);
    int64_t bins;
    HR_TRY(hr_tensor_get_int(call->inputs[2], "nbins", &bins));
    HR_REQUIRE(bins > 0, "nbins must be positive, but is %jd", bins);
    HR_TRY(hr_op_output_zeros(call, *(const hr_dtype *)call->state, HR_SHAPE(bins)));
    double step = bounds[1] / (double)bins - bounds[0] / (double)bins;
    return count_values(values, bounds[0], step, &call->outputs[0]);
}

#define WITH_INDEX_DTYPE(op_name, input_count, prepare_function, kernel)                           \
    {                                                                                              \
        .name = (op_name), .inputs = (input_count), .state_size = sizeof(hr_dtype),                \
        .prepare = (prepare_function), .run = (kernel)                                             \
    }

const hr_op_def hr_search_bounds_ops[] = {
    {.name = "Bucketize",
     .inputs = 1,
     .state_size = sizeof(buckets),
     .prepare = prepare_bucketize,
     .run = run_bucketize},
    WITH_INDEX_DTYPE("HistogramFixedWidth", 3, prepare_histogram, run_histogram),
    WITH_INDEX_DTYPE("LowerBound", 2, prepare_bound, run_lower_bound),
    WITH_INDEX_DTYPE("UpperBound", 2, prepare_bound, run_upper_bound),
    {0},
};
