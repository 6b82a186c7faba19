"""What the crosshair is on, and breaking it."""

import math

import numpy as np
from numpy.typing import NDArray

from agentd.base.jit import inline, kernel
from agentd.worlds.sim.blocks import AIR, LAVA
from agentd.worlds.sim.body import Body, gaze
from agentd.worlds.sim.grid import Cell, Grid, block_at
from agentd.worlds.survival import REACH

PAUSE_AFTER_BLOCK = 5
PAUSE_AFTER_MISS = 10


@kernel
def aim(body: Body, grid: Grid, reach: float) -> tuple[int, float, Cell, Cell]:
    """The block under the crosshair (air if none), its distance, its cell, and the cell before its face."""
    dx, dy, dz = gaze(body)
    eye = body.y + body.eye
    x, y, z = math.floor(body.x), math.floor(eye), math.floor(body.z)
    while True:
        before = x, y, z
        to_x, to_y, to_z = _exit(x, body.x, dx), _exit(y, eye, dy), _exit(z, body.z, dz)
        distance = min(to_x, to_y, to_z)
        if distance > reach:
            return AIR, reach, before, before
        if distance == to_y:
            y += 1 if dy > 0 else -1
        elif distance == to_x:
            x += 1 if dx > 0 else -1
        else:
            z += 1 if dz > 0 else -1
        block = block_at(grid, x, y, z)
        if block > LAVA:
            return block, distance, (x, y, z), before


@inline
def _exit(cell: int, start: float, direction: float) -> float:
    return (cell + (direction > 0) - start) / direction if direction else math.inf


@kernel
def dig(body: Body, grid: Grid, attacking: bool, break_ticks: NDArray[np.float64]) -> bool:
    """One tick of the attack key. True when the block at the body's dig cell gives way."""
    if not attacking:
        body.dug, body.miss_pause = 0.0, 0
        body.dig_pause = max(0, body.dig_pause - 1)
        return False
    if body.dig_pause or body.miss_pause > 1:
        body.dig_pause, body.miss_pause = max(0, body.dig_pause - 1), max(1, body.miss_pause - 1)
        return False
    block, _, cell, _ = aim(body, grid, REACH)
    # A miss pause of 1 means that the key is being held: only a fresh press can swing at nothing.
    body.miss_pause = PAUSE_AFTER_MISS + 1 if block == AIR and not body.miss_pause else 1
    if block == AIR or cell != (body.dig_x, body.dig_y, body.dig_z):
        body.dug = 0.0
        body.dig_x, body.dig_y, body.dig_z = cell
    if block == AIR:
        return False
    body.dug += 1 / (break_ticks[block] * (1 if body.on_ground else 5) * (5 if body.submerged else 1))
    if body.dug < 1 - 1e-9:
        return False
    body.dug, body.dig_pause = 0.0, PAUSE_AFTER_BLOCK if break_ticks[block] else 0
    return True
