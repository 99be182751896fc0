"""What the programs do with flags, variables and config files, good and bad."""

import re
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.daemons import Daemon, Dispatcher, Worker, run
from tests.support.paths import ROOT
from tests.support.protocol import Client, message

DISPATCHER, WORKER, SERVE = "headrace-dispatcher", "headrace-worker", "headrace serve"
COLOCATED, REMOTE, HYBRID = 1, 2, 3


def assert_refused(result: subprocess.CompletedProcess[str], status: int, cause: str) -> None:
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    (line,) = result.stderr.splitlines()
    assert cause in line


def deployment_mode(dispatcher: Daemon) -> int:
    with Client(dispatcher.address) as client:
        return int(client.GetDataServiceConfig().config.deployment_mode)


@pytest.mark.parametrize("program", [DISPATCHER, WORKER, SERVE, "headrace"])
def test_help_and_version(program: str) -> None:
    usage, version = run(program, "--help"), run(program, "--version")
    assert (usage.returncode, usage.stderr, version.returncode) == (0, "", 0)
    assert usage.stdout.startswith(f"Usage: {program} ")
    assert max(map(len, usage.stdout.splitlines())) <= 80
    assert re.fullmatch(rf"{program} \d+\.\d+\.\d+\n", version.stdout)


@pytest.mark.parametrize("program", [DISPATCHER, WORKER])
def test_the_manual_shows_the_table_of_settings(program: str) -> None:
    table = run(program, "--help=markdown").stdout
    assert "`--port PORT`" in table
    assert f"\n\n{table}\n" in (ROOT / "docs/configuration.md").read_text()


@pytest.mark.parametrize(
    ("program", "flags", "cause"),
    [
        (DISPATCHER, ["--prot", 1], "unknown flag --prot"),
        (DISPATCHER, ["--a\nb"], "unknown flag"),
        (DISPATCHER, ["--threads", 1], "unknown flag --threads"),
        (DISPATCHER, ["5050"], "'5050' is not a flag"),
        (DISPATCHER, ["--port"], "--port needs a value"),
        (DISPATCHER, ["--work-dir", "--port", 0], "--work-dir needs a value"),
        (DISPATCHER, ["--port", "http"], "'http' is not a whole number"),
        (DISPATCHER, ["--port", 70000], "at most 65535"),
        (DISPATCHER, ["--compression", "zstd"], "none, snappy"),
        (DISPATCHER, ["--fault-tolerant-mode"], "--work-dir"),
        (DISPATCHER, ["--fault-tolerant-mode", "--work-dir", "hdfs://a/b"], "mounted file system"),
        (DISPATCHER, ["--bind", "0.0.0.0"], "--data-root"),
        (DISPATCHER, ["--config", "/no/such/file"], "/no/such/file"),
        (DISPATCHER, ["--config", "/"], "Is a directory"),
        (DISPATCHER, ["--config", "/dev/zero"], "too large"),
        (WORKER, [], "--dispatcher-address"),
        (WORKER, ["--memory-limit", "lots"], "'lots' is not a size"),
        (WORKER, ["--worker-tags", "a,,b"], "Worker tags cannot be empty."),
        (SERVE, ["--worker-address", "localhost"], "'localhost' is not of the form host:port"),
        (SERVE, ["--worker-address", "grpc://localhost:%port%"], "--worker-address"),
        (SERVE, ["--data-transfer-address", "localhost:0"], "--data-transfer-address"),
        (SERVE, ["--threads", -1], "cannot be negative"),
        (SERVE, ["--bind", "::"], "--data-root"),
        ("headrace", [], "a command is missing"),
        ("headrace", ["sevre"], "unknown command 'sevre'"),
    ],
)
def test_a_bad_flag_ends_it_with_one_line(program: str, flags: list[object], cause: str) -> None:
    assert_refused(run(program, *flags), 2, cause)


def test_a_bad_variable_is_named() -> None:
    assert_refused(run(DISPATCHER, HEADRACE_PORT="soon"), 2, "HEADRACE_PORT: 'soon'")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"port: 0\nwork_dri: 'x'\n", "line 2: DispatcherConfig has no field 'work_dri'"),
        (b"\x1a\x09/tru", "serialised DispatcherConfig"),
        ("port: 0".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_config_is_named(tmp_path: Path, content: bytes, cause: str) -> None:
    config = tmp_path / "config"
    config.write_bytes(content)
    result = run(DISPATCHER, "--config", config)
    assert_refused(result, 2, cause)
    assert str(config) in result.stderr


@pytest.mark.parametrize(
    ("program", "flags"),
    [
        (DISPATCHER, ["--port"]),
        (WORKER, ["--dispatcher-address", "localhost:{}", "--port"]),
        (SERVE, ["--port"]),
        (SERVE, ["--port", "0", "--worker-port"]),
    ],
)
def test_a_port_in_use(program: str, flags: list[str]) -> None:
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as occupant:
        port = occupant.getsockname()[1]
        result = run(program, *(flag.format(port) for flag in flags), port)
    assert_refused(result, 1, f"localhost:{port}: Address already in use")


def test_a_port_file_that_cannot_be_written(tmp_path: Path) -> None:
    result = run(DISPATCHER, "--port", 0, "--port-file", tmp_path / "absent/port")
    assert_refused(result, 1, "absent/port")


def test_serialised_configs_without_ports(tmp_path: Path) -> None:
    first, second = tmp_path / "dispatcher.pb", tmp_path / "worker.pb"
    first.write_bytes(message("DispatcherConfig", deployment_mode=REMOTE).SerializeToString())
    with Dispatcher("--config", first, port=None) as dispatcher:
        assert deployment_mode(dispatcher) == REMOTE
        config = message("WorkerConfig", dispatcher_address=dispatcher.target)
        second.write_bytes(config.SerializeToString())
        with Daemon(WORKER, "--config", second, port=None) as worker:
            assert not {dispatcher.port, worker.port} & {5050, 5051}


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path: Path) -> None:
    config = tmp_path / "dispatcher.txtpb"
    config.write_text("\ufeff# Saved on Windows\r\ndeployment_mode: DEPLOYMENT_MODE_COLOCATED\r\n")
    noise = {"HEADRACE_PORT": "tcp://127.0.0.1:5050", "HEADRACE_NO_SUCH_SETTING": "1"}
    variable = {"HEADRACE_DEPLOYMENT_MODE": "remote"}
    for flags, env, expected in [
        ([], noise, COLOCATED),
        ([], variable, REMOTE),
        (["--deployment-mode=hybrid"], variable, HYBRID),
    ]:
        with Dispatcher("--config", config, *flags, port=None, env=env) as dispatcher:
            assert deployment_mode(dispatcher) == expected


def test_a_proxy_in_the_environment_is_not_used() -> None:
    with socket.create_server(("127.0.0.1", 0)) as silent, Dispatcher() as dispatcher:
        proxy = f"http://127.0.0.1:{silent.getsockname()[1]}"
        env = {"grpc_proxy": proxy, "http_proxy": proxy, "no_proxy": "", "no_grpc_proxy": ""}
        with Worker(dispatcher, env=env) as worker:
            assert worker.running
