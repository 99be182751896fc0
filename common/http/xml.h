/* The small XML documents that storage services answer with. */
#pragma once

#include "common/base/string.h"

/* `path` is like "Error/Code". The visitor may write over `text`. */
typedef hr_status hr_xml_visitor(void *context, const char *path, char *text);

/* Visits each element at its end. DATA_LOSS if the document is malformed. */
HR_MUST_USE hr_status hr_xml_walk(hr_string document, hr_xml_visitor *visit, void *context);

/* The text of the first element whose path ends in `name`, which the caller frees. NULL if there is
 * none, or it is empty. */
char *hr_xml_find(hr_string document, const char *name);
