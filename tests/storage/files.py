"""common/fs in a process of its own, through files.c."""

import random
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Self

import pytest

from tests.support.daemons import PATIENCE, environment, process_group
from tests.support.paths import BUILD
from tests.support.seaweed import storage_environment

MIB = 1 << 20


def noise(size: int) -> bytes:
    return random.Random(size).randbytes(size)


class Failure(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code


@contextmanager
def fails(code: str, *fragments: str, without: Iterable[str] = ()) -> Iterator[None]:
    with pytest.raises(Failure) as caught:
        yield
    message = str(caught.value)
    assert caught.value.code == code, message
    assert all(fragment in message for fragment in fragments), message
    assert not any(secret in message for secret in without), message


class Files:
    """Leaving it checks that it ends cleanly, with all its memory given back."""

    def __init__(
        self,
        endpoint: str,
        env: Mapping[str, object] | None = None,
        roots: Iterable[str] = (),
        memory: int = 1024 * MIB,
        stall_ms: int = int(PATIENCE * 1000),
        retry_ms: int = int(PATIENCE * 1000),
    ) -> None:
        chosen = {name: str(value) for name, value in (env or {}).items()}
        self._process = subprocess.Popen(
            [BUILD / "tests/storage/files", str(memory), str(stall_ms), str(retry_ms), *roots],
            env=environment(storage_environment(endpoint) | chosen),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=process_group(),
        )

    def __call__(self, *words: object) -> bytes:
        self._process.stdin.write("\t".join(map(str, words)).encode() + b"\n")
        self._process.stdin.flush()
        code, size = self._process.stdout.readline().decode().split()
        result = self._process.stdout.read(int(size))
        if code != "OK":
            raise Failure(code, result.decode(errors="replace"))
        return result

    def names(self, *words: object) -> list[str]:
        return self(*words).decode().split("\0")[:-1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind:
            self._process.kill()
        self._process.communicate(timeout=PATIENCE)
        assert kind or self._process.returncode == 0
