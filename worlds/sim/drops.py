"""Items that lie in the world until the player comes near."""

import math
from collections.abc import Callable
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from agentd.base.jit import inline, kernel
from agentd.worlds.sim.blocks import SOLID
from agentd.worlds.sim.body import HALF_WIDTH, TALL, Bodies
from agentd.worlds.sim.grid import Cell, Grid, block_at

HALF_SIZE = 0.125
PICKUP_DELAY, LIFETIME = 10, 6000
PICKUP_SIDEWAYS, PICKUP_VERTICAL = 1.0, 0.5
X, Y, Z, VX, VY, VZ, AGE, BLOCK, TOUCHED = range(9)

Rows = NDArray[np.float64]


class Drops:
    def __init__(self) -> None:
        self.rows: Rows = np.empty((0, 9))
        self.items: list[str] = []

    def add(self, item: str, block: int, cell: Cell, random: np.random.Generator) -> None:
        position = np.add(cell, random.uniform(0.25, 0.75, 3))
        vx, vz = random.uniform(-0.1, 0.1, 2)
        self.rows = np.vstack([self.rows, [*position, vx, 0.2, vz, 0, block, 0]])
        self.items.append(item)

    def tick(self, bodies: Bodies, grid: Grid, pick_up: Callable[[str], bool]) -> None:
        """Let the items fall, and offer those within reach to `pick_up`."""
        if self.items and _fall(self.rows, bodies, grid):
            stays = [
                row[AGE] < LIFETIME and not (row[TOUCHED] and pick_up(item))
                for row, item in zip(self.rows, self.items, strict=True)
            ]
            self.rows = self.rows[stays]
            self.items = list(compress(self.items, stays))


@kernel
def _fall(rows: Rows, bodies: Bodies, grid: Grid) -> bool:
    """True if some item is within reach or too old."""
    body = bodies[0]
    notable = False
    for row in rows:
        row[AGE] += 1
        row[VY] = max(-0.9, row[VY] - 0.04)
        grip = 0.98
        if _solid(grid, row[X], row[Y], row[Z]):
            row[Y], row[VY] = math.floor(row[Y]) + 1, 0.0
        elif _solid(grid, row[X], row[Y] + row[VY] + 2 * HALF_SIZE * (row[VY] > 0), row[Z]):
            if row[VY] < 0:
                row[Y], grip = math.floor(row[Y]), 0.588
            row[VY] = 0.0
        row[Y] += row[VY]
        if not _solid(grid, row[X] + row[VX] + math.copysign(HALF_SIZE, row[VX]), row[Y], row[Z]):
            row[X] += row[VX]
        if not _solid(grid, row[X], row[Y], row[Z] + row[VZ] + math.copysign(HALF_SIZE, row[VZ])):
            row[Z] += row[VZ]
        row[VX], row[VY], row[VZ] = row[VX] * grip, row[VY] * 0.98, row[VZ] * grip

        beside = max(abs(row[X] - body.x), abs(row[Z] - body.z)) < HALF_WIDTH + PICKUP_SIDEWAYS + HALF_SIZE
        level = -PICKUP_VERTICAL - 2 * HALF_SIZE < row[Y] - body.y < TALL + PICKUP_VERTICAL
        row[TOUCHED] = beside and level and row[AGE] > PICKUP_DELAY
        notable |= row[TOUCHED] > 0 or row[AGE] >= LIFETIME
    return notable


@inline
def _solid(grid: Grid, x: float, y: float, z: float) -> bool:
    return bool(SOLID[block_at(grid, math.floor(x), math.floor(y), math.floor(z))])
