"""Labelled frames, the ring from which batches of them are drawn, and the jitter that they then get."""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from agentd.base.jit import fast_kernel
from agentd.models.survival.names import MAP_SIZE, MAPS, MOVES, SCENE_SIZE
from agentd.worlds.sim.grid import Bytes
from agentd.worlds.sim.rays import Floats
from agentd.worlds.survival import FRAME_SIZE

NO_MOVE = -1
ROW = FRAME_SIZE * 3
VALUES = FRAME_SIZE * ROW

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


class Jitter:
    """Makes simulated frames as untidy as recorded ones: brightness, colour, blur, noise and few colours."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        grain = random.normal(size=(4 * VALUES // 3, 1)) + 0.7 * random.normal(size=(4 * VALUES // 3, 3))
        self._noise = grain.astype(f32).ravel()

    def __call__(self, frames: Bytes) -> None:
        """Change a batch in place. A quarter of it stays as it is."""
        random, n = self._random, len(frames)
        settings = np.column_stack(
            [
                np.exp(random.normal(-0.05, 0.13, (n, 1)) + random.normal(0, 0.03, (n, 3))),
                random.normal(0, 0.2, n),
                random.uniform(-0.08, 0.25, n).clip(0),
                random.uniform(-1, 5, n).clip(0),
                random.choice([1, 1, 4, 7, 10], n),
                random.integers(0, VALUES, n) * 3,
            ]
        )
        chosen = np.flatnonzero(random.random(n) > 0.25)
        _jitter(frames.reshape(n, VALUES), chosen, settings.astype(f32), self._noise)


@fast_kernel
def _jitter(frames: Bytes, chosen: NDArray[np.int64], settings: Floats, noise: Floats) -> None:
    padded, gains = np.empty(VALUES + 2 * ROW, f32), np.empty(VALUES, f32)
    above, middle, below = padded, padded[ROW:], padded[2 * ROW :]
    left, right = padded[ROW - 3 :], padded[ROW + 3 :]
    for number in chosen:
        frame = frames[number]
        red, green, blue, bend, blur, grain, step, start = settings[number]
        speckle = noise[int(start) :]
        for i in range(0, VALUES, 3):
            gains[i], gains[i + 1], gains[i + 2] = red, green, blue
        for i in range(VALUES):
            middle[i] = frame[i]
        for i in range(ROW):
            above[i], below[VALUES - ROW + i] = middle[i], middle[VALUES - ROW + i]
        for i in range(VALUES):
            around = above[i] + left[i] + right[i] + below[i]
            value = middle[i] + blur * (f32(0.7) * around - f32(2.8) * middle[i])
            value = (value + bend * value * (f32(1) - value * f32(1 / 255))) * gains[i] + grain * speckle[i]
            frame[i] = np.int32(min(f32(255), max(f32(0), np.rint(value / step) * step)))
