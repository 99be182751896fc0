/* All of libheadrace. Link with -lheadrace. */
#ifndef HEADRACE_HEADRACE_H
#define HEADRACE_HEADRACE_H

#include <headrace/dispatcher.h>
#include <headrace/status.h>
#include <headrace/worker.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Of the library that is loaded: "major.minor.patch". */
HR_PUBLIC const char *hr_version(void);

#ifdef __cplusplus
}
#endif

#endif
