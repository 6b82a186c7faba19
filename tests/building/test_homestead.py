"""Building in the survival world."""

import pytest

from agentd.base.errors import InputError
from agentd.models.provider import Models
from agentd.runtime.events import Ticked
from agentd.runtime.loop import play
from agentd.trees.loader import load_tree
from agentd.worlds.homestead import HomesteadWorld
from agentd.worlds.protocol import Task
from agentd.worlds.sim.blocks import ID
from agentd.worlds.sim.survival_world import SurvivalWorld

BUILD_ONLY = """
task: {name: homestead, inventory: {planks: 55}}
tree:
  - {claim_site: hut.yaml, retry: 5}
  - survey: {blueprint: hut.yaml, substitute: {oak_planks: planks}}
  - clear_site
  - subtree: construct.yaml
"""


@pytest.fixture(scope="module")
def survival():
    return SurvivalWorld()


def planks_in(survival):
    return int((survival.game.terrain.grid == ID["planks"]).sum())


@pytest.mark.parametrize("seed", range(4))
def test_a_site_is_levelled_and_the_hut_stands_in_the_terrain(tmp_path, survival, seed):
    (tmp_path / "tree.yaml").write_text(BUILD_ONLY)
    result = play(load_tree(tmp_path / "tree.yaml"), HomesteadWorld(survival), seed, Models())
    assert result.status == "success", result.reason
    assert (planks_in(survival), result.inventory.get("planks", 0)) == (55, 0)


def test_build_verbs_work_only_on_a_claim_with_solid_ground_until_the_agent_walks_off(survival):
    world = HomesteadWorld(survival)
    assert "grid" not in world.reset(0, Task("homestead", inventory={"planks": 2})).obs
    pillar = {"build": "pillar", "block": "planks"}
    world.step(pillar)
    assert "grid" not in world.step({"build": "claim", "corner": [-20, 0, -20], "size": [40, 1, 40]}).obs
    assert planks_in(survival) == 0
    assert world.step({"build": "claim", "corner": [0, 0, 0], "size": [1, 20, 1]}).obs["grid"].shape == (
        1,
        20,
        1,
    )
    height = world.observe().debug["position"][1]
    state = world.step(pillar)
    assert (state.obs["inventory"], state.debug["position"][1]) == ({"planks": 1}, height + 1)
    assert "pose" not in world.step({"sneak": 1}).obs
    world.step(pillar)
    assert planks_in(survival) == 1


def test_from_empty_hands_to_a_hut_with_no_grid_until_the_wood_is_in(survival):
    planks_when_shown = []

    def watch(event):
        if isinstance(event, Ticked) and "pose" in event.state.obs:
            planks_when_shown.append(event.state.obs["inventory"].get("planks", 0))

    spec, world = load_tree("gather_and_build.yaml"), HomesteadWorld(survival)
    assert any(play(spec, world, seed, Models(), [watch]).status == "success" for seed in range(3))
    assert planks_in(survival) == 55 <= planks_when_shown[0]


def test_a_blueprint_of_blocks_that_cannot_be_gathered_is_refused(survival):
    spec = load_tree("gather_and_build.yaml", {"blueprint": "house.yaml"})
    with pytest.raises(InputError, match="nether_bricks, which is not a survival item"):
        play(spec, HomesteadWorld(survival), 0, Models())
