"""The real malmoenv client, between the bridge and the stand-in."""

import random

import numpy as np
import pytest

from agentd.worlds.blueprints.legacy import COLOURS as DYES
from agentd.worlds.building.verbs import VERBS
from agentd.worlds.building.world import BuildingWorld
from agentd.worlds.protocol import Task
from support.bridges import assert_valid, bridge, connected, refusal

COLOURS = ("white", "orange", "light_blue", "lime", "light_gray", "red")
MATERIALS = ["stone", "granite", "oak_planks", "spruce_planks", "acacia_log", "bricks"]
MATERIALS += [f"{colour}_wool" for colour in COLOURS]
TASK = Task("build", size=(5, 3, 7), options={"materials": MATERIALS})


@pytest.fixture(scope="module")
def endpoint(game):
    with bridge("malmo", "--port", game.port) as address:
        yield address


@pytest.fixture
def world(endpoint):
    with connected(endpoint) as remote:
        yield remote


def names(obs):
    return np.array(obs["palette"])[obs["grid"]]


def test_the_mission_is_valid_against_the_schema(bridge_python, game, world):
    options = {**TASK.options, "blocks": [[1, 0, 2, "red_wool"]]}
    world.reset(0, Task("build", size=(5, 3, 7), options=options))
    assert_valid(bridge_python, game.mission.xml)
    assert game.mission.blocks == {(1, 4, 2): ("wool", "RED")}


@pytest.mark.parametrize("seed", range(4))
def test_random_verbs_do_in_the_game_what_they_do_in_the_simulator(game, world, seed):
    chance = random.Random(seed)
    inventory = dict.fromkeys(MATERIALS, 5) if seed % 2 else None
    simulated = BuildingWorld(world.hello().place_depth)
    simulated.reset(0, Task("build", size=(6, 7, 5), inventory=inventory))
    world.reset(0, Task("build", size=(6, 7, 5), inventory=inventory, options=TASK.options))
    changes = 0
    for _ in range(300):
        verb = chance.choice([*VERBS, "use", "use", "break", "place"])
        action = {"build": verb, "block": chance.choice(MATERIALS), "pitch": chance.randint(-90, 90)}
        if not is_fair(verb, simulated.site):
            continue
        expected, bridged = simulated.step(action), world.step(action)
        assert bridged.obs == expected.obs, action
        changes += len(expected.obs["changes"])
    final = names(world.observe().obs)
    assert changes > 15 and np.array_equal(final, names(simulated.observe().obs))
    assert {(x, y - 4, z) for x, y, z in game.mission.blocks} == set(
        map(tuple, np.argwhere(final != "air").tolist())
    )
    assert not any(command.startswith("tp") for command in game.mission.commands)


def is_fair(verb, site):
    """Stay on the site, and keep Collabuilder's verbs away from overhangs, which they take no notice of."""
    x, y, z, facing = site.pose
    turns = {"forward": 0, "place": 0, "step": 0, "step_right": 1, "step_back": 2, "step_left": 3}.get(verb)
    if turns is None:
        return True
    dx, dz = [(0, 1), (-1, 0), (0, -1), (1, 0)][(facing + turns) % 4]
    if not (0 <= x + dx < site.grid.shape[0] and 0 <= z + dz < site.grid.shape[2]):
        return False
    overhang = site.grid[x, y + 2 : y + 3, z].any() or site.grid[x + dx, y + 1 : y + 2, z + dz].any()
    return verb.startswith("step") or not overhang


def test_twelve_materials_pass_through_nine_hotbar_slots_under_their_old_names(game, world):
    world.reset(0, Task("build", size=(1, 24, 1), options=TASK.options))
    for block in MATERIALS * 2:
        world.step({"build": "pillar", "block": block})
    dyes = [("wool", colour.replace("light_gray", "silver").upper()) for colour in COLOURS]
    old = [("stone", None), ("stone", "granite"), ("planks", None), ("planks", "spruce"), ("log2", None)]
    assert [game.mission.blocks[0, 4 + y, 0] for y in range(24)] == [*old, ("brick_block", None), *dyes] * 2


def test_a_slow_server_does_not_get_the_wrong_colour_placed(game, world):
    wools = [f"{colour}_wool" for colour in DYES]
    world.reset(0, Task("build", size=(1, 16, 1), options={"materials": wools}))
    game.mission.ticks_per_server_tick = 12
    for pitch, block in enumerate(wools):
        world.step({"build": "look", "pitch": pitch})
        world.step({"build": "pillar", "block": block})
    assert len(set(game.mission.blocks.values())) == 16


def test_a_lamp_that_lights_as_it_is_placed_counts_as_placed(world):
    world.reset(0, Task("build", size=(1, 4, 1), inventory={"redstone_block": 1, "redstone_lamp": 1}))
    world.step({"build": "pillar", "block": "redstone_block"})
    assert world.step({"build": "pillar", "block": "redstone_lamp"}).obs["inventory"] == {}


def test_other_players_blocks_are_reported_in_the_right_cells(game, world):
    world.reset(0, TASK)
    with game.lock:
        game.mission.put((4, 5, 1), ("stonebrick", None))
        game.mission.put((0, 6, 6), ("wooden_slab", None))
    changes = [change for _ in range(8) for change in world.step({}).obs["changes"]]
    assert sorted(changes) == [[0, 2, 6, "oak_slab"], [4, 1, 1, "stone_bricks"]]
    assert names(world.observe().obs)[4, 1, 1] == "stone_bricks"


def test_commands_with_no_effect_are_not_reported_as_done_and_three_of_a_kind_end_the_build(game):
    with bridge("malmo", "--port", game.port, "--step-timeout", 2) as endpoint, connected(endpoint) as world:
        world.reset(0, Task("build", size=(3, 3, 3), inventory={"stone": 1}))
        game.mission.ignore.append("use 1")
        unchanged = {"pose": [0, 0, 0, 0], "changes": [], "inventory": {"stone": 1}}
        assert world.step({"build": "place"}).obs == unchanged
        assert world.step({"build": "place"}).obs["changes"] == [[0, 0, 1, "stone"]]

        game.mission.allowed.remove("setpitch")
        for _ in range(3):
            world.step({"build": "left"})
            world.step({"build": "look", "pitch": 10})
        refused = refusal(world.step, {"build": "left"})
        assert refused.code == "unsupported" and "`setPitch` had no effect 3 times running" in refused.message
        assert world.step({}).tick == 9 and len(game.mission.blocks) == 1


def test_leaving_the_site_ends_the_episode(world):
    world.reset(0, TASK)
    assert world.step({"build": "step_back"}).done


@pytest.mark.parametrize(
    ("block", "cause"),
    [("oak_door", "two cells"), ("deepslate", "no such block"), ("gold_block", "options.materials")],
)
def test_a_block_that_cannot_be_placed_is_refused_with_the_reason(world, block, cause):
    world.reset(0, TASK)
    assert cause in refusal(world.step, {"build": "place", "block": block}).message
    assert world.step({"build": "place"}).obs["changes"] == [[0, 0, 1, "stone"]]


@pytest.mark.parametrize("ticks_per_server_tick", [1, 8])
def test_the_largest_site_is_followed_also_while_the_servers_grids_pile_up(
    game, world, ticks_per_server_tick
):
    world.reset(0, Task("build", size=(64, 16, 64)))
    game.mission.ticks_per_server_tick = ticks_per_server_tick
    for y in range(6):
        with game.lock:
            game.mission.put((63, 19 - y, 63), ("glass", None))
        changes = world.step({"build": "pillar"}).obs["changes"]
        assert changes == [[0, y, 0, "stone"], [63, 15 - y, 63, "glass"]]
    assert np.count_nonzero(world.observe().obs["grid"]) == len(game.mission.blocks) == 12


def test_a_site_past_the_limit_is_refused(world):
    assert "65,536 cells" in refusal(world.reset, 0, Task("build", size=(64, 17, 64))).message


def test_a_cut_in_mid_episode_loses_it_but_not_the_saved_build_and_the_next_reset_works(game, world):
    world.reset(0, TASK)
    world.step({"build": "place"})
    built = game.mission
    game.fail(b"<Step")
    assert "lost in mid-episode" in refusal(world.step, {"build": "forward"}).message
    assert not world.reset(0, TASK).obs["grid"].any()
    assert built in game.saves and built.blocks
    assert world.step({"build": "forward"}).obs["pose"] == [0, 0, 1, 0]


@pytest.mark.parametrize("at", [b"<MissionInit", b"<Peek", b"<Step0></Step0"])
def test_a_cut_in_mid_reset_is_retried(game, world, at):
    world.reset(0, TASK)
    game.mission.done = True
    fault = game.fail(at)
    assert world.reset(0, TASK).obs["pose"] == [0, 0, 0, 0]
    assert fault.struck.is_set()


def test_a_frozen_game_times_out_and_an_attached_one_is_told_to_restart(game):
    options = ("--step-timeout", 2, "--restart-every", 2, "--discard-worlds")
    with bridge("malmo", "--port", game.port, *options) as endpoint, connected(endpoint) as world:
        world.reset(0, TASK)
        game.fail(b"<Step", hang=True)
        assert "no answer within 2 s" in refusal(world.step, {}).message
        world.reset(0, TASK)
        assert not game.exit_requested.is_set()
        world.reset(0, TASK)
        assert game.exit_requested.is_set()
        assert game.missions[-2] not in game.saves
