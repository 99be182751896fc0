#include "device/listing.h"

hr_status hr_listing_add(hr_listing *listing, const hr_function *function, hr_listed_steps **out) {
    *out = NULL;
    if (hr_listing_find(listing, function))
        return HR_OK;
    HR_TRY(hr_map_reserve(&listing->functions, 1));
    HR_TRY(HR_NEW(*out));
    return hr_map_put(&listing->functions, hr_string_of(function->name), *out);
}

const hr_listed_steps *hr_listing_find(const hr_listing *listing, const hr_function *function) {
    return hr_map_get(&listing->functions, hr_string_of(function->name));
}

void hr_listing_clear(hr_listing *listing) {
    hr_listed_steps *steps;
    for (size_t cursor = 0; (steps = hr_map_next(&listing->functions, &cursor));) {
        HR_FOR_EACH (step, steps)
            free(step->nodes.items);
        free(steps->items);
        free(steps);
    }
    hr_map_clear(&listing->functions);
}
