import pytest

from support.serving import served
from support.tiny_world import TinyWorld


@pytest.fixture
def world():
    return TinyWorld()


@pytest.fixture
def endpoint(world):
    with served(world) as where:
        yield where
