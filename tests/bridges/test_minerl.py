"""The real minerl client, between the bridge and the stand-in."""

import numpy as np
import pytest
from msgspec.structs import replace

from agentd.worlds.protocol import Task
from agentd.worlds.sim.world import Simulator
from agentd.worlds.survival import COMMANDS
from support.bridges import assert_valid, bridge, connected, free_port, refusal
from support.commands import agentd
from support.minecraft.minerl_mission import LAG, simulator

OWN_TASK = """
from minerl.herobraine.env_specs.obtain_specs import ObtainIronPickaxe
from minerl.herobraine.hero import handlers

class Located(ObtainIronPickaxe):
    def create_monitors(self):
        return [handlers.ObservationFromCurrentLocation()]

task = Located(dense=False, max_episode_steps=30)
task.name = "Located-v0"
task.register()
"""


@pytest.fixture(scope="module")
def endpoint(game):
    with bridge("minerl", "--port", game.port) as address:
        yield address


@pytest.fixture
def world(endpoint):
    with connected(endpoint) as remote:
        yield remote


def test_each_task_declares_its_own_commands(world):
    hello = world.hello()
    assert hello.for_task("forest").commands == {}
    declared = hello.for_task("survival")
    assert {key: set(choices) for key, choices in declared.commands.items()} == {
        key: set(choices) for key, choices in COMMANDS.items()
    }
    assert (declared.frame, declared.revision) == ((64, 64), None)


def test_an_episode_equals_the_same_one_played_in_the_simulator(world):
    task = Task("survival", max_ticks=40, inventory={"log": 2, "dirt": 70, "stone_axe": 1})
    actions = [
        {"forward": True, "jump": 1},
        {},
        {"camera": [30.0, -20.5], "craft": "planks"},
        {"craft": 3},
        {"equip": "stone_axe", "sprint": 1, "forward": 1},
        {"place": "dirt", "camera": np.array([-5, 3], np.float32)},
        {"attack": 1},
        {"nearbyCraft": "wooden_pickaxe", "nearbySmelt": "coal"},
    ] * 5
    direct = Simulator()
    pairs = [(world.reset(5, task), direct.reset(5, replace(task, options={"inventory_lag": LAG})))]
    pairs += [(world.step(action), direct.step(action)) for action in actions]
    for bridged, expected in pairs[:-1]:
        assert np.array_equal(bridged.obs["pov"], expected.obs["pov"])
        assert bridged.obs["inventory"] == {item: n for item, n in expected.obs["inventory"].items() if n}
        assert bridged.obs["equipped"] == expected.obs["equipped"]
        assert (bridged.tick, bridged.done) == (expected.tick, False)
    assert [bridged.reward for bridged, _ in pairs[LAG:]] == [direct.reward for _, direct in pairs[:-LAG]]
    assert pairs[-1][0].obs["inventory"]["stick"] > 0
    assert (pairs[-1][0].done, pairs[-1][0].reason) == (True, pairs[-1][1].reason)


def test_every_key_is_sent_on_every_step_as_an_integer(game, world):
    world.reset(0, Task("forest"))
    world.step({"forward": True, "craft": "none"})
    world.step({})
    first, second = (dict(line.split(" ", 1) for line in step) for step in game.mission.steps)
    released = dict.fromkeys(("forward", "back", "left", "right", "jump", "sneak", "sprint", "attack"), "0")
    assert second == released | {"camera": "0.0 0.0"}
    assert first == second | {"forward": "1"}


def test_treechop_has_its_logs_counted_from_the_reward(game, world):
    assert world.reset(0, Task("forest")).obs["inventory"] == {"iron_axe": 1}
    assert game.mission.name == "MineRLTreechop-v0"
    simulator()._playing.game.inventory.add("log", 3)
    assert [world.step({}).obs["inventory"].get("log") for _ in range(4)] == [None, None, 3, 3]


def test_starting_items_last_one_episode_and_leave_the_axe_in_hand(game, world):
    world.reset(0, Task("forest", inventory={"dirt": 70, "iron_axe": 2}))
    assert game.mission.start == [("iron_axe", 1), ("iron_axe", 1), ("dirt", 64), ("dirt", 6)]
    assert world.reset(0, Task("forest", inventory={"iron_axe": 0})).obs["equipped"] == "air"
    assert game.mission.start == []
    world.reset(0, Task("forest"))
    assert game.mission.start == [("iron_axe", 1)]
    assert "36 slots" in refusal(world.reset, 0, Task("forest", inventory={"dirt": 36 * 64})).message


def test_a_death_ends_the_episode_before_the_tree_sees_its_items_go(world):
    world.reset(0, Task("survival", inventory={"log": 2}))
    simulator()._playing.game.body["health"] = 0
    state = world.step({})
    assert (state.done, state.reason, state.obs["inventory"]) == (True, "died: fall", {"log": 2})


def test_an_early_end_is_a_death(game, world):
    world.reset(0, Task("survival"))
    game.mission.done = True
    state = world.step({})
    assert (state.done, state.reason) == (True, "died")


@pytest.mark.parametrize("task", [Task("forest", inventory={"log": 1}), Task("survival")])
def test_the_mission_is_valid_against_the_schema(bridge_python, game, world, task):
    world.reset(0, task)
    assert_valid(bridge_python, game.mission.xml)


def test_a_long_survival_task_is_played_in_obtain_diamond(game, world):
    assert world.reset(0, Task("survival", max_ticks=50_000)).task.max_ticks == 18_000
    assert game.mission.name == "MineRLObtainDiamond-v0"


@pytest.mark.parametrize(
    "action",
    [
        {"place": "planks"},
        {"equip": "sword"},
        {"forward": 2},
        {"camera": [np.nan, 0]},
        {"camera": 1},
        {"use": 1},
    ],
)
def test_a_wrong_action_never_reaches_the_game(game, world, action):
    world.reset(0, Task("survival"))
    assert next(iter(action)) in refusal(world.step, action).message
    assert world.step({}).tick == len(game.mission.steps) == 1


@pytest.mark.parametrize("at", [b"<StepClient", b"<StepServer"])
def test_a_cut_in_mid_episode_gives_no_observation_and_the_next_reset_works(game, world, at):
    world.reset(0, Task("survival"))
    game.fail(at, after=int(at == b"<StepClient"))
    world.step({})
    assert refusal(world.step, {}).code == "lost"
    assert refusal(world.observe).code == "lost"
    world.reset(1, Task("survival"))
    assert world.step({}).tick == 1


@pytest.mark.parametrize("at", [b"<Quit", b"<MissionInit", b"<Peek"])
def test_a_cut_in_mid_reset_is_retried_with_the_same_seed(game, world, at):
    fault = game.fail(at)
    assert world.reset(77, Task("forest")).tick == 0
    assert fault.struck.is_set() and game.mission.seed == 77


def test_a_slow_reset_is_answered_with_busy(game, endpoint):
    fault = game.fail(b"<Peek", hang=True)
    reasons = []

    def waiting(delay):
        if delay and fault.struck.is_set():
            reasons.append((delay.kind, delay.reason))
            fault.released.set()

    with connected(endpoint, waiting=waiting) as world:
        assert world.reset(0, Task("forest")).tick == 0
    assert reasons[0] == ("busy", f"waiting for Minecraft at 127.0.0.1:{game.port}")


def test_a_users_own_task_is_served_to_its_time_limit_and_a_frozen_game_times_out(game, tmp_path):
    (tmp_path / "task.py").write_text(OWN_TASK)
    options = (
        "--plugin",
        tmp_path / "task.py",
        "--env",
        "Located-v0",
        "--step-timeout",
        2,
        "--reset-timeout",
        4,
    )
    with bridge("minerl", "--port", game.port, *options) as endpoint, connected(endpoint) as world:
        game.fail(b"<Peek", hang=True)
        world.reset(0, Task("survival"))
        assert game.mission.name == "Located-v0"
        assert world.step({"camera": [10, 0]}).debug["location_stats"]["pitch"] == pytest.approx(10)
        game.fail(b"<StepClient", hang=True)
        assert refusal(world.step, {}).code == "lost"
        assert world.reset(0, Task("survival")).task.max_ticks == 30
        assert [world.step({}).reason for _ in range(30)] == [None] * 29 + ["time limit"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--env", "MineRLObtainDiamondShovel-v0"), "MineRL 1.0 is not supported"),
        (("--env", "MineRLTreeChop-v0"), "did you mean 'MineRLTreechop-v0'?"),
    ],
)
def test_a_task_that_cannot_be_served_is_refused_at_the_start(bridge_python, options, cause):
    assert cause in agentd("world", "minerl", "--port", free_port(), *options, status=2).stderr
