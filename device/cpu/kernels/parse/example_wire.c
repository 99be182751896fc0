#include "device/cpu/kernels/parse/example_wire.h"

static bool skip_bytes(hr_reader *reader, size_t size) {
    if (size > hr_reader_left(reader))
        return false;
    reader->at += size;
    return true;
}

bool hr_reader_skip_field(hr_reader *reader) {
    uint64_t tag, value;
    hr_reader message;
    if (!hr_varint_read(&reader->at, reader->end, &tag))
        return false;
    switch (tag & 7) {
    case HR_WIRE_VARINT:
        return hr_varint_read(&reader->at, reader->end, &value);
    case HR_WIRE_FIXED64:
        return skip_bytes(reader, sizeof(uint64_t));
    case HR_WIRE_BYTES:
        return hr_reader_take_message(reader, &message);
    case HR_WIRE_FIXED32:
        return skip_bytes(reader, sizeof(uint32_t));
    default:
        return false;
    }
}

bool hr_example_read_unusual_entry(hr_reader fields, hr_example_entry *out) {
    *out = (hr_example_entry){0};
    for (int i = 0; i < 2; i++) {
        size_t tag;
        if (!hr_reader_take_size(&fields, &tag) ||
            (tag != HR_FIRST_FIELD && tag != HR_SECOND_FIELD) ||
            !hr_reader_take_string(&fields, tag == HR_FIRST_FIELD ? &out->key : &out->feature))
            return false;
    }
    return fields.at == fields.end;
}

/* One value of a list that is not packed. */
static inline bool take_value(hr_reader *values, hr_dtype dtype, void *out) {
    if (dtype == HR_STRING)
        return hr_reader_take_tag(values, HR_FIRST_FIELD) && hr_reader_take_string(values, out);
    if (dtype == HR_INT64)
        return hr_reader_take_tag(values, HR_WIRE_TAG(1, HR_WIRE_VARINT)) &&
               hr_varint_read(&values->at, values->end, out);
    if (!hr_reader_take_tag(values, HR_WIRE_TAG(1, HR_WIRE_FIXED32)) ||
        !skip_bytes(values, sizeof(float)))
        return false;
    memcpy(out, values->at - sizeof(float), sizeof(float));
    return true;
}

static bool open_packed(const hr_varint_kernels *varints, hr_dtype dtype, hr_reader values,
                        hr_example_list *out) {
    size_t size;
    if (!hr_reader_take_size(&values, &size))
        return false;
    hr_string run = {values.at, HR_MIN(size, hr_reader_left(&values))};
    size_t count = dtype == HR_INT64 ? varints->count(run) : size / sizeof(float);
    *out = (hr_example_list){run, (int64_t)count, .packed = true};
    return dtype == HR_INT64 || count * sizeof(float) <= run.size;
}

bool hr_example_list_open(const hr_varint_kernels *varints, hr_dtype dtype, hr_string feature,
                          hr_example_list *out) {
    hr_reader rest = {feature.data + 1, feature.data + feature.size}, values;
    if (!hr_reader_take_message(&rest, &values))
        return false;
    if (dtype != HR_STRING && hr_reader_take_tag(&values, HR_FIRST_FIELD))
        return open_packed(varints, dtype, values, out);
    *out = (hr_example_list){.bytes = {values.at, hr_reader_left(&values)}};
    for (; values.at != values.end; out->count++) {
        union {
            hr_string string;
            uint64_t number;
        } value;
        if (!take_value(&values, dtype, &value))
            return false;
    }
    return true;
}

bool hr_example_list_decode(const hr_varint_kernels *varints, hr_dtype dtype,
                            const hr_example_list *list, void *out) {
    if (list->packed && dtype == HR_INT64)
        return varints->decode(list->bytes, out);
    if (list->packed) {
        hr_copy_bytes(out, list->bytes.data, (size_t)list->count * sizeof(float));
        return true;
    }
    hr_reader values = hr_reader_of(list->bytes);
    for (char *to = out; values.at != values.end; to += hr_dtype_size(dtype))
        if (!take_value(&values, dtype, to))
            return false;
    return true;
}
