"""Where the agent is heading, and how it steers there by eye."""

import cmath
import math
from collections import deque
from typing import Any

import numpy as np

from agentd.models.survival.readouts import BEARINGS
from agentd.skills.agent import Agent
from agentd.skills.registry import Steps
from agentd.skills.survival.digging import Attempt, hold, look
from agentd.skills.survival.looking import change, facing, see, wrapped

TRAVEL_PITCH = 8.0
STRIDE = 4
WALL_COST, CLIFF_COST = 1.6, 1.8
"""Beside a cost of 1 for each quarter turn away from the heading."""
IMPASSABLE = 1.9
STILL = 0.08
"""The share of pixels that may change in a view that has not moved."""
CLIFF_NEAR, CLIFF_AHEAD = 0.2, 0.45
WARY_TICKS = 12
SAFE_RANGE = 5.4
"""Looking straight down from an edge: a fall of up to four blocks, which costs one point of health."""
STUCK = 6.0
_BEARINGS = np.array(BEARINGS)


class Route:
    """One for each episode, so that a preempted search goes on where it was heading."""

    def __init__(self, agent: Agent) -> None:
        self.heading = agent.yaw
        self.frustration = 0.0
        """Rises with each dead end, and fades while the agent gets somewhere."""
        self.surveyed_at = -1000
        self.ignore_trees_until = 0
        self._failures = self._fresh_starts = 0
        self._side = 1
        self._drift = 0.5 + 0j
        self._wary_until = self._drawn_until = 0
        self._jumped = True
        self._walked = self._stalls = 0
        self._views: deque[Any] = deque(maxlen=12)

    def lean_towards(self, agent: Agent, yaw: float, share: float) -> None:
        """Turn the heading towards something worth reaching."""
        self.heading += share * wrapped(yaw - self.heading)
        self._drawn_until = agent.tick + 20

    def found_wood(self, agent: Agent) -> None:
        self._failures, self.frustration, self.surveyed_at, self.heading = 0, 0.0, -1000, agent.yaw

    def give_up_on_tree(self, agent: Agent) -> None:
        """Come at it from elsewhere, and from further away each time."""
        self._failures += 1
        self.heading = agent.yaw
        if self._failures > 1:
            self.heading += self._side * agent.random.uniform(40, 110)
            self._ignore_trees(agent, min(600, 4 * self._failures**2))

    def start_afresh(self, agent: Agent) -> None:
        """Forget whatever drew the agent into a dead end."""
        self.heading = agent.yaw + agent.random.uniform(-180, 180)
        self.frustration, self._drift = STUCK / 3, 0.5 * cmath.exp(1j * math.radians(self.heading))
        self._fresh_starts += 1
        self._ignore_trees(agent, min(300, 60 * self._fresh_starts))

    def stride(self, agent: Agent, *, swimming: bool = False) -> Steps:
        """A few ticks towards the heading, around whatever is in the way."""
        afloat = {"jump": int(swimming)}
        if abs(wrapped(self.heading - agent.yaw)) > 100 or abs((agent.pitch or 0) - TRAVEL_PITCH) > 25:
            yield facing(agent, self.heading, TRAVEL_PITCH) | afloat
        percept, off = see(agent), wrapped(self.heading - agent.yaw)
        hazards, wet = percept.hazards, swimming or percept.flags["swimming"] > 0.2
        danger = WALL_COST * hazards["wall"] + CLIFF_COST * hazards["cliff"]
        danger += self._water_cost(agent, wet) * hazards["water"]
        costs = danger + abs(_BEARINGS - off) / 90 + abs(_BEARINGS) / 500
        best = int(costs.argmin())
        agent.explain(
            **percept.summary, heading=round(wrapped(self.heading)), cost=round(float(costs[best]), 2)
        )
        stalled = any(change(view, agent.frame) < STILL for view in self._views)
        self._views.append(agent.frame)
        self._stalls += stalled
        if (stalled and (self._jumped or self._stalls > 2)) or costs[best] > IMPASSABLE:
            yield self._turn_away(agent) | afloat
            return

        bearing = off if abs(BEARINGS[best] - off) <= 10 else BEARINGS[best]
        yaw = agent.yaw + bearing
        # The heading gives way a little, so that the agent follows a shore or a cliff and does not pace it.
        self.heading += 0.1 * (bearing - off)
        self._note_progress(yaw, float(hazards["wall"].mean()))
        if hazards["cliff"][max(0, best - 1) : best + 2].max() > CLIFF_NEAR:
            self._wary_until = agent.tick + WARY_TICKS
        if hazards["cliff"][best] > CLIFF_AHEAD and not (wet or stalled):
            if not (yield from _climb_down(agent, yaw, dare=self.frustration > STUCK - 1)):
                yield self._turn_away(agent)
            self._jumped = False
            return
        # A leap cannot be called back, and adds its height to a fall.
        bold = agent.tick >= self._wary_until
        self._jumped = bold or wet or stalled or float(hazards["step"][best]) > 0.6 * 0.8**self._walked
        self._walked = 0 if self._jumped else self._walked + 1
        keys = "forward" + " jump" * self._jumped + " sprint" * (bold and not wet)
        yield dict.fromkeys(keys.split(), 1) | facing(agent, yaw, TRAVEL_PITCH)
        yield from hold(keys, STRIDE - 1)

    def _water_cost(self, agent: Agent, wet: bool) -> float:
        """Swimming is slow. It is worth it towards trees, or when the land leads nowhere."""
        if agent.tick < self._drawn_until:
            return 0.0 if wet else 0.8
        return 0.8 if wet or self.frustration > STUCK / 2 else 2.2

    def _note_progress(self, yaw: float, walled_in: float) -> None:
        """Walls all round, and strides that cancel out, add up to a dead end."""
        self._drift += 0.04 * (cmath.exp(1j * math.radians(yaw)) - self._drift)
        self.frustration = max(0.0, self.frustration + 0.4 * (walled_in - abs(self._drift)) + 0.04)

    def _ignore_trees(self, agent: Agent, ticks: int) -> None:
        self.ignore_trees_until = max(self.ignore_trees_until, agent.tick + ticks)

    def _turn_away(self, agent: Agent) -> dict[str, Any]:
        self.frustration += 1
        self._stalls = 0
        self._views.clear()
        if agent.random.random() < 0.1:
            self._side = -self._side
        self.heading = agent.yaw + self._side * agent.random.uniform(60, 110)
        self._ignore_trees(agent, int(8 * self.frustration))
        return facing(agent, self.heading, TRAVEL_PITCH)


def _climb_down(agent: Agent, yaw: float, *, dare: bool) -> Attempt:
    """Sneak on for a block, which stops at any edge. Look down there, and step off unless it is too far."""
    yield facing(agent, yaw, 90) | {"sneak": 1}
    for _ in range(4):
        yield from hold("forward sneak", STRIDE)
        if see(agent).range > 2.1:
            yield from hold("forward sneak", 2)
            if see(agent).range > SAFE_RANGE and not dare:
                return False
            yield from hold("forward", 2)
            yield from hold("", 7)
            break
    yield from look(agent, pitch=TRAVEL_PITCH)
    return True
