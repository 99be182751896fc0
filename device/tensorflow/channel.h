/* Messages between two processes that take turns.
 *
 * A message is written in shared memory, which grows to fit it, and only its size crosses the
 * socket. It is made of words and of runs of bytes; a list is a count and then its items. Neither
 * writing nor reading fails by itself: the first failure shows in hr_tf_channel_status. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "common/base/cleanup.h"
#include "common/base/string.h"

typedef struct {
    int socket, memory;
} hr_tf_descriptors;

typedef struct hr_tf_channel hr_tf_channel;

/* The caller closes peer->socket. peer->memory is the channel's own. */
HR_MUST_USE hr_status hr_tf_channel_new(hr_tf_channel **out, hr_tf_descriptors *peer);

/* The other end. Takes the descriptors, on failure too. */
HR_MUST_USE hr_status hr_tf_channel_adopt(hr_tf_descriptors descriptors, hr_tf_channel **out);

/* Accepts NULL. */
void hr_tf_channel_free(hr_tf_channel *channel);
HR_DEFINE_AUTO(hr_tf_channel, hr_tf_channel_free)

HR_MUST_USE hr_status hr_tf_channel_status(const hr_tf_channel *channel);

/* Starts a message with its first word. What has been read is no longer valid. */
void hr_tf_begin(hr_tf_channel *channel, uint64_t word);
void hr_tf_put(hr_tf_channel *channel, uint64_t word);
void hr_tf_put_bytes(hr_tf_channel *channel, hr_string bytes);

/* A run for the caller to fill before it puts more. NULL after a failure. */
char *hr_tf_put_room(hr_tf_channel *channel, size_t size);

/* Finishes a reply that was begun with HR_TF_DONE. It becomes HR_TF_FAILED if `outcome`, which is
 * consumed, or the writing has failed. */
void hr_tf_settle_reply(hr_tf_channel *channel, hr_status outcome);

/* These two fail with UNAVAILABLE if the peer has gone. `cancelled` may be NULL. */
HR_MUST_USE hr_status hr_tf_send(hr_tf_channel *channel);
HR_MUST_USE hr_status hr_tf_receive(hr_tf_channel *channel, const atomic_bool *cancelled);

/* Past the message's end, these give 0 or nothing. */
uint64_t hr_tf_get(hr_tf_channel *channel);
size_t hr_tf_get_count(hr_tf_channel *channel);    /* no more than the words that are left */
hr_string hr_tf_get_bytes(hr_tf_channel *channel); /* aligned, and followed by a NUL */

/* The rest of HR_TF_FAILED. */
HR_FAILURE hr_status hr_tf_get_failure(hr_tf_channel *channel);
