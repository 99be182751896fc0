from collections.abc import Iterator

import pytest

from tests.dispatcher.calls import serving
from tests.support.protocol import Client


@pytest.fixture
def client() -> Iterator[Client]:
    """Of a dispatcher with the default settings."""
    with serving() as (_, connection):
        yield connection
