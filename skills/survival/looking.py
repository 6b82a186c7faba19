"""Looking: the shared percept, turning the head, and the conditions on the view."""

import math
from collections.abc import Callable
from contextlib import closing
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from agentd.models.survival.model import SurvivalModel
from agentd.models.survival.percept import Percept
from agentd.models.survival.readouts import MAP_SIZE
from agentd.skills.agent import Agent
from agentd.skills.registry import Names, Steps, condition, skill
from agentd.worlds.building.claims import build_at_risk
from agentd.worlds.protocol import Action

F = TypeVar("F", bound=Callable[..., Steps])

MODELS = ("survival",)
MOVING = ("pov", "camera", "forward", "back", "left", "right", "jump", "sprint", "attack")
view_condition = condition(needs=("pov",), models=MODELS)

STALE_AFTER = 8
"""Conditions make do with a percept this many ticks old, so that they cost almost nothing."""
TRUNK_NEAR = 9.0
"""In moves: from here on, chopping takes over from searching."""
_HARMFUL = frozenset({"attack", "place"})
_PIXEL = math.tan(math.radians(65)) * 2 / MAP_SIZE
_OFFSETS = (np.arange(MAP_SIZE) - (MAP_SIZE - 1) / 2) * _PIXEL


def survival_skill(needs: Names = MOVING) -> Callable[[F], F]:
    """Register a skill that plays by eye. It neither strikes nor places where that could harm a build."""

    def register(function: F) -> F:
        @wraps(function)
        def careful(agent: Agent, *arguments: Any, **named: Any) -> Steps:
            with closing(function(agent, *arguments, **named)) as steps:
                for action in steps:
                    is_harmful = "claims" in agent.obs and not _HARMFUL.isdisjoint(action)
                    if is_harmful and build_at_risk(agent.obs, striking=True):
                        action = {key: value for key, value in action.items() if key not in _HARMFUL}
                    yield action

        skill(needs=needs, models=MODELS)(careful)
        return function

    return register


class _Eyes:
    def __init__(self, _: Agent) -> None:
        self.tick = -STALE_AFTER - 1
        self.seen: tuple[Any, bytes] = (None, b"")
        self.percept: Percept


def model_of(agent: Agent) -> SurvivalModel:
    model: SurvivalModel = agent.model("survival")
    return model


def see(agent: Agent, *, max_age: int = 0) -> Percept:
    """The current frame's percept. No frame is encoded twice."""
    eyes = agent.memory(_Eyes)
    if agent.tick - eyes.tick > max_age:
        seen = model_of(agent), agent.frame.tobytes()
        if seen != eyes.seen:
            eyes.percept = seen[0].perceive(agent.frame)
        eyes.tick, eyes.seen = agent.tick, seen
    return eyes.percept


def wrapped(degrees: Any) -> Any:
    return (degrees + 180) % 360 - 180


def facing(agent: Agent, yaw: float | None = None, pitch: float | None = None) -> Action:
    """The action that turns the head to these angles."""
    turn = 0.0 if yaw is None else float(wrapped(yaw - agent.yaw))
    if agent.pitch is None:
        return {"camera": [180.0, turn]}  # Pitch stops at 90, which makes it known again.
    return {"camera": [0.0 if pitch is None else float(pitch - agent.pitch), turn]}


def rays(agent: Agent) -> tuple[Any, Any, Any]:
    """For each pixel of the maps: how far right, up and ahead its ray goes for each block of depth."""
    pitch = math.radians(agent.pitch or 0)
    down = _OFFSETS[:, None]
    up, ahead = -math.sin(pitch) - down * math.cos(pitch), math.cos(pitch) - down * math.sin(pitch)
    right, up, ahead = np.broadcast_arrays(_OFFSETS, up, ahead)
    return right, up, ahead


def change(before: Any, after: Any) -> float:
    """The share of pixels that differ. Cracks, clouds and ripples change a few, and moving changes many."""
    return int(np.count_nonzero(np.abs(before[..., 1].astype(np.int16) - after[..., 1]) > 1)) / int(
        before[..., 1].size
    )


@view_condition
def sees_trunk(agent: Agent) -> bool:
    """A trunk is in view, and near enough for `chop`."""
    return see(agent, max_age=STALE_AFTER).moves_to_log < TRUNK_NEAR


@view_condition
def aimed(agent: Agent) -> bool:
    """The crosshair is on a log."""
    return see(agent).aimed


@view_condition
def water_ahead(agent: Agent) -> bool:
    """Open water lies within a few blocks ahead."""
    return see(agent, max_age=STALE_AFTER).water_ahead


@view_condition
def in_water(agent: Agent) -> bool:
    """The agent is swimming."""
    return see(agent, max_age=STALE_AFTER).flags["swimming"] > 0.85


@view_condition
def underground(agent: Agent) -> bool:
    """There is earth or rock overhead."""
    return see(agent, max_age=STALE_AFTER).flags["underground"] > 0.5
