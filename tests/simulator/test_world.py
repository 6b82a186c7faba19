import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from agentd.worlds.protocol import Task, WorldError
from agentd.worlds.sim.blocks import BLOCKS, ID, LOG
from agentd.worlds.sim.generation import Area
from agentd.worlds.sim.grid import SIDE
from agentd.worlds.sim.survival_world import SurvivalWorld


def episode(world, seed):
    random = np.random.default_rng(0)
    states = [world.reset(seed, Task("survival", inventory={"dirt": 9}))]
    for _ in range(150):
        keys = {key: int(random.random() < 0.7) for key in ("forward", "jump", "attack")}
        states.append(world.step(keys | {"camera": random.normal(0, 6, 2), "place": "dirt"}))
    return [(state.obs["pov"].tobytes(), state.obs["inventory"], state.debug) for state in states]


def test_a_seed_and_actions_give_one_episode_whatever_ran_before(world):
    assert episode(world, 5) != episode(world, 6)
    assert episode(world, 5) == episode(SurvivalWorld(), 5)


def test_most_spawns_are_far_from_any_log(world):
    distances, areas, blocks = [], set(), set()
    for seed in range(150):
        x, _, z = world.reset(seed, Task("survival")).debug["position"]
        terrain = world.game.terrain
        logs = np.flatnonzero(LOG[terrain.grid[60:]].any(0))
        apart = (np.divmod(logs, SIDE) - np.array([[x], [z]]) + 0.5 + SIDE / 2) % SIDE - SIDE / 2
        distances.append(np.hypot(*apart).min())
        if seed < 4:
            areas |= set(terrain.land.area.tolist())
            blocks |= {BLOCKS[number].name for number in np.flatnonzero(np.bincount(terrain.grid.ravel()))}
    assert np.mean(np.array(distances) > 24) >= 0.5
    assert np.mean(np.array(distances) > 64) >= 0.1
    assert areas == set(Area)
    assert set(ID) - blocks == {"torch", "cobblestone", "crafting_table", "furnace", "planks"}


def test_ore_keeps_to_its_heights(world):
    world.reset(1, Task("survival"))
    grid = world.game.terrain.grid
    for ore, ceiling, per_chunk in (("iron_ore", 64, (70, 110)), ("diamond_ore", 16, (2.5, 4.5))):
        layers = (grid == ID[ore]).sum(1)
        assert not layers[ceiling + 2 :].any()
        assert per_chunk[0] < layers.sum() / 256 < per_chunk[1]


def test_the_forest_task_starts_with_an_axe_and_ends_on_time(world):
    state = world.reset(3, Task("forest"))
    assert (state.obs["inventory"], state.obs["equipped"], state.task.max_ticks) == (
        {"iron_axe": 1},
        "iron_axe",
        8000,
    )
    assert not (world.game.terrain.grid == ID["water"]).any()
    world.reset(3, Task("forest", max_ticks=2))
    assert [world.step({}).reason for _ in range(2)] == [None, "time limit"]


@pytest.mark.parametrize(
    ("task", "says"),
    [
        (Task("survivl"), "did you mean 'survival'"),
        (Task("survival", inventory={"logs": 1}), "did you mean 'log'"),
        (Task("survival", inventory={"iron_axe": 37}), "do not fit"),
        (Task("survival", options={"speed": 9}), "speed"),
        (Task("survival", options={"night": True}), "night"),
    ],
)
def test_a_bad_task_is_refused_and_the_episode_goes_on(world, task, says):
    world.reset(0, Task("survival"))
    with pytest.raises(WorldError, match=says):
        world.reset(1, task)
    assert world.step({}).seed == 0


@pytest.mark.parametrize(
    "action",
    [
        {"forward": 2},
        {"jump": [1]},
        {"camera": [0]},
        {"camera": [0, float("nan")]},
        {"camera": "up"},
        {"craft": "sword"},
    ],
)
def test_a_bad_action_is_refused_and_changes_nothing(world, action):
    world.reset(0, Task("survival"))
    with pytest.raises(WorldError, match=next(iter(action))):
        world.step(action)
    assert world.observe().tick == 0


def test_gymnasium_accepts_the_environment():
    env = gymnasium.make("agentd.worlds.gym:agentd/Survival-v0", inventory={"log": 1}, max_ticks=4)
    with pytest.warns(UserWarning, match="normalized"):
        check_env(env.unwrapped)
    env.reset(seed=1)
    steps = [env.step({"craft": "planks"}) for _ in range(4)]
    assert [step[1:4] for step in steps] == [(2, False, False), *[(0, False, False)] * 2, (0, False, True)]
    assert steps[-1][0]["inventory"].sum() == 4


def test_the_vector_environment_equals_gymnasiums_own():
    ours, theirs = (
        gymnasium.make_vec("agentd.worlds.gym:agentd/Survival-v0", 3, mode, max_ticks=4, inventory={"log": 9})
        for mode in ("vector_entry_point", "sync")
    )
    assert data_equivalence(ours.reset(seed=7)[0], theirs.reset(seed=7)[0])
    ours.action_space.seed(0)
    for _ in range(7):
        actions = ours.action_space.sample()
        assert data_equivalence(ours.step(actions)[:4], theirs.step(actions)[:4])
    with pytest.raises(WorldError, match="forward"):
        ours.step({"forward": [5, 0, 0]})
    ours.close()


def test_gymnasium_refuses_a_misspelt_action():
    env = gymnasium.make("agentd.worlds.gym:agentd/Survival-v0")
    env.reset(seed=1)
    with pytest.raises(WorldError, match="did you mean 'attack'"):
        env.step({"atack": 1})
    building = gymnasium.make("agentd.worlds.gym:agentd/Build-v0")
    building.reset(seed=1)
    for action in ("forward", 1.5, {"build": "place"}):
        with pytest.raises(ValueError, match=r"0 \(forward\)"):
            building.step(action)


def test_gymnasium_ends_at_minerls_goal():
    env = gymnasium.make("agentd.worlds.gym:agentd/Forest-v0")
    env.reset(seed=1)
    env.unwrapped._world.game.inventory.add("log", 64)
    assert env.step({})[1:] == (64, True, False, {"reason": "goal reached"})
