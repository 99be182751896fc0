"""The edges of the dispatcher's RPCs."""

import random
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import grpc
import pytest
from google.protobuf.message import Message

from tests.dispatcher.calls import (
    INT64,
    VARIANT,
    beat,
    create_job,
    graph,
    join,
    next_split,
    node,
    range_nodes,
    register,
    serving,
    start_task,
)
from tests.support.daemons import wait_until
from tests.support.protocol import Client, fails_with, message, message_class

INVALID = "INVALID_ARGUMENT"


def test_clients_are_told_of_the_cluster() -> None:
    with serving("--deployment-mode", "HYBRID") as (_, client):
        assert client.GetVersion().version == 9
        assert client.GetDataServiceConfig().config.deployment_mode == 3
        reader = join(client, create_job(client, register(client)))
        servers = [{"protocol": "grpc", "address": "127.0.0.1:0"}]
        beat(client, worker_tags=["COLOCATED"], transfer_servers=servers)
        reply = client.ClientHeartbeat(iteration_client_id=reader)
        (task,) = reply.task_info
        assert (reply.deployment_mode, task.worker_tags) == (3, ["COLOCATED"])
        assert task.transfer_servers[0].protocol == "grpc"
        assert [worker.address for worker in client.GetWorkers().workers] == [task.worker_address]


def test_a_large_graph_comes_back_unchanged(client: Client) -> None:
    definition = graph(node("big", "Const", value={"s": bytes(20 << 20)}), *range_nodes(0, 1))
    task = start_task(client, definition)
    assert task.dataset_def.graph == definition
    assert client.GetDatasetDef(dataset_id=task.dataset_id).dataset_def.graph == definition


def field(number: int, content: bytes) -> bytes:
    tag = number << 3 | 2
    return (
        bytes([tag] if tag < 128 else [tag & 127 | 128, tag >> 7]) + bytes([len(content)]) + content
    )


def dict_spec(**entries: bytes) -> dict[str, bytes]:
    """Metadata for a dict of StructuredValues, in the order given."""
    pairs = (field(1, field(1, key.encode()) + field(2, spec)) for key, spec in entries.items())
    return {"element_spec": field(53, b"".join(pairs))}


def test_an_explicit_id_is_reused_for_the_same_structure(client: Client) -> None:
    x, y = field(33, b"\x18\x01"), field(33, b"\x18\x09")
    assert register(client, dataset_id="mine", metadata=dict_spec(a=x, b=y)) == "mine"
    assert register(client, dataset_id="mine", metadata=dict_spec(b=y, a=x)) == "mine"
    for other in dict_spec(a=y, b=x), dict_spec(a=x, b=y) | {"cardinality": 3}:
        with fails_with(INVALID, "Datasets with the same ID should have the same structure"):
            register(client, dataset_id="mine", metadata=other)
    stored = client.GetDataServiceMetadata(dataset_id="mine").metadata
    assert stored == message("DataServiceMetadata", **dict_spec(a=x, b=y))


def test_a_made_up_id_avoids_explicit_ones(client: Client) -> None:
    taken = register(client, dataset_id=str(int(register(client)) + 2))
    assert register(client) != taken


@pytest.mark.parametrize(
    ("wire", "compression", "types", "expected"),
    [
        ("none", "SNAPPY", [INT64], {"compression_disabled_at_runtime": True}),
        ("none", "FORCED_SNAPPY", [VARIANT, INT64], {"compression_disabled_at_runtime": True}),
        ("none", "SNAPPY", [VARIANT], {"compression_disabled_at_runtime": False}),
        ("snappy", "SNAPPY", [INT64], {"compression_disabled_at_runtime": False}),
        ("none", "OFF", [INT64], {"no_compression_to_disable": True}),
    ],
)
def test_compression(wire: str, compression: str, types: list[int], expected: Any) -> None:
    compress = node("compress", "CompressElement", input_types={"list": {"type": types}})
    library = {"function": [{"signature": {"name": "f"}, "node_def": [compress]}]}
    definition = graph(*range_nodes(0, 1), library=library)
    with serving("--compression", wire) as (_, client):
        name = register(client, definition, metadata={"compression": f"COMPRESSION_{compression}"})
        for wish in True, False:
            assert client.DisableCompressionAtRuntime(
                dataset_id=name, disable_compression_at_runtime=wish
            ) == message("DisableCompressionAtRuntimeResponse", **expected)


def test_a_named_job_must_match(client: Client) -> None:
    settings = {"job_name": "job", "use_cross_trainer_cache": True, "target_workers": 1}
    job = create_job(client, register(client), **settings)
    assert create_job(client, register(client), num_consumers=2, **settings) == job
    for change, fragment in [
        ({"policy": "DYNAMIC"}, "name job, but found an existing job with different parameters: "),
        ({"use_cross_trainer_cache": False}, "cross-trainer cache: <enabled>; got <disabled>"),
        ({"target_workers": 2}, "Existing target workers: <AUTO>"),
    ]:
        with fails_with(INVALID, fragment):
            create_job(client, register(client), **(settings | change))


def test_bad_requests_are_refused_with_their_cause(client: Client) -> None:
    dataset, task = register(client), start_task(client)
    join(client, create_job(client, dataset))
    unsplit = beat(client).new_tasks[-1]
    job = create_job(client, dataset)

    def exchange(**fields: Any) -> None:
        client.ExchangeSplits(**{"task_id": task.task_id, "worker_uid": 1, "sequence": 5} | fields)

    exchange(sequence=4)
    cases: list[tuple[Callable[[], object], str, str]] = [
        (lambda: client.GetOrRegisterDataset(), INVALID, "no dataset"),
        (lambda: register(client, b"\xff\xff"), INVALID, "graph"),
        (lambda: start_task(client, b""), INVALID, "_Retval"),
        (lambda: client.GetDatasetDef(dataset_id="x"), "NOT_FOUND", "Dataset id x not found"),
        (lambda: create_job(client, "x"), "NOT_FOUND", "Dataset id x not found"),
        (lambda: create_job(client, dataset, 77), INVALID, "sharding policy"),
        (lambda: create_job(client, dataset, num_consumers=0), INVALID, "num_consumers"),
        (lambda: create_job(client, dataset, target_workers=-1), INVALID, "target_workers"),
        (lambda: join(client, create_job(client, dataset, "FILE")), "NOT_FOUND", "workers list."),
        (lambda: join(client, task.task_id), "NOT_FOUND", "Job"),
        (lambda: client.GetOrCreateIteration(job_id=job, repetition=2**63 - 1), INVALID, "repet"),
        (lambda: client.ClientHeartbeat(iteration_client_id=job), "NOT_FOUND", "Unknown iteration"),
        (lambda: beat(client, ""), INVALID, "worker_address"),
        (lambda: next_split(client, task, 1), INVALID, "no provider 1"),
        (lambda: next_split(client, unsplit), "FAILED_PRECONDITION", "not sharded dynamically"),
        (lambda: client.MaybeRemoveTask(task_id=task.task_id), "FAILED_PRECONDITION", "coordin"),
        (lambda: exchange(task_id=unsplit.task_id), "FAILED_PRECONDITION", "does not exchange"),
        (lambda: exchange(sequence=0), INVALID, "sequence"),
        (lambda: exchange(sequence=3), "ABORTED", "overtaken"),
        (lambda: exchange(end=9), INVALID, "end"),
        (lambda: exchange(wish={"count": -1}), INVALID, "-1 splits"),
        (lambda: exchange(wish={"repetition": -1}), INVALID, "repetition"),
    ]
    for call, code, fragment in cases:
        with fails_with(code, fragment):
            call()
    client.WorkerUpdate(updates=[{"task_id": 1, "completed": True}])
    assert next_split(client, task) == 0


def scramble(request: Message, rng: random.Random, numbers: list[int], texts: list[str]) -> None:
    for descriptor in request.DESCRIPTOR.fields:
        name, repeated = descriptor.name, hasattr(getattr(request, descriptor.name), "append")
        if rng.random() < 0.25 or name.startswith("snapshot"):
            continue
        if descriptor.message_type:
            inner = getattr(request, name)
            scramble(inner.add() if repeated else inner, rng, numbers, texts)
            continue
        choices: dict[int, list[Any]] = {
            descriptor.TYPE_INT64: numbers,
            descriptor.TYPE_ENUM: [0, 0, 1, 1, 2, 9],
            descriptor.TYPE_BOOL: [True, False],
            descriptor.TYPE_STRING: texts,
        }
        if descriptor.type in choices:
            value = rng.choice(choices[descriptor.type])
            if repeated:
                getattr(request, name).append(value)
            else:
                setattr(request, name, value)


def test_scrambled_requests_leave_a_state_that_restarts(tmp_path: Path) -> None:
    methods = ["GetOrCreateJob", "GetOrCreateIteration", "ClientHeartbeat", "MaybeRemoveTask"]
    methods += ["ReleaseIterationClient", "WorkerHeartbeat", "WorkerUpdate", "GetSplit"]
    methods += ["ExchangeSplits"] * 3
    rng = random.Random(1)
    with serving("--work-dir", tmp_path, "--fault-tolerant-mode") as (dispatcher, client):
        # The only text, so whatever is taken for a worker's address leads nowhere.
        text = register(client, dataset_id="127.0.0.1:0")
        first = int(register(client))
        numbers = [0, 1, 1, 1, 2, 3, -1, 2**63 - 1, -(2**63)] * 2 + [*range(first, first + 20)]
        start_task(client)
        for name in rng.choices(methods, k=1500):
            request = message(f"{name}Request")
            scramble(request, rng, numbers, [text])
            with suppress(grpc.RpcError):
                getattr(client, name)(request, timeout=0.1 if name == "MaybeRemoveTask" else 60)
        dispatcher.restart()
        with Client(dispatcher.address) as again:
            assert again.GetDatasetDef(dataset_id=str(first)).dataset_def.graph


@contextmanager
def fake_worker(received: list[Any]) -> Iterator[str]:
    def process_task(request: bytes, _: object) -> bytes:
        received.append(message_class("ProcessTaskRequest").FromString(request).task)
        return b""

    handlers = {"ProcessTask": grpc.unary_unary_rpc_method_handler(process_task)}
    service = grpc.method_handlers_generic_handler("tensorflow.data.WorkerService", handlers)
    server = grpc.server(ThreadPoolExecutor(1), [service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None).wait()


def test_tasks_are_pushed_and_a_hung_worker_stalls_nobody(client: Client) -> None:
    received: list[Any] = []
    with socket.create_server(("127.0.0.1", 0)) as hung, fake_worker(received) as address:
        beat(client, f"127.0.0.1:{hung.getsockname()[1]}")
        beat(client, address, status=None)
        job = create_job(client, register(client), "DYNAMIC", use_cross_trainer_cache=True)
        client.GetOrCreateIteration(job_id=job, timeout=15)
        (task,) = wait_until(lambda: received, "ProcessTask")
    assert (task.worker_address, task.num_split_providers) == (address, 1)
    assert task.use_cross_trainer_cache and not task.exchanges_splits


def test_tensorflows_workers_get_task_ids_that_fit_an_int(client: Client) -> None:
    reader = join(client, create_job(client, register(client)))
    assert beat(client).new_tasks[0].task_id >= 2**31
    (task,) = beat(client, worker_uid=-1, status=None).new_tasks
    assert 0 < task.task_id < 2**31
    client.WorkerUpdate(updates=[{"task_id": task.task_id, "completed": True}])
    assert client.ClientHeartbeat(iteration_client_id=reader).iteration_finished


def test_votes_wait_for_each_other_and_not_for_a_stop() -> None:
    with serving() as (dispatcher, client):
        beat(client, "localhost:0")  # The last task would not be removed.
        beat(client)
        task = start_task(client, job_name="job", num_consumers=2).task_id
        first = client.MaybeRemoveTask.future(task_id=task, consumer_index=0, round=3)
        assert client.GetWorkers().workers and not first.done()
        assert client.MaybeRemoveTask(task_id=task, consumer_index=1, round=3).removed
        assert first.result().removed

        task = beat(client).new_tasks[0].task_id
        replaced, lone = (client.MaybeRemoveTask.future(task_id=task) for _ in range(2))
        wait_until(lambda: replaced.done() or lone.done(), "both votes to arrive")
        dispatcher.stop()
        assert not replaced.result().removed and not lone.result().removed


def test_a_silent_worker_is_noticed_between_collections() -> None:
    with serving("--worker-timeout-ms", 200) as (dispatcher, client):
        beat(client)
        dispatcher.wait_for_log("is dead")
        assert not client.GetWorkers().workers
