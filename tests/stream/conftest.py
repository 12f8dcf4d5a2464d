import pytest

from tests.support.disk import small_disk
from tests.support.stream import open_publisher


@pytest.fixture
def publisher(tmp_path):
    with open_publisher(tmp_path / "state") as publisher:
        yield publisher


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk") as disk:
        yield disk
