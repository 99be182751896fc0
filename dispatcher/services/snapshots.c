/* The calls that write snapshots. All need the snapshot's folder, so the clerk answers them. */
#include "dispatcher/services/services.h"
#include "dispatcher/snapshots/registry.h"

static bool start(void *context, hr_rpc_call *call, const void *request) {
    Tf__SnapshotResponse response = TF__SNAPSHOT_RESPONSE__INIT;
    hr_status status = hr_registry_start(hr_coordinator_registry(context), request);
    hr_coordinator_enter(context);
    hr_coordinator_answer(context, call, status, &response);
    return true;
}

static bool give_split(void *context, hr_rpc_call *call, const void *message) {
    const Tf__GetSnapshotSplitRequest *request = message;
    Tf__GetSnapshotSplitResponse response = TF__GET_SNAPSHOT_SPLIT_RESPONSE__INIT;
    hr_split_tensor split;
    hr_snapshot *snapshot;
    hr_status status =
        hr_registry_find(hr_coordinator_registry(context), request->base_path, &snapshot);
    if (!status)
        status = hr_snapshot_give_split(snapshot, request, &split, &response);
    if (status)
        hr_rpc_fail(call, status);
    else if (response.response_case)
        hr_rpc_reply(call, &response);
    else
        return false;
    return true;
}

static hr_status reply_with_streams(const hr_registry *registry, hr_rpc_call *call,
                                    const char *path) {
    HR_SCOPED(hr_stream_infos) streams = {0};
    HR_AUTO_FREE Tf__SnapshotStreamInfo **pointers = NULL;
    HR_TRY(hr_registry_list_streams(registry, path, &streams));
    HR_TRY(HR_NEW_ARRAY(pointers, streams.count));
    Tf__GetSnapshotStreamsResponse response = TF__GET_SNAPSHOT_STREAMS_RESPONSE__INIT;
    response.streams = pointers;
    HR_FOR_EACH (stream, &streams)
        pointers[response.n_streams++] = stream;
    hr_rpc_reply(call, &response);
    return HR_OK;
}

static bool list_streams(void *context, hr_rpc_call *call, const void *message) {
    const Tf__GetSnapshotStreamsRequest *request = message;
    hr_status status = reply_with_streams(hr_coordinator_registry(context), call, request->path);
    if (status)
        hr_rpc_fail(call, status);
    return true;
}

hr_clerk *hr_clerk_of(const hr_coordinator *coordinator) {
    return hr_registry_clerk(hr_coordinator_registry(coordinator));
}

static void snapshot(void *context, hr_rpc_call *call, const void *request) {
    hr_clerk_submit(hr_clerk_of(context), start, call, request);
}

static void get_split(void *context, hr_rpc_call *call, const void *request) {
    hr_clerk_submit(hr_clerk_of(context), give_split, call, request);
}

static void get_streams(void *context, hr_rpc_call *call, const void *request) {
    hr_clerk_submit(hr_clerk_of(context), list_streams, call, request);
}

const hr_rpc_method hr_snapshot_methods[] = {
    {HR_DISPATCHER_SERVICE "Snapshot", &tf__snapshot_request__descriptor, snapshot},
    {HR_DISPATCHER_SERVICE "GetSnapshotSplit", &tf__get_snapshot_split_request__descriptor,
     get_split},
    {HR_DISPATCHER_SERVICE "GetSnapshotStreams", &tf__get_snapshot_streams_request__descriptor,
     get_streams},
    {0},
};
