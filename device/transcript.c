#include "device/transcript.h"

hr_status hr_transcript_add(hr_transcript *transcript, const hr_function *function,
                            hr_listed_steps **out) {
    *out = NULL;
    if (hr_transcript_find(transcript, function))
        return HR_OK;
    HR_TRY(hr_map_reserve(&transcript->functions, 1));
    HR_TRY(HR_NEW(*out));
    return hr_map_put(&transcript->functions, hr_string_of(function->name), *out);
}

const hr_listed_steps *hr_transcript_find(const hr_transcript *transcript,
                                          const hr_function *function) {
    return hr_map_get(&transcript->functions, hr_string_of(function->name));
}

void hr_transcript_clear(hr_transcript *transcript) {
    hr_listed_steps *steps;
    for (size_t cursor = 0; (steps = hr_map_next(&transcript->functions, &cursor));) {
        HR_FOR_EACH (step, steps)
            free(step->nodes.items);
        free(steps->items);
        free(steps);
    }
    hr_map_clear(&transcript->functions);
}
