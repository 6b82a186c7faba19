"""A generated world, and two maps that make drawing it quick: how far a ray may skip, and what shades it.

The skip map has a half for falling rays and a half for rising ones. A visible block's entry is `FILLED`
plus its number. An empty cell's entry describes an empty box around it: the cells to each side in the low
6 bits, and the layers onwards (down or up) in the next 7.
"""

import numpy as np
from numpy.typing import NDArray

from agentd.base.jit import inline, kernel
from agentd.worlds.sim.blocks import AIR, GROUND, SOLID, TALL_GRASS, TORCH
from agentd.worlds.sim.generation import carve_caves, forest_land, lay_ground, plant, wild_land
from agentd.worlds.sim.grid import COLUMNS, HEIGHT, SIDE, Bytes, Cell, Grid, block_at, column

# The padding keeps layers from competing for the same cache lines.
LAYER = COLUMNS + 32 * 33
RISING = HEIGHT * LAYER
SKIP_MAP_SIZE = 2 * RISING
FILLED = 0x8000
RADII = (0, 1, 2, 4, 7, 12, 20, 32)
WIDEST = RADII[-1]
MARGIN = WIDEST * SIDE

Map = NDArray[np.uint16]


class Terrain:
    """Its arrays are large, so one instance serves episode after episode."""

    def __init__(self) -> None:
        self.grid: Grid = np.zeros((HEIGHT, COLUMNS), np.uint8)
        self.skips = np.zeros(SKIP_MAP_SIZE, np.uint16)
        self.cover = np.zeros(COLUMNS, np.uint16)
        self.torches: set[Cell] = set()

    def generate(self, random: np.random.Generator, *, forest: bool, relief: float = 1.0) -> None:
        """Training also asks for steeper hills than the tasks have, as the real game does."""
        self.land = (forest_land if forest else wild_land)(random, relief)
        lay_ground(self.grid, self.land, random)
        if not forest:
            carve_caves(self.grid, self.land, random)
        plant(self.grid, self.land, random)
        self.torches.clear()
        map_skips(self.grid, self.skips, int(self.land.height.min()))
        map_cover(self.grid, self.cover)

    def __getitem__(self, cell: Cell) -> int:
        return block_at(self.grid, *cell)

    def __setitem__(self, cell: Cell, block: int) -> None:
        x, y, z = cell
        self.grid[y, column(x, z)] = block
        remap_cell(self.grid, self.skips, self.cover, x, y, z)
        if block == TORCH:
            self.torches.add(cell)
        else:
            self.torches.discard(cell)

    def dry_spot(self, random: np.random.Generator) -> Cell:
        """Any cell on the surface where a player can stand, each as likely as the next."""
        while True:
            x, z = map(int, random.integers(0, SIDE, 2))
            y = int(self.land.height[column(x, z)])
            below, feet, head = (self[x, y + up, z] for up in (-1, 0, 1))
            if GROUND[below] and feet in (AIR, TALL_GRASS) and head == AIR:
                return x, y, z


@kernel
def map_skips(grid: Grid, skips: Map, lowest_ground: int) -> None:
    """Rays are short in caves, so below `lowest_ground` they go cell by cell."""
    room = np.zeros((HEIGHT, COLUMNS), np.uint8)
    for y in range(lowest_ground, HEIGHT):
        _measure_room(grid[y], room[y])
    radius, layers = np.zeros(COLUMNS, np.uint8), np.zeros(COLUMNS, np.uint8)
    for y in range(HEIGHT):
        _extend_boxes(grid[y], room[y], radius, layers, 6, skips[y * LAYER :])
    radius[:] = WIDEST
    layers[:] = 127
    for y in range(HEIGHT - 1, -1, -1):
        _extend_boxes(grid[y], room[y], radius, layers, 3, skips[RISING + y * LAYER :])


@kernel
def _measure_room(layer: Bytes, room: Bytes) -> None:
    """For each cell, the largest of `RADII` whose square around it is empty."""
    free, narrowed = np.empty(COLUMNS + 2 * MARGIN, np.uint8), np.empty(COLUMNS + 2 * MARGIN, np.uint8)
    inner = free[MARGIN:]
    for c in range(COLUMNS):
        inner[c] = layer[c] == AIR
    for level in range(1, len(RADII)):
        step = RADII[level] - RADII[level - 1]
        _erode(free, narrowed, step)
        _erode(narrowed, free, step * SIDE)
        for c in range(COLUMNS):
            room[c] += np.uint8(step) if inner[c] else np.uint8(0)


@kernel
def _erode(source: Bytes, target: Bytes, offset: int) -> None:
    first, last = source[MARGIN:], source[COLUMNS:]
    before_first, after_last = source, source[MARGIN + COLUMNS :]
    for i in range(MARGIN):
        before_first[i], after_last[i] = last[i], first[i]
    before, after, eroded = source[MARGIN - offset :], source[MARGIN + offset :], target[MARGIN:]
    for c in range(COLUMNS):
        eroded[c] = before[c] & first[c] & after[c]


@kernel
def _extend_boxes(layer: Bytes, room: Bytes, radius: Bytes, layers: Bytes, slope: int, skips: Map) -> None:
    """Each cell extends its neighbour's box or starts a flat one, whichever lets a ray go further."""
    run = np.int16(slope)
    for c in range(COLUMNS):
        own, narrowed, deeper = np.int16(room[c]), np.int16(min(room[c], radius[c])), np.int16(layers[c])
        extend = min(narrowed, np.int16(run * deeper + run)) >= min(own, np.int16(run - 1))
        empty = layer[c] == AIR
        sides = narrowed if extend else own
        onwards = deeper if extend else np.int16(0)
        skips[c] = np.uint16(sides | onwards << 6) if empty else np.uint16(FILLED | layer[c])
        radius[c] = sides
        layers[c] = min(np.int16(onwards + 1), np.int16(127)) if empty else np.int16(0)


@kernel
def map_cover(grid: Grid, cover: Map) -> None:
    """Per column: the height above the highest ground in the low byte, and above trees too in the high."""
    tops = np.zeros(COLUMNS, np.uint8)
    for y in range(HEIGHT):
        layer = grid[y]
        for c in range(COLUMNS):
            tops[c] = tops[c] if layer[c] == AIR else np.uint8(y + 1)
    for c in range(COLUMNS):
        cover[c] = _cover_below(grid, c, int(tops[c]))


@inline
def _cover_below(grid: Grid, c: int, top: int) -> int:
    while top and not SOLID[grid[top - 1, c]]:
        top -= 1
    ground = top
    while ground and not GROUND[grid[ground - 1, c]]:
        ground -= 1
    return top << 8 | ground


@kernel
def remap_cell(grid: Grid, skips: Map, cover: Map, x: int, y: int, z: int) -> None:
    c = column(x, z)
    block = grid[y, c]
    drawn = block != AIR and block != TORCH
    if drawn and skips[y * LAYER + c] < FILLED:
        _shrink_boxes(skips, x, y, z, 0, 1)
        _shrink_boxes(skips, x, y, z, RISING, -1)
    skips[y * LAYER + c] = skips[RISING + y * LAYER + c] = FILLED | block if drawn else 0
    cover[c] = _cover_below(grid, c, HEIGHT)


@kernel
def _shrink_boxes(skips: Map, x: int, y: int, z: int, half: int, back: int) -> None:
    """Cut the boxes that hold a newly filled cell, layer by layer `back` against the rays."""
    for apart in range(HEIGHT - y if back > 0 else y + 1):
        for dx in range(-WIDEST, WIDEST + 1):
            for dz in range(-WIDEST, WIDEST + 1):
                i = half + (y + back * apart) * LAYER + column(x + dx, z + dz)
                sideways = max(abs(dx), abs(dz))
                if skips[i] < FILLED and skips[i] & 63 >= sideways and skips[i] >> 6 >= apart:
                    narrowed = skips[i] & ~63 | max(0, sideways - 1)
                    skips[i] = skips[i] & 63 | (apart - 1) << 6 if apart else narrowed
