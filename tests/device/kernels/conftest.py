import zlib

import pytest

from tests.device.cases import Draw


@pytest.fixture
def draw(request):
    return Draw(zlib.crc32(request.node.name.encode()))
