#include "dispatcher/state/element_spec.h"

#include "common/wire/varint.h"

#define DICT_VALUE_TAG HR_WIRE_TAG(53, HR_WIRE_BYTES)
#define MAX_DEPTH 100

static uint64_t mix(uint64_t hash, uint64_t value) {
    __uint128_t product = (__uint128_t)(hash ^ 0x2545f4914f6cdd1d) * 0x9e3779b97f4a7c15;
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) + value;
}

/* Needs no schema: whatever reads as fields is hashed as fields, and the rest as bytes. */
static uint64_t fingerprint(const char *at, const char *end, bool ordered, int depth) {
    uint64_t hash = 0;
    while (at < end && depth < MAX_DEPTH) {
        const char *next = at;
        uint64_t tag, value;
        if (!hr_varint_read(&next, end, &tag) || !hr_varint_read(&next, end, &value))
            break;
        if (tag % 8 == HR_WIRE_BYTES && value <= (uint64_t)(end - next)) {
            const char *content = next;
            next += value;
            value = fingerprint(content, next, tag != DICT_VALUE_TAG, depth + 1);
        } else if (tag % 8 != HR_WIRE_VARINT) {
            break;
        }
        uint64_t field = mix(mix(tag, value), 0);
        hash = ordered ? mix(hash, field) : hash + field;
        at = next;
    }
    while (at < end)
        hash = mix(hash, (uint8_t)*at++);
    return hash;
}

bool hr_element_specs_match(hr_string a, hr_string b) {
    return a.size == b.size && (a.size == 0 || fingerprint(a.data, a.data + a.size, true, 0) ==
                                                   fingerprint(b.data, b.data + b.size, true, 0));
}
