"""Breaking blocks by eye: one block, a step of tunnel, a step of stairs, a step of shaft."""

from collections.abc import Generator
from itertools import repeat

import numpy as np

from agentd.skills.agent import Agent
from agentd.skills.registry import Attempt, Steps
from agentd.skills.survival.head import Head
from agentd.skills.survival.looking import facing, see
from agentd.skills.survival.views import changed_share, frame_of
from agentd.worlds.protocol import Action

LONGEST_BREAK = {"log": 75, "leaves": 12, "soil": 35, "crafting_table": 95, "iron_ore": 32, "coal": 52}
ROCK_BY_HAND = 160
LOOK_EVERY = 4
STEP_TICKS = 5
TUNNEL_PITCH = 40.0
"""From beside a wall this aims at its upper block and, once that is gone, at the lower."""
MOVING_VIEW = 0.3
"""The share of pixels that change in a tick when the agent moves, and not when a block cracks."""
CROSSHAIR = np.s_[27:37, 27:37]
CRACKS_SHOW_BY, WEDGED_AFTER = 24, 12
"""The ticks without any change in the view after which digging, and pushing ahead, have come to nothing."""
BROKEN_DEPTH, BROKEN_SHARE, NEW_TARGET_DEPTH = 0.3, 0.06, 0.15
"""How much further the crosshair sees once a block is gone: in blocks, plus a share of the range."""
STAIR_CUTS = ((0, 0.9), (-35, 1.15), (-90, 0.9))
"""The pitch and range of each block that is in the way of a step up."""
FALL_ACCELERATION = 0.075
SHUFFLES, GRID_LOOKS = 5, 3
SIDESTEPS = ("forward", "back", "left", "right", "forward left", "back right", "forward right", "back left")
OPPOSITE = {"forward": "back", "back": "forward", "left": "right", "right": "left"}


def hold(keys: str, ticks: int) -> Steps:
    yield from repeat(dict.fromkeys(keys.split(), 1), ticks)


def look(agent: Agent, yaw: float | None = None, pitch: float | None = None) -> Steps:
    while max(map(abs, (action := facing(agent, yaw, pitch))["camera"])) > 0.01:
        yield action


def nearest_axis(yaw: float) -> float:
    return 90.0 * round(yaw / 90)


def face_down(agent: Agent) -> Steps:
    """Look straight down, along the block grid as the view shows it."""
    head = agent.memory(Head)
    for _ in range(GRID_LOOKS):
        yield from look(agent, nearest_axis(agent.yaw), 90)
        if head.drifts:
            yield {"camera": [90.0, 0.0]}  # Against the stop, wherever the pitch has strayed.
        if not head.find_grid():
            return


def check_grid(agent: Agent) -> Steps:
    """For work along the axes: look at the grid, unless it has been seen and the yaw keeps true."""
    head = agent.memory(Head)
    if head.drifts or not head.has_seen_grid:
        yield from face_down(agent)


def strike(agent: Agent, patience: int) -> Attempt:
    """Hold attack until the crosshair sees further, or something else. False if nothing cracks."""
    start = last = see(agent)
    untouched = frame_of(agent)[CROSSHAIR]
    for tick in range(0, patience, LOOK_EVERY):
        if tick == CRACKS_SHOW_BY and not changed_share(untouched, frame_of(agent)[CROSSHAIR]):
            return False
        yield from hold("attack", LOOK_EVERY)
        now = see(agent)
        agent.explain(**now.summary)
        further = now.range - max(start.range, last.range)
        least = BROKEN_DEPTH + BROKEN_SHARE * start.range if now.target == last.target else NEW_TARGET_DEPTH
        if further > least:
            break
        last = now
    return True


def clear(agent: Agent, pitch: float, within: float) -> Steps:
    """Break the block at this pitch, if it is that near."""
    yield from look(agent, pitch=pitch)
    if see(agent).range < within:
        yield from strike(agent, ROCK_BY_HAND)  # Granite and sandstone can pass for soil.


def tunnel_step(agent: Agent, yaw: float) -> Attempt:
    """Push ahead with attack held, until the agent has moved about a block."""
    yield from look(agent, yaw, TUNNEL_PITCH)
    # A shoulder can catch on the opening's edge, and sliding sideways frees it.
    for keys in ("forward attack", "forward left", "forward right", "forward attack"):
        moving = idle = 0
        for _ in range(2 * LONGEST_BREAK["soil"] + 20 if "attack" in keys else 8):
            before = frame_of(agent)
            yield from hold(keys, 1)
            changed = changed_share(before, frame_of(agent))
            moving, idle = moving + 1 if changed > MOVING_VIEW else 0, 0 if changed else idle + 1
            if moving >= STEP_TICKS:
                return True
            if idle > WEDGED_AFTER:
                break
    return False


def stair_step(agent: Agent, yaw: float) -> Steps:
    """Cut a way one block up and one ahead, and take it."""
    yield from look(agent, yaw, 0)
    yield from hold("forward", 4)
    for pitch, within in STAIR_CUTS:
        yield from clear(agent, pitch, within)
    yield from look(agent, pitch=0)
    yield from hold("forward jump", 8)
    yield from hold("forward", 4)


def shaft_step(agent: Agent) -> Generator[Action, None, int]:
    """Break the block underfoot and drop into its place. Gives the blocks fallen, judged by the time."""
    yield from face_down(agent)
    # A pickaxe is quick, unless the block is too hard for it. That shows when the first try comes to nothing.
    first_try = 2 * LONGEST_BREAK["soil"] if agent.equipped.endswith("pickaxe") else ROCK_BY_HAND + 10
    for patience in (first_try, *[ROCK_BY_HAND + 10] * (SHUFFLES - 1)):
        if fallen := (yield from _dig_until_falling(agent, patience)):
            return fallen
        # Feet on the hole's rim do not fall in. Shuffle there and back, until that leads somewhere.
        for keys in agent.random.permutation(SIDESTEPS):
            before = frame_of(agent)
            for way in (keys, " ".join(map(OPPOSITE.__getitem__, keys.split()))):
                yield from hold(way, 2)
                yield from hold("", 3)
            yield from hold("", 4)
            if changed_share(before, frame_of(agent)) > 2 * MOVING_VIEW:
                break
    return 0


def _dig_until_falling(agent: Agent, patience: int) -> Generator[Action, None, int]:
    falling = idle = 0
    for _ in range(patience):
        before = frame_of(agent)
        yield {"attack": 1}
        changed = changed_share(before, frame_of(agent))
        if changed <= MOVING_VIEW and falling > 2:
            return max(1, round(FALL_ACCELERATION / 2 * (falling - 1) ** 2))
        falling, idle = falling + 1 if changed > MOVING_VIEW else 0, 0 if changed else idle + 1
        if idle > CRACKS_SHOW_BY:
            break
    return 0
