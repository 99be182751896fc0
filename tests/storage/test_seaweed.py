"""Files, pipelines and snapshots on a real S3 server, behind a proxy that cuts and delays replies.

They are in one file so that one process runs them, and starts the server once.
"""

import gzip
import itertools
import queue
import re
import threading
import time
import uuid
from contextlib import contextmanager

import pytest
import tensorflow as tf
from tensorflow.python.data.ops import load_op

from tests.storage.files import MIB, Files, fails, noise
from tests.storage.web import Reply, forward, s3_error
from tests.support.client import (
    DYNAMIC,
    distribute,
    numbers,
    raises,
    record_number,
    write_numbered_files,
)
from tests.support.daemons import PATIENCE, Dispatcher, Worker, wait_until
from tests.support.protocol import Client, fails_with
from tests.support.seaweed import KEYS, PUBLIC_BUCKET, SECRET, Seaweed, storage_environment

THREE_PARTS = noise(17 * MIB + 5)


@pytest.fixture(scope="module")
def seaweed():
    with Seaweed() as running:
        yield running


@pytest.fixture
def folder():
    """A prefix of keys that no other test uses."""
    return uuid.uuid4().hex


@pytest.fixture
def proxy(server, seaweed):
    server.answer = lambda request: forward(request, seaweed.port)
    return server


@pytest.fixture
def bad_proxy(server, seaweed):
    """Spoils every other request for each target, in each way in turn."""

    def passed(request):
        return forward(request, seaweed.port)

    def halved(request, stalls):
        reply = passed(request)
        return reply.cut(len(reply.body) // 2 if reply.body else -1, stalls)

    def delayed(request):
        time.sleep(0.05)
        return passed(request)

    faults = itertools.cycle(
        [
            lambda request: halved(request, stalls=False),
            lambda _: s3_error(503, "SlowDown"),
            lambda request: passed(request).cut(-1),
            delayed,
            lambda _: Reply().cut(-1),
            lambda request: halved(request, stalls=request.method == "GET"),
        ]
    )
    turns = {}

    def answer(request):
        turn = next(turns.setdefault((request.method, request.target), itertools.count()))
        return passed(request) if turn % 2 else next(faults)(request)

    server.answer = answer
    return server


@pytest.fixture
def signed(proxy):
    with Files(proxy.url, KEYS) as running:
        yield running


@pytest.mark.parametrize("scheme", ["s3", "gs"])
@pytest.mark.parametrize("name", ["plain", "a b+c&d=e", "é%41#?", "~!$'(),;:@<>\""])
def test_writes_reads_lists_renames_and_removes(seaweed, signed, folder, scheme, name):
    base = f"{scheme}://data/{folder}"
    signed("write", f"{base}/{name}", "contents")
    assert seaweed.get(f"{folder}/{name}") == signed("read_all", f"{base}/{name}") == b"contents"
    size, modified_ns, is_folder = map(int, signed("stat", f"{base}/{name}").split())
    assert (size, is_folder) == (8, 0)
    assert modified_ns / 1e9 == pytest.approx(time.time(), abs=3600)
    assert signed("stat", base).endswith(b" 1")

    signed("rename", f"{base}/{name}", f"{base}/in/{name}")
    assert signed.names("list", base) == ["in"]
    assert signed.names("list", f"{base}/in") == [name]
    assert seaweed.get(f"{folder}/in/{name}") == b"contents"
    signed("remove", f"{base}/in/{name}")
    assert seaweed.get(f"{folder}/in/{name}") is None


def test_names_what_is_missing(signed, folder):
    url = f"s3://data/{folder}"
    for command in ("open", url), ("stat", url), ("rename", url, f"{url}2"):
        with fails("NOT_FOUND", url):
            signed(*command)
    with fails("NOT_FOUND", "s3://absent/file"):
        signed("open", "s3://absent/file")
    with fails("FAILED_PRECONDITION", "Is a directory"):
        signed("remove", "s3://data")


def test_only_a_public_bucket_is_read_without_the_right_key(seaweed, proxy, folder):
    private, public = seaweed.put(folder, b"mine"), seaweed.put(folder, b"ours", PUBLIC_BUCKET)
    with Files(proxy.url) as anonymous:
        assert anonymous("read_all", public) == b"ours"
        with fails("PERMISSION_DENIED", private, "no credentials"):
            anonymous("open", private)
    with (
        Files(proxy.url, KEYS | {"AWS_SECRET_ACCESS_KEY": "mistyped"}) as wrong,
        fails("PERMISSION_DENIED", private, "SignatureDoesNotMatch", without=["mistyped"]),
    ):
        wrong("open", private)


def test_lists_in_pages_and_matches_patterns(seaweed, bad_proxy, folder):
    names = [f"part-{index:04}" for index in range(1010)]
    for name in [*names, "sub/part-0001", "sub/other"]:
        seaweed.put(f"{folder}/{name}", b"")
    base = f"s3://data/{folder}"
    with Files(bad_proxy.url, KEYS, stall_ms=1000) as files:
        assert files.names("list", base) == [*names, "sub"]
        assert "continuation-token" in bad_proxy.requests[-1].query
        found = files.names("match", f"{base}/part-100[1-3]")
        assert found == [f"{base}/{name}" for name in names[1001:1004]]
        assert bad_proxy.requests[-1].query["prefix"] == f"{folder}/part-100"
        assert files.names("match", f"{base}/s*/p*") == [f"{base}/sub/part-0001"]


@pytest.mark.parametrize("size", [0, 8 * MIB, len(THREE_PARTS)])
def test_uploads_and_downloads_outlast_faults(seaweed, bad_proxy, folder, tmp_path, size):
    (tmp_path / "file").write_bytes(THREE_PARTS[:size])
    with Files(bad_proxy.url, KEYS, stall_ms=1000) as files:
        files("copy", tmp_path / "file", f"s3://data/{folder}")
        assert seaweed.get(folder) == files("read_all", f"s3://data/{folder}") == THREE_PARTS[:size]
    parts = {request.query.get("partNumber") for request in bad_proxy.requests} - {None}
    assert len(parts) == (3 if size > 8 * MIB else 0)


def test_an_unfinished_upload_leaves_the_old_object_and_no_parts(
    seaweed, proxy, signed, folder, tmp_path
):
    (tmp_path / "file").write_bytes(THREE_PARTS[: 9 * MIB])
    signed("copy", tmp_path / "file", seaweed.put(folder, b"old"), "and give up")
    assert seaweed.get(folder) == b"old"
    (removal,) = [request for request in proxy.requests if request.method == "DELETE"]
    assert "uploadId" in removal.query


def test_an_object_that_is_replaced_under_its_reader_is_an_error(seaweed, signed, folder):
    signed("open", seaweed.put(folder, THREE_PARTS[: 2 * MIB]))
    seaweed.put(folder, THREE_PARTS[-2 * MIB :])
    with fails("FAILED_PRECONDITION", "changed"):
        signed("read", 0, 2 * MIB)


@contextmanager
def service(proxy, *flags, dispatcher_flags=(), worker_flags=(), keys=KEYS):
    """Yields a dispatcher and a worker, and checks that they log no secret."""
    env = storage_environment(proxy.url) | keys
    with (
        Dispatcher(*flags, *dispatcher_flags, env=env) as dispatcher,
        Worker(dispatcher, *flags, "--heartbeat-interval-ms", 20, *worker_flags, env=env) as worker,
    ):
        yield dispatcher, worker
        assert not re.search(f"{re.escape(SECRET)}|hush|Signature=", dispatcher.log + worker.log)


def test_every_reader_takes_urls(seaweed, bad_proxy, folder, tmp_path):
    paths = write_numbered_files(tmp_path, files=4, records_each=500)
    urls = [seaweed.put(f"{folder}/{p[-8:]}", (tmp_path / p).read_bytes()) for p in paths]
    text = "".join(f"{number}\n" for number in range(2000)).encode()
    packed = seaweed.put(f"{folder}/lines.gz", gzip.compress(text))
    seaweed.put(f"{folder}/lines", text, PUBLIC_BUCKET)
    on_the_web = f"{bad_proxy.url}/{PUBLIC_BUCKET}/{folder}/lines"
    raw = seaweed.put(f"{folder}/raw", b"".join(n.to_bytes(8, "little") for n in range(2000)))

    def parse(line):
        return tf.strings.to_number(line, tf.int64)

    files = tf.data.Dataset.from_tensor_slices(urls)
    datasets = [
        files.interleave(tf.data.TFRecordDataset, 4, num_parallel_calls=4).map(record_number),
        tf.data.TextLineDataset([packed], "GZIP").map(parse),
        tf.data.TextLineDataset([on_the_web]).map(parse),
        tf.data.FixedLengthRecordDataset([raw], 8).map(record_number),
    ]
    with service(bad_proxy, "--storage-stall-ms", 1000) as (dispatcher, _):
        for dataset in datasets:
            read = distribute(dataset.batch(500), dispatcher.target, DYNAMIC)
            assert sorted(numbers(read)) == list(range(2000))


def test_a_job_fails_with_the_cause_and_no_secret(seaweed, proxy, folder):
    root, web = f"s3://data/{folder}", f"{proxy.url}/down"
    proxy.answer = lambda r: Reply(503) if "down" in r.path else forward(r, seaweed.port)
    flags = "--data-root", f"{root},{web}", "--storage-retry-ms", 300
    with service(proxy, *flags) as (dispatcher, worker):
        for url, error, fragment in [
            (f"{root}/absent", tf.errors.NotFoundError, f"{root}/absent"),
            (seaweed.put(f"{folder}2", b"a"), tf.errors.PermissionDeniedError, "--data-root"),
            (f"{web}?key=hush", tf.errors.OpError, "--storage-retry-ms"),
            (f"{web}2?key=hush", tf.errors.PermissionDeniedError, "--data-root"),
        ]:
            with raises(error, fragment) as caught:
                list(distribute(tf.data.TextLineDataset(url), dispatcher.target))
            assert "hush" not in str(caught.value)
        assert "still trying" in worker.log


def test_a_silent_store_holds_up_neither_other_jobs_nor_a_stop(server):
    server.answer = lambda _: Reply().cut(-1, stalls=True)
    flags = "--storage-stall-ms", 3_600_000
    with service(server, *flags, worker_flags=["--threads", 1]) as (dispatcher, worker):
        lines = distribute(tf.data.TextLineDataset("s3://data/file"), dispatcher.target)
        # A prefetch begins to read as soon as the element before it has been asked for.
        stuck = iter(tf.data.Dataset.from_tensors("first").concatenate(lines).prefetch(1))
        next(stuck)
        wait_until(lambda: server.requests, "the request")
        assert numbers(distribute(tf.data.Dataset.range(3), dispatcher.target)) == [0, 1, 2]
        worker.stop(drain=False)
        del stuck


ELEMENTS = 60


def start_snapshot(dataset, path, dispatcher):
    """As `distributed_save` does, which would need TensorFlow I/O to look at the path."""
    graph = {"graph": dataset._as_serialized_graph().numpy()}
    with Client(dispatcher.address) as client:
        client.Snapshot(dataset=graph, path=path, metadata={"compression": "GZIP"})


@contextmanager
def saving(proxy, seaweed, folder, tmp_path):
    """Starts a snapshot of a few chunks. In the end it must hold every element once."""
    path = f"s3://data/{folder}"
    dataset = tf.data.Dataset.range(0, ELEMENTS, 20).flat_map(
        lambda first: tf.data.Dataset.range(first, first + 20)
    )
    with service(
        proxy,
        *("--data-root", path, "--storage-stall-ms", 1000),
        dispatcher_flags=["--fault-tolerant-mode", "--work-dir", tmp_path],
        worker_flags=["--snapshot-max-chunk-size-bytes", 200],
    ) as (dispatcher, worker):
        start_snapshot(dataset, path, dispatcher)
        yield dispatcher, worker
        wait_until(lambda: {"DONE", "ERROR"} & set(seaweed.names(folder)), "the snapshot's end")
        assert seaweed.get(f"{folder}/ERROR") is None
        names = seaweed.names(f"{folder}/chunks")
        assert len(names) > 2
        assert all(re.fullmatch(r"chunk_0_\d+_\d+", name) for name in names)

        # Dataset.load would read the metadata here, which takes TensorFlow I/O.
        loaded = load_op._ListSnapshotChunksDataset(path).flat_map(
            lambda chunk: load_op._SnapshotChunkDataset(chunk, dataset.element_spec, "GZIP")
        )
        proxy.answer = lambda request: forward(request, seaweed.port)
        assert numbers(distribute(loaded, dispatcher.target, DYNAMIC)) == list(range(ELEMENTS))
        with fails_with("ALREADY_EXISTS", path):
            start_snapshot(dataset, path, dispatcher)


def test_a_snapshot_outlasts_faults(bad_proxy, seaweed, folder, tmp_path):
    with saving(bad_proxy, seaweed, folder, tmp_path):
        pass


def test_a_snapshot_is_not_spoilt_by_an_upload_that_arrives_late(proxy, seaweed, folder, tmp_path):
    drafts = []

    def answer(request):
        if drafts and (request.method == "HEAD" or "list-type" in request.query):
            assert forward(drafts[0], seaweed.port).status == 200
        if request.method == "PUT" and request.path.endswith(".tmp"):
            drafts.append(request)
        return forward(request, seaweed.port)

    proxy.answer = answer
    with saving(proxy, seaweed, folder, tmp_path):
        pass
    assert len(drafts) > 2


def test_a_snapshot_outlasts_a_kill_at_each_step(proxy, seaweed, folder, tmp_path):
    # A request, and whether the store still gets it.
    steps = [
        (r"PUT .*/uncommitted_chunks/chunk_0_1_", True),
        (r"PUT .*/checkpoints/headrace_v1", False),
        (r"PUT .*/checkpoints/headrace_v1", True),
        (r"PUT .*/chunks/chunk_0_1_", True),
        (r"DELETE .*/uncommitted_chunks/chunk_0_1_", True),
        (r"PUT .*/stream_0/DONE", False),
    ]
    reached, turn = queue.Queue(), threading.Lock()

    def answer(request):
        with turn:
            is_due = steps and re.match(steps[0][0], f"{request.method} {request.path}")
            arrives = steps.pop(0)[1] if is_due else True
        reply = forward(request, seaweed.port) if arrives else Reply()
        if is_due:
            reached.put(request)
        return reply.cut(-1, stalls=True) if is_due else reply

    proxy.answer, count = answer, len(steps)
    with saving(proxy, seaweed, folder, tmp_path) as (dispatcher, worker):
        for _ in range(count):
            reached.get(timeout=PATIENCE)
            worker.kill()
            dispatcher.restart()
            worker.restart()
