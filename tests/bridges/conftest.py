import pytest

from support.bridges import bridge_interpreter
from support.minecraft.server import Game


@pytest.fixture(scope="session")
def bridge_python():
    return bridge_interpreter()


@pytest.fixture(scope="module")
def game(bridge_python):
    with Game() as server:
        yield server
