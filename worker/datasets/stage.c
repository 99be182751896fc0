#include "worker/datasets/stage.h"

hr_status hr_stage_open(hr_iterator *base) {
    return hr_cursor_open_input(&((hr_stage *)base)->input, base, 0);
}

void hr_stage_close(hr_iterator *base) {
    hr_cursor_clear(&((hr_stage *)base)->input);
}

hr_status hr_stage_read(hr_stage *stage, size_t guess, hr_element **out) {
    /* An element that goes unused has cost another worker a split, or a later pass its place in a
     * seeded stream. */
    const hr_scope *scope = &stage->input.iterator->scope;
    bool exact = (scope->splits && scope->on_demand) || stage->base.pipeline->plan->order_sensitive;
    return hr_cursor_next(&stage->input, exact ? 1 : guess, out);
}
