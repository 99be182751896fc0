"""Workers on other hosts: the addresses that they advertise, and the loss of their link."""

from collections.abc import Iterator
from contextlib import ExitStack

import pytest

from tests.faults.hosts import Host, two_hosts
from tests.faults.pipelines import COUNTING, FILES, numbered_files
from tests.faults.scene import SOON
from tests.faults.trainer import Trainer
from tests.support.daemons import Dispatcher, Worker


@pytest.fixture
def hosts() -> Iterator[tuple[Host, Host]]:
    with two_hosts() as pair:
        yield pair


@pytest.fixture
def exposed() -> tuple[object, ...]:
    return "--bind", "0.0.0.0", "--data-root", numbered_files().name


@pytest.mark.parametrize("beside_dispatcher", [False, True], ids=["apart", "beside-dispatcher"])
def test_a_worker_on_all_interfaces_advertises_a_routable_address(
    hosts: tuple[Host, Host], exposed: tuple[object, ...], beside_dispatcher: bool
) -> None:
    trainers, workers = hosts
    dispatchers = workers if beside_dispatcher else trainers
    with ExitStack() as stack:
        with dispatchers.entered():
            dispatcher = stack.enter_context(Dispatcher(*exposed))
        address = f"{dispatchers.address}:{dispatcher.port}"
        with workers.entered():
            worker = Worker(dispatcher if beside_dispatcher else address, *exposed)
            stack.enter_context(worker)
        assert f"worker {workers.address}:{worker.port} has registered" in dispatcher.log
        stack.enter_context(Trainer(f"grpc://{address}", COUNTING, trainers)).ledger().check()


def test_a_worker_on_loopback_refuses_a_dispatcher_on_another_host(
    hosts: tuple[Host, Host], exposed: tuple[object, ...]
) -> None:
    near, far = hosts
    with (
        near.entered(),
        Dispatcher(*exposed) as dispatcher,
        far.entered(),
        Worker(f"{near.address}:{dispatcher.port}", wait=False) as worker,
    ):
        assert worker.wait() == 1
        assert "--bind" in worker.log.splitlines()[-1]
        assert "has registered" not in dispatcher.log


def test_a_worker_on_loopback_accepts_its_own_hosts_address(
    hosts: tuple[Host, Host], exposed: tuple[object, ...]
) -> None:
    near, _ = hosts
    with (
        near.entered(),
        Dispatcher(*exposed) as dispatcher,
        Worker(f"{near.address}:{dispatcher.port}") as worker,
    ):
        assert f"worker localhost:{worker.port} has registered" in dispatcher.log


def test_the_others_serve_on_while_a_host_is_cut_off(
    hosts: tuple[Host, Host], exposed: tuple[object, ...]
) -> None:
    near, far = hosts
    policy = "--on-worker-loss", "reissue", "--worker-timeout-ms", SOON
    beating = "--heartbeat-interval-ms", 50
    with near.entered(), Dispatcher(*exposed, *policy) as dispatcher:
        address = f"{near.address}:{dispatcher.port}"
        with (
            far.entered(),
            Worker(address, *exposed, *beating),
            Trainer(f"grpc://{address}", FILES, near) as trainer,
        ):
            trainer.read(20)
            far.set_link("down")
            trainer.read_on()
            with near.entered(), Worker(address, *beating):
                trainer.wait_for(lambda: len(set(trainer.records)) == FILES.records, "get them all")
                far.set_link("up")
                trainer.ledger().check_policy("reissue", dispatcher)
