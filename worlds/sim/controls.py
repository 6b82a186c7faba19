"""Checks an action, and turns it into what the game runs on."""

from typing import Any, TypeAlias

import numpy as np

from agentd.base.errors import suggest
from agentd.worlds.protocol import Action, WorldError
from agentd.worlds.sim.body import KEY_BITS
from agentd.worlds.survival import COMMANDS

Controls: TypeAlias = tuple[int, float, float, dict[str, str]]
"""The bits of the held keys, the changes of pitch and yaw, and the commands in the game's order."""

# As in MineRL, a command is a name or its place in the alphabet.
CHOICES = {verb: tuple(sorted(("none", *items))) for verb, items in COMMANDS.items()}
_NAMES: dict[str, dict[Any, str]] = {
    verb: {key: name for index, name in enumerate(names) for key in (index, name)}
    for verb, names in CHOICES.items()
}
_BITS = {key: {0: 0, 1: bit} for key, bit in KEY_BITS.items()}


def read_controls(action: Action) -> Controls:
    keys, commands = 0, {}
    try:
        for key, bits in _BITS.items():
            keys |= bits[action.get(key, 0)]
    except (KeyError, TypeError):
        raise WorldError("bad_request", f"'{key}' must be 0 or 1, not {action[key]!r:.40}") from None
    try:
        for verb, names in _NAMES.items():
            if (item := names[action.get(verb, "none")]) != "none":
                commands[verb] = item
    except (KeyError, TypeError):
        given = f"{action[verb]!s:.40}"
        raise WorldError("unsupported", f"cannot {verb} '{given}'; {suggest(given, CHOICES[verb])}") from None
    if "build" in action:
        raise WorldError("unsupported", "a survival task has no 'build' action")
    return keys, *_camera(action.get("camera", (0, 0))), commands


def _camera(value: Any) -> tuple[float, float]:
    try:
        pitch, yaw = value.tolist() if isinstance(value, np.ndarray) else value
        if -180 <= pitch <= 180 and -180 <= yaw <= 180:
            return float(pitch), float(yaw)
    except (TypeError, ValueError):
        pass
    raise WorldError(
        "bad_request", f"'camera' must be [pitch, yaw], each from -180 to 180, not {value!r:.40}"
    )
