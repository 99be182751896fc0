"""Writing distributed snapshots, and looking at their folders."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import snapshot_pb2
from tensorflow.python.saved_model import nested_structure_coder

from tests.support.daemons import wait_until
from tests.support.services import OURS, Service

KIB = 1024


@contextmanager
def snapshot_service(
    folder: Path, kind: str = OURS, workers: int = 1, chunk_size: int = KIB, **config: Any
) -> Iterator[Service]:
    """A fault-tolerant service whose workers beat often and cut small chunks."""
    worker_config = {"heartbeat_interval_ms": 20, "snapshot_max_chunk_size_bytes": chunk_size}
    config |= {"fault_tolerant_mode": True, "work_dir": str(folder / "work")}
    with Service(kind, workers, worker_config=worker_config, **config) as service:
        yield service


def start(
    dataset: tf.data.Dataset, path: Path, service: Service, compression: str | None = "AUTO"
) -> None:
    tf.data.experimental.distributed_save(dataset, str(path), service.address, compression)


def wait_for_end(path: Path) -> str | None:
    """The contents of ERROR, or None once the snapshot is done."""
    wait_until(lambda: (path / "DONE").exists() or (path / "ERROR").exists(), f"the end of {path}")
    return (path / "ERROR").read_text() if (path / "ERROR").exists() else None


def load(path: Path) -> tf.data.Dataset:
    """Waits until the snapshot is done."""
    assert wait_for_end(path) is None
    return tf.data.Dataset.load(str(path))


def split_files(path: Path) -> list[Path]:
    return [file for file in path.glob("streams/*/splits/*/*/*") if file.suffix != ".tmp"]


def write_chunk(file: Path, values: Sequence[int]) -> None:
    """An uncompressed chunk of int64 scalars, which appears all at once."""
    draft = file.with_suffix(".tmp")
    with tf.io.TFRecordWriter(str(draft)) as writer:
        for value in values:
            writer.write(tf.io.serialize_tensor(tf.constant(value, tf.int64)).numpy())
    draft.rename(file)


class HandMade:
    """A snapshot of int64 scalars that grows as a test says."""

    def __init__(self, path: Path) -> None:
        self.path = path
        (path / "chunks").mkdir(parents=True)
        spec = nested_structure_coder.encode_structure(tf.TensorSpec([], tf.int64))
        metadata = snapshot_pb2.DistributedSnapshotMetadata(element_spec=spec.SerializeToString())
        (path / "snapshot.metadata").write_text(str(metadata))

    def add(self, stream: int, index: int, values: Sequence[int]) -> Path:
        file = self.path / "chunks" / f"chunk_{stream}_{index}_{len(values)}"
        write_chunk(file, values)
        return file

    def end(self, name: str = "DONE", text: str = "") -> None:
        (self.path / "end.tmp").write_text(text)
        (self.path / "end.tmp").rename(self.path / name)

    def dataset(self) -> tf.data.Dataset:
        """Reads one chunk at a time, so it does not wait for a second to begin."""
        return tf.data.Dataset.load(str(self.path), reader_func=lambda d: d.flat_map(lambda x: x))
