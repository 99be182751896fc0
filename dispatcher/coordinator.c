#include "dispatcher/coordinator.h"

#include "common/system/clock.h"
#include "dispatcher/courier.h"

/* All that one visit to the state has to tell the world. */
typedef struct {
    hr_effects effects;
    hr_answer answer;
    bool answer_awaits_tasks;
} outcome;

struct hr_coordinator {
    const Tf__DispatcherConfig *config;
    hr_timer_loop *timers;
    hr_timer *timer;

    pthread_mutex_t mutex;
    hr_state *state;
    hr_courier *courier;
    int64_t timer_due;
    bool stopping;
};

static void answer_vote(const hr_effect *effect) {
    Tf__MaybeRemoveTaskResponse response = TF__MAYBE_REMOVE_TASK_RESPONSE__INIT;
    response.removed = effect->removed;
    hr_rpc_reply(effect->voter, &response);
}

static void perform(hr_coordinator *coordinator, const hr_effect *effect, hr_errand *errand) {
    Tf__TaskDef task;
    switch (effect->kind) {
    case HR_EFFECT_LOG:
        hr_log(effect->level, "%s", effect->text);
        break;
    case HR_EFFECT_SEND_TASK:
        if (hr_state_task_def(coordinator->state, effect->id, &task))
            hr_courier_deliver(coordinator->courier, &task, errand);
        break;
    case HR_EFFECT_DISCONNECT:
        hr_courier_disconnect(coordinator->courier, effect->text);
        break;
    case HR_EFFECT_ANSWER_VOTE:
        answer_vote(effect);
        break;
    }
}

static void publish(hr_coordinator *coordinator, outcome *out) {
    hr_errand *errand =
        out->answer_awaits_tasks ? hr_errand_open(coordinator->courier, &out->answer) : NULL;
    HR_FOR_EACH (effect, &out->effects)
        perform(coordinator, effect, errand);
    hr_errand_close(errand);
    hr_answer_send(&out->answer);
    hr_effects_clear(&out->effects);
}

hr_state *hr_coordinator_enter(hr_coordinator *coordinator) {
    pthread_mutex_lock(&coordinator->mutex);
    hr_state_set_time(coordinator->state, hr_now());
    return coordinator->state;
}

static void conclude(hr_coordinator *coordinator, outcome out) {
    out.effects = hr_state_take_effects(coordinator->state);
    publish(coordinator, &out);
    int64_t due = hr_state_next_tick(coordinator->state);
    if (due < coordinator->timer_due && !coordinator->stopping) {
        coordinator->timer_due = due;
        hr_timer_fire_by(coordinator->timer, due);
    }
    pthread_mutex_unlock(&coordinator->mutex);
}

void hr_coordinator_leave(hr_coordinator *coordinator) {
    conclude(coordinator, (outcome){0});
}

void hr_coordinator_answer(hr_coordinator *coordinator, hr_rpc_call *call, hr_status status,
                           const void *response) {
    conclude(coordinator, (outcome){.answer = hr_answer_make(call, status, response)});
}

void hr_coordinator_answer_after_tasks(hr_coordinator *coordinator, hr_rpc_call *call,
                                       hr_status status, const void *response) {
    conclude(coordinator, (outcome){.answer = hr_answer_make(call, status, response),
                                    .answer_awaits_tasks = true});
}

static void tick(void *context) {
    hr_coordinator *coordinator = context;
    hr_state_tick(hr_coordinator_enter(coordinator));
    coordinator->timer_due = HR_NEVER;
    hr_coordinator_leave(coordinator);
}

const Tf__DispatcherConfig *hr_coordinator_config(const hr_coordinator *coordinator) {
    return coordinator->config;
}

HR_DEFINE_AUTO(hr_coordinator, hr_coordinator_free)

hr_status hr_coordinator_new(const Tf__DispatcherConfig *config, hr_coordinator **out) {
    HR_AUTO(hr_coordinator) *coordinator = NULL;
    HR_TRY(HR_NEW(coordinator));
    coordinator->config = config;
    coordinator->timer_due = HR_NEVER;
    pthread_mutex_init(&coordinator->mutex, NULL);
    /* Ids are used more slowly than microseconds pass, so none of an earlier run comes again. */
    int64_t first_id = hr_wall_time() / HR_MICROSECOND;
    HR_TRY(hr_state_new(config, first_id, hr_now(), &coordinator->state));
    HR_TRY(hr_timer_loop_new(&coordinator->timers));
    HR_TRY(hr_courier_new(coordinator->timers, &coordinator->courier));
    HR_TRY(hr_timer_new(coordinator->timers, tick, coordinator, &coordinator->timer));
    hr_timer_fire_by(coordinator->timer, hr_now());
    *out = HR_MOVE(coordinator);
    return HR_OK;
}

void hr_coordinator_free(hr_coordinator *coordinator) {
    if (!coordinator)
        return;
    if (coordinator->timer) {
        hr_state_dismiss_votes(hr_coordinator_enter(coordinator));
        coordinator->stopping = true;
        hr_coordinator_leave(coordinator);
    }
    hr_timer_free(coordinator->timer);
    hr_courier_free(coordinator->courier);
    hr_timer_loop_free(coordinator->timers);
    hr_state_free(coordinator->state);
    pthread_mutex_destroy(&coordinator->mutex);
    free(coordinator);
}
