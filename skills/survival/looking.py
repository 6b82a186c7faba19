"""Looking: the shared percept, turning the head, and the conditions on the view."""

import math
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from agentd.models.survival.model import Percept, SurvivalModel
from agentd.models.survival.names import MAP_SIZE
from agentd.skills.agent import Agent
from agentd.skills.registry import Failed, condition
from agentd.skills.survival.views import frame_of, half_side
from agentd.worlds.protocol import Action, Capabilities

MODELS = ("survival",)
LOOKING = ("pov", "camera")
WALKING = (*LOOKING, "forward", "jump")
MOVING = (*WALKING, "back", "left", "right", "attack")
"""`sprint` and `sneak` are a mere help, which skills do without in a world that lacks them."""
view_condition = condition(needs=("pov",), models=MODELS)

STALE_AFTER = 8
"""Conditions make do with a percept this many ticks old, so that they cost almost nothing."""
TRUNK_NEAR = 9.0
"""In moves: from here on, chopping takes over from searching."""
SURELY_SWIMMING, MAYBE_SWIMMING = 0.85, 0.2


class _LastLook:
    def __init__(self, _: Agent) -> None:
        self.tick = -STALE_AFTER - 1
        self.seen: tuple[Any, bytes] = (None, b"")
        self.percept: Percept


def model_of(agent: Agent) -> SurvivalModel:
    model: SurvivalModel = agent.model("survival")
    return model


def require_trained(name: str, trained_with: Collection[str]) -> None:
    if name not in trained_with:
        raise Failed(f"the survival model in use was not trained with {name}")


def missing_keys(world: Capabilities, keys: Iterable[str]) -> list[str]:
    return sorted(set(keys).difference(world.observations, world.actions))


def see(agent: Agent, *, max_age: int = 0) -> Percept:
    """The current frame's percept. No frame is encoded twice."""
    last = agent.memory(_LastLook)
    if agent.tick - last.tick > max_age:
        seen = model_of(agent), agent.frame.tobytes()
        if seen != last.seen:
            last.percept = seen[0].perceive(frame_of(agent))
        last.tick, last.seen = agent.tick, seen
    return last.percept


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
    offsets = (np.arange(MAP_SIZE) - (MAP_SIZE - 1) / 2) * (half_side(agent) * 2 / MAP_SIZE)
    down = offsets[:, None]
    up, ahead = -math.sin(pitch) - down * math.cos(pitch), math.cos(pitch) - down * math.sin(pitch)
    right, up, ahead = np.broadcast_arrays(offsets, up, ahead)
    return right, up, ahead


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
    return see(agent, max_age=STALE_AFTER).flags["swimming"] > SURELY_SWIMMING


@view_condition
def underground(agent: Agent) -> bool:
    """There is earth or rock overhead."""
    return see(agent, max_age=STALE_AFTER).flags["underground"] > 0.5
