"""Gets one log from a tree in view, choosing each move by goal-centroid MPC."""

import math
from collections import defaultdict
from collections.abc import Collection
from typing import Any, Literal, TypeAlias

import numpy as np

from agentd.models.survival.model import Percept, SurvivalModel
from agentd.models.survival.names import MOVES, STRIKE, Move
from agentd.skills.agent import Agent
from agentd.skills.registry import Failed, Steps
from agentd.skills.survival.digging import LONGEST_BREAK, hold, strike
from agentd.skills.survival.looking import WALKING, model_of, see
from agentd.skills.survival.route import Route
from agentd.skills.survival.sparing import survival_skill

MOST_MOVES = 40
OUT_OF_SIGHT = 17.0
"""In moves."""
MOST_REPEATS = 6
PICKUP_TICKS = 14
"""A drop cannot be taken for 10 ticks, and the inventory shows it late."""
WALKING_SPEED = 0.2
LEAVES_IN_THE_WAY = 3
"""In blocks."""

Planner: TypeAlias = Literal["mpc", "policy"]

FIRST_MOVES, SECOND_MOVES = 8, 3
LATER_WEIGHT, PRIOR_WEIGHT = 0.15, 0.5
TEMPERATURE = 0.1
"""In moves: a future that ends this much further from a log gets e times fewer votes."""


@survival_skill(needs=(*WALKING, "attack", "inventory"))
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
        if barred and percept.target == "leaves" and percept.range < LEAVES_IN_THE_WAY:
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
    yield dict.fromkeys(move.keys, 1) | {"camera": [move.pitch, move.yaw]}
    yield from hold(" ".join(move.keys), move.ticks - 1)


def _collect(agent: Agent, distance: float, logs: int) -> Steps:
    """Walk to where the log was, and hop on if that is not enough."""
    walk = round(distance / WALKING_SPEED)
    for keys, ticks in (("forward", walk), ("", PICKUP_TICKS - walk), ("forward jump", 10), ("", 4)):
        for action in hold(keys, ticks):
            if agent.count("log") > logs:
                return
            yield action


def choose_move(
    model: SurvivalModel, percept: Percept, planner: Planner = "mpc", barred: Collection[int] = ()
) -> tuple[int, dict[str, Any]]:
    """Imagine short futures in the latent, and head for the one nearest "log obtained". Also says why."""
    prior = model.network.propose(percept.latent[None])[0]
    prior[list(barred)] = -np.inf
    if planner == "policy":
        move = int(prior.argmax())
        return move, {"move": MOVES[move].name}

    firsts = np.argsort(-prior)[: min(FIRST_MOVES, len(MOVES) - len(barred))]
    latents, soon = model.imagine(percept.latent[None].repeat(len(firsts), 0), firsts)
    seconds = np.argsort(-model.network.propose(latents))[:, :SECOND_MOVES]
    later = model.imagine(latents.repeat(SECOND_MOVES, 0), seconds.ravel())[1].reshape(seconds.shape)
    later[firsts == STRIKE] = soon[firsts == STRIKE, None]
    distances = (1 - LATER_WEIGHT) * soon[:, None] + LATER_WEIGHT * later

    # A vote, since the single best future is often the model's largest error.
    lost_moves = (distances - distances.min()) * (1 + percept.moves_to_log)
    votes = np.exp(PRIOR_WEIGHT * (prior[firsts, None] - prior.max()) - lost_moves / TEMPERATURE).sum(1)
    ranked = np.argsort(-votes)[:3]
    nearest = distances.min(1).tolist()
    candidates = [{"move": MOVES[firsts[i]].name, "distance": round(nearest[i], 3)} for i in ranked]
    return int(firsts[ranked[0]]), {"move": candidates[0]["move"], "candidates": candidates}
