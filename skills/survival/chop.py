"""Gets one log from a tree in view."""

import math
from collections import defaultdict

from agentd.models.survival.moves import MOVES, STRIKE, Move
from agentd.skills.agent import Agent
from agentd.skills.registry import Failed, Steps
from agentd.skills.survival.chop_plan import Planner, choose_move
from agentd.skills.survival.digging import LONGEST_BREAK, hold, strike
from agentd.skills.survival.looking import MOVING, model_of, see, survival_skill
from agentd.skills.survival.route import Route

MOST_MOVES = 40
OUT_OF_SIGHT = 17.0
"""In moves."""
MOST_REPEATS = 6
PICKUP_TICKS = 14
"""A drop cannot be taken for 10 ticks, and the inventory shows it late."""
WALKING_SPEED = 0.2


@survival_skill(needs=(*MOVING, "inventory"))
def chop(agent: Agent, planner: Planner = "mpc") -> Steps:
    """Walk up to a trunk in view, break a log and collect it. `policy` skips the planning, for comparison."""
    route, logs = agent.memory(Route), agent.count("log")
    try:
        yield from _get_log(agent, planner, logs)
    finally:
        if agent.count("log") > logs:
            route.found_wood(agent)
        else:
            route.give_up_on_tree(agent)


def _get_log(agent: Agent, planner: Planner, logs: int) -> Steps:
    # A move that led back to the same view is not tried there again.
    tried: defaultdict[bytes, set[int]] = defaultdict(set)
    repeats = 0
    for _ in range(MOST_MOVES):
        if agent.count("log") > logs:
            return
        percept = see(agent)
        if percept.moves_to_log > OUT_OF_SIGHT:
            raise Failed("lost sight of the trunk")
        barred = tried[(percept.latent * 2).round().astype("i1").tobytes()]
        repeats += bool(barred)
        if repeats > MOST_REPEATS:
            break
        if barred and percept.target == "leaves" and percept.range < 3:
            yield from strike(agent, LONGEST_BREAK["leaves"])
            continue
        number, grounds = choose_move(model_of(agent), percept, planner, barred)
        agent.explain(**percept.summary, **grounds)
        barred.add(number)
        if number != STRIKE:
            yield from _make(MOVES[number])
        elif percept.aimed and (yield from strike(agent, LONGEST_BREAK["log"])):
            repeats += MOST_REPEATS // 2
            yield from _collect(agent, percept.range * math.cos(math.radians(agent.pitch or 0)), logs)
    raise Failed("could not reach the trunk")


def _make(move: Move) -> Steps:
    keys = dict.fromkeys(move.keys, 1)
    yield keys | {"camera": [move.pitch, move.yaw]}
    yield from hold(" ".join(move.keys), move.ticks - 1)


def _collect(agent: Agent, distance: float, logs: int) -> Steps:
    """Walk to where the log was, and hop on if that is not enough."""
    walk = round(distance / WALKING_SPEED)
    for keys, ticks in (("forward", walk), ("", PICKUP_TICKS - walk), ("forward jump", 10), ("", 4)):
        for action in hold(keys, ticks):
            if agent.count("log") > logs:
                return
            yield action
