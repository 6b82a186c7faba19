"""Skills keep their bearings when frames are late, or the camera is off, loses turns or starts askew."""

import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentd.models.provider import Models
from agentd.skills.agent import Agent
from agentd.skills.survival.digging import face_down, look
from agentd.skills.survival.head import Head
from agentd.skills.survival.looking import wrapped
from agentd.worlds.protocol import Task
from agentd.worlds.sim.survival_world import SurvivalWorld


class Player:
    def __init__(self, world, seed=1, **options):
        self.world = world
        self.state = world.reset(seed, Task("survival", options=options))
        self.agent = Agent(self.state, world.hello(), Models())
        self.head, self.actions = self.agent.memory(Head), []

    def do(self, steps):
        for action in self.head.steady(steps):
            self.actions.append(action)
            self.state = self.world.step(action)
            self.agent.advance(action, self.state)
            assert self.state.tick < 3000

    def look_about(self, times):
        """Gives the largest miss of any look, and whether the frame was up to date after each."""
        dice, misses, is_current = random.Random(0), [], True
        for _ in range(times):
            before = self.state.debug
            turn, pitch = dice.choice([-1, 1]) * dice.uniform(20, 80), dice.uniform(-10, 40)
            self.do(look(self.agent, self.agent.yaw + turn, pitch))
            after, game = self.state.debug, self.world.game
            misses.append(abs(wrapped(after["yaw"] - before["yaw"] - turn)))
            is_current &= (self.agent.frame == self.world.camera.draw(game.terrain, game.bodies)).all()
        return max(misses), is_current


class Jittery(SurvivalWorld):
    """Sends a new frame only on every fourth tick."""

    def step(self, action):
        state = super().step(action)
        self._sent = state.obs["pov"] if state.tick % 4 == 1 else self._sent
        return msgspec.structs.replace(state, obs=state.obs | {"pov": self._sent})


class Thrifty(SurvivalWorld):
    """Draws every frame into one array."""

    def _show(self, tick, reward):
        state = super()._show(tick, reward)
        self._array = self._array if tick else state.obs["pov"].copy()
        self._array[:], state.obs["pov"] = state.obs["pov"], self._array
        return state


class Frozen(SurvivalWorld):
    def reset(self, seed, task):
        self._first = (state := super().reset(seed, task)).obs["pov"]
        return state

    def step(self, action):
        state = super().step(action)
        return msgspec.structs.replace(state, obs=state.obs | {"pov": self._first})


@pytest.fixture(scope="module")
def world():
    return SurvivalWorld()


@pytest.mark.parametrize("options", [{}, {"field_of_view": 110}, {"look": "random"}])
def test_in_a_faultless_world_each_look_is_one_unchanged_action(world, options):
    player = Player(world, **options)
    miss, is_current = player.look_about(30)
    assert miss < 1e-6 and is_current and len(player.actions) == 30


@pytest.mark.parametrize("lag", [1, 2, 9])
def test_a_look_waits_for_a_late_frame_and_no_longer(world, lag):
    player = Player(world, frame_lag=lag)
    miss, is_current = player.look_about(10)
    assert miss < 1e-6 and is_current and len(player.actions) == 10 * (1 + lag)


@pytest.mark.parametrize("kind", [Jittery, Thrifty])
def test_neither_a_delay_that_varies_nor_a_reused_array_is_taken_for_a_lost_turn(kind):
    player = Player(kind())
    miss, is_current = player.look_about(20)
    assert miss < 1e-6 and is_current


@pytest.mark.parametrize("gain", [0.8, 0.9, 1.1])
def test_the_gain_is_measured_and_allowed_for(world, gain):
    player = Player(world, camera_gain=gain)
    player.look_about(20)
    assert player.agent.notes["camera_gain"] == pytest.approx(gain, abs=0.03)
    assert player.look_about(10)[0] < 2.5


def test_a_lost_turn_is_made_again(world):
    player = Player(world, lost_turns=0.2)
    miss, _ = player.look_about(40)
    assert miss < 1e-6 and sum("camera" in action for action in player.actions) > 42
    assert player.agent.pitch == pytest.approx(player.state.debug["pitch"])


def test_frames_that_never_change_do_not_hold_a_skill_up_for_ever():
    player = Player(Frozen())
    player.look_about(3)
    waited = len(player.actions)
    assert player.look_about(10)[0] < 1e-6 and len(player.actions) == waited + 10


@settings(max_examples=12, deadline=None, derandomize=True)
@given(yaw=st.floats(-180, 180))
def test_the_block_grid_is_found_from_any_start(world, yaw):
    player = Player(world, start_yaw=yaw)
    x, y, z = (int(each // 1) for each in player.state.debug["position"])
    for cell in ((x, y - 1, z), (x, y - 2, z)):
        world.game.terrain[cell] = 0
    player.do({} for _ in range(15))
    for _ in range(4):
        player.do(face_down(player.agent))
    assert abs((player.state.debug["yaw"] + 45) % 90 - 45) < 7


@pytest.mark.parametrize(
    "fault", [{"frame_lag": 2}, {"camera_gain": 0.9}, {"lost_turns": 0.1}, {"start_yaw": 40}]
)
def test_a_tunnel_keeps_to_the_grid(run, tmp_path, fault):
    (tree := tmp_path / "dig.yaml").write_text(
        "tree: [equip: stone_pickaxe, dig_down: 6, {tunnel: 3, repeat: 6}]"
    )
    positions = []
    given = {"task.inventory.stone_pickaxe": 1} | {f"task.options.{key}": fault[key] for key in fault}

    def follow(event):
        positions.extend([event.state.debug["position"]] if hasattr(event, "action") else [])

    result = run(tree, 1, given, observers=[follow])
    aside, along = sorted(abs(positions[-1][axis] - positions[0][axis]) for axis in (0, 2))
    assert result.status == "success" and result.ticks < 1200 and along > 15 and aside < 1


@pytest.mark.parametrize(
    ("kind", "seed"), [(SurvivalWorld, 2), (SurvivalWorld, 184), (Jittery, 0), (Jittery, 1)]
)
def test_in_play_no_turn_that_was_made_is_made_again(run, kind, seed):
    events = []
    run("craft_pickaxe.yaml", seed, {"task.max_ticks": 500}, world=kind(), observers=[events.append])
    decisions = [event.decision for event in events if hasattr(event, "decision")]
    assert len(decisions) > 300 and not any("lost_turn" in decision for decision in decisions)


def test_a_goal_met_on_a_last_observation_without_a_frame_counts(run, tmp_path):
    class Brief(SurvivalWorld):
        def step(self, action):
            state = super().step(action)
            return msgspec.structs.replace(state, obs={"inventory": {"log": 1}}) if state.done else state

    (tree := tmp_path / "tree.yaml").write_text("tree: [{search: null, until: {has: log}}, craft: log]")
    assert run(tree, 1, {"task.max_ticks": 4}, world=Brief()).status == "success"
