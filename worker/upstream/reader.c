/* No thread belongs to a reader. A read, a reply and the timer each start the calls that are due.
 * All state is under the pipeline's mutex, so that one wait ends on news or on cancellation. */
#include "worker/upstream/reader.h"

#include "common/base/macros.h"
#include "common/system/clock.h"
#include "common/wire/message.h"
#include "worker/context.h"

#define FIRST_PAUSE HR_MILLISECOND
#define LONGEST_PAUSE HR_SECOND
#define RELEASE_TIMEOUT HR_SECOND

/* A peer that is asked one thing at a time. */
typedef struct {
    hr_upstream *reader;
    hr_rpc_channel *channel;
    bool is_busy;
    int64_t not_before, pause;
} peer;

typedef struct {
    peer worker;
    int64_t id;
    bool ended;
    uint64_t last_listed;            /* the number of a heartbeat */
    Tf__GetElementResponse *element; /* waiting to be read, or NULL */
} task;

typedef enum {
    NEEDS_JOB,
    NEEDS_ITERATION,
    READING,
} phase;

struct hr_upstream {
    hr_pipeline *pipeline;
    hr_upstream_options options;
    hr_timer *timer;
    peer dispatcher;
    phase phase;
    int64_t job_id, client_id;
    uint64_t heartbeats;
    HR_VECTOR(task *) tasks;
    size_t turn, busy_count;
    bool finished; /* the dispatcher has said so */
    bool stopped;  /* no more calls are made */
    hr_status failure;
};

static void advance(hr_upstream *reader);

static void stop_on_failure(hr_upstream *reader, hr_status status) {
    if (!status || reader->stopped) {
        hr_status_free(status);
        return;
    }
    reader->stopped = true;
    reader->failure = hr_annotate(status, "reading dataset %s from %s",
                                  reader->options.job->dataset_id, reader->options.address);
}

static void back_off(peer *self, int64_t longest) {
    self->pause = HR_CLAMP(2 * self->pause, FIRST_PAUSE, longest);
    self->not_before = hr_now() + self->pause;
}

static void end_call(peer *self, hr_status status) {
    hr_upstream *reader = self->reader;
    self->is_busy = false;
    reader->busy_count--;
    if (status && hr_rpc_is_transient(status)) {
        hr_status_free(HR_MOVE(status));
        back_off(self, LONGEST_PAUSE);
    }
    stop_on_failure(reader, status);
    advance(reader);
    pthread_cond_broadcast(&reader->pipeline->interrupted);
}

static hr_status begin_call(peer *self, const char *path, const void *request,
                            const ProtobufCMessageDescriptor *response, hr_rpc_callback *done) {
    HR_TRY(hr_rpc_invoke_async(self->channel, &(hr_rpc_request){path, request, response, HR_NEVER},
                               done, self));
    self->is_busy = true;
    self->reader->busy_count++;
    return HR_OK;
}

static bool is_due(const peer *self) {
    if (self->is_busy)
        return false;
    if (self->not_before <= hr_now())
        return true;
    hr_timer_fire_by(self->reader->timer, self->not_before);
    return false;
}

static bool has_live_task(const hr_upstream *reader) {
    HR_FOR_EACH (each, &reader->tasks)
        if (!(*each)->ended)
            return true;
    return false;
}

static void on_element(void *context, hr_status status, void *message) {
    task *self = HR_CONTAINER_OF(context, task, worker);
    hr_upstream *reader = self->worker.reader;
    HR_AUTO_MESSAGE Tf__GetElementResponse *response = message;
    HR_LOCK(&reader->pipeline->mutex);
    if (response && response->end_of_sequence) {
        self->ended = true;
        /* Only a heartbeat can end the pass. */
        if (!has_live_task(reader))
            reader->dispatcher.not_before = reader->dispatcher.pause = 0;
    } else if (response && response->skip_task) {
        back_off(&self->worker, LONGEST_PAUSE);
    } else if (response) {
        self->worker.pause = 0;
        self->element = HR_MOVE(response);
    }
    end_call(&self->worker, status);
}

static hr_status ask_for_element(task *self) {
    Tf__GetElementRequest request = TF__GET_ELEMENT_REQUEST__INIT;
    request.task_id = self->id;
    return begin_call(&self->worker, "/tensorflow.data.WorkerService/GetElement", &request,
                      &tf__get_element_response__descriptor, on_element);
}

static hr_status add_task(hr_upstream *reader, const Tf__TaskInfo *info) {
    const char *address = NULL;
    for (size_t i = 0; i < info->n_transfer_servers && !address; i++)
        if (hr_streq(info->transfer_servers[i]->protocol, "grpc"))
            address = info->transfer_servers[i]->address;
    if (!address)
        return hr_error(HR_NOT_FOUND, "the worker %s does not offer gRPC", info->worker_address);
    HR_TRY(HR_VECTOR_RESERVE(&reader->tasks, 1));
    HR_AUTO_FREE task *added = NULL;
    HR_TRY(HR_NEW(added));
    *added =
        (task){.worker.reader = reader, .id = info->task_id, .last_listed = reader->heartbeats};
    HR_TRY(hr_rpc_channel_new(reader->pipeline->engine->rpc, address, &added->worker.channel));
    reader->tasks.items[reader->tasks.count++] = HR_MOVE(added);
    return HR_OK;
}

static hr_status note_task(hr_upstream *reader, const Tf__TaskInfo *info) {
    HR_FOR_EACH (each, &reader->tasks) {
        if ((*each)->id == info->task_id) {
            (*each)->last_listed = reader->heartbeats;
            return HR_OK;
        }
    }
    return add_task(reader, info);
}

static hr_status accept_heartbeat(hr_upstream *reader, const Tf__ClientHeartbeatResponse *news) {
    reader->heartbeats++;
    reader->finished |= news->iteration_finished;
    for (size_t i = 0; i < news->n_task_info; i++)
        HR_TRY(note_task(reader, news->task_info[i]));
    int64_t now = hr_now(), interval = reader->options.heartbeat_interval;
    HR_FOR_EACH (each, &reader->tasks) {
        task *self = *each;
        bool is_listed = self->last_listed == reader->heartbeats;
        /* An element may be on its way from a task that has just been dropped. */
        if (!self->ended && !is_listed)
            self->worker.not_before = now + LONGEST_PAUSE;
        if (!is_listed && self->worker.is_busy && self->worker.not_before <= now)
            hr_rpc_channel_cancel(self->worker.channel);
        self->ended |= !is_listed || reader->finished;
    }
    if (has_live_task(reader))
        reader->dispatcher.not_before = now + interval;
    else
        back_off(&reader->dispatcher, interval);
    return HR_OK;
}

static void on_dispatcher_reply(void *context, hr_status status, void *message) {
    hr_upstream *reader = HR_CONTAINER_OF(context, hr_upstream, dispatcher);
    HR_AUTO_MESSAGE void *response = message;
    HR_LOCK(&reader->pipeline->mutex);
    if (response && reader->phase == NEEDS_JOB) {
        reader->job_id = ((Tf__GetOrCreateJobResponse *)response)->job_id;
        reader->phase = NEEDS_ITERATION;
    } else if (response && reader->phase == NEEDS_ITERATION) {
        reader->client_id = ((Tf__GetOrCreateIterationResponse *)response)->iteration_client_id;
        reader->phase = READING;
    } else if (response) {
        stop_on_failure(reader, accept_heartbeat(reader, response));
    }
    end_call(&reader->dispatcher, status);
}

static hr_status ask_dispatcher(hr_upstream *reader) {
    peer *dispatcher = &reader->dispatcher;
    if (reader->phase == NEEDS_JOB)
        return begin_call(dispatcher, HR_DISPATCHER_METHOD("GetOrCreateJob"), reader->options.job,
                          &tf__get_or_create_job_response__descriptor, on_dispatcher_reply);
    if (reader->phase == NEEDS_ITERATION) {
        Tf__GetOrCreateIterationRequest request = TF__GET_OR_CREATE_ITERATION_REQUEST__INIT;
        request.job_id = reader->job_id;
        request.repetition = reader->options.repetition;
        return begin_call(dispatcher, HR_DISPATCHER_METHOD("GetOrCreateIteration"), &request,
                          &tf__get_or_create_iteration_response__descriptor, on_dispatcher_reply);
    }
    Tf__ClientHeartbeatRequest request = TF__CLIENT_HEARTBEAT_REQUEST__INIT;
    request.iteration_client_id = reader->client_id;
    return begin_call(dispatcher, HR_DISPATCHER_METHOD("ClientHeartbeat"), &request,
                      &tf__client_heartbeat_response__descriptor, on_dispatcher_reply);
}

static bool expects_no_more(const hr_upstream *reader) {
    return reader->stopped ||
           (reader->finished && reader->busy_count == (size_t)reader->dispatcher.is_busy);
}

static void advance(hr_upstream *reader) {
    if (!expects_no_more(reader) && is_due(&reader->dispatcher))
        stop_on_failure(reader, ask_dispatcher(reader));
    HR_FOR_EACH (each, &reader->tasks)
        if (!reader->stopped && !(*each)->ended && !(*each)->element && is_due(&(*each)->worker))
            stop_on_failure(reader, ask_for_element(*each));
}

static void on_timer(void *context) {
    hr_upstream *reader = context;
    HR_LOCK(&reader->pipeline->mutex);
    advance(reader);
}

hr_status hr_upstream_new(hr_pipeline *pipeline, const hr_upstream_options *options,
                          hr_upstream **out) {
    HR_AUTO_FREE hr_upstream *reader = NULL;
    HR_TRY(HR_NEW(reader));
    HR_AUTO(hr_rpc_channel) *channel = NULL;
    HR_TRY(hr_rpc_channel_new(pipeline->engine->rpc, options->address, &channel));
    HR_TRY(hr_timer_new(pipeline->engine->timers, on_timer, reader, &reader->timer));
    reader->pipeline = pipeline;
    reader->options = *options;
    reader->dispatcher = (peer){.reader = reader, .channel = HR_MOVE(channel)};
    *out = HR_MOVE(reader);
    return HR_OK;
}

/* The tasks take turns. NULL if none has an element. */
static Tf__GetElementResponse *take_element(hr_upstream *reader) {
    for (size_t i = 0; i < reader->tasks.count; i++) {
        task *next = reader->tasks.items[reader->turn++ % reader->tasks.count];
        if (next->element)
            return HR_MOVE(next->element);
    }
    return NULL;
}

static hr_status await_element(hr_upstream *reader, Tf__GetElementResponse **out) {
    hr_pipeline *pipeline = reader->pipeline;
    HR_LOCK(&pipeline->mutex);
    for (;;) {
        *out = take_element(reader);
        advance(reader);
        if (*out)
            return HR_OK;
        if (expects_no_more(reader))
            return HR_MOVE(reader->failure);
        if (pipeline->cancelled)
            return hr_error(HR_CANCELLED, "the pipeline has been cancelled");
        pthread_cond_wait(&pipeline->interrupted, &pipeline->mutex);
    }
}

hr_status hr_upstream_read(hr_upstream *reader, Tf__GetElementResponse **out) {
    hr_pool_begin_wait();
    hr_status status = await_element(reader, out);
    hr_pool_end_wait();
    return status;
}

static void end_all_calls(hr_upstream *reader) {
    hr_pipeline *pipeline = reader->pipeline;
    HR_LOCK(&pipeline->mutex);
    reader->stopped = true;
    hr_rpc_channel_cancel(reader->dispatcher.channel);
    HR_FOR_EACH (each, &reader->tasks)
        hr_rpc_channel_cancel((*each)->worker.channel);
    while (reader->busy_count > 0)
        pthread_cond_wait(&pipeline->interrupted, &pipeline->mutex);
}

static void on_released(void *channel, hr_status status, void *response) {
    hr_status_free(status);
    hr_message_free(response);
    hr_rpc_channel_free(channel);
}

/* One try will do, as a dispatcher also releases the clients that fall silent. */
static hr_status release_client(const hr_upstream *reader) {
    Tf__ReleaseIterationClientRequest request = TF__RELEASE_ITERATION_CLIENT_REQUEST__INIT;
    request.iteration_client_id = reader->client_id;
    hr_rpc_request call = {HR_DISPATCHER_METHOD("ReleaseIterationClient"), &request,
                           &tf__release_iteration_client_response__descriptor, RELEASE_TIMEOUT};
    hr_rpc_channel *channel;
    HR_TRY(hr_rpc_channel_new(reader->pipeline->engine->rpc, reader->options.address, &channel));
    hr_status status = hr_rpc_invoke_async(channel, &call, on_released, channel);
    if (status)
        hr_rpc_channel_free(channel);
    return status;
}

void hr_upstream_free(hr_upstream *reader) {
    if (!reader)
        return;
    end_all_calls(reader);
    hr_timer_free(reader->timer);
    if (reader->phase == READING)
        hr_status_free(release_client(reader));
    HR_FOR_EACH (each, &reader->tasks) {
        hr_rpc_channel_free((*each)->worker.channel);
        hr_message_free((*each)->element);
        free(*each);
    }
    free(reader->tasks.items);
    hr_rpc_channel_free(reader->dispatcher.channel);
    hr_status_free(reader->failure);
    free(reader);
}
