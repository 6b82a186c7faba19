"""Labelled frames, kept in a ring from which batches are drawn."""

import numpy as np
from numpy.typing import NDArray

from agentd.models.survival.moves import MOVES
from agentd.models.survival.network import MAPS
from agentd.models.survival.readouts import MAP_SIZE, SCENE_SIZE
from agentd.worlds.survival import FRAME_SIZE

NO_MOVE = -1

EXAMPLE = np.dtype(
    [
        ("frame", "u1", (FRAME_SIZE, FRAME_SIZE, 3)),
        ("maps", "u1", (MAP_SIZE, MAP_SIZE, MAPS)),
        ("scene", "f4", SCENE_SIZE),
        ("level", "f4"),  # 1 if the view is level enough to judge the ground ahead.
        ("to_log", "f4"),  # Moves until the next log.
        ("after", "f4", len(MOVES)),  # The same, after each move.
        ("move", "i8"),  # The move that led to the next example.
    ],
    align=True,
)


class Examples:
    def __init__(self, capacity: int, random: np.random.Generator) -> None:
        self.rows = np.zeros(capacity, EXAMPLE)
        self.added = 0
        self._moves = np.full(capacity, NO_MOVE)
        self._random = random

    def add(self, led_by: int = NO_MOVE) -> np.void:
        """The next row, to fill in. `led_by` is the move that leads to it from the row before."""
        index = self.added % len(self.rows)
        self._moves[index - 1], self._moves[index] = led_by, NO_MOVE
        self.added += 1
        row: np.void = self.rows[index]
        return row

    @property
    def has_pairs(self) -> bool:
        return bool((self._moves != NO_MOVE).any())

    def singles(self, count: int) -> NDArray[np.void]:
        return self.rows[self._random.integers(0, min(self.added, len(self.rows)), count)]

    def pairs(self, count: int) -> NDArray[np.void]:
        """`count` examples, and then the ones that follow them."""
        firsts = self._random.choice(np.flatnonzero(self._moves != NO_MOVE), count)
        rows: NDArray[np.void] = self.rows[np.concatenate([firsts, (firsts + 1) % len(self.rows)])]
        rows["move"][:count] = self._moves[firsts]
        return rows
