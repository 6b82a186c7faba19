from functools import partial

import pytest

from agentd.worlds.sim.survival_world import SurvivalWorld
from support.stage import Stage


@pytest.fixture(scope="session")
def world():
    return SurvivalWorld()


@pytest.fixture
def stage(world):
    return partial(Stage, world)
