"""The shape of the world: 256 x 256 columns that join up at the edges, so that no walk meets a wall."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from agentd.base.jit import inline
from agentd.worlds.sim.blocks import AIR, BEDROCK

SIDE = 256
COLUMNS = SIDE * SIDE
HEIGHT = 128
SEA_LEVEL = 63

Grid: TypeAlias = NDArray[np.uint8]
"""Block numbers, indexed [y, column]."""
Bytes: TypeAlias = NDArray[np.uint8]
Cell: TypeAlias = tuple[int, int, int]


@inline
def column(x: int, z: int) -> int:
    # Rows run into each other like a screw thread, so a step sideways is one addition everywhere.
    return (x * SIDE + z) & (COLUMNS - 1)


@inline
def block_at(grid: Grid, x: int, y: int, z: int) -> int:
    if y < 0:
        return BEDROCK
    if y >= HEIGHT:
        return AIR
    return int(grid[y, column(x, z)])
