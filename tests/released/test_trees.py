"""Trees of release 0.1.0, as users have copied and changed them, and the Python names in its manual."""

import json
from pathlib import Path
from pkgutil import resolve_name

import pytest

from agentd.models.provider import Models
from agentd.runtime.loop import play
from agentd.trees.checks import spec_from_data
from agentd.trees.loader import load_tree
from agentd.worlds.sim.world import Simulator

TREES = Path(__file__).with_name("trees")
MANUAL = {
    "base.errors": "InputError UnreachableError",
    "models.kinds": "ModelKind register_model",
    "models.provider": "Models",
    "models.store": "publish",
    "runtime.control.client": "Client",
    "runtime.events": "EpisodeStarted TreeLoaded Ticked Noted EpisodeEnded Result",
    "runtime.loop": "play",
    "runtime.replay.reader": "Log",
    "skills.agent": "Agent",
    "skills.registry": "Failed FromFile Item Steps condition skill",
    "training.demos.reader": "Demos",
    "training.demos.writer": "write_demo",
    "training.job": "Gate JobKind Progress Trained register_job",
    "trees.loader": "load_tree",
    "worlds.blueprints": "Blueprint load_blueprint save_schem",
    "worlds.protocol": "Capabilities State Task World WorldError",
    "worlds.sim.env": "HELD",
    "worlds.sim.world": "Simulator",
    "worlds.survival": "ITEMS",
    "worlds.wire.client": "RemoteWorld",
    "worlds.wire.server": "serve",
}


@pytest.mark.parametrize(("module", "names"), MANUAL.items())
def test_the_manuals_names_are_where_it_says(module, names):
    assert all(resolve_name(f"agentd.{module}:{name}") for name in names.split())


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("build", {"blueprint": "hut.yaml"}),
        ("build_floor_plan", {}),
        ("chop_trees", {"logs": 2}),
        ("gather_and_build", {"task.inventory.log": 14}),
        (
            "iron_pickaxe",
            {"task.inventory": {"log": 9, "cobblestone": 20, "iron_ore": 3, "stone_pickaxe": 1}},
        ),
    ],
)
def test_a_released_tree_still_succeeds(name, params):
    result = play(load_tree(TREES / f"{name}.yaml", params), Simulator(), 2, Models())
    assert result.status == "success", result.reason


def test_a_tree_that_a_released_client_has_resolved_is_taken_whole_and_played():
    data = json.loads((TREES / "craft_pickaxe.json").read_text())
    spec = spec_from_data(data)
    assert json.loads(json.dumps(spec.to_data())) == data
    assert "wooden_pickaxe" in play(spec, Simulator(), 2, Models()).inventory
