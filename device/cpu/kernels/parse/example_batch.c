#include "device/cpu/kernels/parse/example_batch.h"

hr_status hr_example_blame_row(const hr_example_batch *batch, int64_t row, hr_status failure) {
    if (!batch->names)
        return hr_annotate(failure, "record %jd", row);
    return hr_annotate(failure, "record %jd (%.*s)", row, HR_STRING_ARGS(batch->names[row]));
}

hr_status hr_example_damaged(const hr_example_batch *batch, const hr_feature *feature,
                             int64_t row) {
    return hr_example_blame_row(
        batch, row,
        hr_error(HR_INVALID_ARGUMENT, "feature '%.*s' is malformed", HR_STRING_ARGS(feature->key)));
}

static char *fixed_row(const hr_example_batch *batch, const hr_feature *feature, int64_t row) {
    return batch->columns[feature->index].values +
           (size_t)(row * feature->stride) * hr_dtype_size(feature->dtype);
}

static hr_status store_absent(const hr_example_batch *batch, const hr_feature *feature,
                              int64_t row) {
    if (feature->kind != HR_FEATURE_FIXED) {
        batch->columns[feature->index].lists[row] = (hr_example_list){0};
        return HR_OK;
    }
    const hr_tensor *fallback = batch->defaults[feature->index];
    HR_REQUIRE_OF_FEATURE(batch, feature, row, fallback->count > 0,
                          "(%s) is required but could not be found", hr_dtype_name(feature->dtype));
    memcpy(fixed_row(batch, feature, row), hr_tensor_data(fallback), hr_tensor_bytes(fallback));
    return HR_OK;
}

hr_status hr_example_open_list(const hr_example_batch *batch, const hr_feature *feature,
                               int64_t row, hr_string bytes, hr_example_list *out) {
    hr_dtype dtype = hr_example_feature_dtype(bytes);
    HR_REQUIRE_OF_FEATURE(batch, feature, row, dtype == feature->dtype, "is %s, not %s",
                          hr_dtype_name(dtype), hr_dtype_name(feature->dtype));
    if (!hr_example_list_open(&batch->spec->varints, dtype, bytes, out))
        return hr_example_damaged(batch, feature, row);
    return HR_OK;
}

__attribute__((noinline)) static hr_status
store_list(const hr_example_batch *batch, const hr_feature *feature, int64_t row, hr_string bytes) {
    if (bytes.size == 0)
        return store_absent(batch, feature, row);
    hr_example_list list = {0};
    HR_TRY(hr_example_open_list(batch, feature, row, bytes, &list));

    if (feature->kind != HR_FEATURE_FIXED) {
        HR_REQUIRE_OF_FEATURE(batch, feature, row,
                              feature->stride == 1 || list.count % feature->stride == 0,
                              "has %jd values, which do not fill rows of shape %s", list.count,
                              hr_shape_text(&feature->shape).chars);
        batch->columns[feature->index].lists[row] = list;
        return HR_OK;
    }
    HR_REQUIRE_OF_FEATURE(batch, feature, row, list.count == feature->stride,
                          "has %jd values, but its shape is %s", list.count,
                          hr_shape_text(&feature->shape).chars);
    if (!hr_example_list_decode(&batch->spec->varints, feature->dtype, &list,
                                fixed_row(batch, feature, row)))
        return hr_example_damaged(batch, feature, row);
    return HR_OK;
}

hr_status hr_example_store(const hr_example_batch *batch, const hr_feature *feature, int64_t row,
                           hr_string bytes) {
    if (hr_example_is_short(feature, bytes) &&
        hr_short_store(feature->dtype,
                       (hr_string){bytes.data + HR_LIST_HEADER, bytes.size - HR_LIST_HEADER},
                       batch->columns[feature->index].values, row))
        return HR_OK;
    return store_list(batch, feature, row, bytes);
}

/* Of entries with one key, the last counts. As in TensorFlow, one without a list hides an earlier
 * one only for the sparse and ragged features of a batch. */
static bool note_entries(const hr_example_batch *batch, hr_reader features) {
    while (features.at != features.end) {
        hr_example_entry entry;
        if (!hr_example_take_entry(&features, &entry))
            return false;
        const hr_feature *feature = hr_example_spec_find(batch->spec, entry.key);
        if (!feature)
            continue;
        hr_string *found = &batch->columns[feature->index].found;
        if (HR_UNLIKELY(found->size > 0) && hr_example_feature_dtype(*found) == HR_INVALID_DTYPE)
            return false;
        if (entry.feature.size > 0 || (!batch->scalar && feature->kind >= HR_FEATURE_SPARSE))
            *found = entry.feature;
    }
    return true;
}

/* A record may be several Examples, one after another. */
static bool note_record(const hr_example_batch *batch, hr_reader record) {
    while (record.at != record.end) {
        hr_reader features;
        bool valid =
            hr_reader_take_tag(&record, HR_FIRST_FIELD)
                ? hr_reader_take_message(&record, &features) && note_entries(batch, features)
                : hr_reader_skip_field(&record);
        if (!valid)
            return false;
    }
    return true;
}

hr_status hr_example_parse_row(const hr_example_batch *batch, int64_t row) {
    if (!note_record(batch, hr_reader_of(batch->records[row])))
        return hr_example_blame_row(batch, row,
                                    hr_error(HR_INVALID_ARGUMENT, "it is not a valid tf.Example"));
    for (size_t i = 0; i < batch->spec->count; i++)
        HR_TRY(hr_example_store(batch, &batch->spec->features[i], row,
                                HR_MOVE(batch->columns[i].found)));
    return HR_OK;
}
