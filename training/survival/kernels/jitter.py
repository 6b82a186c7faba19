"""Makes simulated frames as untidy as recorded ones: brightness, colour, blur, noise and few colours."""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from agentd.base.jit import fast_kernel
from agentd.worlds.sim.rays import Floats
from agentd.worlds.sim.shading import Bytes
from agentd.worlds.survival import FRAME_SIZE

ROW = FRAME_SIZE * 3
VALUES = FRAME_SIZE * ROW


class Jitter:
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
    above, left, middle, right, below = (
        padded,
        padded[ROW - 3 :],
        padded[ROW:],
        padded[ROW + 3 :],
        padded[2 * ROW :],
    )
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
