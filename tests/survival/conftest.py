import pytest
import torch

from agentd.models.provider import Loaded, Models
from agentd.models.store import Store
from agentd.runtime.loop import play
from agentd.trees.loader import load_tree
from agentd.worlds.sim.survival_world import SurvivalWorld


@pytest.fixture(scope="session", autouse=True)
def one_torch_thread():
    """Its threads wait on each other when the cores are busy with other tests."""
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def shipped():
    return Store().load("survival", "shipped")


@pytest.fixture(scope="session")
def run(shipped):
    usual = SurvivalWorld()

    def run(tree, seed, settings=None, model=shipped, world=usual, observers=()):
        models = Models(given={"survival": Loaded("test", model)})
        return play(load_tree(str(tree), settings or {}), world, seed, models, observers)

    return run
