"""Where the agent is heading, and how it steers there by eye."""

import cmath
import math
from collections import deque
from typing import Any

import numpy as np

from agentd.models.survival.percept import Percept
from agentd.models.survival.readouts import BEARINGS
from agentd.skills.agent import Agent
from agentd.skills.registry import Steps
from agentd.skills.survival.digging import hold
from agentd.skills.survival.senses import change, facing, rays, see, wrapped

TRAVEL_PITCH = 8.0
STRIDE = 4
COSTS = {"wall": 1.6, "cliff": 5.0, "water": 0.9}
"""Beside a cost of 1 for each quarter turn away from the heading."""
IMPASSABLE = 1.9
STILL = 0.08
CLIFF_NEAR = 0.25
STUCK = 6.0
_BEARINGS = np.array(BEARINGS)


class Route:
    """One for each episode, so that a preempted search goes on where it was heading."""

    def __init__(self, agent: Agent) -> None:
        self.heading = agent.yaw
        self.frustration = 0.0
        """Rises with each dead end, and fades while the way is clear."""
        self.surveyed_at = -1000
        self.ignore_trees_until = 0
        self._failures = 0
        self._side = 1
        self._drift = 0j
        self._jumped = True
        self._views: deque[Any] = deque(maxlen=4)

    def found_wood(self, agent: Agent) -> None:
        self._failures, self.frustration, self.surveyed_at, self.heading = 0, 0.0, -1000, agent.yaw

    def give_up_on_tree(self, agent: Agent) -> None:
        """Come at it from elsewhere, and from further away each time."""
        self._failures += 1
        self.heading = agent.yaw
        if self._failures > 1:
            self.heading += self._side * agent.random.uniform(40, 110)
            self.ignore_trees_until = agent.tick + min(150, 12 * (self._failures - 1))

    def stride(self, agent: Agent, *, swimming: bool = False) -> Steps:
        """A few ticks towards the heading, around whatever is in the way."""
        percept, off = see(agent), wrapped(self.heading - agent.yaw)
        if abs(off) > 100 or abs((agent.pitch or 0) - TRAVEL_PITCH) > 25:
            yield facing(agent, self.heading, TRAVEL_PITCH) | {"jump": int(swimming)}
            percept, off = see(agent), 0
        hazards = percept.hazards
        danger = sum(
            cost * hazards[name] for name, cost in COSTS.items() if not (swimming and name == "water")
        )
        costs = danger + abs(_BEARINGS - off) / 90 + abs(_BEARINGS) / 500
        best = int(costs.argmin())
        stalled = any(change(view, agent.frame) < STILL for view in self._views)
        self._views.append(agent.frame)
        agent.explain(
            **percept.summary, heading=round(wrapped(self.heading)), danger=round(float(costs[best]), 2)
        )
        if stalled and not self._jumped:
            self._views.clear()
            self._jumped = True
            yield from hold("forward jump", 2 * STRIDE)
            return
        if stalled or costs[best] > IMPASSABLE:
            yield self._turn_away(agent) | {"jump": int(swimming)}
            return

        bearing = off if abs(BEARINGS[best] - off) <= 10 else BEARINGS[best]
        # The heading gives way a little, so that the agent follows a shore or a cliff and does not pace it.
        self.heading += 0.12 * (bearing - off)
        self._note_progress(agent.yaw + bearing, 1 - float(hazards["wall"][best]))
        keys = "forward jump"
        if not swimming and hazards["cliff"].max() < CLIFF_NEAR:
            keys += " sprint"
        elif not swimming and hazards["step"][best] + hazards["wall"][best] < 0.25:
            keys = "forward"  # A leap cannot be called back, and adds its height to a fall.
        self._jumped = "jump" in keys
        yield dict.fromkeys(keys.split(), 1) | facing(agent, agent.yaw + bearing, TRAVEL_PITCH)
        yield from hold(keys, STRIDE - 1)

    def _note_progress(self, yaw: float, clear: float) -> None:
        """Strides that cancel out, as in a pit, are as frustrating as a dead end."""
        self._drift += 0.08 * (clear * cmath.exp(1j * math.radians(yaw)) - self._drift)
        self.frustration = max(0.0, self.frustration + 0.6 * (0.35 - abs(self._drift)))

    def _turn_away(self, agent: Agent) -> dict[str, Any]:
        self.frustration += 1
        self._views.clear()
        if agent.random.random() < 0.1:
            self._side = -self._side
        self.heading = agent.yaw + self._side * agent.random.uniform(60, 110)
        self.ignore_trees_until = max(self.ignore_trees_until, agent.tick + int(8 * self.frustration))
        return facing(agent, self.heading, TRAVEL_PITCH)


def best_trees(agent: Agent, percept: Percept) -> tuple[float, float]:
    """How strongly the trees in view draw the agent (0 for none), and the yaw of the most inviting ones."""
    leaves, trunk = percept.mask("leaves"), percept.mask("trunk")
    shown = np.where(leaves > 0.25, leaves, 0) + 4 * np.where(trunk > 0.3, trunk, 0)
    columns = np.convolve(shown.sum(0), [0.5, 1, 0.5], "same")
    best = int(columns.argmax())
    if columns[best] < 0.35:
        return 0.0, agent.yaw
    right, _, ahead = rays(agent)
    weights = shown * (abs(np.arange(len(columns)) - best) <= 2)
    bearing = np.degrees(np.arctan2((right * weights).sum(), (ahead * weights).sum()))
    return float(columns[best]), agent.yaw + float(bearing)
