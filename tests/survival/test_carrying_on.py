"""The survival trees skip the stages that are done, and no others."""

import pytest

from agentd.runtime.loop import play
from agentd.worlds.sim.world import Simulator
from support.building import MODELS, Shift, tree

WOOD = {"log": 5}


@pytest.mark.parametrize("way", ["reload", "restart"])
def test_the_iron_tree_goes_on_near_its_end(way):
    spec = tree("iron_pickaxe.yaml")
    ticks = play(spec, Simulator(), 2, MODELS).ticks
    for before_the_end in (150, 20):
        shift = Shift(spec, Simulator(), 2)
        shift.play_to(ticks - before_the_end)
        earlier = shift.episode.agent
        shift.interrupt(way, spec)
        shift.episode.agent.yaw, shift.episode.agent.pitch = earlier.yaw, earlier.pitch
        result = shift.play()
        assert result.status == "success" and result.ticks < ticks + 300
        assert shift.episode.agent.notes["mine"]["depth"] == earlier.notes["mine"]["depth"] > 20


@pytest.mark.parametrize(
    ("name", "held", "never_made"),
    [
        ("stone_pickaxe.yaml", {"stone_pickaxe": 1}, "log"),
        ("stone_pickaxe.yaml", {"wooden_pickaxe": 1, "cobblestone": 3, **WOOD}, "dirt"),
        ("stone_pickaxe.yaml", {"wooden_pickaxe": 1, "cobblestone": 3}, "dirt"),
        ("iron_pickaxe.yaml", {"iron_ingot": 3}, "wooden_pickaxe"),
        ("iron_pickaxe.yaml", {"iron_ore": 3, "cobblestone": 64}, "wooden_pickaxe"),
        ("iron_pickaxe.yaml", {"iron_ore": 3, "stone_pickaxe": 3}, "wooden_pickaxe"),
    ],
)
def test_only_what_is_lacking_is_gathered(name, held, never_made):
    result = play(tree(name, task_inventory=held), Simulator(), 2, MODELS)
    assert result.status == "success", result.reason
    assert never_made not in result.reached


def test_leaving_water_or_a_pit_is_not_getting_a_log():
    assert play(tree("get_a_log.yaml"), Simulator(), 1, MODELS).inventory["log"] == 1
