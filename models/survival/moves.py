"""The moves that the world model predicts and the chop planner chooses among."""

from typing import NamedTuple


class Move(NamedTuple):
    """Turns the camera on its first tick, and holds its keys for `ticks`."""

    name: str
    pitch: float = 0
    yaw: float = 0
    keys: tuple[str, ...] = ()
    ticks: int = 1


STRIDE = 7
STRIKE = 0
"""Attack is held until the block gives way, however long that takes."""

MOVES = (
    Move("strike", keys=("attack",)),
    *(Move(f"walk {yaw:+}", 0, yaw, ("forward",), STRIDE) for yaw in (0, -12, 12, -30, 30)),
    *(Move(f"hop {yaw:+}", 0, yaw, ("forward", "jump"), STRIDE) for yaw in (0, -20, 20)),
    *(Move(f"turn {yaw:+}", 0, yaw) for yaw in (-7, 7, -18, 18, -45, 45)),
    *(Move(f"tilt {pitch:+}", pitch, 0) for pitch in (-12, 12, -35, 35)),
)
