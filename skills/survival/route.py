"""Where the agent is heading, and how it steers there by eye."""

import cmath
import math
from collections import deque
from typing import Any

import numpy as np

from agentd.models.survival.names import BEARINGS
from agentd.skills.agent import Agent
from agentd.skills.registry import Attempt, Steps
from agentd.skills.survival.digging import hold, look
from agentd.skills.survival.looking import MAYBE_SWIMMING, facing, see, wrapped
from agentd.skills.survival.views import changed_share, frame_of

TRAVEL_PITCH = 8.0
STRIDE_TICKS = 4
FACE_AGAIN_YAW, FACE_AGAIN_PITCH = 100, 25
"""The degrees by which the view may be off the heading and still show the way."""

# The cost of a bearing, beside 1 for each quarter turn away from the heading.
WALL_COST, CLIFF_COST, IMPASSABLE = 1.6, 1.8, 1.9
WATER_COST, WELCOME_WATER_COST = 2.2, 0.8
TURNING_COSTS = abs(np.array(BEARINGS)) / 500
ON_COURSE, HEADING_GIVES = 10, 0.1
"""Within so many degrees, the heading itself is walked. Beyond, it turns by this share of the detour."""
DRAWN_TICKS = 20

# Edges and steps. The thresholds are the perception head's chances.
CLIFF_NEAR, CLIFF_AHEAD, WARY_TICKS = 0.2, 0.45, 12
STEP_AHEAD, STEP_DOUBT = 0.6, 0.8
"""A wary agent jumps only at a step. With each stride that it walks, a fainter one will do."""
EDGE_RANGE, SAFE_RANGE = 2.1, 5.4
"""Looking straight down: an edge, and a fall of up to four blocks, which costs one point of health."""
STRIDES_TO_EDGE, LANDING_TICKS = 4, 7

# Dead ends. Each adds 1 to the frustration.
STUCK = 6.0
STILL, RECENT_VIEWS, MOST_STALLS = 0.08, 12, 2
"""A stall is a view in which less than this share of the pixels differs from a recent one."""
FIRST_DRIFT, DRIFT_RATE = 0.5, 0.04
FRUSTRATION_RATE, FRUSTRATION_PER_STRIDE = 0.4, 0.04
DEAD_END_TURN, TREE_TURN, SIDE_CHANGES = (60, 110), (40, 110), 0.1

# The ticks for which trees are ignored: for each setback of a kind, and at most.
IGNORE_PER_DEAD_END = 8
IGNORE_PER_FAILURE, IGNORE_AFTER_FAILURES = 4, 600
IGNORE_PER_START, IGNORE_AFTER_STARTS = 60, 300
_BEARINGS = np.array(BEARINGS)


class Route:
    """One for each episode, so that a preempted search goes on where it was heading."""

    def __init__(self, agent: Agent) -> None:
        self.heading = agent.yaw
        self.frustration = 0.0
        """Rises with each dead end, and fades while the agent gets somewhere."""
        self.surveyed_at = -math.inf
        self.ignore_trees_until = 0
        self._failures = self._fresh_starts = 0
        self._side = 1
        self._drift = complex(FIRST_DRIFT)
        """The running mean of the strides' directions. It is short when they cancel out."""
        self._wary_until = self._drawn_until = 0
        self._jumped = True
        self._walked = self._stalls = 0
        self._views: deque[Any] = deque(maxlen=RECENT_VIEWS)

    def lean_towards(self, agent: Agent, yaw: float, share: float) -> None:
        """Turn the heading towards something worth reaching."""
        self.heading += share * wrapped(yaw - self.heading)
        self._drawn_until = agent.tick + DRAWN_TICKS

    def found_wood(self, agent: Agent) -> None:
        self._failures, self.frustration, self.surveyed_at, self.heading = 0, 0.0, -math.inf, agent.yaw

    def give_up_on_tree(self, agent: Agent) -> None:
        """Come at it from elsewhere, and from further away each time."""
        self._failures += 1
        self.heading = agent.yaw
        if self._failures > 1:
            self.heading += self._side * agent.random.uniform(*TREE_TURN)
            self._ignore_trees(agent, min(IGNORE_AFTER_FAILURES, IGNORE_PER_FAILURE * self._failures**2))

    def start_afresh(self, agent: Agent) -> None:
        """Forget whatever drew the agent into a dead end."""
        self.heading = agent.yaw + agent.random.uniform(-180, 180)
        self.frustration, self._drift = STUCK / 3, FIRST_DRIFT * cmath.exp(1j * math.radians(self.heading))
        self._fresh_starts += 1
        self._ignore_trees(agent, min(IGNORE_AFTER_STARTS, IGNORE_PER_START * self._fresh_starts))

    def stride(self, agent: Agent, *, swimming: bool = False) -> Steps:
        """A few ticks towards the heading, around whatever is in the way."""
        afloat = {"jump": int(swimming)}
        off, tilt = wrapped(self.heading - agent.yaw), (agent.pitch or 0) - TRAVEL_PITCH
        if abs(off) > FACE_AGAIN_YAW or abs(tilt) > FACE_AGAIN_PITCH:
            yield facing(agent, self.heading, TRAVEL_PITCH) | afloat
        percept, off = see(agent), wrapped(self.heading - agent.yaw)
        hazards, wet = percept.hazards, swimming or percept.flags["swimming"] > MAYBE_SWIMMING
        danger = WALL_COST * hazards["wall"] + CLIFF_COST * hazards["cliff"]
        danger += self._water_cost(agent, wet) * hazards["water"]
        costs = danger + abs(_BEARINGS - off) / 90 + TURNING_COSTS
        best = int(costs.argmin())
        cost = round(float(costs[best]), 2)
        agent.explain(**percept.summary, heading=round(wrapped(self.heading)), cost=cost)
        frame = frame_of(agent)
        stalled = any(changed_share(view, frame) < STILL for view in self._views)
        self._views.append(frame)
        self._stalls += stalled
        if (stalled and (self._jumped or self._stalls > MOST_STALLS)) or costs[best] > IMPASSABLE:
            yield self._turn_away(agent) | afloat
            return

        bearing = off if abs(BEARINGS[best] - off) <= ON_COURSE else BEARINGS[best]
        yaw = agent.yaw + bearing
        # The heading gives way a little, so that the agent follows a shore or a cliff and does not pace it.
        self.heading += HEADING_GIVES * (bearing - off)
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
        at_step = float(hazards["step"][best]) > STEP_AHEAD * STEP_DOUBT**self._walked
        self._jumped = bold or wet or stalled or at_step
        self._walked = 0 if self._jumped else self._walked + 1
        sprints = bold and not wet and "sprint" in agent.world.actions
        keys = "forward" + " jump" * self._jumped + " sprint" * sprints
        yield dict.fromkeys(keys.split(), 1) | facing(agent, yaw, TRAVEL_PITCH)
        yield from hold(keys, STRIDE_TICKS - 1)

    def _water_cost(self, agent: Agent, wet: bool) -> float:
        """Swimming is slow. It is worth it towards trees, or when the land leads nowhere."""
        if agent.tick < self._drawn_until:
            return 0.0 if wet else WELCOME_WATER_COST
        return WELCOME_WATER_COST if wet or self.frustration > STUCK / 2 else WATER_COST

    def _note_progress(self, yaw: float, walled_in: float) -> None:
        """Walls all round, and strides that cancel out, add up to a dead end."""
        self._drift += DRIFT_RATE * (cmath.exp(1j * math.radians(yaw)) - self._drift)
        hemmed_in = FRUSTRATION_RATE * (walled_in - abs(self._drift))
        self.frustration = max(0.0, self.frustration + hemmed_in + FRUSTRATION_PER_STRIDE)

    def _ignore_trees(self, agent: Agent, ticks: int) -> None:
        self.ignore_trees_until = max(self.ignore_trees_until, agent.tick + ticks)

    def _turn_away(self, agent: Agent) -> dict[str, Any]:
        self.frustration += 1
        self._stalls = 0
        self._views.clear()
        if agent.random.random() < SIDE_CHANGES:
            self._side = -self._side
        self.heading = agent.yaw + self._side * agent.random.uniform(*DEAD_END_TURN)
        self._ignore_trees(agent, int(IGNORE_PER_DEAD_END * self.frustration))
        return facing(agent, self.heading, TRAVEL_PITCH)


def _climb_down(agent: Agent, yaw: float, *, dare: bool) -> Attempt:
    """Creep on for a block, looking down. At an edge, step off unless it is too far."""
    yield facing(agent, yaw, 90) | ({"sneak": 1} if "sneak" in agent.world.actions else {})
    for _ in range(STRIDES_TO_EDGE):
        yield from _creep(agent, STRIDE_TICKS)
        if see(agent).range > EDGE_RANGE:
            yield from _creep(agent, 2)
            if see(agent).range > SAFE_RANGE and not dare:
                return False
            yield from hold("forward", 2)
            yield from hold("", LANDING_TICKS)
            break
    yield from look(agent, pitch=TRAVEL_PITCH)
    return True


def _creep(agent: Agent, ticks: int) -> Steps:
    """Sneaking stops at any edge. Without it, a tap a stride shows the edge before the feet leave it."""
    if "sneak" in agent.world.actions:
        yield from hold("forward sneak", ticks)
    else:
        yield from hold("forward", taps := ticks // STRIDE_TICKS)
        yield from hold("", ticks - taps)
