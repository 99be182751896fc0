#include "common/base/alloc.h"
#include "common/base/macros.h"
#include "common/system/clock.h"
#include "worker/tasks/policy.h"

/* A client that is told to skip asks again at once, so waiting is cheaper. But a waiting call takes
 * up a slot that could read another worker, so a task that stays empty lets go sooner. */
#define FIRST_PATIENCE (100 * HR_MILLISECOND)
#define LATER_PATIENCE (10 * HR_MILLISECOND)

typedef struct {
    hr_policy base;
    bool has_skipped; /* since the last element */
} first_come;

static int64_t serve(hr_policy *base, hr_read *waiting, hr_supply *supply, int64_t now) {
    first_come *policy = (first_come *)base;
    int64_t next_call = HR_NEVER;
    for (hr_read *read = waiting; read; read = read->next) {
        int64_t deadline = read->arrived + (policy->has_skipped ? LATER_PATIENCE : FIRST_PATIENCE);
        if (supply->count > 0) {
            hr_read_give(read, hr_supply_pop(supply, now));
            policy->has_skipped = false;
        } else if (read->allow_skip && now >= deadline) {
            read->answer = HR_ANSWER_SKIP;
            policy->has_skipped = true;
        } else if (read->allow_skip) {
            next_call = HR_MIN(next_call, deadline);
        }
    }
    return next_call;
}

static void free_policy(hr_policy *policy) {
    free(policy);
}

static const hr_policy_vtable vtable = {.serve = serve, .free = free_policy};

hr_status hr_first_come_policy_new(hr_policy **out) {
    first_come *policy;
    HR_TRY(HR_NEW(policy));
    policy->base = (hr_policy){&vtable, 1};
    *out = &policy->base;
    return HR_OK;
}
