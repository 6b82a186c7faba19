"""The building trees, started again from the root at any tick."""

import numpy as np
import pytest

from agentd.worlds.building.world import BuildingWorld
from support.building import Shift, standing, tree

BUILDS = [
    ("build.yaml", {"blueprint": "hut.yaml", "policy": "auto"}),
    ("build.yaml", {"blueprint": "hut.yaml", "policy": "planner", "task_inventory": {"oak_planks": 55}}),
    ("build.yaml", {"blueprint": "hut.yaml", "policy": "planner", "scaffold": "oak_planks"}),
    ("build.yaml", {"blueprint": "house.yaml", "policy": "auto"}),
    ("build.yaml", {"blueprint": "courtyard.yaml", "policy": "dqn"}),
    ("build.yaml", {"blueprint": "sky_gate.yaml", "policy": "auto"}),
    ("build.yaml", {"blueprint": "sky_gate.yaml", "policy": "planner"}),
    ("build_floor_plan.yaml", {"size": [10, 8, 10]}),
]


@pytest.mark.parametrize(("name", "params"), BUILDS, ids=lambda value: str(value))
def test_an_interrupted_build_ends_the_same_and_loses_no_block(name, params):
    spec, random = tree(name, **params), np.random.default_rng(0)
    undisturbed = Shift(spec, BuildingWorld())
    ticks, finished = undisturbed.play().ticks, standing(undisturbed.world)
    for way in Shift.WAYS:
        shift = Shift(spec, BuildingWorld())
        for tick in [*sorted(random.integers(ticks, size=6)), 2 * ticks]:
            shift.play_to(tick)
            shift.interrupt(way, spec)
        result = shift.play()
        assert (result.status, standing(shift.world)) == ("success", finished), result.reason
        assert not finished.items() & shift.broken
        assert result.ticks <= 1.25 * ticks
        assert (result.details["removed"], result.details["left_standing"]) == (0, 0)


def test_with_notes_it_tells_its_scaffolding_from_a_block_of_the_same_kind_beside_it():
    spec = tree("build.yaml", blueprint="sky_gate.yaml", task_size=[9, 9, 3])
    shift = Shift(spec, BuildingWorld())
    shift.play(lambda agent: agent.results.get("wrong", 0) >= 4)
    shift.world.site.set_block(7, 0, 0, "dirt")
    shift.interrupt("restart", spec)
    assert shift.play().status == "success"
    assert [cell for cell, name in standing(shift.world).items() if name == "dirt"] == [(7, 0, 0)]
