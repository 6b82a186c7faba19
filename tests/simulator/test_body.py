import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentd.worlds.protocol import Task
from agentd.worlds.sim.body import collides
from agentd.worlds.survival import KEYS


@pytest.mark.parametrize(
    ("keys", "speed"),
    [({}, 0.216), ({"sprint": 1}, 0.281), ({"sneak": 1}, 0.065), ({"sneak": 1, "sprint": 1}, 0.065)],
)
def test_speeds(stage, keys, speed):
    here = stage()
    here.step(30, forward=1, **keys)
    before = here.position[2]
    here.step(forward=1, **keys)
    assert here.position[2] - before == pytest.approx(speed, abs=0.001)


def test_right_is_minus_x_for_both_turning_and_strafing(stage):
    turned = stage()
    turned.step(camera=[0, 90])
    turned.step(10, forward=1)
    expected = turned.position
    strafed = stage()
    strafed.step(10, right=1)
    assert expected[0] < -1
    assert strafed.position == pytest.approx(expected)


def test_a_jump_follows_the_games_arc(stage):
    here = stage()
    heights = [here.step(jump=int(tick == 0)) and here.position[1] for tick in range(12)]
    assert heights[:6] == pytest.approx([0.42, 0.753, 1.001, 1.166, 1.249, 1.252], abs=0.001)
    assert heights[10] > heights[11] == 0


def test_a_step_needs_a_jump_and_a_wall_stops_one(stage):
    here = stage()
    here[0, 0, 2] = here[0, 0, 3] = here[0, 1, 3] = here[0, 2, 3] = "dirt"
    here.step(20, forward=1)
    assert here.position == pytest.approx((0.5, 0, 1.7))
    here.step(40, forward=1, jump=1)
    here.step(12)
    assert here.position == pytest.approx((0.5, 1, 2.7))


def test_sneaking_stops_at_an_edge(stage):
    here = stage()
    here[0, -1, 1] = "air"
    here.step(60, forward=1, sneak=1)
    assert here.position[1] == 0
    assert 1 < here.position[2] < 1.3


@pytest.mark.parametrize(
    ("drop", "bottom", "health"), [(3, "air", 20), (4, "air", 19), (10, "air", 13), (30, "water", 20)]
)
def test_fall_damage(stage, drop, bottom, health):
    here = stage()
    for depth in range(1, drop + 1):
        here[0, -depth, 0] = bottom if depth > drop - 2 else "air"
    here.step(60)
    assert (here.position[1], here.state.debug["health"]) == (-drop, health)


def test_a_long_fall_kills(stage):
    here = stage()
    for depth in range(1, 24):
        here[0, -depth, 0] = "air"
    here.ticks_until(lambda: here.state.done)
    assert here.state.reason == "died: fell"


def pond(here):
    for x, y, z in itertools.product((-1, 0, 1), range(-4, 0), range(-1, 5)):
        here[x, y, z] = "water"


def test_drowning_takes_300_ticks_of_air_and_200_of_health(stage):
    here = stage()
    pond(here)
    here.ticks_until(lambda: here.game.body["submerged"])
    assert here.ticks_until(lambda: here.state.done) == 499
    assert here.state.reason == "died: drowned"


def test_a_swimmer_floats_crosses_slowly_and_climbs_the_bank(stage):
    here = stage()
    pond(here)
    here.step(40)
    here.step(600, jump=1)
    assert here.state.debug["health"] == 20
    assert 35 < here.ticks_until(lambda: here.position[2] > 4.6, forward=1, jump=1) < 50
    here.step(20, forward=1, jump=1)
    assert here.position[1] >= 0
    assert here.position[2] > 5.3


@settings(max_examples=15)
@given(
    seed=st.integers(0, 999),
    actions=st.lists(
        st.tuples(st.sets(st.sampled_from(KEYS)), st.floats(-180, 180)), min_size=20, max_size=40
    ),
)
def test_the_body_never_enters_a_block(world, seed, actions):
    world.reset(seed, Task("survival", inventory={"dirt": 64}))
    for keys, angle in actions:
        for action in [{"camera": [angle / 3, angle], "place": "dirt"}, *[dict.fromkeys(keys, 1)] * 8]:
            state = world.step(action)
            assert not collides(world.game.terrain.grid, *state.debug["position"])
            if state.done:
                return
