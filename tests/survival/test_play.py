import copy

import pytest

from agentd.runtime.events import Ticked
from agentd.skills.survival.chop import choose_move
from support.commands import agentd_json
from support.stage import Staged


def test_the_command_makes_a_pickaxe_from_a_cold_start():
    result = agentd_json("--tree", "craft_pickaxe.yaml", "--seed", 1)
    assert (result["status"], result["inventory"]["wooden_pickaxe"]) == ("success", 1)


@pytest.mark.parametrize(
    ("tree", "item", "episodes", "least"),
    [
        ("craft_pickaxe.yaml", "wooden_pickaxe", 12, 11),
        ("stone_pickaxe.yaml", "stone_pickaxe", 6, 5),
        ("iron_pickaxe.yaml", "iron_pickaxe", 6, 2),
    ],
)
def test_the_shipped_trees_mostly_get_their_pickaxe(run, tree, item, episodes, least):
    results = [run(tree, seed) for seed in range(500, 500 + episodes)]
    assert all((result.status == "success") == (item in result.inventory) for result in results)
    assert sum(result.status == "success" for result in results) >= least


def test_chopping_follows_the_imagined_distances(run, shipped):
    """Only the planner is misled: the search, and the policy's proposals, stay as they are."""

    def away_from_the_centroid(latents, moves):
        following, distances = shipped.imagine(latents, moves)
        return following, -distances

    misled = copy.copy(shipped)
    misled.imagine = away_from_the_centroid
    settings = {"task.max_ticks": 1000}
    logs = [
        sum(run("chop_trees.yaml", seed, settings, model).inventory.get("log", 0) for seed in range(3))
        for model in (shipped, misled)
    ]
    assert logs[0] >= 30
    assert logs[1] < logs[0] / 2


def test_the_planners_choices_rest_on_the_centroid(run, shipped):
    events, wrong = [], copy.copy(shipped)
    wrong.centroid = -shipped.centroid
    run("chop_trees.yaml", 0, {"task.max_ticks": 1000}, observers=[events.append])
    chosen = [each for each in events if isinstance(each, Ticked) and "move" in each.decision]
    percepts = [shipped.perceive(each.state.obs["pov"]) for each in chosen]
    differs = [choose_move(shipped, each)[0] != choose_move(wrong, each)[0] for each in percepts]
    assert sum(differs) > len(differs) / 10


def test_decisions_say_what_they_rested_on(run):
    events = []
    run("craft_pickaxe.yaml", 1, observers=[events.append])
    decisions = [event.decision for event in events if isinstance(event, Ticked)]
    assert all(each["move"] == each["candidates"][0]["move"] for each in decisions if "move" in each)
    assert any(each.get("move") == "strike" and each["centroid_distance"] < 1 for each in decisions)
    crafts = [each for each in decisions if "command" in each]
    assert (
        crafts[-1]["predicted_change"]
        == crafts[-1]["real_change"]
        == {"planks": -3, "stick": -2, "wooden_pickaxe": 1}
    )


def test_an_iron_vein_is_mined_from_a_shaft(run, tmp_path):
    def arrange(stage):
        for cell in ((1, -4, 0), (1, -5, 0), (0, -6, 0)):
            stage[cell] = "iron_ore"

    tree = tmp_path / "vein.yaml"
    tree.write_text("tree: [dig_down: 5, mine: iron_ore]")
    assert run(tree, 0, {"task.inventory.stone_pickaxe": 1}, world=Staged(arrange)).inventory["iron_ore"] == 3


def test_the_agent_leaves_a_pond(run, tmp_path):
    def arrange(stage):
        for x in range(-4, 5):
            for z in range(-4, 5):
                stage[x, -1, z] = stage[x, -2, z] = stage[x, -3, z] = "water"

    tree, world = tmp_path / "pond.yaml", Staged(arrange)
    tree.write_text("tree: [wait: 40, in_water, leave_water, wait: 12]")
    assert run(tree, 0, world=world).status == "success"
    assert world.game.body["y"] == 64


def test_the_agent_cuts_its_way_out_of_a_pit(run):
    def arrange(stage):
        for x in range(-5, 6):
            for z in range(-5, 6):
                for y in range(3):
                    stage[x, y, z] = "dirt" if max(abs(x), abs(z)) > 1 else "air"

    world = Staged(arrange)
    run("craft_pickaxe.yaml", 0, {"task.max_ticks": 900}, world=world)
    assert max(abs(world.game.body["x"]), abs(world.game.body["z"])) > 6
