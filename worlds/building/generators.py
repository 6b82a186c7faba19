"""Random blueprints, as grids in which 0 is air and 1 to `materials` are kinds of block."""

import numpy as np

from agentd.worlds.building.kernels.rules import Grid

_DEEPEST_SPLIT = 5
_SMALLEST_SPLIT = 5


def floor_plan(
    random: np.random.Generator, size: tuple[int, int, int], layers: int, materials: int = 1
) -> Grid:
    """Collabuilder's house: a slab, outer walls one cell from the sides, and inner walls at random."""
    grid = np.zeros(size, np.uint16)
    house = grid[1:-1, :layers, 1:-1]
    house[:] = random.integers(materials) + 1
    house[1:-1, 1:, 1:-1] = 0
    house[:, 0] = random.integers(materials) + 1
    _split(random, house[:, 1:], materials, depth=0)
    return grid


def _split(random: np.random.Generator, region: Grid, materials: int, depth: int) -> None:
    axes = [axis for axis in (0, 2) if region.shape[axis] >= _SMALLEST_SPLIT]
    choice = random.integers(len(axes) + 1)
    if depth > _DEEPEST_SPLIT or choice == len(axes):
        return
    region = region.swapaxes(0, axes[choice])
    wall = random.integers(2, len(region) - 2)
    region[wall, :, 1:-1] = random.integers(materials) + 1
    _split(random, region[: wall + 1], materials, depth + 1)
    _split(random, region[wall:], materials, depth + 1)


def scattered(
    random: np.random.Generator, size: tuple[int, int, int], blocks: int, materials: int = 1
) -> Grid:
    """Single blocks on the ground, at least one cell from the sides."""
    grid = np.zeros(size, np.uint16)
    ground = grid[1:-1, 0, 1:-1]
    ground.flat[random.choice(ground.size, blocks, replace=False)] = (
        random.integers(materials, size=blocks) + 1
    )
    return grid
