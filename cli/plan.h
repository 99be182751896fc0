/* A pipeline's plan, as `headrace explain` prints it. docs/fallback.md describes the JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "worker/engine/pipeline.h"

HR_DEFINE_AUTO(json_t, json_decref)

/* For a pipeline that was planned with a transcript. */
HR_MUST_USE hr_status hr_plan_describe(const hr_pipeline *pipeline, json_t **out);

/* The same facts, for people. */
HR_MUST_USE hr_status hr_plan_print(const json_t *plan, FILE *out);
