/* The wire format of tf.Example:
 *
 *     Example  { 1: Features }
 *     Features { 1: repeated Entry { 1: key, 2: Feature } }
 *     Feature  { 1: BytesList | 2: FloatList | 3: Int64List }, each { 1: repeated value }
 *
 * It accepts what TensorFlow's parser accepts, which is not quite what Protocol Buffers do: unknown
 * fields are allowed only in the Example itself, a message that claims to outlast its parent ends
 * with it, and only the first run of a packed list counts. */
#pragma once

#include "common/base/macros.h"
#include "common/tensor/dtype.h"
#include "common/wire/varint.h"
#include "device/cpu/kernels/parse/varints.h"

enum {
    HR_FIRST_FIELD = HR_WIRE_TAG(1, HR_WIRE_BYTES),
    HR_SECOND_FIELD = HR_WIRE_TAG(2, HR_WIRE_BYTES),
    HR_THIRD_FIELD = HR_WIRE_TAG(3, HR_WIRE_BYTES),
};

/* The unread part of a message. Functions that take one advance it, and are false on damage. */
typedef struct {
    const char *at, *end;
} hr_reader;

typedef struct {
    hr_string key;
    hr_string feature; /* empty if it holds no list */
} hr_example_entry;

/* Values that have been counted, but not decoded. */
typedef struct {
    hr_string bytes;
    int64_t count;
    bool packed;
} hr_example_list;

static inline hr_reader hr_reader_of(hr_string bytes) {
    return (hr_reader){bytes.data, bytes.size > 0 ? bytes.data + bytes.size : bytes.data};
}

static inline size_t hr_reader_left(const hr_reader *reader) {
    return (size_t)(reader->end - reader->at);
}

/* Advances only if the tag is there. */
static inline bool hr_reader_take_tag(hr_reader *reader, int tag) {
    if (reader->at == reader->end || *reader->at != tag)
        return false;
    reader->at++;
    return true;
}

static inline bool hr_reader_take_size(hr_reader *reader, size_t *size) {
    if (HR_LIKELY(reader->at != reader->end && (uint8_t)*reader->at < 0x80)) {
        *size = (uint8_t)*reader->at++;
        return true;
    }
    uint64_t value;
    if (!hr_varint_read(&reader->at, reader->end, &value))
        return false;
    *size = (uint32_t)value;
    return true;
}

static inline bool hr_reader_take_string(hr_reader *reader, hr_string *out) {
    size_t size;
    if (!hr_reader_take_size(reader, &size) || size > hr_reader_left(reader))
        return false;
    *out = (hr_string){reader->at, size};
    reader->at += size;
    return true;
}

static inline bool hr_reader_take_message(hr_reader *reader, hr_reader *out) {
    size_t size;
    if (!hr_reader_take_size(reader, &size))
        return false;
    *out = (hr_reader){reader->at, reader->at + HR_MIN(size, hr_reader_left(reader))};
    reader->at = out->end;
    return true;
}

bool hr_reader_skip_field(hr_reader *reader);

/* The fields of an entry, in any order. */
bool hr_example_read_unusual_entry(hr_reader fields, hr_example_entry *out);

static inline bool hr_example_take_entry(hr_reader *features, hr_example_entry *out) {
    hr_reader fields;
    if (!hr_reader_take_tag(features, HR_FIRST_FIELD) || !hr_reader_take_message(features, &fields))
        return false;
    hr_reader rest = fields;
    if (HR_LIKELY(hr_reader_take_tag(&rest, HR_FIRST_FIELD) &&
                  hr_reader_take_string(&rest, &out->key) &&
                  hr_reader_take_tag(&rest, HR_SECOND_FIELD) &&
                  hr_reader_take_string(&rest, &out->feature)))
        return rest.at == rest.end;
    return hr_example_read_unusual_entry(fields, out);
}

/* For a feature that is not empty. HR_INVALID_DTYPE if it holds no known kind of list. */
static inline hr_dtype hr_example_feature_dtype(hr_string feature) {
    switch (feature.data[0]) {
    case HR_FIRST_FIELD:
        return HR_STRING;
    case HR_SECOND_FIELD:
        return HR_FLOAT32;
    case HR_THIRD_FIELD:
        return HR_INT64;
    default:
        return HR_INVALID_DTYPE;
    }
}

static inline char hr_example_list_tag(hr_dtype dtype) {
    if (dtype == HR_STRING)
        return HR_FIRST_FIELD;
    return (char)(dtype == HR_FLOAT32 ? HR_SECOND_FIELD : HR_THIRD_FIELD);
}

/* `dtype` is the feature's own. */
bool hr_example_list_open(const hr_varint_kernels *varints, hr_dtype dtype, hr_string feature,
                          hr_example_list *out);

/* Writes list->count values. Strings are views of the record. */
bool hr_example_list_decode(const hr_varint_kernels *varints, hr_dtype dtype,
                            const hr_example_list *list, void *out);
