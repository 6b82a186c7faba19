"""Fills the grid with rock, soil and water, then adds ore veins and caves."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from agentd.base.jit import kernel
from agentd.worlds.sim.blocks import AIR, BEDROCK, DIRT, GRASS, ID, LAVA, SAND, SANDSTONE, STONE, WATER
from agentd.worlds.sim.grid import COLUMNS, HEIGHT, SEA_LEVEL, Grid, column
from agentd.worlds.sim.land import Area, Land

CHUNKS = COLUMNS // 256
LAVA_LEVEL = 10
CAVES = 170

# The vein's size, the tries per 16 x 16 chunk, and the height that they stay under.
VEINS = {
    "dirt": (33, 9, 128),
    "granite": (33, 10, 80),
    "diorite": (33, 10, 80),
    "andesite": (33, 10, 80),
    "coal_ore": (17, 20, 128),
    "iron_ore": (9, 20, 64),
    "gold_ore": (9, 2, 32),
    "diamond_ore": (8, 1, 16),
}

Numbers = NDArray[np.int64]


def lay_ground(grid: Grid, land: Land, random: np.random.Generator) -> None:
    sandy = (land.area == Area.DESERT) | (land.height <= SEA_LEVEL)
    soil_from = land.height - land.soil
    _fill(grid, land.height.astype(np.uint8), soil_from.astype(np.uint8), sandy)
    grid[:5][random.integers(0, 5, (5, COLUMNS), np.uint8) >= np.arange(5, dtype=np.uint8)[:, None]] = BEDROCK
    for name, (size, tries, ceiling) in VEINS.items():
        cells, starts = _vein_shapes(size)
        veins = random.integers(0, (ceiling, COLUMNS, len(starts) - 1), (tries * CHUNKS, 3))
        _stamp(grid, ID[name], veins[np.argsort(veins[:, 0], kind="stable")], cells, starts)


def carve_caves(grid: Grid, land: Land, random: np.random.Generator) -> None:
    starts = random.uniform((0, 8, 0, 0, 1.3, 40), (256, 70, 256, math.tau, 2.7, 110), (CAVES, 6))
    _carve(grid, land.height, starts, random.normal(size=(CAVES, 110, 2)))


@kernel
def _fill(
    grid: Grid, height: NDArray[np.uint8], soil_from: NDArray[np.uint8], sandy: NDArray[np.bool_]
) -> None:
    for y in range(HEIGHT):
        layer = grid[y]
        above = WATER if y < SEA_LEVEL else AIR
        for c in range(COLUMNS):
            top, soil, sand = height[c], soil_from[c], sandy[c]
            rock = SANDSTONE if sand & (y + 2 >= soil) else STONE
            earth = SAND if sand else (GRASS if y + 1 == top else DIRT)
            layer[c] = above if y >= top else (earth if y >= soil else rock)


@cache
def _vein_shapes(size: int) -> tuple[Numbers, Numbers]:
    """A stock of veins, each a string of overlapping balls: all their cells, and where each one starts."""
    random = np.random.default_rng(size)
    reach = size // 8 + 2
    cells = np.indices((2 * reach,) * 3).reshape(3, -1).T - reach
    along = np.arange(size) / size
    shapes = []
    for _ in range(24):
        angle = random.uniform(0, math.pi)
        half = np.array([math.sin(angle) * size / 8, 0, math.cos(angle) * size / 8])
        first, last = (end + np.array([0, random.integers(-1, 2), 0]) for end in (half, -half))
        centres = first + (last - first) * along[:, None]
        radii = ((np.sin(math.pi * along) + 1) * random.random(size) * size / 16 + 1) / 2
        apart = ((cells + 0.5) ** 2).sum(1)[:, None] - 2 * (cells + 0.5) @ centres.T + (centres**2).sum(1)
        shapes.append(cells[(apart < radii**2).any(1)])
    return np.concatenate(shapes), np.cumsum([0, *map(len, shapes)])


@kernel
def _stamp(grid: Grid, ore: int, veins: Numbers, cells: Numbers, starts: Numbers) -> None:
    for vein in range(len(veins)):
        shape = veins[vein, 2]
        for i in range(starts[shape], starts[shape + 1]):
            y = veins[vein, 0] + cells[i, 1]
            c = column(cells[i, 0], veins[vein, 1] + cells[i, 2])
            if 0 <= y < HEIGHT and grid[y, c] == STONE:
                grid[y, c] = ore


@kernel
def _carve(grid: Grid, height: Numbers, starts: NDArray[np.float64], bends: NDArray[np.float64]) -> None:
    for cave in range(len(starts)):
        x, y, z, heading, girth, length = starts[cave]
        slope = turn = 0.0
        for step in range(0, int(length), 2):
            turn = 0.7 * turn + 0.2 * bends[cave, step, 0]
            slope = 0.8 * slope + 0.22 * bends[cave, step, 1]
            heading += turn
            x += 2 * math.cos(heading) * math.cos(slope)
            z += 2 * math.sin(heading) * math.cos(slope)
            y += 2 * math.sin(slope)
            _hollow(grid, height, x, y, z, 1.4 + (girth - 1) * math.sin(math.pi * step / length))


@kernel
def _hollow(grid: Grid, height: Numbers, x: float, y: float, z: float, radius: float) -> None:
    for cx in range(math.floor(x - radius), math.ceil(x + radius)):
        for cz in range(math.floor(z - radius), math.ceil(z + radius)):
            left = radius**2 - (cx + 0.5 - x) ** 2 - (cz + 0.5 - z) ** 2
            if left <= 0:
                continue
            c = column(cx, cz)
            # Water does not flow here, so caves keep clear of lakes and their shores.
            ceiling = height[c] - 5 if height[c] <= SEA_LEVEL + 1 else HEIGHT
            half = math.sqrt(left)
            for cy in range(max(5, round(y - 0.7 * half)), min(ceiling, round(y + half))):
                grid[cy, c] = LAVA if cy <= LAVA_LEVEL else AIR
