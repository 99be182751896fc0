"""Graphs and short sequences of calls, for tests that speak the raw protocol."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tests.support.daemons import Dispatcher
from tests.support.protocol import Client, message

INT64 = 9
VARIANT = 21


def node(name: str, op: str, *inputs: str, **attributes: Any) -> dict[str, Any]:
    entries = [{"key": key, "value": value} for key, value in attributes.items()]
    return {"name": name, "op": op, "input": inputs, "attr": entries}


def constant(name: str, value: int) -> dict[str, Any]:
    return node(name, "Const", value={"tensor": {"dtype": INT64, "int64_val": [value]}})


def graph(*nodes: dict[str, Any], **fields: Any) -> bytes:
    """The last node is the dataset."""
    result = node("dataset", "_Retval", nodes[-1]["name"])
    return bytes(message("GraphDef", node=[*nodes, result], **fields).SerializeToString())


def range_nodes(start: int, stop: int, step: int = 1) -> list[dict[str, Any]]:
    bounds = [constant("start", start), constant("stop", stop), constant("step", step)]
    return [*bounds, node("range", "RangeDataset", "start", "stop", "step")]


def register(client: Client, definition: bytes | None = None, **fields: Any) -> str:
    dataset = {"graph": graph(*range_nodes(0, 100)) if definition is None else definition}
    return str(client.GetOrRegisterDataset(dataset=dataset, **fields).dataset_id)


def create_job(client: Client, dataset_id: str, policy: str | int = "OFF", **fields: Any) -> int:
    mode = {"sharding_policy": policy}
    job = client.GetOrCreateJob(dataset_id=dataset_id, processing_mode_def=mode, **fields)
    return int(job.job_id)


def join(client: Client, job_id: int) -> int:
    return int(client.GetOrCreateIteration(job_id=job_id, repetition=1).iteration_client_id)


def beat(client: Client, address: str = "127.0.0.1:0", **fields: Any) -> Any:
    """A heartbeat of one of our workers; by default, at a port where nothing can listen."""
    fields = {"worker_uid": 1, "status": {"heartbeat_interval_ms": 60_000}} | fields
    return client.WorkerHeartbeat(worker_address=address, **fields)


def start_task(client: Client, definition: bytes | None = None, **job: Any) -> Any:
    """Starts a dynamically sharded iteration, and returns the worker's task in it."""
    join(client, create_job(client, register(client, definition), "DYNAMIC", **job))
    return beat(client).new_tasks[-1]


def next_split(client: Client, task: Any, source: int = 0) -> int | None:
    reply = client.GetSplit(iteration_id=task.iteration_id, split_provider_index=source)
    return None if reply.end_of_splits else struct.unpack("<q", reply.split.tensor_content)[0]


@contextmanager
def serving(*flags: object) -> Iterator[tuple[Dispatcher, Client]]:
    with Dispatcher(*flags) as dispatcher, Client(dispatcher.address) as client:
        yield dispatcher, client
