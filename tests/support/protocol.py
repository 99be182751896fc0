"""The wire protocol, raw: message classes, and a client for every RPC.

    with Client(dispatcher.address) as client:
        job = client.GetOrCreateJob(dataset_id="1000", processing_mode_def={"sharding_policy": 1})
        client.GetElement(message("GetElementRequest", task_id=7), timeout=1)
        pending = client.GetElement.future(task_id=7)

The classes come from proto/*.proto and live in a pool of their own, so they do not clash with
TensorFlow's. Failures are `grpc.RpcError`s; see `fails_with`.
"""

import functools
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import grpc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from tests.support.daemons import PATIENCE
from tests.support.paths import ROOT


@functools.cache
def _schema() -> dict[str, Any]:
    """The descriptors of messages, enums and methods, by their short names."""
    sources = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("proto/*.proto"))
    query = ["pkg-config", "--variable=includedir", "libprotobuf-c"]
    includes = subprocess.check_output(query, text=True).strip()
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "schema")
        command = ["protoc-c", "-I.", f"-I{includes}", "--include_imports", f"-o{output}", *sources]
        subprocess.run(command, cwd=ROOT, check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes()).file
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.Add(file)
    schema: dict[str, Any] = {}
    for source in map(pool.FindFileByName, sources):
        schema.update(source.message_types_by_name)
        schema.update(source.enum_types_by_name)
        for service in source.services_by_name.values():
            schema.update(service.methods_by_name)
    return schema


def message_class(name: str) -> Any:
    """The class of a message, such as "TaskDef"."""
    return message_factory.GetMessageClass(_schema()[name])


def message(name: str, /, **fields: Any) -> Any:
    """Nested messages may be given as dicts, and enums by name."""
    return message_class(name)(**fields)


def method_path(name: str) -> str:
    return f"/{_schema()[name].containing_service.full_name}/{name}"


class Method:
    """Takes a request as a message, as serialised bytes, or as keywords for its fields."""

    def __init__(self, channel: grpc.Channel, name: str) -> None:
        descriptor = _schema()[name]
        self._request = message_factory.GetMessageClass(descriptor.input_type)
        response = message_factory.GetMessageClass(descriptor.output_type)
        self._stub = channel.unary_unary(
            method_path(name), response_deserializer=response.FromString
        )

    def _serialise(self, request: Any, fields: dict[str, Any]) -> bytes:
        if isinstance(request, bytes):
            return request
        return bytes((self._request(**fields) if request is None else request).SerializeToString())

    def __call__(self, request: Any = None, /, timeout: float = PATIENCE, **fields: Any) -> Any:
        return self._stub(self._serialise(request, fields), timeout=timeout)

    def future(self, request: Any = None, /, timeout: float = PATIENCE, **fields: Any) -> Any:
        return self._stub.future(self._serialise(request, fields), timeout=timeout)


class Client:
    """One connection, to a dispatcher or a worker. Each RPC is an attribute."""

    def __init__(self, address: str) -> None:
        options = {
            "grpc.max_receive_message_length": -1,
            "grpc.enable_http_proxy": 0,
            "grpc.use_local_subchannel_pool": 1,
            "grpc.initial_reconnect_backoff_ms": 100,
            "grpc.max_reconnect_backoff_ms": 100,
        }
        # A number spares gRPC's resolver a question to the name server.
        target = address.removeprefix("grpc://").replace("localhost:", "127.0.0.1:")
        self.channel = grpc.insecure_channel(target, list(options.items()))

    def __getattr__(self, name: str) -> Method:
        if name not in _schema():
            raise AttributeError(name)
        return Method(self.channel, name)

    def close(self) -> None:
        self.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def fails_with(code: str, fragment: str = "") -> Iterator[None]:
    """The block must raise an RPC error with this code, such as "NOT_FOUND", and text."""
    with pytest.raises(grpc.RpcError) as caught:
        yield
    error: Any = caught.value
    assert (error.code().name, fragment in error.details()) == (code, True), error.details()
