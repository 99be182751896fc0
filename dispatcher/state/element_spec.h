/* Comparing element specs, which are serialised StructuredValue messages. */
#pragma once

#include "common/base/string.h"

/* Two processes may write the entries of the same dict in different orders. */
bool hr_element_specs_match(hr_string a, hr_string b);
