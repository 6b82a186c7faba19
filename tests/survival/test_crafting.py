import copy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentd.models.provider import Loaded, Models
from agentd.models.survival.inventory import InventoryDynamics
from agentd.models.survival.names import RELEASED
from agentd.runtime.events import Ticked
from agentd.runtime.loop import Episode
from agentd.skills.survival.craft_plan import planner_for, target_of
from agentd.training.survival.inventory_fit import fit_inventory
from agentd.training.survival.self_play import SelfPlay
from agentd.worlds.sim.items import RECIPES, STATIONS, Recipe
from agentd.worlds.sim.survival_world import SurvivalWorld
from support.trees import spec_of

CASES = Path(__file__).with_name("trees")
COMMANDS, state_of = RELEASED.commands, RELEASED.state_of
EVERY_COMMAND = frozenset(COMMANDS)
MAKING = [command for command in COMMANDS if command[0] != "place"]
AT_HAND = {"crafting_table": 1, "furnace": 1}


def predicted(model, command, inventory, stations=AT_HAND):
    change = np.rint(model.inventory.changes([state_of(inventory, stations)])[0, COMMANDS.index(command)])
    return {item: count for item, count in zip(RELEASED.items, change, strict=False) if count}


@pytest.mark.parametrize("command", MAKING)
@given(others=st.dictionaries(st.sampled_from(RELEASED.items), st.integers(0, 100)))
def test_every_recipe_is_predicted_exactly_and_needs_all_its_ingredients(shipped, command, others):
    verb, item = command
    _, takes, gives = RECIPES[item]
    held = others | {"coal": 5} | takes
    assert predicted(shipped, command, held) == {item: gives} | {
        name: -count for name, count in takes.items()
    }
    for name, count in takes.items():
        assert predicted(shipped, command, held | {name: count - 1}) == {}
    if verb in STATIONS:
        assert predicted(shipped, command, held, AT_HAND | {STATIONS[verb]: 0}) == {}


@pytest.mark.parametrize(
    ("held", "target", "missing"),
    [
        ({}, "wooden_pickaxe", {"log": 3}),
        ({"planks": 5, "crafting_table": 1}, "wooden_pickaxe", {}),
        ({"log": 1}, {"stick": 9}, {"log": 1}),
        ({}, "iron_pickaxe", {"log": 2, "cobblestone": 8, "iron_ore": 3}),
        ({}, {"planks": 4_000_000}, {"log": 1_000_000}),
    ],
)
def test_the_model_says_what_raw_materials_are_missing(shipped, held, target, missing):
    assert planner_for(shipped, EVERY_COMMAND).bill(state_of(held, {}), target_of(target)).missing == missing


@given(
    held=st.dictionaries(
        st.sampled_from(["log", "planks", "stick", "cobblestone", "crafting_table"]), st.integers(0, 9)
    ),
    item=st.sampled_from(["stick", "crafting_table", "furnace", "wooden_axe", "stone_pickaxe"]),
)
def test_a_plan_reaches_whatever_the_bill_calls_affordable(shipped, held, item):
    planner, target = planner_for(shipped, EVERY_COMMAND), target_of({item: 2})
    state = state_of(held, {})
    bill = planner.bill(state, target)
    if not bill.missing:
        for _ in range(bill.commands):
            state = planner.after(state, planner.plan(state, target)[0])
            assert min(state) >= 0
        assert state[RELEASED.parts.index(item)] >= 2


@pytest.mark.parametrize("seed", range(8))
def test_three_logs_become_a_pickaxe_with_nothing_wasted(run, seed):
    result = run(
        "craft_pickaxe.yaml", seed, {"task.inventory.log": 3, "task.options.inventory_lag": seed % 4}
    )
    assert result.status == "success"
    assert {"planks": 3, "stick": 2, "wooden_pickaxe": 1}.items() <= result.inventory.items()


def test_a_new_tree_gets_an_axe_and_eight_sticks(run, tmp_path):
    tree = tmp_path / "axe.yaml"
    tree.write_text("""
        tree:
          - subtree: gather_wood.yaml
            with: {to_make: {wooden_axe: 1, stick: 8}}
          - craft: {wooden_axe: 1, stick: 8}
    """)
    result = run(tree, 1)
    assert (result.status, result.inventory["wooden_axe"], result.inventory["stick"]) == ("success", 1, 10)


def test_a_table_is_placed_at_the_foot_of_a_shaft(run, tmp_path):
    tree = tmp_path / "shaft.yaml"
    tree.write_text("tree: [dig_down: 3, craft: wooden_pickaxe, take_table]")
    result = run(tree, 2, {"task.name": "forest", "task.inventory.log": 3})
    assert (result.status, result.inventory["wooden_pickaxe"], result.inventory["crafting_table"]) == (
        "success",
        1,
        1,
    )


def test_crafting_without_materials_says_what_is_missing(run, tmp_path):
    tree = tmp_path / "poor.yaml"
    tree.write_text("tree: {craft: stone_axe}")
    result = run(tree, 0, {"task.inventory.log": 9})
    assert (result.ticks, result.reason) == (0, "craft: not enough cobblestone")


def test_the_tree_goes_on_after_minerls_goal(run):
    result = run(CASES / "after_the_goal.yaml", 0)
    assert (result.status, result.inventory["iron_pickaxe"], result.inventory["iron_axe"]) == (
        "success",
        1,
        1,
    )


def test_chopping_goes_on_after_minerls_64_logs(run):
    result = run("chop_trees.yaml", 0, {"logs": 70})
    assert (result.status, result.inventory["log"]) == ("success", 70)


def test_the_view_is_lifted_from_a_table_underfoot(run):
    events = []
    assert run(CASES / "craft_looking_down.yaml", 0, observers=[events.append]).status == "success"
    crafts = [each for each in events if isinstance(each, Ticked) and "nearbyCraft" in (each.action or {})]
    assert [each.state.debug["pitch"] < 90 for each in crafts] == [True]


def test_smelting_spares_both_wooden_tools(run):
    result = run(CASES / "burns_tools.yaml", 0)
    assert (result.status, result.details) == ("success", {"burned": {"planks": 4}})


@pytest.mark.parametrize(
    ("slots", "burned"),
    [
        ("wooden_pickaxe: 1, furnace: 1, coal: 2, log: 2", {"coal": 1}),
        ("stone_axe: 1, wooden_axe: 1, furnace: 1, coal: 2", {"coal": 1}),
        ("wooden_axe: 1, wooden_pickaxe: 1, planks: 6, furnace: 1", {"stick": 6}),
        ("log: 5, furnace: 1", {"log": 1, "planks": 1}),
        ("wooden_axe: 1, wooden_pickaxe: 1, coal: 1, furnace: 1", {"wooden_pickaxe": 1, "coal": 1}),
    ],
)
def test_smelting_picks_its_fuel_where_it_can_and_says_what_burned(run, tmp_path, slots, burned):
    tree, events, first = tmp_path / "smelt.yaml", [], slots.partition(":")[0]
    tree.write_text(f"task: {{inventory: {{{slots}, iron_ore: 3}}}}\ntree: {{smelt: {{iron_ingot: 3}}}}")
    result = run(tree, 0, observers=[events.append])
    ticks = [each for each in events if isinstance(each, Ticked)]
    assert (result.status, result.details["burned"]) == ("success", burned)
    assert {item for each in ticks for item in each.decision.get("burned", ())} == set(burned)
    assert first == "log" or ticks[-1].state.obs["equipped"] == first


def test_the_furnaces_niche_is_dug_with_the_tool_that_is_then_spared(run, tmp_path):
    tree, events = tmp_path / "shaft.yaml", []
    items = "{wooden_pickaxe: 1, log: 2, furnace: 1, iron_ore: 1}"
    tree.write_text(f"task: {{inventory: {items}}}\ntree: [dig_down: 6, smelt: iron_ingot]")
    result = run(tree, 2, observers=[events.append])
    strikes = [each for each in events if isinstance(each, Ticked) and (each.action or {}).get("attack")]
    assert (strikes[-1].state.debug["pitch"], strikes[-1].state.obs["equipped"]) == (0, "wooden_pickaxe")
    assert (result.status, result.details) == ("success", {"burned": {"planks": 1}})


@pytest.mark.parametrize("how", ["restart", "load"])
@pytest.mark.parametrize(
    ("items", "nodes", "every"),
    [
        ("log: 3", "{craft: wooden_pickaxe}", 2),
        ("log: 9", "{craft: wooden_pickaxe}", 3),
        ("coal: 1, log: 2, cobblestone: 8, iron_ore: 3", "{craft: iron_pickaxe}", 7),
        ("crafting_table: 1, planks: 3, stick: 2", "[{craft: wooden_pickaxe}, take_table]", 43),
    ],
)
def test_crafting_that_is_cut_off_at_any_tick_goes_on_and_wastes_nothing(
    shipped, tmp_path, how, items, nodes, every
):
    task = f"{{inventory: {{{items}}}, max_ticks: 600, options: {{inventory_lag: 2}}}}"
    spec, world = spec_of(tmp_path, f"task: {task}\ntree: {nodes}"), SurvivalWorld()
    models = Models(given={"survival": Loaded("test", shipped)})

    def cut_off_at(tick):
        episode = Episode(spec, world, world.hello(), world.reset(1, spec.task), models)
        while not episode.result:
            episode.tick()
            if episode.state.tick == tick and not episode.result:
                if how == "load":
                    episode.load(spec)
                else:
                    episode = Episode(spec, world, world.hello(), world.observe(), models)
                tick = None
        return episode.result

    whole = cut_off_at(None)
    for tick in range(2, whole.ticks, every):
        result = cut_off_at(tick)
        assert (tick, result.status, result.inventory) == (tick, "success", whole.inventory)


def test_a_changed_recipe_needs_retraining_and_no_change_to_the_skill(run, shipped):
    world = SurvivalWorld(
        RECIPES
        | {
            "wooden_pickaxe": Recipe("nearbyCraft", {"planks": 5, "stick": 3}),
            "stick": Recipe("craft", {"planks": 1}, 2),
        }
    )
    settings = {"task.inventory.log": 3}
    assert run("craft_pickaxe.yaml", 0, settings, world=world).status == "failure"

    model, player, trials = copy.copy(shipped), SelfPlay(world, RELEASED, np.random.default_rng(0)), []
    for episodes in (60, 140):
        trials += [trial for _ in range(episodes) for trial in player.episode(model)]
        model = copy.copy(shipped)
        model.inventory = fit_inventory(trials, InventoryDynamics.untrained())
    assert predicted(model, ("nearbyCraft", "wooden_pickaxe"), {"planks": 9, "stick": 9})["planks"] == -5
    assert run("craft_pickaxe.yaml", 0, settings, model, world).inventory["wooden_pickaxe"] == 1
