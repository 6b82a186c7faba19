"""Trees and tall grass."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agentd.base.jit import kernel
from agentd.worlds.sim.blocks import AIR, DIRT, FIRST_LEAVES, GRASS, ID, TALL_GRASS, WOODS
from agentd.worlds.sim.grid import COLUMNS, HEIGHT, Grid, column
from agentd.worlds.sim.land import Area, Land


class Growth(NamedTuple):
    trees_per_chunk: float
    woods: tuple[float, float, float, float]
    """The shares of oak, birch, spruce and dark oak."""
    tall_grass: float


GROWTH = {
    Area.PLAINS: Growth(0.05, (1, 0, 0, 0), 0.14),
    Area.DESERT: Growth(0, (1, 0, 0, 0), 0),
    Area.MOUNTAINS: Growth(0.2, (0.3, 0, 0.7, 0), 0.03),
    Area.FOREST: Growth(10, (0.8, 0.2, 0, 0), 0.04),
    Area.TAIGA: Growth(9, (0, 0, 1, 0), 0.04),
    Area.DARK_FOREST: Growth(11, (0.25, 0.08, 0, 0.67), 0.03),
}
SHAPES_PER_WOOD = 20

Numbers = NDArray[np.int64]


def plant(grid: Grid, land: Land, random: np.random.Generator) -> None:
    density, woods, tall_grass = (np.array(values) for values in zip(*map(GROWTH.get, Area), strict=True))
    sites = random.permutation(np.flatnonzero(random.random(COLUMNS) < density[land.area] / 256))
    wood = (random.random(len(sites))[:, None] > woods.cumsum(1)[land.area[sites], :-1]).sum(1)
    shapes = wood * SHAPES_PER_WOOD + random.integers(0, SHAPES_PER_WOOD, len(sites))
    _grow(grid, land.height, sites, shapes, *_tree_shapes())

    tufts = np.flatnonzero(random.random(COLUMNS) < tall_grass[land.area])
    y = land.height[tufts]
    fits = (grid[y - 1, tufts] == GRASS) & (grid[y, tufts] == AIR)
    grid[y[fits], tufts[fits]] = TALL_GRASS


@cache
def _tree_shapes() -> tuple[Numbers, Numbers]:
    """A stock of trees: all their (x, y, z, block) rows, and where each tree starts."""
    random = np.random.default_rng(0)
    trees = [_tree(wood, number, random) for wood in WOODS for number in range(SHAPES_PER_WOOD)]
    return np.concatenate(trees), np.cumsum([0, *map(len, trees)])


def _tree(wood: str, number: int, random: np.random.Generator) -> Numbers:
    width = 1
    branches: list[tuple[int, int, int]] = []
    if wood == "spruce":
        trunk = 6 + number % 4
        bare = int(random.integers(1, 5))
        widest = int(random.integers(2, 4))
        tiers = range(trunk + 1 - bare)
        crown = {
            trunk - down: min(widest, (down + 2) // 3 + down % 2) - (down % 2 == 0 < down) for down in tiers
        }
    elif wood == "dark_oak":
        width, trunk = 2, 6 + number % 4
        crown = {trunk - 2: 2, trunk - 1: 3 + number % 2, trunk: 2}
    elif wood == "oak" and number % 10 == 0:
        trunk = 8 + number // 10
        crown = {trunk - 4: 2, trunk - 3: 3, trunk - 2: 4, trunk - 1: 3, trunk: 2, trunk + 1: 1}
        branches = [(1, trunk - 4, 0), (2, trunk - 3, 0), (-1, trunk - 3, 1), (-2, trunk - 2, 2)]
    else:
        trunk = (5 if wood == "birch" else 4) + number % 3
        crown = {trunk - 3: 2, trunk - 2: 2, trunk - 1: 1, trunk: 1}

    cells = {}
    for y, radius in crown.items():
        edges = (-radius, radius + width - 1)
        for x in range(-radius, radius + width):
            for z in range(-radius, radius + width):
                corner = radius > 0 and x in edges and z in edges
                if not corner or (wood != "spruce" and y < trunk and random.random() < 0.5):
                    cells[x, y, z] = ID[f"{wood}_leaves"]
    for cell in (*np.ndindex(width, trunk, width), *branches):
        cells[cell] = ID[f"{wood}_log"]
    return np.array([(*cell, block) for cell, block in cells.items()])


@kernel
def _grow(
    grid: Grid, height: Numbers, sites: Numbers, shapes: Numbers, cells: Numbers, starts: Numbers
) -> None:
    for tree in range(len(sites)):
        site, base = sites[tree], height[sites[tree]]
        if grid[base - 1, site] != GRASS or grid[base, site] != AIR:
            continue
        grid[base - 1, site] = DIRT
        for i in range(starts[shapes[tree]], starts[shapes[tree] + 1]):
            y, c, block = base + cells[i, 1], column(cells[i, 0], site + cells[i, 2]), cells[i, 3]
            if y < HEIGHT and (grid[y, c] == AIR or grid[y, c] >= FIRST_LEAVES > block):
                grid[y, c] = block
