/* Parsing many Examples by predicting each from its neighbours.
 *
 * A writer lists the same keys in the same order, record after record. Such a layout is learnt from
 * one record, and then applied to a group of records at once, an entry at a time. So there is no
 * look-up, what an entry must look like stays in registers, the records' chains of offsets overlap,
 * and each output is written in whole cache lines. A record that departs from every layout is
 * parsed by itself, so a prediction never changes a result. */
#pragma once

#include "device/cpu/kernels/parse/example_batch.h"

/* The same as hr_example_parse_row for every row. */
HR_MUST_USE hr_status hr_example_parse_rows(const hr_example_batch *batch);
