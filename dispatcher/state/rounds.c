/* Coordinated reads. All consumers must see the same tasks in every round, so a task is added, or
 * removed, only in a round that they have all agreed on. */
#include "common/base/macros.h"
#include "dispatcher/state/model.h"

#define VOTE_LIFETIME (10 * HR_SECOND)

/* Together these keep an offered round from overflowing. */
#define MAX_ROUND (INT64_MAX / 2)
#define MAX_DOUBLINGS 30

void hr_rounds_renew_offer(hr_state *state, hr_iteration *iteration) {
    iteration->offer = ++state->last_mark;
    iteration->acceptances = 0;
}

/* A consumer is past the offered round. Each new offer leaves twice as much room. */
static void offer_later_round(hr_state *state, hr_task_row *task) {
    uint32_t doublings = HR_MIN(task->refused_offers, MAX_DOUBLINGS);
    task->starting_round = task->iteration->latest_round + (INT64_C(2) << doublings);
    task->refused_offers = doublings + 1;
    hr_row_touch(state, &task->row);
    hr_rounds_renew_offer(state, task->iteration);
}

static void accept_offer(hr_state *state, hr_client_row *client, hr_task_row *task) {
    hr_iteration *iteration = client->iteration;
    if (client->accepted_offer == iteration->offer)
        return;
    client->accepted_offer = iteration->offer;
    if (++iteration->acceptances >= iteration->job->consumers)
        hr_task_set_phase(state, task, HR_TASK_RUNNING);
}

void hr_rounds_negotiate(hr_state *state, hr_client_row *client,
                         const Tf__ClientHeartbeatRequest *request,
                         Tf__ClientHeartbeatResponse *response) {
    hr_iteration *iteration = client->iteration;
    int64_t round = request->optional_current_round_case ? request->current_round : 0;
    iteration->latest_round = HR_CLAMP(round, iteration->latest_round, MAX_ROUND);
    hr_task_row *task = hr_list_first(&iteration->pending_tasks);
    if (task && round >= task->starting_round)
        offer_later_round(state, task);
    if (task && request->optional_blocked_round_case &&
        request->blocked_round <= task->starting_round)
        accept_offer(state, client, task);

    task = hr_list_first(&iteration->pending_tasks);
    if (task) {
        response->optional_block_round_case =
            TF__CLIENT_HEARTBEAT_RESPONSE__OPTIONAL_BLOCK_ROUND_BLOCK_ROUND;
        response->block_round = task->starting_round;
    }
}

/* A consumer's wish to remove a task that it cannot reach. */
typedef struct {
    hr_link in_state, in_task;
    hr_task_row *task;
    int64_t consumer, round, deadline;
    void *voter;
} removal_vote;

static void answer(hr_state *state, removal_vote *vote, bool removed) {
    hr_state_emit(state,
                  (hr_effect){HR_EFFECT_ANSWER_VOTE, .voter = vote->voter, .removed = removed});
    hr_list_remove(&state->votes, &vote->in_state);
    hr_list_remove(&vote->task->votes, &vote->in_task);
    free(vote);
}

void hr_votes_answer(hr_state *state, hr_task_row *task, bool removed) {
    HR_FOR_LIST (removal_vote, vote, &task->votes)
        answer(state, vote, removed);
}

int64_t hr_votes_next_deadline(const hr_state *state) {
    const removal_vote *oldest = hr_list_first(&state->votes);
    return oldest ? oldest->deadline : HR_NEVER;
}

static void dismiss_until(hr_state *state, int64_t time) {
    HR_FOR_LIST (removal_vote, vote, &state->votes) {
        if (vote->deadline > time)
            return;
        answer(state, vote, false);
    }
}

void hr_votes_expire(hr_state *state) {
    dismiss_until(state, state->now);
}

void hr_state_dismiss_votes(hr_state *state) {
    dismiss_until(state, HR_NEVER);
}

static hr_status answer_at_once(hr_state *state, void *voter, bool removed) {
    hr_effect effect = {HR_EFFECT_ANSWER_VOTE, .voter = voter, .removed = removed};
    return HR_VECTOR_PUSH(&state->effects, effect);
}

/* A consumer sizes its buffer by its tasks, and often fails to grow it again. Left with none, it
 * might never read from the next worker. */
static bool is_last(const hr_task_row *task) {
    return task->phase == HR_TASK_RUNNING && task->iteration->running_tasks == 1;
}

hr_status hr_state_vote_to_remove(hr_state *state, const Tf__MaybeRemoveTaskRequest *request,
                                  void *voter) {
    hr_task_row *task = hr_task_find(state, request->task_id);
    if (!task)
        return answer_at_once(state, voter, true);
    int64_t consumers = task->iteration->job->consumers;
    if (consumers == 0)
        return hr_error(HR_FAILED_PRECONDITION,
                        "task %jd cannot be removed, as its reads are not coordinated",
                        request->task_id);
    HR_REQUIRE(request->consumer_index >= 0 && request->consumer_index < consumers,
               "the job has %jd consumers, so it has no consumer %jd", consumers,
               request->consumer_index);
    if (is_last(task))
        return answer_at_once(state, voter, false);
    removal_vote *vote;
    HR_TRY(HR_NEW(vote));
    *vote = (removal_vote){.task = task,
                           .consumer = request->consumer_index,
                           .round = request->round,
                           .deadline = state->now + VOTE_LIFETIME,
                           .voter = voter};
    int64_t agreeing = 1;
    HR_FOR_LIST (removal_vote, earlier, &task->votes) {
        if (earlier->consumer == vote->consumer)
            answer(state, earlier, false);
        else
            agreeing += earlier->round == vote->round;
    }
    hr_list_append(&state->votes, &vote->in_state, vote);
    hr_list_append(&task->votes, &vote->in_task, vote);
    if (agreeing == consumers)
        hr_task_withdraw(state, task);
    return HR_OK;
}
