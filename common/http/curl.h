/* libcurl, loaded on first use. It brings thirty other libraries, which a daemon that reads only
 * local files should not pay for. */
#pragma once

#include <curl/curl.h>

#include "common/status/status.h"

#define HR_CURL_FUNCTIONS(each)                                                                    \
    each(global_init);                                                                             \
    each(easy_init);                                                                               \
    each(easy_setopt);                                                                             \
    each(easy_getinfo);                                                                            \
    each(easy_pause);                                                                              \
    each(easy_strerror);                                                                           \
    each(easy_cleanup);                                                                            \
    each(slist_append);                                                                            \
    each(slist_free_all);                                                                          \
    each(multi_init);                                                                              \
    each(multi_setopt);                                                                            \
    each(multi_add_handle);                                                                        \
    each(multi_remove_handle);                                                                     \
    each(multi_perform);                                                                           \
    each(multi_info_read);                                                                         \
    each(multi_poll);                                                                              \
    each(multi_wakeup);                                                                            \
    each(multi_cleanup)

#define HR_CURL_MEMBER(name) __typeof__(curl_##name) *name
typedef struct {
    HR_CURL_FUNCTIONS(HR_CURL_MEMBER);
} hr_curl_functions;

/* Usable once hr_curl_load has succeeded. */
extern hr_curl_functions hr_curl;

/* Any thread, any number of times. */
HR_MUST_USE hr_status hr_curl_load(void);
