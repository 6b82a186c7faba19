"""Lets skills count on their turns in a world whose frames are late, or whose camera is off or loses turns.

Each turn is looked for in the frames that follow. Until they prove a fault, no action is changed.
"""

import cmath
import math
from collections import deque
from contextlib import closing
from statistics import median_low, quantiles

import numpy as np

from agentd.skills.agent import Agent
from agentd.skills.registry import Steps
from agentd.skills.survival.views import Change, Turn, frame_of, grid_angle, half_side
from agentd.worlds.protocol import Action

WALKING_KEYS = ("forward", "back", "left", "right")
SMALLEST_TURN, LARGEST_TURN = 3.0, 90.0
"""A smaller one hardly shows. A larger one leaves too little of the view to match."""
# How much better a turn must explain the frames than no turn: anywhere, when it is due, and on trust.
CLEARLY, LIKELY, POSSIBLY = 1.6, 1.0, 0.5
LONGEST_LAG, LAGS_KEPT = 20, 5
PROVING_LOSSES = 2
"""Until so many turns have failed to show within the longest lag, each one gets that long."""
MOST_LOSSES = 5
"""A turn that has been lost this often counts as made: it is the frames that mislead."""
# The gain is measured on turns that are large, made at rest, clear of the stops of the pitch, and fit well.
MEASURED_TURN, REST_TICKS, PITCH_STOP, GAIN_FIT = 15.0, 6, 80.0, 2.0
FEWEST_GAINS, MOST_GAINS, GAIN_TOLERANCE = 5, 24, 0.025
TRUSTING_MARGIN = 1.08
"""In a landscape of level bands, a wrong gain often fits a little better than the true one."""
GRID_CERTAINTY, GRID_MEMORY = 0.18, 0.6
GRID_TOLERANCE, TRUSTING_TOLERANCE = 2.5, 6.0
"""In degrees. One view can be off by a few, so a yaw that has never been found wrong gets more room."""


class Head:
    """Keeps `agent.yaw` and `agent.pitch` true to what the frames show."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._gain: float = agent.notes.get("camera_gain", 1.0)
        """The degrees that the world turns for each one asked."""
        self._lag = self._longest_lag = self._losses = 0
        self.has_seen_grid = False
        self._lags: deque[int] = deque(maxlen=LAGS_KEPT)
        self._gains: list[float] = []
        self._awaited: Turn | None = None
        self._sent_at = self._walked_at = -REST_TICKS
        self._best_evidence, self._was_lost = 0.0, False
        self._is_blind = False
        """No frame has ever shown a turn, so they are taken on trust."""
        self._pitch, self._frame = agent.pitch, np.array(agent.obs.get("pov"))
        self._grid, self._tolerance = 0j, TRUSTING_TOLERANCE
        agent.follow(self._follow)

    @property
    def drifts(self) -> bool:
        """Whether the sum of the turns may stray from where the agent faces."""
        return bool(self._losses) or self._gain != 1

    @property
    def _loses_turns(self) -> bool:
        return self._losses >= PROVING_LOSSES

    def steady(self, steps: Steps) -> Steps:
        """The same steps, in which a turn on the spot has been made, and shows, before they go on."""
        with closing(steps):
            yield from self._settle({})
            for action in steps:
                if not any(action.get("camera", ())) or self._agent.pitch is None:
                    yield action
                elif _walks(action):
                    yield from self._settle({})
                    yield action | {"camera": self._scaled(*action["camera"])}
                else:
                    yield from self._turn(action)

    def find_grid(self) -> bool:
        """For a view straight down, along an axis. True if the yaw was off, and has been put right."""
        agent = self._agent
        seen = grid_angle(frame_of(agent)) * cmath.exp(-4j * math.radians(agent.yaw))
        self._grid = GRID_MEMORY * self._grid + seen
        off = math.degrees(cmath.phase(self._grid)) / 4
        self.has_seen_grid |= (is_certain := abs(self._grid) > GRID_CERTAINTY)
        if not is_certain or abs(off) <= (GRID_TOLERANCE if self.drifts else self._tolerance):
            return False
        agent.explain(off_grid=round(off, 1))
        agent.yaw, self._grid, self._tolerance = agent.yaw + off, 0j, GRID_TOLERANCE
        return True

    def _turn(self, action: Action) -> Steps:
        keys = {key: value for key, value in action.items() if key in ("jump", "sneak")}
        yield from self._settle(keys)
        pitch, yaw = action["camera"]
        is_checked = self._loses_turns and not self._is_blind
        parts = math.ceil(max(abs(pitch), abs(yaw)) / LARGEST_TURN) if is_checked else 1
        for _ in range(parts):
            for _ in range(MOST_LOSSES):
                yield action | {"camera": self._scaled(pitch / parts, yaw / parts)}
                yield from self._settle(keys)
                if not self._was_lost:
                    break
            else:
                self._agent.turn(pitch / parts, yaw / parts)
                self._pitch = self._agent.pitch
                self._is_blind = not self._lags

    def _settle(self, keys: Action) -> Steps:
        while self._awaited:
            yield keys

    def _scaled(self, pitch: float, yaw: float) -> list[float]:
        if self._gain == 1:
            return [pitch, yaw]
        return [min(180.0, max(-180.0, angle / self._gain)) for angle in (pitch, yaw)]

    def _follow(self) -> None:
        agent, action = self._agent, self._agent.last_action
        if _walks(action):
            self._walked_at = agent.tick
        if any(action.get("camera", ())):
            self._note_turn(action)
        if "pov" not in agent.obs:  # An episode's last observation may lack it.
            self._awaited = None
            return
        if self._awaited:
            self._look_for(self._awaited)
        self._pitch, self._frame = agent.pitch, agent.frame.copy()

    def _note_turn(self, action: Action) -> None:
        agent, (pitch, yaw), before = self._agent, action["camera"], self._pitch
        self._awaited, self._sent_at, self._best_evidence, self._was_lost = None, agent.tick, 0.0, False
        agent.yaw += (self._gain - 1) * yaw
        if before is None:
            return
        agent.pitch = min(90.0, max(-90.0, before + self._gain * pitch))
        turn = Turn(before, agent.pitch - before, self._gain * yaw)
        if turn.size >= SMALLEST_TURN and not self._is_blind and (self._loses_turns or not _walks(action)):
            self._awaited = turn

    def _look_for(self, turn: Turn) -> None:
        agent, age = self._agent, self._agent.tick - self._sent_at
        change = Change(frame_of(agent, self._frame), frame_of(agent), half_side(agent))
        evidence, is_at_rest = change.shows(turn), self._sent_at - self._walked_at >= REST_TICKS
        # While the agent moves, or if the views hardly overlap, any change can pass for the turn.
        is_telling = is_at_rest and turn.size <= LARGEST_TURN + MEASURED_TURN
        is_clear = evidence > CLEARLY and (is_telling or age >= self._lag)
        enough = LIKELY if self._loses_turns and not is_at_rest else POSSIBLY
        self._best_evidence = max(self._best_evidence, evidence)
        patience = self._longest_lag + 1 if self._loses_turns and self._lags else LONGEST_LAG
        if is_clear and (is_telling or age > self._lag or not self._lags):
            self._lags.append(age)
            self._lag, self._longest_lag = median_low(self._lags), max(self._longest_lag, age * is_telling)
        if is_clear or (age >= self._lag and self._best_evidence > enough):
            self._awaited = None
            if is_telling:
                self._measure_gain(turn, change)
        elif age >= max(patience, self._lag):
            agent.explain(lost_turn=[round(turn.pitch, 1), round(turn.yaw, 1)])
            self._awaited, self._was_lost, self._losses = None, True, self._losses + 1
            agent.yaw, agent.pitch = agent.yaw - turn.yaw, turn.from_pitch

    def _measure_gain(self, turn: Turn, change: Change) -> None:
        agent, gains, pitches = self._agent, self._gains, (turn.from_pitch, turn.from_pitch + turn.pitch)
        is_known = len(gains) >= (FEWEST_GAINS if all(map(_is_one, gains)) else MOST_GAINS)
        if is_known or turn.size < MEASURED_TURN or (turn.pitch and max(map(abs, pitches)) > PITCH_STOP):
            return
        multiple, fit = change.gain(turn, TRUSTING_MARGIN if self._gain == 1 else 1)
        if fit > GAIN_FIT:
            gains.append(multiple * self._gain)
        if len(gains) < FEWEST_GAINS:
            return
        low, middle, high = quantiles(gains)
        gain = 1.0 if _is_one(low) or _is_one(high) or low < 1 < high else round(middle, 3)
        if gain != self._gain:
            if agent.pitch and abs(agent.pitch) < PITCH_STOP:
                agent.pitch *= gain / self._gain  # It was summed up by the old one.
            self._gain = agent.notes["camera_gain"] = gain
            agent.explain(camera_gain=gain)


def _is_one(gain: float) -> bool:
    return abs(gain - 1) <= GAIN_TOLERANCE


def _walks(action: Action) -> bool:
    return any(map(action.get, WALKING_KEYS))
