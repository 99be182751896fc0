/* The chosen profile in AWS's credentials and config files. */
#pragma once

#include "common/base/string.h"

/* All zeroes is empty. */
typedef struct {
    const char *name;
    hr_text credentials, config;
} hr_aws_profile;

/* Fails if AWS_PROFILE names one that neither file has. Clear *out after a failure too. */
HR_MUST_USE hr_status hr_aws_profile_read(hr_aws_profile *out);
void hr_aws_profile_clear(hr_aws_profile *profile);

/* From the credentials file, or else the config file. Empty if neither has the key. */
hr_string hr_aws_profile_get(const hr_aws_profile *profile, const char *key);
