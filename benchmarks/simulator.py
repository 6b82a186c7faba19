"""The simulator through Gymnasium, beside Crafter, and the survival skills' decisions."""

import time
from statistics import median

import gymnasium
import numpy as np
from threadpoolctl import threadpool_limits

from agentd.models.provider import Models
from agentd.runtime.events import Ticked
from agentd.runtime.loop import play
from agentd.skills.survival.chop import choose_move
from agentd.skills.survival.craft import usable_commands
from agentd.skills.survival.craft_plan import planner_for, target_of
from agentd.trees.loader import load_tree
from agentd.worlds.sim.survival_world import SurvivalWorld
from benchmarks.figure import Figure

ENV = "agentd.worlds.gym:agentd/Survival-v0"
FIRST_SEED = 3_000_000
WORLDS, STEPS = 40, 500


def random_actions(space, count):
    """Random keys and commands. Turns are small, since wild ones spend half the time facing sky or ground."""
    space.seed(0)
    return [
        action | {"camera": action["camera"] / np.float32([60, 12])}
        for action in (space.sample() for _ in range(count))
    ]


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def steps_per_second(env, actions, is_over):
    """Steps until the actions or the episode run out. Gives the count and the time."""
    start, count = time.perf_counter(), 0
    for action in actions:
        count += 1
        if is_over(env.step(action)):
            break
    return np.array([count, time.perf_counter() - start])


def compile_everything(actions):
    env = gymnasium.make(ENV, inventory={"iron_axe": 1, "dirt": 64, "crafting_table": 9})
    env.reset(seed=0)
    steps_per_second(env, [*actions, *[{"attack": 1, "camera": [9, 0]}] * 60], lambda step: step[2])


def stepping():
    import crafter

    ours, peer = gymnasium.make(ENV), crafter.Env(seed=0)
    actions = random_actions(ours.action_space, STEPS)
    compile_everything(actions)
    resets, own, peers = [], np.zeros(2), np.zeros(2)
    for world in range(WORLDS):
        resets.append(seconds(ours.reset, seed=FIRST_SEED + world))
        own += steps_per_second(ours, actions, lambda step: step[2])
        if world % 4 == 0:
            peer.reset()
            peers += steps_per_second(
                peer, np.random.default_rng(world).integers(17, size=STEPS), lambda step: step[2]
            )
    return own[0] / own[1], peers[0] / peers[1], median(resets)


def vector_rate(count=32):
    envs = gymnasium.make_vec(ENV, count)
    actions = random_actions(envs.action_space, STEPS)
    envs.reset(seed=FIRST_SEED)
    envs.step(actions[0])
    steps, spent = steps_per_second(envs, actions, lambda step: step[2].any())
    envs.close()
    return count * steps / spent


def decisions():
    """From the frame to the choice, on the frames at which real episodes decided."""
    models, events = Models(), []
    for seed in range(FIRST_SEED, FIRST_SEED + 10):
        play(load_tree("craft_pickaxe.yaml", {}), SurvivalWorld(), seed, models, [events.append])
    model, target = models("survival"), target_of("wooden_pickaxe")
    planner = planner_for(model, usable_commands(SurvivalWorld().hello()))

    def chop(obs):
        choose_move(model, model.perceive(obs["pov"]))

    def craft(obs):
        planner.bill.cache_clear()
        planner.plan(planner.state_of(obs["inventory"], model.perceive(obs["pov"]).flags), target)

    ticks = [event for event in events if isinstance(event, Ticked)]
    return [
        median(seconds(decide, tick.state.obs) for tick in ticks if key in tick.decision)
        for decide, key in ((chop, "move"), (craft, "plan"))
    ]


def measure() -> list[Figure]:
    with threadpool_limits(1):
        rate, peer, reset = stepping()
        vector = vector_rate()
        chop, craft = decisions()
    return [
        Figure("Simulator through Gymnasium, one core", rate, "steps/s"),
        Figure("The same, against Crafter", rate / peer, "times", at_least=14),
        Figure("Reset", 1000 * reset, "ms", at_most=50),
        Figure(
            "Vector environment on two cores, against one environment", vector / rate, "times", at_least=1.8
        ),
        Figure("Median chop decision", 1000 * chop, "ms", at_most=1),
        Figure("Median craft decision", 1000 * craft, "ms", at_most=1),
    ]
