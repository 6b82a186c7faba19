"""What stands on a site stays, unless the builder is told to clear it."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentd.runtime.events import Ticked
from agentd.trees.loader import load_tree
from agentd.worlds.building.world import BuildingWorld
from support.building import NAMES, Shift, blocks_of, build, saved, standing, tree
from support.commands import agentd_json

ROOMY = {"task_size": [20, 13, 12]}
HUT = {"blueprint": "hut.yaml"}
DIRT_HUT = HUT | {"substitute": {"oak_planks": "dirt"}}
LOANS = HUT | {"task_inventory": {"oak_planks": 200}}


def after(first, second, way, until=lambda agent: False):
    """Build one thing, and then start on another. Gives the shift, and what stood in between."""
    shift = Shift(tree("build.yaml", policy="planner", **first, **ROOMY), BuildingWorld())
    shift.play(until)
    shift.broken.clear()
    shift.interrupt(way, tree("build.yaml", **second, **ROOMY))
    return shift, standing(shift.world)


@pytest.mark.parametrize("way", Shift.WAYS)
@pytest.mark.parametrize("share", [0.5, 1])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"blueprint": "house.yaml"}, HUT),
        (HUT, HUT | {"origin": [1, 0, 0]}),
        (HUT, HUT | {"rotate": 90, "scaffold": "oak_planks"}),
        (LOANS, LOANS | {"rotate": 180}),
        (DIRT_HUT, HUT),
        (DIRT_HUT, DIRT_HUT | {"rotate": 270}),
    ],
)
def test_another_layout_on_a_build_is_refused_before_anything_is_touched(first, second, share, way):
    shift, before = after(first, second, way, lambda agent: agent.results.get("completeness", 0) > share)
    tick, result = shift.episode.state.tick, shift.play()
    assert (result.status, result.ticks, standing(shift.world)) == ("failure", tick, before)
    assert "in the blueprint's way" in result.reason and "--set clear=true" in result.reason


def found(blueprint, blocks):
    """Start on a site where these blocks were put earlier in the episode."""
    shift = Shift(spec := tree("build.yaml", blueprint=blueprint, policy="planner"), BuildingWorld())
    for block in blocks:
        shift.world.site.set_block(*block)
    shift.world.step({})
    shift.interrupt("restart", spec)
    return shift


def test_clear_removes_just_the_blocks_that_the_refusal_counted():
    house = {"blueprint": "house.yaml"}
    refusal = after(house, HUT, "reload")[0].play().reason
    shift, before = after(house, HUT | {"clear": True}, "reload")
    result, now = shift.play(), standing(shift.world)
    gone = before.items() - now.items()
    assert result.status == "success" and all(x < 5 and y < 3 and z < 5 for (x, y, z), _ in gone)
    assert f" {len(gone)} standing blocks are" in refusal
    details = result.details
    assert (details["removed"], details["left_standing"], details["wrong"]) == (len(gone), len(now) - 55, 0)


def test_a_clear_site_node_is_being_told(tmp_path):
    text = "task: {name: build, options: {blocks: [[2, 0, 2, glass]]}}\n"
    (tmp_path / "tree.yaml").write_text(
        text + "tree: [wait, {survey: hut.yaml}, clear_site, build_with_planner]"
    )
    shift = Shift(load_tree(tmp_path / "tree.yaml"), BuildingWorld())
    assert shift.play().details["removed"] == 1
    assert Counter(standing(shift.world).values()) == {"oak_planks": 55}


@pytest.mark.parametrize("way", Shift.WAYS)
@pytest.mark.parametrize("first", [HUT, DIRT_HUT, LOANS])
@pytest.mark.parametrize("origin", [[0, 0, 5], [5, 0, 0], [11, 0, 5]])
def test_a_second_building_goes_up_beside_the_first(first, origin, way):
    shift, before = after(first | {"origin": [5, 0, 5]}, HUT | {"origin": origin}, way)
    result, now = shift.play(), standing(shift.world)
    assert result.status == "success", result.reason
    assert not before.items() & shift.broken and len(now) == 110
    assert (result.details["left_standing"], result.details["wrong"], result.details["accuracy"]) == (
        55,
        0,
        1,
    )


@pytest.mark.parametrize(
    ("blueprint", "layers", "dirt"),
    [
        ("hut.yaml", 0, (2, 0, 2)),
        ("hut.yaml", 1, (2, 0, 2)),
        ("hut.yaml", 3, (2, 0, 1)),
        ("courtyard.yaml", 3, (0, 0, 9)),
    ],
)
def test_dirt_where_the_planner_would_have_no_scaffolding_is_not_taken_for_its_own(blueprint, layers, dirt):
    laid = [[*cell, name] for cell, name in standing(build(blueprint)[1]).items() if cell[1] < layers]
    shift = found(blueprint, [*laid, [*dirt, "dirt"]])
    result, world = shift.play(), shift.world
    assert f"1 standing block is in the blueprint's way, starting with the dirt at {dirt}" in result.reason
    assert len(standing(world)) == len(laid) + 1


@pytest.mark.parametrize("tick", [10, 120])
def test_while_it_builds_it_mends_the_blueprints_box_and_nothing_outside(tick):
    world = BuildingWorld()

    def meddle(event):
        if isinstance(event, Ticked) and event.state.tick == tick:
            world.site.set_block(0, 2, 2, "dirt")
            world.site.set_block(5, 0, 0, "chest")

    result, _ = build("hut.yaml", world, [meddle])
    assert (result.status, result.details["removed"], result.details["left_standing"]) == ("success", 1, 1)
    assert Counter(standing(world).values()) == {"oak_planks": 55, "chest": 1}


@pytest.mark.parametrize("way", ["restart", "restart without notes"])
@pytest.mark.parametrize("share", [0.5, 1])
def test_what_was_put_in_a_build_while_the_builder_was_away_stays(way, share):
    shift = Shift(spec := tree("build.yaml", **HUT), BuildingWorld())
    shift.play(lambda agent: agent.results.get("completeness", 0) > share)
    shift.world.site.set_block(1, 1, 3, "chest")
    shift.world.step({})
    shift.interrupt(way, spec)
    assert "1 standing block is in the blueprint's way, starting with the chest" in shift.play().reason
    assert standing(shift.world)[1, 1, 3] == "chest"


@pytest.mark.parametrize("way", ["reload", "restart"])
def test_it_goes_on_clearing_what_the_task_began_with(way):
    spec = tree("build.yaml", **HUT, task_options={"blocks": [[4, y, 4, "glass"] for y in range(3)]})
    shift = Shift(spec, BuildingWorld())
    shift.play_to(3)
    shift.interrupt(way, spec)
    assert (shift.play().status, Counter(standing(shift.world).values())) == ("success", {"oak_planks": 55})


@settings(max_examples=40)
@given(seed=st.integers(0, 2**32), policy=st.sampled_from(["auto", "planner"]))
def test_however_the_blocks_round_a_build_stand_none_is_broken(tmp_path_factory, seed, policy):
    random = np.random.default_rng(seed)
    cells = (random.random((4, 4, 4)) < 0.5) * random.integers(1, len(NAMES), (4, 4, 4))
    cells[0, 0, 0] = 1
    around = (random.random((8, 6, 8)) < 0.15) * random.integers(1, len(NAMES), (8, 6, 8))
    around[2:6, :4, 2:6] = 0
    theirs, path = blocks_of(around, NAMES), saved(cells, tmp_path_factory.mktemp("round"))
    options = {"blocks": [[*cell, name] for cell, name in theirs.items()]}
    layout = {"origin": [2, 0, 2], "task_size": [8, 6, 8], "task_options": options}
    shift = Shift(tree("build.yaml", blueprint=str(path), policy=policy, **layout), BuildingWorld())
    result = shift.play()
    assert not theirs.items() & shift.broken
    around[2:6, :4, 2:6] = cells
    assert (result.status == "success") == (standing(shift.world) == blocks_of(around, NAMES))


def test_the_whole_simulator_has_no_terrain_on_a_building_site(tmp_path):
    """It offers `claim` too, for another task."""
    text = "task: {name: build, options: {blocks: [[1, 0, 1, stone]]}}\n"
    (path := tmp_path / "tree.yaml").write_text(text + "tree: [wait, {survey: hut.yaml}, build_with_planner]")
    assert "1 standing block is in the blueprint's way" in agentd_json("--tree", path, status=1)["reason"]
