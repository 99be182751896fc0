/* Clients: each is one iterator that reads an iteration. */
#include "common/wire/stand_in.h"
#include "dispatcher/state/model.h"

static const char *restart_hint(const hr_state *state) {
    return state->config->fault_tolerant_mode
               ? ""
               : ", or the dispatcher has restarted, and it is not in fault-tolerant mode";
}

static hr_status find_client(const hr_state *state, int64_t id, hr_client_row **out) {
    *out = hr_row_find(state, HR_ROW_CLIENT, id);
    if (*out)
        return HR_OK;
    return hr_error(HR_NOT_FOUND, "Unknown iteration client id %jd: it was released or timed out%s",
                    id, restart_hint(state));
}

hr_status hr_client_add(hr_state *state, int64_t id, hr_iteration *iteration, hr_client_row **out) {
    HR_TRY(hr_row_new(state, HR_ROW_CLIENT, id, sizeof **out, out));
    (*out)->iteration = iteration;
    (*out)->last_heard = state->now;
    iteration->clients++;
    return HR_OK;
}

hr_status hr_state_join_iteration(hr_state *state, const Tf__GetOrCreateIterationRequest *request,
                                  Tf__GetOrCreateIterationResponse *response) {
    hr_job_row *job = hr_row_find(state, HR_ROW_JOB, request->job_id);
    if (!job)
        return hr_error(HR_NOT_FOUND, "Job with id %jd not found: it was collected%s",
                        request->job_id, restart_hint(state));
    hr_iteration *iteration;
    HR_TRY(hr_iteration_get_or_start(state, job, request->repetition, &iteration));
    hr_client_row *client;
    HR_TRY(hr_client_add(state, HR_NEW_ID, iteration, &client));
    response->iteration_client_id = client->row.id;
    return HR_OK;
}

static bool is_listed(const hr_task_row *task) {
    return task->phase == HR_TASK_RUNNING || task->phase == HR_TASK_COMPLETED ||
           task->phase == HR_TASK_CUT_SHORT;
}

static void describe_for_client(const hr_task_row *task, Tf__TaskInfo *info) {
    const Tf__WorkerHeartbeatRequest *worker = task->worker->identity;
    tf__task_info__init(info);
    info->worker_address = worker->worker_address;
    info->task_id = task->task_id;
    info->iteration_id = task->iteration->row.id;
    info->starting_round = task->starting_round;
    info->n_worker_tags = worker->n_worker_tags;
    info->worker_tags = worker->worker_tags;
    info->worker_uid = worker->worker_uid;
    info->n_transfer_servers = worker->n_transfer_servers;
    info->transfer_servers = worker->transfer_servers;
}

/* They are listed at the first of Headrace's workers that has a task running. */
static void list_stand_ins(const hr_iteration *iteration, Tf__ClientHeartbeatResponse *response) {
    HR_FOR_LIST (hr_task_row, host, &iteration->tasks) {
        if (host->phase != HR_TASK_RUNNING || !host->worker->identity->status)
            continue;
        for (uint32_t i = 0; i < iteration->stand_ins; i++) {
            Tf__TaskInfo *info = response->task_info[response->n_task_info++];
            describe_for_client(host, info);
            info->task_id = hr_stand_in_id(host->task_id, i);
        }
        return;
    }
}

hr_status hr_state_client_heartbeat(hr_state *state, const Tf__ClientHeartbeatRequest *request,
                                    Tf__ClientHeartbeatResponse *response) {
    hr_client_row *client;
    HR_TRY(find_client(state, request->iteration_client_id, &client));
    hr_iteration *iteration = client->iteration;
    /* The time for missing workers to register may have run out. */
    if (hr_job_is_static(iteration->job))
        hr_iteration_settle(state, iteration);
    HR_TRY(hr_state_lend_messages(state, iteration->tasks.count + iteration->stand_ins,
                                  sizeof(Tf__TaskInfo), &response->task_info));
    client->last_heard = state->now;
    if (!client->has_beaten) {
        client->has_beaten = true;
        hr_row_touch(state, &client->row);
    }
    hr_rounds_negotiate(state, client, request, response);
    HR_FOR_LIST (hr_task_row, task, &iteration->tasks)
        if (is_listed(task))
            describe_for_client(task, response->task_info[response->n_task_info++]);
    list_stand_ins(iteration, response);
    response->iteration_finished = iteration->finished;
    response->deployment_mode = state->config->deployment_mode;
    return HR_OK;
}

static void release(hr_state *state, hr_client_row *client) {
    hr_iteration *iteration = client->iteration;
    iteration->acceptances -= client->accepted_offer == iteration->offer;
    iteration->clients--;
    iteration->idle_since = state->now;
    hr_row_delete(state, &client->row);
    hr_iteration_collect(state, iteration);
}

hr_status hr_state_release_client(hr_state *state,
                                  const Tf__ReleaseIterationClientRequest *request) {
    hr_client_row *client;
    HR_TRY(find_client(state, request->iteration_client_id, &client));
    release(state, client);
    return HR_OK;
}

void hr_clients_expire(hr_state *state) {
    int64_t timeout = hr_milliseconds(state->config->client_timeout_ms);
    HR_FOR_LIST (hr_client_row, client, &state->by_kind[HR_ROW_CLIENT]) {
        if (!client->has_beaten || state->now - client->last_heard < timeout)
            continue;
        hr_state_log(state, HR_LOG_INFO, "client %jd of iteration %jd has timed out",
                     client->row.id, client->iteration->row.id);
        release(state, client);
    }
}
