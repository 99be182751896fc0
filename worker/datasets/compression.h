/* What the op CompressElement makes: a serialised CompressedElement, held in a scalar variant. */
#pragma once

#include "common/wire/rope.h"

typedef struct {
    hr_object object;
    hr_rope message;
} hr_compressed_element;

extern const hr_object_type hr_compressed_element_type;
