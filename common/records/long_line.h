/* Reading on in a line or CSV record, whose length shows only at its end. */
#pragma once

#include "common/records/stream.h"

typedef struct {
    bool ends_at_return; /* as well as at "\n" */
    bool has_quotes;     /* between which it does not end */
} hr_line_syntax;

/* hr_stream_refill for a window that is empty, or holds the start of one line. A long line is
 * measured first, so one past HR_MAX_UNVERIFIED_RECORD is refused before it takes the memory. */
HR_MUST_USE hr_status hr_stream_refill_line(hr_stream *stream, hr_line_syntax syntax);
