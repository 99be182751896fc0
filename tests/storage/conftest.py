import pytest

from tests.storage.files import Files
from tests.storage.web import Server, make_certificate


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def files(server):
    """Has no credentials, and takes `server` for every service."""
    with Files(server.url) as running:
        yield running


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"))
