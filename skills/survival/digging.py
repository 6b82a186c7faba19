"""Breaking blocks by eye: one block, a step of tunnel, a step of stairs, a step of shaft."""

from collections.abc import Generator
from itertools import repeat
from typing import TypeAlias

from agentd.skills.agent import Agent
from agentd.skills.registry import Steps
from agentd.skills.survival.senses import facing, see, unchanged
from agentd.worlds.protocol import Action

Attempt: TypeAlias = Generator[Action, None, bool]
"""Steps that end by saying whether they worked."""

LONGEST_BREAK = {"log": 75, "leaves": 20, "soil": 35, "crafting_table": 95, "iron_ore": 32}
ROCK_BY_HAND = 170
LOOK_EVERY = 4
ARMS_LENGTH = 1.35
TUNNEL_PITCH = 40.0
"""From beside a wall this aims at its upper block and, once that is gone, at the lower."""
FLOOR_GONE = 2.15
"""Looking straight down, the floor is 1.62 away."""
PERIPHERY = 16
"""The frame's top rows show the walls go by, and not the block that cracks underfoot."""
GRAVITY = 0.075
SIDESTEPS = ("forward", "back", "left", "right", "forward left", "back right", "forward right", "back left")
OPPOSITE = {"forward": "back", "back": "forward", "left": "right", "right": "left"}


def hold(keys: str, ticks: int) -> Steps:
    yield from repeat(dict.fromkeys(keys.split(), 1), ticks)


def look(agent: Agent, yaw: float | None = None, pitch: float | None = None) -> Steps:
    while max(map(abs, (action := facing(agent, yaw, pitch))["camera"])) > 0.01:
        yield action


def nearest_axis(yaw: float) -> float:
    return 90.0 * round(yaw / 90)


def strike(agent: Agent, patience: int = 0) -> Attempt:
    """Hold attack until the crosshair sees further, or something else."""
    start = last = see(agent)
    for _ in range(0, patience or LONGEST_BREAK.get(start.target, ROCK_BY_HAND), LOOK_EVERY):
        yield from hold("attack", LOOK_EVERY)
        now = see(agent)
        agent.explain(**now.summary)
        further = now.range - max(start.range, last.range)
        if further > 0.3 + 0.06 * start.range or (now.target != last.target and further > 0.15):
            return True
        last = now
    return False


def clear(agent: Agent, pitch: float, within: float = ARMS_LENGTH) -> Steps:
    """Break what is within arm's length at this pitch."""
    yield from look(agent, pitch=pitch)
    for _ in range(0, 2 * ROCK_BY_HAND, LOOK_EVERY):
        if see(agent).range > within:
            return
        agent.explain(**see(agent).summary)
        yield from hold("attack", LOOK_EVERY)


def tunnel_step(agent: Agent, yaw: float) -> Attempt:
    yield from look(agent, yaw, TUNNEL_PITCH)
    yield from clear(agent, TUNNEL_PITCH)
    before = agent.frame
    yield from hold("forward", 5)
    if not unchanged(before, agent.frame):
        return True
    # A shoulder has caught on the opening's edge, or a block was missed.
    yield from clear(agent, 0, 0.8)
    yield from clear(agent, 65, 1.3)
    yield from hold("forward left", 3)
    yield from hold("forward right", 5)
    before = agent.frame
    yield from hold("forward", 3)
    return not unchanged(before, agent.frame) or see(agent).range < ARMS_LENGTH


def stair_step(agent: Agent, yaw: float) -> Steps:
    """Cut a way one block up and one ahead, and take it."""
    yield from look(agent, yaw, 0)
    yield from hold("forward", 4)
    yield from clear(agent, 0, 0.9)
    yield from clear(agent, -35, 1.3)
    yield from clear(agent, -90, 0.9)
    yield from look(agent, pitch=0)
    yield from hold("forward jump", 8)
    yield from hold("forward", 4)


def shaft_step(agent: Agent) -> Generator[Action, None, int]:
    """Break the block underfoot and drop into its place. Gives the blocks fallen, judged by the time."""
    yield from look(agent, nearest_axis(agent.yaw), 90)
    falling = 0
    for tick in range(ROCK_BY_HAND):
        before = agent.frame
        yield {"attack": 1}
        if not unchanged(before[:PERIPHERY], agent.frame[:PERIPHERY], 0.3):
            falling += 1
        elif falling > 2:
            return max(1, round(GRAVITY / 2 * (falling - 1) ** 2))
        else:
            falling = 0
            if tick % LOOK_EVERY == 0 and see(agent).range > FLOOR_GONE:
                break
    else:
        return 0
    # Feet on the hole's rim do not fall in: shuffle until they do.
    for keys in SIDESTEPS:
        for way in (keys, " ".join(map(OPPOSITE.__getitem__, keys.split()))):
            yield from hold(way, 2)
            yield from hold("", 4)
            if see(agent).range < FLOOR_GONE:
                return 1
    return 0
