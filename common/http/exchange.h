/* An exchange as the client's threads see it. */
#pragma once

#include "common/base/object.h"
#include "common/http/client.h"
#include "common/http/curl.h"

struct hr_exchange {
    hr_object object; /* held by the user, and by the thread until the end */

    /* The thread's. */
    CURL *handle;
    struct curl_slist *request_headers;
    hr_exchange *next;
    int64_t stall_limit, last_moved;
    size_t sent;
    hr_status refusal; /* why a callback stopped the transfer */

    /* The thread writes these, and the user reads them once `progress` allows. */
    hr_text head, collected;
    char *location;
    hr_status failure;

    pthread_mutex_t mutex;
    pthread_cond_t advanced;
    CURLM *driver; /* to wake the thread by */
    hr_progress progress;
    hr_string body;
    char *ring;
    size_t ring_size;
    int64_t consumed, awaited;
    bool is_paused, should_resume, is_abandoned;
};

/* The caller holds one reference. libcurl is loaded. */
HR_MUST_USE hr_status hr_exchange_new(const hr_http_request *request, hr_exchange **out);

/* Lets a paused transfer go on if it can. Returns why it should be ended early, if it should. */
HR_MUST_USE hr_status hr_exchange_tend(hr_exchange *exchange, int64_t now);

/* For a transfer that libcurl has finished. */
HR_MUST_USE hr_status hr_exchange_outcome(hr_exchange *exchange, CURLcode code);

/* Consumes `failure` and the thread's reference. */
void hr_exchange_end(hr_exchange *exchange, hr_status failure);
