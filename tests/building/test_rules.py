"""The verbs, the served world, its batched twin and its pictures."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from agentd.worlds.blueprints import Blueprint
from agentd.worlds.building.generators import floor_plan, scattered
from agentd.worlds.building.kernels.batch import Rewards, Senses, SiteBatch
from agentd.worlds.building.picture import LEGEND, draw_site
from agentd.worlds.building.site import ObservedSite
from agentd.worlds.building.verbs import BASIC_VERBS
from agentd.worlds.building.world import BuildingWorld
from agentd.worlds.protocol import Task, WorldError
from support.building import blocks_of, standing
from support.plain_building_world import PlainWorld

FORWARD, LEFT, RIGHT, PLACE = range(4)


def site_with(*cells, inventory=None, place_depth=4):
    world = BuildingWorld(place_depth)
    blocks = [[*cell, "stone"] for cell in cells]
    world.reset(0, Task("build", size=(3, 9, 8), inventory=inventory, options={"blocks": blocks}))
    return world


def column(z, height):
    return [(0, y, z) for y in range(height)]


def do(world, verb, **keys):
    return world.step({"build": verb, **keys}).obs


def batch_for(wanted, pose=(0, 0, 0, 0), built=None, **senses):
    batch = SiteBatch(1, wanted.shape, Senses(**senses), Rewards())
    batch.load(0, wanted, pose, built)
    batch.observe()
    return batch


@given(seed=st.integers(0, 2**32), depth=st.integers(1, 4))
def test_world_batch_and_an_independent_world_agree_on_the_basic_verbs(seed, depth):
    random, size = np.random.default_rng(seed), (3, 7, 3)
    world, plain = BuildingWorld(depth), PlainWorld(depth)
    world.reset(0, Task("build", size=size))
    plain.answer({"op": "reset", "episode": "a", "seed": 0, "task": {"size": size}})
    batch = SiteBatch(1, size, Senses(), Rewards(), depth)
    for action in random.choice(4, 300, p=[0.35, 0.1, 0.15, 0.4]):
        x, _, z, facing = plain.pose
        if action == FORWARD and [z == 2, x == 0, z == 0, x == 2][facing]:
            continue
        changes = plain.act(BASIC_VERBS[action], "stone")
        assert do(world, BASIC_VERBS[action]) == {"pose": plain.pose, "changes": changes}
        batch.step(np.array([action]))
        assert batch.sites.poses[0].tolist() == plain.pose
    assert blocks_of(batch.sites.grids[0], ["air", "stone"]) == plain.blocks


@pytest.mark.parametrize(
    ("feet", "ahead", "depth", "filled"),
    [
        (4, 0, 4, 0),
        (5, 0, 4, None),
        (5, 2, 4, 2),
        (5, 1, 4, None),
        (2, 0, 2, 0),
        (3, 1, 2, None),
        (1, 2, 4, None),
    ],
)
def test_place_reaches_as_deep_as_in_collabuilder(feet, ahead, depth, filled):
    world = site_with(*column(0, feet), *column(1, ahead), place_depth=depth)
    assert do(world, "place")["changes"] == ([] if filled is None else [[0, filled, 1, "stone"]])


def test_use_at_45_degrees_lands_two_ahead_then_one_ahead_then_on_top():
    world = site_with()
    do(world, "look", pitch=45)
    do(world, "select", block="glass")
    assert [do(world, "use")["changes"] for _ in range(4)] == [
        [[0, 0, 2, "glass"]],
        [[0, 0, 1, "glass"]],
        [[0, 1, 1, "glass"]],
        [],
    ]


def test_nothing_is_placed_without_a_face_in_reach_and_the_ground_cannot_be_broken():
    world = site_with((0, 1, 6))
    for verb, pitch in [("use", 0), ("use", -60), ("break", 0), ("break", 60), ("use", 90)]:
        assert do(world, verb, pitch=pitch)["changes"] == []


def test_a_pillar_needs_headroom_and_stock_and_breaking_it_gives_the_blocks_back():
    world = site_with((0, 4, 0), inventory={"dirt": 3})
    assert [do(world, "pillar", block="dirt")["pose"][1] for _ in range(3)] == [1, 2, 2]
    assert do(world, "break", pitch=90) == {
        "pose": [0, 1, 0, 0],
        "changes": [[0, 1, 0, "air"]],
        "inventory": {"dirt": 2},
    }
    assert do(world, "pillar", block="glass")["changes"] == []


def test_a_step_passes_a_doorway_that_forward_does_not_and_never_climbs():
    world = site_with((0, 2, 1), (0, 0, 2))
    assert [do(world, verb)["pose"][2] for verb in ("forward", "step", "step", "step_back")] == [0, 1, 1, 0]
    assert do(world, "step_left")["pose"] == [1, 0, 0, 0]
    assert world.step({"build": "step_back"}).reason == "left the site"


@pytest.mark.parametrize(
    ("action", "code"),
    [
        ({"build": "fly"}, "unsupported"),
        ({"build": "use", "pitch": 91}, "bad_request"),
        ({"block": "air"}, "bad_request"),
    ],
)
def test_a_wrong_action_is_refused_and_changes_nothing(action, code):
    world = site_with()
    with pytest.raises(WorldError) as refusal:
        world.step(action)
    assert (refusal.value.code, world.observe().tick, standing(world)) == (code, 0, {})


def test_floor_plans_have_a_slab_a_margin_and_full_height_walls():
    random = np.random.default_rng(0)
    plans = [floor_plan(random, (16, 8, 16), 2, materials=3) for _ in range(600)]
    assert all(plan[1:-1, 0, 1:-1].all() and not plan[0].any() and not plan[:, 2:].any() for plan in plans)
    assert np.mean([np.count_nonzero(plan) == 248 for plan in plans]) == pytest.approx(1 / 3, abs=0.06)
    assert set(np.unique(plans)) == {0, 1, 2, 3}
    assert np.count_nonzero(scattered(random, (16, 8, 16), 10)[1:-1, 0, 1:-1]) == 10


def test_the_observation_turns_with_the_agent():
    wanted = floor_plan(np.random.default_rng(1), (12, 4, 12), 2, materials=2)
    built = wanted * (np.arange(12) < 5)[:, None, None].astype(np.uint16)
    seen = batch_for(wanted, (5, 0, 3, 0), built, block_types=2).observations
    turned = [np.rot90(grid, axes=(0, 2)) for grid in (wanted, built)]
    assert np.array_equal(seen, batch_for(turned[0], (8, 0, 5, 1), turned[1], block_types=2).observations)
    window = seen[0, : Senses(block_types=2).window_size].reshape(7, 3, 7, 2, 4)
    assert (window.sum(axis=-1) == 1).all() and window[:, 0, :, :, 3].all()
    assert window[3, 1, 4].argmax(axis=-1).tolist() == [wanted[5, 0, 4], 0]


def test_the_mask_forbids_leaving_wrong_blocks_steep_steps_and_undoing_a_turn():
    wanted = np.zeros((3, 4, 4), np.uint16)
    wanted[0, :2, :3] = 1
    assert batch_for(wanted).allowed[0].tolist() == [True, True, True, True]
    assert not batch_for(wanted, (0, 0, 0, 1)).allowed[0, FORWARD]
    assert not batch_for(wanted, (0, 0, 0, 3)).allowed[0, PLACE]
    built = np.zeros_like(wanted)
    built[0, 0, :2] = 1
    batch = batch_for(wanted, (0, 1, 0, 0), built)
    assert not batch.allowed[0, PLACE]
    batch.step(np.array([LEFT]))
    batch.observe()
    assert batch.allowed[0, 1:3].tolist() == [True, False]


def test_rewards_follow_the_table():
    wanted = np.zeros((3, 2, 3), np.uint16)
    wanted[0, 0, 1] = wanted[1, 0, 0] = 1

    def rewards(*actions, **pay):
        batch = SiteBatch(1, wanted.shape, Senses(), Rewards(**{"distance": 0} | pay))
        batch.load(0, wanted)
        return [batch.step(np.array([action])) or round(float(batch.rewards[0]), 4) for action in actions]

    assert rewards(PLACE, LEFT, PLACE) == [0.498, -0.001, 1]
    assert rewards(FORWARD, PLACE, RIGHT, FORWARD) == [-0.002, -0.502, -0.002, -1]
    nearer, further = rewards(FORWARD, FORWARD, distance=1)
    assert nearer > further


def test_the_gymnasium_environment_passes_the_checker():
    env = gymnasium.make("agentd.worlds.gym:agentd/Build-v0", render_mode="rgb_array")
    check_env(env.unwrapped)
    observation, info = env.reset(seed=1)
    assert (observation["window"].shape, info["action_mask"].tolist()) == ((7, 3, 7, 6), [1, 1, 1, 0])


def test_the_picture_tells_placed_wrong_and_agent_apart():
    wanted = np.zeros((3, 9, 8), int)
    wanted[2, 0, 3] = wanted[2, 0, 6] = 1
    blueprint, site = Blueprint.from_cells(wanted, ["air", "stone"]), ObservedSite()

    def colours(*cells):
        site.update(site_with(*cells).observe().obs)
        picture = draw_site(blueprint, site)[:-20]
        return {name for name, colour in LEGEND.items() if (picture == colour).all(axis=-1).any()}

    assert colours() == {"agent"}
    assert colours((2, 0, 3), (0, 0, 5)) == {"agent", "placed", "wrong"}
