"""Writing distributed snapshots, with TensorFlow's client and beside TensorFlow's servers."""

import functools
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import grpc
import pytest
import tensorflow as tf
from tensorflow.python.data.experimental.ops import testing

from tests.support.client import collect, numbers
from tests.support.daemons import PATIENCE, Daemon, StartupError, wait_until
from tests.support.protocol import Client, fails_with
from tests.support.services import OURS, STOCK, Server, Service
from tests.support.snapshots import (
    KIB,
    load,
    snapshot_service,
    split_files,
    start,
    wait_for_end,
    write_chunk,
)

Dataset = tf.data.Dataset
CLUSTERS = [(OURS, OURS), (STOCK, OURS), (OURS, STOCK)]


def slow(dataset: Dataset, microseconds: int = 3000) -> Dataset:
    return dataset.apply(testing.sleep(microseconds))


def stuck() -> Dataset:
    return slow(Dataset.range(10), 600 * 10**6)


def streams_of(worker: Server) -> list[str]:
    with Client(worker.address) as client:
        progresses = client.GetSnapshotTaskProgresses().snapshot_task_progresses
    return sorted(Path(progress.snapshot_task.base_path).name for progress in progresses)


def wait_for_splits(path: Path, count: int) -> None:
    wait_until(lambda: len(split_files(path)) >= count, f"{count} splits")


@pytest.fixture(scope="module")
def service(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    with snapshot_service(tmp_path_factory.mktemp("service"), workers=2) as running:
        yield running


@pytest.fixture
def path(tmp_path: Path) -> Path:
    return tmp_path / "snapshot"


@pytest.mark.parametrize("compression", [None, "AUTO", "GZIP", "ZLIB", "SNAPPY", "unknown"])
def test_tensorflow_loads_every_kind_of_element(
    service: Service, path: Path, compression: str | None
) -> None:
    dataset = Dataset.range(6).map(
        lambda i: (
            i,
            {"text": tf.strings.as_string(tf.range(i)), "large": tf.range(i * 20000)},
            tf.ragged.range([i, 2]),
        )
    )
    start(dataset, path, service, compression)
    got, error = collect(load(path))
    expected, _ = collect(dataset)
    assert error is None
    got.sort(key=lambda element: int(element[0]))
    assert [[t.tolist() for t in e] for e in got] == [[t.tolist() for t in e] for e in expected]


PIPELINES: dict[str, tuple[Callable[[], Dataset], list[int]]] = {
    "empty": (lambda: Dataset.range(0), []),
    "stepped": (lambda: Dataset.range(50, 10, -4), list(range(14, 51, 4))),
    "repeated": (lambda: Dataset.range(20).repeat(3), sorted([*range(20)] * 3)),
    "joined": (lambda: Dataset.range(9).concatenate(Dataset.range(9, 30)), list(range(30))),
    "shuffled": (lambda: Dataset.range(90).shuffle(20).batch(7), list(range(90))),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_every_element_is_written_once(service: Service, path: Path, name: str) -> None:
    make, expected = PIPELINES[name]
    start(make(), path, service)
    assert sorted(numbers(load(path))) == expected


def test_layout(tmp_path: Path, path: Path) -> None:
    with snapshot_service(tmp_path, chunk_size=20) as service, Client(service.address) as client:
        start(Dataset.range(3), path, service, None)
        assert sorted(numbers(load(path))) == [0, 1, 2]
        streams = client.GetSnapshotStreams(path=str(path)).streams
        assert [(stream.index, stream.state) for stream in streams] == [(0, 4)]
        owner = (path / "streams/stream_0/owner_worker").read_text()
        assert owner == service.workers[0].address
    files = {str(file.relative_to(path)) for file in path.rglob("*") if file.is_file()}
    assert files == {
        *("DONE", "snapshot.metadata", "dataset_def.proto", "dataset_spec.pb"),
        *("chunks/chunk_0_0_2", "chunks/chunk_0_1_1"),
        *("streams/stream_0/DONE", "streams/stream_0/owner_worker"),
        *(f"streams/stream_0/splits/source_0/repetition_0/split_{i}_{i}" for i in range(3)),
    }


@pytest.mark.parametrize(("kind", "worker_kind"), CLUSTERS)
def test_a_failing_pipeline_ends_in_error(
    tmp_path: Path, path: Path, kind: str, worker_kind: str
) -> None:
    with snapshot_service(tmp_path, kind, worker_kind=worker_kind) as service:
        start(Dataset.range(-3, 3).map(lambda i: 1 // i), path, service)
        error = wait_for_end(path)
        assert error and error.startswith("code: INVALID_ARGUMENT") and "by zero" in error
        wait_until(lambda: not streams_of(service.workers[0]), "the worker to drop the stream")
    with pytest.raises(ValueError, match="by zero"):
        Dataset.load(str(path))


def test_a_failure_cancels_the_other_streams(service: Service, path: Path) -> None:
    start(stuck(), path, service)
    wait_until(lambda: all(map(streams_of, service.workers)), "two streams")
    (path / "streams/stream_0/checkpoints").mkdir()
    (path / "streams/stream_0/checkpoints/checkpoint_2_10").touch()
    owner = (path / "streams/stream_0/owner_worker").read_text()
    next(worker for worker in service.workers if worker.address == owner).restart()
    assert "begun by TensorFlow" in (wait_for_end(path) or "")
    wait_until(lambda: not any(map(streams_of, service.workers)), "the streams to be dropped")


def test_refusals(service: Service, path: Path) -> None:
    start(Dataset.range(3), path, service)
    for _ in ("started", "completed"):
        with pytest.raises(tf.errors.AlreadyExistsError, match="is already started or completed"):
            start(Dataset.range(3), path, service)
        assert wait_for_end(path) is None
    with pytest.raises(tf.errors.UnimplementedError, match="LoadDataset"):
        Dataset.range(3).save(str(path / "classic"))
        start(Dataset.load(str(path / "classic")), path / "of_classic", service)
    assert not (path / "of_classic").exists()
    with Client(service.address) as client:
        with fails_with("INVALID_ARGUMENT", "does not know of a snapshot"):
            client.GetSnapshotStreams(path=str(path / "absent"))
        with fails_with("INVALID_ARGUMENT", "does not know of a snapshot"):
            client.GetSnapshotSplit(base_path=str(path / "absent"))
        with fails_with("INVALID_ARGUMENT", "needs a dataset"):
            client.Snapshot(path=str(path / "absent"))
    with (
        Service(OURS, workers=0) as forgetful,
        pytest.raises(tf.errors.InvalidArgumentError, match="fault tolerant mode"),
    ):
        start(Dataset.range(3), path / "other", forgetful)


def test_the_data_root_confines_snapshots(tmp_path: Path, path: Path) -> None:
    (root := tmp_path / "root").mkdir()
    with snapshot_service(tmp_path, data_root=[str(root)]) as service:
        with pytest.raises(tf.errors.PermissionDeniedError):
            start(Dataset.range(3), path, service)
        start(Dataset.range(3), root / "inside", service)
        assert wait_for_end(root / "inside") is None
    assert not path.exists()


def ask_for_split(
    client: Client, path: Path, stream: int, repetition: int, source: int = 0
) -> tuple[int | None, int]:
    reply = client.GetSnapshotSplit(
        base_path=str(path),
        worker_address=f"localhost:{stream + 1}",
        stream_index=stream,
        source_index=source,
        repetition_index=repetition,
    )
    value = None if reply.end_of_splits else reply.split.tensor_content[0]
    return value, reply.local_split_index


def test_splits_follow_streams_and_repetitions(tmp_path: Path, path: Path) -> None:
    with snapshot_service(tmp_path, workers=0) as service, Client(service.address) as client:
        split = functools.partial(ask_for_split, client, path)
        start(Dataset.range(10, 13).repeat(2), path, service)
        for stream in range(2):
            (task,) = client.WorkerHeartbeat(
                worker_address=f"localhost:{stream + 1}"
            ).snapshot_tasks
            assert (task.stream_index, task.num_sources) == (stream, 1)
        assert [split(0, 0), split(1, 0), split(0, 0)] == [(10, 0), (11, 0), (12, 1)]
        assert [split(1, 0), split(1, 1)] == [(None, 1), (10, 1)]
        service.dispatcher.restart()
        grpc.channel_ready_future(client.channel).result(PATIENCE)
        assert [split(0, 0), split(0, 1), split(1, 1)] == [(None, 2), (11, 2), (12, 2)]
        with fails_with("FAILED_PRECONDITION", "is not writing stream 2"):
            split(2, 0)
        with fails_with("INVALID_ARGUMENT", "no source 1"):
            split(0, 1, source=1)


def test_a_slow_stream_gets_the_other_half_of_its_pair(tmp_path: Path, path: Path) -> None:
    with snapshot_service(tmp_path, workers=0) as service, Client(service.address) as client:
        start(Dataset.zip(Dataset.range(1), Dataset.range(7, 8)).repeat(2), path, service)
        for stream in range(2):
            client.WorkerHeartbeat(worker_address=f"localhost:{stream + 1}")
        split = functools.partial(ask_for_split, client, path)
        assert [split(0, 0), split(1, 0)] == [(0, 0), (None, 0)]
        assert [split(1, 1), split(1, 1, source=1)] == [(0, 0), (7, 0)]
        service.dispatcher.restart()
        grpc.channel_ready_future(client.channel).result(PATIENCE)
        assert [split(0, 0, source=1), split(0, 0, source=1)] == [(7, 0), (None, 1)]


def test_a_worker_writes_only_so_many_and_stops_at_once(tmp_path: Path) -> None:
    with snapshot_service(tmp_path, workers=0, worker_max_concurrent_snapshots=2) as service:
        for name in "abc":
            start(stuck(), tmp_path / name, service)
        first = service.add_worker()
        wait_until(lambda: streams_of(first) == ["a", "b"], "two streams")
        second = service.add_worker()
        wait_until(lambda: streams_of(second) == ["a", "c"], "the neglected snapshot's turn")
        assert streams_of(first) == ["a", "b"]
        first.stop()
        assert not list(tmp_path.rglob("ERROR"))


@pytest.mark.parametrize(("kind", "worker_kind"), CLUSTERS)
def test_restarts_lose_and_repeat_nothing(
    tmp_path: Path, path: Path, kind: str, worker_kind: str
) -> None:
    halves = Dataset.range(100), Dataset.range(100, 200)
    if kind == worker_kind == OURS:
        dataset = slow(Dataset.zip(halves).repeat(2)).map(lambda a, b: tf.stack([a, b]))
    else:  # TensorFlow's servers lose a zipped pair when one stream overtakes another.
        dataset = slow(halves[0].concatenate(halves[1]).repeat(2))
    dataset = dataset.shuffle(30).batch(7)
    with snapshot_service(tmp_path, kind, 2, worker_kind=worker_kind) as service:
        start(dataset, path, service)
        victims = [service.workers[0], service.dispatcher, service.workers[1], service.workers[0]]
        for turn, victim in enumerate(victims):
            wait_for_splits(path, 40 + 70 * turn)
            victim.restart()
        assert sorted(numbers(load(path))) == sorted([*range(200)] * 2)


@pytest.mark.parametrize("is_sealed", [False, True])
def test_a_restart_keeps_sealed_chunks_and_no_others(
    tmp_path: Path, path: Path, is_sealed: bool
) -> None:
    with snapshot_service(tmp_path) as service:
        worker = service.workers[0]
        assert isinstance(worker, Daemon)
        start(slow(Dataset.range(4), 100_000), path, service, None)
        wait_for_splits(path, 1)
        worker.kill()
        stream = path / "streams/stream_0"
        shutil.rmtree(stream / "uncommitted_chunks")
        left = stream / ("checkpoints/headrace_v1" if is_sealed else "uncommitted_chunks")
        left.mkdir(parents=True)
        write_chunk(left / "chunk_0_1_2", [8, 9])
        if is_sealed:
            write_chunk(path / "chunks/chunk_0_0_1", [7])
        worker.restart()
        assert sorted(numbers(load(path))) == ([7, 8, 9] if is_sealed else [0, 1, 2, 3])


def test_an_ended_snapshot_is_forgotten(tmp_path: Path, path: Path) -> None:
    with snapshot_service(tmp_path, chunk_size=64 * KIB) as service:
        for count in (3, 5):
            start(Dataset.range(count), path, service)
            assert sorted(numbers(load(path))) == list(range(count))
            wait_until(lambda: not streams_of(service.workers[0]), "the stream to be dropped")
            shutil.rmtree(path)
            service.dispatcher.restart()


SPLITS = "stream_0/splits/source_0/repetition_0"
DAMAGE = {
    "Can't parse .*stream_-1": ["stream_-1/x"],
    "Can't parse .*source_x": ["stream_0/splits/source_x/x"],
    "Found conflict": ["stream_0/splits/source_1/x"],
    "Expected split_<local_split_index>_<global_split_index>": [f"{SPLITS}/split_0_x"],
    "local split index 1 exceeds the global split index 0": [f"{SPLITS}/split_1_0"],
    "Found missing global": [f"{SPLITS}/split_0_1"],
    "Found duplicate global": [f"{SPLITS}/split_0_1", f"{SPLITS}/split_1_1"],
    "local split index 1 should be": [f"{SPLITS}/split_0_0", f"{SPLITS}/split_0_1"],
    "worker is already assigned": ["stream_1/owner_worker"],
}


def test_damaged_streams_fail_the_start(tmp_path: Path, path: Path) -> None:
    with snapshot_service(tmp_path, workers=0) as service:
        start(Dataset.range(3), path, service)
        dispatcher = service.dispatcher
        assert isinstance(dispatcher, Daemon)
        for cause, names in DAMAGE.items():
            shutil.rmtree(path / "streams")
            for name in ["stream_0/owner_worker", *names]:
                (path / "streams" / name).parent.mkdir(parents=True, exist_ok=True)
                (path / "streams" / name).write_text("localhost:1")
            with pytest.raises(StartupError, match=cause):
                dispatcher.restart()
            assert dispatcher.wait() != 0
        (path / "ERROR").touch()
        dispatcher.restart()
