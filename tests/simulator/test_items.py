import pytest

from agentd.worlds.protocol import Task
from agentd.worlds.sim.survival_world import SurvivalWorld
from agentd.worlds.survival import COMMANDS
from support.stage import Stage


@pytest.mark.parametrize(
    ("block", "tool", "ticks", "drop"),
    [
        ("oak_log", None, 60, "log"),
        ("dark_oak_log", "iron_axe", 10, "log"),
        ("oak_log", "iron_pickaxe", 60, "log"),
        ("grass", None, 18, "dirt"),
        ("stone", None, 150, None),
        ("stone", "wooden_pickaxe", 23, "cobblestone"),
        ("granite", "stone_pickaxe", 12, "stone"),
        ("coal_ore", "wooden_pickaxe", 45, "coal"),
        ("iron_ore", "wooden_pickaxe", 150, None),
        ("iron_ore", "stone_pickaxe", 23, "iron_ore"),
        ("crafting_table", None, 75, "crafting_table"),
        ("furnace", None, 350, None),
    ],
)
def test_break_times_and_drops(stage, block, tool, ticks, drop):
    tools = {tool: 1} if tool else {}
    here = stage(tools)
    here[0, 1, 1] = block
    assert here.ticks_until(lambda: here[0, 1, 1] == "air", attack=1) == ticks
    here.step(9)
    assert here.inventory == tools
    here.step(6, forward=1)
    assert here.inventory == tools | ({drop: 1} if drop else {})


def test_letting_go_loses_progress_and_each_block_is_followed_by_a_pause(stage):
    here = stage()
    here[0, 1, 1] = here[0, 1, 2] = "oak_log"
    here.step(59, attack=1)
    here.step()
    assert here.ticks_until(lambda: here[0, 1, 1] == "air", attack=1) == 60
    assert here.ticks_until(lambda: here[0, 1, 2] == "air", attack=1) == 65


def test_a_swing_at_nothing_holds_up_digging(stage):
    here = stage()
    here.step(attack=1)
    here[0, 1, 1] = "dirt"
    assert here.ticks_until(lambda: here[0, 1, 1] == "air", attack=1) == 10 + 15


@pytest.mark.parametrize(("distance", "left"), [(4, "air"), (6, "dirt")])
def test_reach(stage, distance, left):
    here = stage()
    here[0, 1, distance] = "dirt"
    here.step(40, attack=1)
    assert here[0, 1, distance] == left
    assert here.inventory == {}


def test_a_tool_wears_out(stage):
    here = stage({"wooden_pickaxe": 1})
    broken = 0
    while "wooden_pickaxe" in here.inventory:
        here[0, 1, 1] = "oak_leaves"
        here.ticks_until(lambda: here[0, 1, 1] == "air", attack=1)
        broken += 1
    assert broken == 60


@pytest.mark.parametrize("ending", [None, "goal reached"])
def test_the_whole_chain_pays_547_and_ends_the_episode_only_under_minerls_rule(ending):
    here = Stage(SurvivalWorld(end_at_goal=bool(ending)), {"wooden_axe": 1})
    here.step(camera=[45, 0])
    for item, count in {"log": 6, "cobblestone": 11, "iron_ore": 3}.items():
        here.game.inventory.add(item, count)
    for item in ["planks"] * 4 + ["stick"] * 2 + ["crafting_table"]:
        here.step(craft=item)
    here.step(place="crafting_table", camera=[0, 40])
    for item in ("wooden_pickaxe", "stone_pickaxe", "furnace"):
        here.step(nearbyCraft=item)
    here.step(place="furnace")
    here.step(3, nearbySmelt="iron_ingot")
    state = here.step(nearbyCraft="iron_pickaxe")
    assert (here.reward, state.done, state.reason) == (547, bool(ending), ending)


@pytest.mark.parametrize(
    ("back", "turn", "made"), [(0, 0, 1), (0, 80, 1), (0, 90, 0), (10, 0, 1), (16, 0, 0)]
)
def test_a_table_must_be_near_and_ahead(stage, back, turn, made):
    here = stage({"crafting_table": 1, "planks": 3, "stick": 2})
    here.step(camera=[45, 0])
    here.step(place="crafting_table")
    assert here[0, 0, 2] == "crafting_table"
    here.step(back, back=1)
    here.step(5)
    here.step(camera=[0, turn], nearbyCraft="wooden_pickaxe")
    assert here.inventory.get("wooden_pickaxe", 0) == made


@pytest.mark.parametrize(("lift", "turn", "made"), [(0, 0, 0), (1, 0, 1), (1, 180, 1), (70, 0, 0)])
def test_a_table_underfoot_works_from_any_side_but_not_straight_down(stage, lift, turn, made):
    here = stage({"crafting_table": 1, "planks": 3, "stick": 2})
    here.step(camera=[90, 0])
    here.step(4, jump=1)
    here.step(place="crafting_table")
    here.step(12)
    assert here[0, 0, 0] == "crafting_table"
    here.step(camera=[-lift, turn], nearbyCraft="wooden_pickaxe")
    assert here.inventory.get("wooden_pickaxe", 0) == made


def test_a_table_that_the_agent_did_not_place_does_not_count(stage):
    here = stage({"planks": 3, "stick": 2})
    here[0, 1, 2] = "crafting_table"
    assert here.step(nearbyCraft="wooden_pickaxe").obs["inventory"] == {"planks": 3, "stick": 2}


@pytest.mark.parametrize("pitch", [0, 90])
def test_placing_needs_a_face_in_reach_and_room(stage, pitch):
    here = stage({"dirt": 1})
    here.step(camera=[pitch, 0])
    assert here.step(place="dirt").obs["inventory"] == {"dirt": 1}


@pytest.mark.parametrize(
    ("fuel", "left"),
    [
        ({"stick": 5, "coal": 1}, {"iron_ingot": 3}),
        ({"coal": 1, "stick": 5}, {"iron_ingot": 3, "stick": 5}),
        ({"planks": 3}, {"iron_ingot": 3, "planks": 1}),
        ({"stick": 3}, {"iron_ingot": 1, "iron_ore": 2, "stick": 1}),
    ],
)
def test_fuel_burns_in_slot_order_and_its_surplus_is_kept(stage, fuel, left):
    here = stage({**fuel, "furnace": 1, "iron_ore": 3})
    here.step(camera=[45, 0])
    here.step(place="furnace")
    here.step(3, nearbySmelt="iron_ingot")
    assert here.inventory == left


def test_no_command_makes_anything_from_nothing(stage):
    here = stage()
    for verb, items in COMMANDS.items():
        for item in items:
            assert here.step(**{verb: item}).obs["inventory"] == {}


def test_equip_swaps_with_the_hand(stage):
    here = stage({"log": 1, "stone_axe": 1})
    held = [here.step(equip=item).obs["equipped"] for item in ("iron_axe", "stone_axe", "air")]
    assert held == ["other", "stone_axe", "air"]


def test_the_inventory_arrives_one_or_two_ticks_late(world):
    lags = set()
    for seed in range(8):
        world.reset(seed, Task("survival", inventory={"log": 1}))
        states = [world.step({"craft": "planks"}) for _ in range(3)]
        assert states[0].reward == 2
        lags.add(["planks" in state.obs["inventory"] for state in states].index(True))
    assert lags == {1, 2}
