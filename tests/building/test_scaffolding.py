"""The planner in a world with every verb."""

import csv
import os
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentd.runtime.events import Ticked
from agentd.trees.document import SHIPPED
from agentd.worlds.blueprints import load_blueprint
from agentd.worlds.building.world import BuildingWorld
from support.building import NAMES, Shift, blocks_of, build, saved, standing, tree

STRUCTURES = int(os.environ.get("AGENTD_RANDOM_STRUCTURES", 100))
HOUSE = SHIPPED / "blueprints" / "house.yaml"


def wanted(path):
    blueprint = load_blueprint(path)
    return blocks_of(blueprint.grid, blueprint.palette)


def random_structure(random):
    """Noise of any density, or hollow boxes that float, overlap and nest. Some of it is dirt."""
    size = random.integers(1, (10, 12, 10))
    filled = random.random(size) < random.choice([0.05, 0.3, 0.6, 0.9, 0])
    for _ in range(random.integers(4)):
        low = random.integers(size)
        high = random.integers(low, size) + 1
        filled[tuple(map(slice, low, high))] = True
        filled[tuple(map(slice, low + 1, high - 1))] = False
    filled[tuple(random.integers(size))] = True
    return filled * random.integers(1, len(NAMES), size)


@settings(max_examples=STRUCTURES)
@given(seed=st.integers(0, 2**32), littered=st.booleans())
def test_any_structure_is_built_exactly(tmp_path_factory, seed, littered):
    random = np.random.default_rng(seed)
    cells = random_structure(random)
    litter = np.argwhere(random.random(cells.shape) < 0.2 * littered).tolist()
    blocks = [[*cell, NAMES[random.integers(1, len(NAMES))]] for cell in litter]
    result, world = build(saved(cells, tmp_path_factory.mktemp("any")), task_options={"blocks": blocks})
    assert result.status == "success", result.reason
    assert standing(world) == blocks_of(cells, NAMES)


@settings(max_examples=STRUCTURES // 3)
@given(seed=st.integers(0, 2**32), share=st.sampled_from([0.3, 0.8, 1]))
def test_with_scaffolding_to_spare_every_block_in_stock_is_laid(tmp_path_factory, seed, share):
    cells = random_structure(np.random.default_rng(seed))
    needed = Counter(blocks_of(cells, NAMES).values())
    stock = {item: int(count * share) for item, count in needed.items()}
    path = saved(cells, tmp_path_factory.mktemp("short"))
    result, world = build(path, task_inventory=stock | {"netherrack": 200}, scaffold="netherrack")
    assert standing(world).items() <= blocks_of(cells, NAMES).items()
    assert result.inventory == {"netherrack": 200}
    assert result.details["missing"] == dict(needed - Counter(stock))


def test_the_shared_files_are_built_exactly(shared_data):
    with (shared_data / "schematics" / "expected.csv").open() as table:
        for row in csv.DictReader(table):
            path = shared_data / "schematics" / row["file"]
            result, world = build(path, policy="auto")
            assert (result.status, result.details["exact"]) == ("success", int(row["non_air_blocks"]))
            assert standing(world) == wanted(path)


@pytest.mark.parametrize("path", sorted((SHIPPED / "blueprints").iterdir()), ids=lambda path: path.stem)
def test_the_examples_are_built_without_a_fall_that_would_hurt(path):
    heights = []
    watch = lambda event: isinstance(event, Ticked) and heights.append(event.state.obs["pose"][1])  # noqa: E731
    result, world = build(path, observers=[watch], policy="auto")
    assert result.status == "success"
    assert standing(world) == wanted(path)
    assert result.details["placed_by_dqn"] > 0
    assert np.diff(heights).min() >= -3


def test_a_hut_takes_no_more_than_its_own_planks():
    result, world = build("hut.yaml", task_inventory={"oak_planks": 55})
    assert (result.status, result.inventory, len(standing(world))) == ("success", {}, 55)


def test_where_clearing_takes_a_pillar_in_the_build_that_block_stays(tmp_path):
    cells = np.zeros((5, 9, 5), int)
    cells[:, 0] = cells[4, 8, 4] = NAMES.index("stone")
    (tmp_path / "tree.yaml").write_text(f"tree: [{{survey: {saved(cells, tmp_path)}}}, clear_site]")
    task = {
        "task_name": "build",
        "task_inventory": {"stone": 26},
        "task_options": {"blocks": [[0, 8, 0, "glass"]]},
    }
    shift = Shift(tree(tmp_path / "tree.yaml", **task), BuildingWorld())
    assert (shift.play().details["redone"], list(standing(shift.world).values())) == (0, ["stone"])


def test_short_of_one_material_it_builds_the_rest_and_names_what_is_missing():
    stock = load_blueprint(HOUSE).materials | {"glass": 3, "dirt": 64}
    result, world = build(HOUSE, task_inventory=stock, policy="auto")
    assert result.reason.endswith("short of materials: 10 glass")
    assert Counter(name for cell, name in wanted(HOUSE).items() - standing(world).items()) == {"glass": 10}
    assert (result.details["accuracy"], result.inventory) == (1, {"dirt": 64})


def test_with_nothing_to_stand_on_it_stops_and_says_so(tmp_path):
    cells = np.zeros((1, 9, 1), int)
    cells[0, 8, 0] = 1
    result, world = build(saved(cells, tmp_path), task_inventory={"stone": 1, "dirt": 2})
    assert "short of scaffolding" in result.reason and "(0, 8, 0)" in result.reason
    assert standing(world) == {}


def test_it_mends_what_someone_else_changes():
    world, random = BuildingWorld(), np.random.default_rng(0)

    def meddle(event):
        if isinstance(event, Ticked) and event.action and event.state.tick in range(50, 2500, 90):
            world.site.set_block(*random.integers((11, 12, 9)).tolist(), random.choice(["air", "tnt"]).item())

    result, _ = build(HOUSE, world, [meddle], policy="auto")
    assert result.status == "success"
    assert standing(world) == wanted(HOUSE)


@pytest.mark.parametrize("stop", [100, 500, 1000, 1500])
def test_a_build_that_was_cut_short_goes_on_from_the_grid_alone(stop):
    whole, _ = build(HOUSE)
    first, world = build(HOUSE, task_max_ticks=stop)
    blocks = [[*cell, name] for cell, name in standing(world).items()]
    second, world = build(HOUSE, task_options={"blocks": blocks})
    assert standing(world) == wanted(HOUSE)
    assert second.details["redone"] <= whole.details["redone"] + 2
    assert first.ticks + second.ticks < 1.1 * whole.ticks


def test_what_stands_clear_of_the_blueprint_is_left_alone():
    statue = [[1, y, 1, "gold_block"] for y in range(3)]
    result, world = build("hut.yaml", origin=[3, 0, 3], task_options={"blocks": statue})
    assert result.status == "success"
    assert Counter(standing(world).values()) == {"oak_planks": 55, "gold_block": 3}


def test_a_world_that_ignores_a_verb_ends_the_build_with_a_reason():
    class NoPillars(BuildingWorld):
        def step(self, action):
            return super().step({} if action.get("build") == "pillar" else action)

    result, _ = build("sky_gate.yaml", NoPillars())
    assert "does not carry out pillar" in result.reason
