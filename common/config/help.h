/* The settings of a program with the given roles, described for people. */
#pragma once

#include "common/config/settings.h"

/* Appends the body of --help. */
void hr_settings_print_help(hr_roles program, hr_text *text);

/* Appends the table that docs/configuration.md shows. */
void hr_settings_print_markdown(hr_roles program, hr_text *text);
