"""Two maps that make drawing quick: how far a ray may skip, and what shades each column.

The skip map has a half for falling rays and a half for rising ones. A visible block's entry is `FILLED`
plus its number. An empty cell's entry describes an empty box around it: the cells to each side in the low
6 bits, and the layers onwards (down or up) in the next 7.
"""

import numpy as np
from numpy.typing import NDArray

from agentd.base.jit import inline, kernel
from agentd.worlds.sim.blocks import AIR, FIRST_LOG, TORCH
from agentd.worlds.sim.grid import COLUMNS, HEIGHT, SIDE, Grid, column

# The padding keeps layers from competing for the same cache lines.
LAYER = COLUMNS + 32 * 33
RISING = HEIGHT * LAYER
SKIP_MAP_SIZE = 2 * RISING
FILLED = 0x8000
RADII = (0, 1, 2, 4, 7, 12, 20, 32)
WIDEST = RADII[-1]
MARGIN = WIDEST * SIDE

Map = NDArray[np.uint16]
Bytes = NDArray[np.uint8]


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
    first, last, before_first, after_last = (
        source[MARGIN:],
        source[COLUMNS:],
        source,
        source[MARGIN + COLUMNS :],
    )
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
    """Per column: the height above the highest earth or rock in the low byte, and of trees in the high."""
    cover[:] = 0
    for y in range(HEIGHT):
        layer = grid[y]
        for c in range(COLUMNS):
            cover[c] = _covered(cover[c], layer[c], y)


@inline
def _covered(cover: int, block: int, y: int) -> int:
    tree = (cover & 255) | (y + 1) << 8
    return tree if block >= FIRST_LOG else ((y + 1) * 257 if block > TORCH else cover)


@kernel
def remap_cell(grid: Grid, skips: Map, cover: Map, x: int, y: int, z: int) -> None:
    c = column(x, z)
    block = grid[y, c]
    drawn = block != AIR and block != TORCH
    if drawn and skips[y * LAYER + c] < FILLED:
        _shrink_boxes(skips, x, y, z, 0, 1)
        _shrink_boxes(skips, x, y, z, RISING, -1)
    skips[y * LAYER + c] = skips[RISING + y * LAYER + c] = FILLED | block if drawn else 0
    cover[c] = 0
    for level in range(HEIGHT):
        cover[c] = _covered(cover[c], grid[level, c], level)


@kernel
def _shrink_boxes(skips: Map, x: int, y: int, z: int, half: int, back: int) -> None:
    """Cut the boxes that hold a newly filled cell, layer by layer `back` against the rays."""
    for apart in range(HEIGHT - y if back > 0 else y + 1):
        for dx in range(-WIDEST, WIDEST + 1):
            for dz in range(-WIDEST, WIDEST + 1):
                i = half + (y + back * apart) * LAYER + column(x + dx, z + dz)
                sideways = max(abs(dx), abs(dz))
                if skips[i] < FILLED and skips[i] & 63 >= sideways and skips[i] >> 6 >= apart:
                    skips[i] = (
                        skips[i] & 63 | (apart - 1) << 6 if apart else skips[i] & ~63 | max(0, sideways - 1)
                    )
