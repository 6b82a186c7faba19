import pytest

from support.commands import agentd_json
from support.minecraft.server import Game


@pytest.fixture(scope="session")
def bridge_python():
    """The bridge environment's interpreter. Only the first run on a machine has to install it."""
    return f"{agentd_json('world', 'setup')['path']}/bin/python"


@pytest.fixture(scope="module")
def game(bridge_python):
    with Game() as server:
        yield server
