"""The life of the process that runs TensorFlow, and what it may reach."""

import ctypes
import signal
from pathlib import Path

import psutil
import pytest
import tensorflow as tf

from tests.fallback.library import TENSORFLOW, Foreign, children, headrace, zeta
from tests.support.client import DYNAMIC, assert_same_elements, distribute, numbers, raises
from tests.support.daemons import Cluster, wait_until

Dataset = tf.data.Dataset
FLAGS = ["--tensorflow-lib", TENSORFLOW]
LANDLOCK_CREATE_RULESET, ASK_FOR_VERSION = 444, 1
HAS_LANDLOCK = ctypes.CDLL(None).syscall(LANDLOCK_CREATE_RULESET, None, 0, ASK_FOR_VERSION) > 0


def assert_serves(cluster):
    dataset = Dataset.range(3).map(zeta)
    assert_same_elements(distribute(dataset, cluster.target), dataset)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_it_starts_when_first_needed_and_ends_with_a_killed_worker():
    with Cluster(workers=1, worker_flags=FLAGS) as cluster:
        (worker,) = cluster.workers
        assert numbers(distribute(Dataset.range(3).map(tf.square), cluster.target)) == [0, 1, 4]
        assert not children(worker)
        assert_serves(cluster)
        (child,) = children(worker)
        assert "libtensorflow" not in Path(f"/proc/{worker.pid}/maps").read_text()
        worker.kill()
        wait_until(lambda: has_ended(child), "the child to end")


ENDLESS = {
    "op": lambda: Dataset.range(1 << 40).map(zeta),
    "dataset": lambda: Foreign(Dataset.range(1 << 40)),
    "ignoring errors": lambda: Dataset.range(1 << 40).map(zeta).ignore_errors(),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_its_death_fails_that_job_alone(cluster, name):
    native = iter(distribute(Dataset.range(1 << 40), cluster.target))
    doomed = iter(distribute(ENDLESS[name](), cluster.target, DYNAMIC))
    assert next(native) == 0
    next(doomed)
    (child,) = children(cluster.workers[0])
    child.kill()
    with raises(tf.errors.InternalError, "died of signal 9"):
        list(doomed)
    assert next(native) == 1
    assert_serves(cluster)
    assert [each.pid for each in children(cluster.workers[0])] not in ([], [child.pid])


def test_an_op_that_aborts_it_fails_that_job_alone(cluster):
    def abort(x):
        with tf.control_dependencies([tf.raw_ops.Abort(error_msg="asked to")]):
            return tf.identity(x)

    with raises(tf.errors.InternalError, "died of signal 6"):
        numbers(distribute(Dataset.range(3).map(abort), cluster.target))
    assert_serves(cluster)


def test_a_frozen_one_holds_up_neither_native_jobs_nor_a_stop():
    with Cluster(workers=1, worker_flags=[*FLAGS, "--threads", 1]) as cluster:
        (worker,) = cluster.workers
        stuck = iter(distribute(ENDLESS["op"](), cluster.target))
        next(stuck)
        (child,) = children(worker)
        child.send_signal(signal.SIGSTOP)
        assert numbers(distribute(Dataset.range(3), cluster.target)) == [0, 1, 2]
        worker.stop()
        wait_until(lambda: has_ended(child), "the child to end")
        del stuck


def test_abandoned_jobs_leave_no_channels_in_it():
    with Cluster(workers=1, worker_flags=FLAGS) as cluster:
        for _ in range(4):
            next(iter(distribute(ENDLESS["dataset"](), cluster.target)))
        (child,) = children(cluster.workers[0])
        wait_until(lambda: len(child.net_connections("unix")) == 1, "only the control socket")


def writes_to(path):
    def write(x):
        with tf.control_dependencies([tf.io.write_file(str(path), "text")]):
            return tf.identity(x)

    return Dataset.range(1).map(write)


@pytest.mark.skipif(not HAS_LANDLOCK, reason="this kernel has no Landlock")
def test_it_stays_inside_the_roots(tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    with Cluster(workers=1, worker_flags=[*FLAGS, "--data-root", root]) as cluster:
        assert numbers(distribute(writes_to(root / "file"), cluster.target)) == [0]
        with pytest.raises(tf.errors.PermissionDeniedError):
            numbers(distribute(writes_to(tmp_path / "file"), cluster.target))
    assert (root / "file").exists()
    assert not (tmp_path / "file").exists()


@pytest.mark.skipif(HAS_LANDLOCK, reason="this kernel has Landlock")
def test_roots_that_cannot_be_enforced_are_refused(tmp_path):
    flags = [*FLAGS, "--data-root", tmp_path]
    result = headrace("serve", "--port", 0, *flags)
    assert result.returncode == 2
    assert "--tensorflow-unconfined" in result.stderr
    with Cluster(workers=1, worker_flags=[*flags, "--tensorflow-unconfined"]) as cluster:
        assert_serves(cluster)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--tensorflow-lib", "/no/such/file"], "cannot read '/no/such/file'"),
        (["--tensorflow-lib", Path(__file__).parent], "nor a folder with one"),
        ([*FLAGS, "--tensorflow-op-libs", __file__], "is not a shared library"),
        (["--tensorflow-ops", "Cast"], "need --tensorflow-lib"),
    ],
)
def test_bad_settings_end_the_daemon_with_one_line(flags, cause):
    result = headrace("serve", "--port", 0, *flags)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert cause in line


def test_a_library_that_does_not_load_fails_only_the_jobs_that_need_it(tmp_path):
    cut = tmp_path / "libtensorflow.so.2"
    with (TENSORFLOW / "libtensorflow_cc.so.2").open("rb") as whole:
        cut.write_bytes(whole.read(64))
    with Cluster(workers=1, worker_flags=["--tensorflow-lib", cut]) as cluster:
        with raises(tf.errors.OpError, "cannot load --tensorflow-lib"):
            list(distribute(Dataset.range(3).map(zeta), cluster.target))
        assert numbers(distribute(Dataset.range(2), cluster.target)) == [0, 1]
