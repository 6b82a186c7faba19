"""Generates a world: the lie of the land, then its rock, soil, ore and caves, then its plants."""

import math
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agentd.base.jit import kernel
from agentd.worlds.sim import blocks
from agentd.worlds.sim.blocks import AIR, DIRT, GRASS, ID, LEAVES, LOG, STONE, WOODS
from agentd.worlds.sim.grid import COLUMNS, HEIGHT, SEA_LEVEL, SIDE, Bytes, Grid, column

PerColumn = NDArray[np.float64]
Numbers = NDArray[np.int64]


class Area(IntEnum):
    PLAINS = 0
    DESERT = 1
    MOUNTAINS = 2
    FOREST = 3
    TAIGA = 4
    DARK_FOREST = 5


class Land(NamedTuple):
    """Each array has one entry per column."""

    height: NDArray[np.int64]
    """The y of the first cell above the ground."""
    area: NDArray[np.int64]
    soil: NDArray[np.int64]
    """How deep the soil is; 0 is bare rock."""


def wild_land(random: np.random.Generator, relief: float) -> Land:
    """All kinds of area, with lakes and cliffs."""
    # Woods gather at the wet end of one broad gradient and desert at the dry end, so many spawns see no tree.
    wetness = _rank(_noise(random, {2: 1.0, 4: 0.45, 8: 0.2, 32: 0.04}))
    mountain = np.clip((_rank(_noise(random, {3: 1.0, 8: 0.3})) - random.uniform(0.76, 0.92)) * 7, 0, 1)
    woods = _noise(random, {4: 1.0, 16: 0.2})
    area = np.full(SIDE * SIDE, Area.PLAINS)
    area[mountain > 0.3] = Area.MOUNTAINS
    area[wetness < random.uniform(0.3, 0.68)] = Area.DESERT
    wooded = (wetness > random.uniform(0.78, 0.9)) & (mountain < 0.8)
    kind_of_wood = np.select([woods > 0.35, woods < -0.5], [Area.TAIGA, Area.DARK_FOREST], Area.FOREST)
    area[wooded] = kind_of_wood[wooded]

    crags = _noise(random, {8: 1.0, 16: 0.6, 32: 0.3, 64: 0.08})
    height = _hills(random, relief) + mountain * (17 + 13 * crags)
    mesa = _noise(random, {6: 1.0, 16: 0.3, 64: 0.04})
    height += np.clip((mesa - 0.45) * 40, 0, 1) * np.clip(3 + 7 * _noise(random, {8: 1.0}), 0, 8)
    lake = np.clip((_noise(random, {6: 1.0, 16: 0.4, 32: 0.15}) - 0.4) * 3, 0, 1)
    height += (SEA_LEVEL - 7 - height) * lake
    soil = np.where((mountain > 0.5) & (crags > 0.1), 0, random.integers(3, 6, SIDE * SIDE))
    return Land(np.minimum(height, HEIGHT - 16).astype(np.int64), area, soil)


def forest_land(random: np.random.Generator, relief: float) -> Land:
    """Treechop's world: wooded hills and no water."""
    height = _hills(random, relief).clip(SEA_LEVEL + 2, HEIGHT - 16).astype(np.int64)
    return Land(height, np.full(SIDE * SIDE, Area.FOREST), random.integers(3, 6, SIDE * SIDE))


def _hills(random: np.random.Generator, relief: float) -> PerColumn:
    roughness = np.clip(0.8 + _noise(random, {4: 1.0}), 0.25, 1.6)
    return SEA_LEVEL + relief * (5.5 + roughness * _noise(random, {6: 5.0, 12: 3.5, 24: 1.8, 64: 0.5}))


def _noise(random: np.random.Generator, octaves: dict[int, float]) -> PerColumn:
    """Smooth noise that tiles. An octave is its number of bumps along a side, and its amplitude."""
    total = np.zeros((SIDE, SIDE))
    for bumps, amplitude in octaves.items():
        blend = _blend(bumps)
        total += blend @ random.uniform(-amplitude, amplitude, (bumps, bumps)) @ blend.T
    return total.ravel()


@cache
def _blend(bumps: int) -> PerColumn:
    """How much each lattice point counts at each coordinate."""
    apart = np.abs(np.arange(SIDE)[:, None] * bumps / SIDE - np.arange(bumps))
    near = np.clip(1 - np.minimum(apart, bumps - apart), 0, 1)
    return np.asarray(near * near * (3 - 2 * near))


def _rank(field: PerColumn) -> PerColumn:
    """Spreads values evenly over 0 to 1, so that a threshold is a share of the world."""
    steps = np.linspace(0, 1, 17)
    return np.asarray(np.interp(field, np.quantile(field[::37], steps), steps))


CHUNKS = COLUMNS // 256
LAVA_LEVEL = 10
CAVES = 170

# The vein's size, the tries per 16 x 16 chunk, and the height that they stay under.
VEINS = {
    "dirt": (33, 9, 128),
    **dict.fromkeys(("granite", "diorite", "andesite"), (33, 10, 80)),
    "coal_ore": (17, 20, 128),
    "iron_ore": (9, 20, 64),
    "gold_ore": (9, 2, 32),
    "diamond_ore": (8, 1, 16),
}


def lay_ground(grid: Grid, land: Land, random: np.random.Generator) -> None:
    sandy = (land.area == Area.DESERT) | (land.height <= SEA_LEVEL)
    soil_from = land.height - land.soil
    _fill(grid, land.height.astype(np.uint8), soil_from.astype(np.uint8), sandy)
    grid[:5][random.integers(0, 5, (5, COLUMNS), np.uint8) >= np.arange(5, dtype=np.uint8)[:, None]] = (
        blocks.BEDROCK
    )
    for name, (size, tries, ceiling) in VEINS.items():
        cells, starts = _vein_shapes(size)
        veins = random.integers(0, (ceiling, COLUMNS, len(starts) - 1), (tries * CHUNKS, 3))
        _stamp(grid, ID[name], veins[np.argsort(veins[:, 0], kind="stable")], cells, starts)


def carve_caves(grid: Grid, land: Land, random: np.random.Generator) -> None:
    starts = random.uniform((0, 8, 0, 0, 1.3, 40), (256, 70, 256, math.tau, 2.7, 110), (CAVES, 6))
    _carve(grid, land.height, starts, random.normal(size=(CAVES, 110, 2)))


@kernel
def _fill(grid: Grid, height: Bytes, soil_from: Bytes, sandy: NDArray[np.bool_]) -> None:
    for y in range(HEIGHT):
        layer = grid[y]
        above = blocks.WATER if y < SEA_LEVEL else AIR
        for c in range(COLUMNS):
            top, soil, sand = height[c], soil_from[c], sandy[c]
            rock = blocks.SANDSTONE if sand & (y + 2 >= soil) else STONE
            earth = blocks.SAND if sand else (GRASS if y + 1 == top else DIRT)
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
                grid[cy, c] = blocks.LAVA if cy <= LAVA_LEVEL else AIR


class Growth(NamedTuple):
    trees_per_chunk: float
    woods: dict[str, float]
    """The share of each."""
    tall_grass: float


GROWTH = {
    Area.PLAINS: Growth(0.05, {"oak": 1}, 0.14),
    Area.DESERT: Growth(0, {"oak": 1}, 0),
    Area.MOUNTAINS: Growth(0.2, {"oak": 0.3, "spruce": 0.7}, 0.03),
    Area.FOREST: Growth(10, {"oak": 0.8, "birch": 0.2}, 0.04),
    Area.TAIGA: Growth(9, {"spruce": 1}, 0.04),
    Area.DARK_FOREST: Growth(11, {"oak": 0.25, "birch": 0.08, "dark_oak": 0.67}, 0.03),
}
SHAPES_PER_WOOD = 20


def plant(grid: Grid, land: Land, random: np.random.Generator) -> None:
    growths = [GROWTH[area] for area in sorted(Area)]
    density, tall_grass = np.array([(growth.trees_per_chunk, growth.tall_grass) for growth in growths]).T
    woods = np.array([[growth.woods.get(wood, 0) for wood in WOODS] for growth in growths])
    sites = random.permutation(np.flatnonzero(random.random(COLUMNS) < density[land.area] / 256))
    wood = (random.random(len(sites))[:, None] > woods.cumsum(1)[land.area[sites], :-1]).sum(1)
    shapes = wood * SHAPES_PER_WOOD + random.integers(0, SHAPES_PER_WOOD, len(sites))
    _grow(grid, land.height, sites, shapes, *_tree_shapes())

    tufts = np.flatnonzero(random.random(COLUMNS) < tall_grass[land.area])
    y = land.height[tufts]
    fits = (grid[y - 1, tufts] == GRASS) & (grid[y, tufts] == AIR)
    grid[y[fits], tufts[fits]] = blocks.TALL_GRASS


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
            if y < HEIGHT and (grid[y, c] == AIR or (LEAVES[grid[y, c]] and LOG[block])):
                grid[y, c] = block
