/* Drives a read policy as a task does, with replies whose size tells them apart. */
#pragma once

#include "common/base/alloc.h"
#include "common/base/macros.h"
#include "common/system/clock.h"
#include "tests/testing.h"
#include "worker/tasks/policy.h"

typedef struct {
    hr_policy *policy;
    hr_supply supply;
    hr_read *waiting;
    int64_t now, deadline;
    HR_VECTOR(hr_read *) reads;
} policy_rig;

static inline void policy_rig_clear(policy_rig *rig) {
    rig->policy->vtable->free(rig->policy);
    hr_supply_clear(&rig->supply);
    HR_FOR_EACH (read, &rig->reads) {
        hr_reply_unref((*read)->reply);
        hr_status_free((*read)->failure);
        free(*read);
    }
    free(rig->reads.items);
}

static inline void serve(policy_rig *rig) {
    rig->deadline = rig->policy->vtable->serve(rig->policy, rig->waiting, &rig->supply, rig->now);
    for (hr_read **link = &rig->waiting; *link;) {
        if ((*link)->answer)
            *link = (*link)->next;
        else
            link = &(*link)->next;
    }
}

static inline void free_reply(hr_object *reply) {
    free(reply);
}

/* Adds a reply of each size in [first, end). */
static inline void stock(policy_rig *rig, size_t first, size_t end) {
    static const hr_object_type type = {.name = "reply", .destroy = free_reply};
    for (size_t size = first; size < end; size++) {
        hr_reply *reply;
        ASSERT_OK(HR_NEW(reply));
        hr_object_init(&reply->object, &type);
        reply->message.size = size;
        hr_supply_push(&rig->supply, reply);
    }
    serve(rig);
}

/* The rig owns the result. */
static inline hr_read *ask(policy_rig *rig, const hr_read *request, const char *trainer_id) {
    hr_read *read = hr_calloc(1, sizeof *read + strlen(trainer_id) + 1);
    ck_assert_ptr_nonnull(read);
    *read = *request;
    read->arrived = rig->now;
    memcpy(read->trainer_id, trainer_id, strlen(trainer_id) + 1);
    ASSERT_OK(HR_VECTOR_PUSH(&rig->reads, read));
    hr_read **end = &rig->waiting;
    while (*end)
        end = &(*end)->next;
    *end = read;
    serve(rig);
    return read;
}

enum {
    WAITING = -1,
    SKIPPED = -2,
    FAILED = -3
};

/* The size of its reply, or one of the above. */
static inline int outcome(const hr_read *read) {
    if (read->answer == HR_ANSWER_ELEMENT)
        return (int)read->reply->message.size;
    return read->answer == HR_ANSWER_NONE   ? WAITING
           : read->answer == HR_ANSWER_SKIP ? SKIPPED
                                            : FAILED;
}
