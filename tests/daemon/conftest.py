from contextlib import closing

import pytest

from support.processes import Processes
from support.serving import served
from support.tiny_world import TinyWorld


@pytest.fixture
def processes(tmp_path):
    with closing(Processes(tmp_path)) as started:
        yield started


@pytest.fixture
def world():
    return TinyWorld()


@pytest.fixture
def endpoint(world):
    with served(world) as where:
        yield where
