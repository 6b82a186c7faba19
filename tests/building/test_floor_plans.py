"""The DQN, the planner and the handover between them, with the four basic verbs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentd.base.errors import InputError
from agentd.models.provider import Models
from agentd.models.store import publish
from agentd.runtime.events import Ticked
from agentd.runtime.loop import play
from agentd.skills.building.placement import turned
from agentd.training.builder.lessons import distinct_plans
from agentd.training.builder.settings import Settings
from agentd.training.builder.trainer import BuilderTrainer
from agentd.training.job import Context
from agentd.trees.loader import load_tree
from agentd.worlds.building.kernels.batch import Senses
from agentd.worlds.building.world import BuildingWorld
from support.building import NAMES, blocks_of, build, saved, standing
from support.commands import agentd_json
from support.plain_building_world import PlainWorld, listening

SEED = 700_000


def four_verbs(place_depth=4):
    return BuildingWorld(place_depth, further_verbs=())


def from_heights(rows):
    heights = np.array([[int(digit) for digit in row] for row in rows.split()])
    return (np.arange(heights.max())[:, None] < heights[:, None]).astype(int)


@pytest.mark.parametrize(("policy", "depth"), [("dqn", 4), ("auto", 2), ("planner", 4)])
def test_each_policy_builds_in_a_world_written_from_the_protocol_alone(tmp_path, policy, depth):
    plan, world = distinct_plans(2, SEED, materials=3)[1], PlainWorld(depth)
    with listening(world) as endpoint:
        settings = ["--set", f"blueprint={saved(plan, tmp_path)}", "--set", f"policy={policy}"]
        result = agentd_json("--tree", "build.yaml", "--world", endpoint, *settings)
    assert result["status"] == "success"
    assert (world.task["size"], world.blocks) == ([16, 8, 16], blocks_of(plan, NAMES))


def test_the_planner_finishes_the_shared_plans_in_few_actions(shared_data):
    results = [build(path, four_verbs())[0] for path in sorted(shared_data.glob("floor-plans/*.npy"))]
    assert [result.status for result in results] == ["success"] * 40
    assert sum(result.ticks for result in results) <= 1.7 * sum(
        result.details["blocks"] for result in results
    )


@pytest.mark.parametrize("side", [10, 16, 24])
def test_under_auto_the_dqn_lays_nearly_every_block(tmp_path, side):
    for plan in distinct_plans(4, SEED, (side, 8, side), materials=3):
        result, world = build(saved(plan, tmp_path), four_verbs(), policy="auto")
        assert standing(world) == blocks_of(plan, NAMES)
        assert result.details["placed_by_dqn"] + result.details["placed_by_planner"] == np.count_nonzero(plan)
        assert result.details["placed_by_dqn"] >= 0.9 * np.count_nonzero(plan)


@pytest.mark.parametrize("senses", [Senses(), Senses(mask=False, attack=True, block_types=2)])
def test_the_planner_covers_for_an_untrained_network_and_the_tree_shows_why(tmp_path, senses):
    trained = BuilderTrainer(Settings(senses=senses), Context()).result()
    publish("builder", trained.tensors, settings=trained.settings)
    plan, world, reasons = distinct_plans(2, SEED, (10, 8, 10), materials=3)[1], four_verbs(), []
    spec = load_tree("build.yaml", {"blueprint": str(saved(plan, tmp_path))})

    def watch(event):
        changes = event.changes if isinstance(event, Ticked) else ()
        reasons.extend(why for _, status, why in changes if status == "failure" and "The DQN builds" in why)

    result = play(spec, world, 0, Models(), [watch])
    assert standing(world) == blocks_of(plan, NAMES)
    assert result.details["placed_by_planner"] > 0 and reasons


@pytest.mark.parametrize("policy", ["auto", "planner"])
@pytest.mark.parametrize(
    "rows",
    [
        "0000000 0440550 0440550 0000000",
        "4444444 4111114 4133314 4131314 4133314 4111114 4444444",
        "00 99",
        "111 111",
    ],
    ids=["two towers", "a keep inside a wall", "a narrow tower", "a slab that fills the site"],
)
def test_shapes_that_defeat_lowest_layer_first_are_built(tmp_path, rows, policy):
    cells = from_heights(rows)
    result, world = build(saved(cells, tmp_path), four_verbs(), policy=policy)
    assert (result.status, standing(world)) == ("success", blocks_of(cells, NAMES))


@given(seed=st.integers(0, 2**32), depth=st.sampled_from([2, 4]))
def test_what_is_not_refused_at_the_start_is_finished(tmp_path_factory, seed, depth):
    random = np.random.default_rng(seed)
    heights = np.kron(random.integers(0, 5, random.integers(1, 4, 2)), np.ones((2, 2), int))
    heights[tuple(random.integers(heights.shape))] += 1
    cells = (np.arange(5)[:, None] < heights[:, None]).astype(int)
    try:
        result, world = build(
            saved(cells, tmp_path_factory.mktemp("heights")), four_verbs(depth), policy="auto"
        )
    except InputError as refusal:
        assert "the block at (" in str(refusal)
    else:
        assert standing(world) == blocks_of(cells, NAMES), result.reason


def test_a_partly_built_site_is_finished(tmp_path):
    plan = distinct_plans(2, SEED)[1]
    path = saved(plan, tmp_path)
    _, half = build(path, four_verbs(), policy="dqn", task_max_ticks=500)
    blocks = [[*cell, name] for cell, name in standing(half).items()]
    result, world = build(path, four_verbs(), policy="auto", task_options={"blocks": blocks})
    assert standing(world) == blocks_of(plan, NAMES)
    assert result.details["placed_by_dqn"] + result.details["placed_by_planner"] == plan.sum() - len(blocks)


def test_a_wrong_block_that_cannot_be_removed_fails_the_build_and_lowers_its_accuracy(tmp_path):
    path = saved(from_heights("000 011 011"), tmp_path)
    result, _ = build(path, four_verbs(), task_options={"blocks": [[2, 0, 0, "glass"]]})
    assert result.reason.endswith("cannot remove the glass at (2, 0, 0)")
    assert (result.details["completeness"], result.details["accuracy"]) == (1, 0.8)


def test_short_of_blocks_it_lays_the_lowest(tmp_path):
    path = saved(from_heights("000 022 022"), tmp_path)
    result, world = build(path, four_verbs(), policy="auto", task_inventory={"stone": 5})
    assert sorted(y for _, y, _ in standing(world)) == [0, 0, 0, 0, 1]
    assert result.details["missing"] == {"stone": 3}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (np.zeros((2, 2, 2), int), "empty"),
        (np.pad([[[1]]], ((1, 0), (2, 0), (1, 1))), r"\(1, 2, 1\) has air beneath it"),
        (from_heights("000 020 000"), r"\(1, 1, 1\) has no column beside it"),
        (from_heights("1"), r"\(0, 0, 0\) has no column beside"),
    ],
)
def test_what_four_verbs_cannot_build_is_refused_before_the_episode(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        build(saved(cells, tmp_path), four_verbs())


def test_origin_rotate_substitute_and_skip_place_the_build(tmp_path):
    names = ("air", "oak_stairs[facing=north,half=top]", "red_wool", "water[level=0]")
    path = saved(np.array([1, 2, 3]).reshape(3, 1, 1), tmp_path, names)
    changes = {"substitute": {"*_wool": "Minecraft:Glass"}, "skip": ["water"]}
    result, world = build(path, origin=[2, 1, 4], rotate=90, **changes)
    assert standing(world) == {(2, 1, 4): "oak_stairs[facing=east,half=top]", (2, 1, 5): "glass"}
    assert (result.status, result.details["exact"], result.details["left_out"]) == ("success", 2, 1)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("oak_log[axis=x]", "oak_log[axis=z]"),
        ("oak_fence[east=false,north=true]", "oak_fence[east=true,south=false]"),
        ("rail[shape=north_east]", "rail[shape=south_east]"),
        ("rail[shape=ascending_west]", "rail[shape=ascending_north]"),
        ("oak_sign[rotation=14]", "oak_sign[rotation=2]"),
    ],
)
def test_block_states_turn_with_the_build(before, after):
    assert (turned(before, 1), turned(after, 3)) == (after, before)
