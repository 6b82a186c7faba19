"""The right answers for the perception head, read from the simulator's state."""

import math

import numpy as np

from agentd.base.jit import inline, kernel
from agentd.models.survival import readouts
from agentd.models.survival.readouts import (
    BEARINGS,
    FARTHEST_TARGET,
    FLAGS_AT,
    HAZARDS_AT,
    MAP_SIZE,
    RANGE_AT,
)
from agentd.worlds.sim.blocks import AIR, BLOCKS, ID, LAVA, SOLID, TALL_GRASS, WATER
from agentd.worlds.sim.body import Bodies, Body
from agentd.worlds.sim.grid import Grid, block_at, column
from agentd.worlds.sim.hands import aim
from agentd.worlds.sim.rays import FAR, Floats
from agentd.worlds.sim.shading import Bytes
from agentd.worlds.sim.sight_maps import Map
from agentd.worlds.survival import FRAME_SIZE, REACH

DEPTH_STEPS = 60
"""The depth map is stored as bytes, this many to a unit of log(1 + depth)."""
MASK_STEPS = 4
WALL, CLIFF, WET, STEP = range(4)
STEP_WITHIN, WALL_WITHIN, WALK = 1.4, 2.4, 4.7
CENTRE = FRAME_SIZE * (FRAME_SIZE + 1) // 2
TABLE, FURNACE = ID["crafting_table"], ID["furnace"]

_KINDS = {"coal_ore": "coal", "air": "nothing", "tall_grass": "nothing"}
_KINDS |= dict.fromkeys(("grass", "dirt", "sand"), "soil")
_KINDS |= dict.fromkeys(("stone", "granite", "diorite", "andesite", "cobblestone", "sandstone"), "rock")
_KINDS |= {
    block.name: block.name.rpartition("_")[2] for block in BLOCKS if block.name.endswith(("_log", "_leaves"))
}
_NAMES = [*(_KINDS.get(block.name, block.name) for block in BLOCKS), "sprite"]
TARGET_OF = np.array(
    [readouts.TARGETS.index(name if name in readouts.TARGETS else "other") for name in _NAMES]
)
_MASKS = ("log", *readouts.MASKS[1:])
MASK_OF = np.array([_MASKS.index(name) if name in _MASKS else -1 for name in _NAMES])


@kernel
def label_maps(seen: Bytes, depth: Floats, maps: Bytes) -> None:
    """Each mask counts its pixels in a 2 x 2 patch."""
    maps[:] = 0
    for row in range(MAP_SIZE):
        for across in range(MAP_SIZE):
            nearness = 0.0
            for corner in (0, 1, FRAME_SIZE, FRAME_SIZE + 1):
                pixel = 2 * (row * FRAME_SIZE + across) + corner
                nearness += 1 / (1 + min(FAR, depth[pixel]))
                if MASK_OF[seen[pixel]] >= 0:
                    maps[row, across, MASK_OF[seen[pixel]]] += 1
            maps[row, across, -1] = round(-math.log(nearness / 4) * DEPTH_STEPS)


@kernel
def label_scene(bodies: Bodies, grid: Grid, cover: Map, seen: Bytes, depth: Floats, scene: Floats) -> None:
    body = bodies[0]
    scene[:] = 0
    block, distance, _, _ = aim(body, grid, FARTHEST_TARGET)
    scene[TARGET_OF[block] if distance <= REACH else 0] = 1
    scene[RANGE_AT] = min(FARTHEST_TARGET, depth[CENTRE]) if block == TALL_GRASS else distance
    roof = cover[column(math.floor(body.x), math.floor(body.z))] & 255
    flags = (
        body.swimming,
        body.submerged,
        roof > body.y + 1,
        _near(TABLE, seen, depth),
        _near(FURNACE, seen, depth),
    )
    for number, flag in enumerate(flags):
        scene[FLAGS_AT + number] = flag
    for number, bearing in enumerate(BEARINGS):
        _label_hazards(
            body, grid, math.radians(body.yaw + bearing), scene[HAZARDS_AT + number :: len(BEARINGS)]
        )


@inline
def _near(block: int, seen: Bytes, depth: Floats) -> bool:
    pixels = 0
    for pixel in range(len(seen)):
        pixels += (seen[pixel] == block) & (depth[pixel] < 4)
    return pixels >= 6


@kernel
def _label_hazards(body: Body, grid: Grid, yaw: float, hazards: Floats) -> None:
    """Walk a line, climbing single steps. A cliff's label grows with the fall, from 2 blocks to 5."""
    y = math.floor(body.y + 0.01)
    for _ in range(2):
        y -= block_at(grid, math.floor(body.x), y - 1, math.floor(body.z)) == AIR
    lately = float(y)
    for step in range(1, int(WALK * 3) + 1):
        along = step / 3
        x, z = math.floor(body.x - math.sin(yaw) * along), math.floor(body.z + math.cos(yaw) * along)
        rises = SOLID[block_at(grid, x, y, z)]
        if SOLID[block_at(grid, x, y + 1, z)] or (rises and SOLID[block_at(grid, x, y + 2, z)]):
            hazards[WALL] = along <= WALL_WITHIN
            return
        if rises:
            y += 1
            hazards[STEP] = max(hazards[STEP], along <= STEP_WITHIN)
        while not SOLID[block_at(grid, x, y - 1, z)]:
            if WATER <= block_at(grid, x, y - 1, z) <= LAVA:
                hazards[WET] = 1
                return
            y -= 1
        # A runner clears a steep slope in one leap, so height is forgotten only slowly.
        lately = max(y, lately - 0.15)
        hazards[CLIFF] = max(hazards[CLIFF], min(1, (lately - y - 2) / 3))
