"""Reads a player's tick-by-tick actions as the world model's moves."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from agentd.models.survival.moves import MOVES, STRIDE, STRIKE
from agentd.training.survival.examples import NO_MOVE
from agentd.worlds.protocol import Action

LEAST_TURN, WORST_FIT = 4.0, 25.0
"""In degrees."""


class Stretch(NamedTuple):
    start: int
    end: int
    move: int
    """`NO_MOVE` if none is like it."""


def stretches(actions: Sequence[Action], logs_gained: np.ndarray) -> Iterator[Stretch]:
    start = 0
    while start < len(actions):
        kind, end = _kind(actions[start]), start + 1
        turn = np.array(actions[start].get("camera", (0, 0)), float)
        while end < len(actions) and _kind(actions[end]) == kind:
            if kind == "attack":
                over = logs_gained[end - 1] > 0 and end - start > STRIDE
            else:
                over = end - start >= STRIDE or (kind == "still" and abs(turn).max() >= LEAST_TURN)
            if over:
                break
            turn += actions[end].get("camera", (0, 0))
            end += 1
        yield Stretch(
            start, end, _nearest_move(kind, turn, any(action.get("jump") for action in actions[start:end]))
        )
        start = end


def _kind(action: Action) -> str:
    return next((key for key in ("attack", "forward", "back", "left", "right") if action.get(key)), "still")


def _nearest_move(kind: str, turn: np.ndarray, jumped: bool) -> int:
    if kind == "attack":
        return STRIKE
    keys = {"forward": ("forward", "jump") if jumped else ("forward",), "still": ()}.get(kind)
    if keys is None or (kind == "still" and abs(turn).max() < LEAST_TURN):
        return NO_MOVE
    misfit, number = min(
        (float(np.hypot(*(turn - (move.pitch, move.yaw)))), number)
        for number, move in enumerate(MOVES)
        if move.keys == keys
    )
    return number if misfit <= WORST_FIT else NO_MOVE
