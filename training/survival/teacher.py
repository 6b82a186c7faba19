"""The right answers, read from the simulator's state: for the perception head, and for chopping.

It heads only for logs that the frame shows.
"""

import math
from typing import Any

import numpy as np

from agentd.base.jit import inline, kernel
from agentd.models.survival import names
from agentd.models.survival.names import BEARINGS, MAP_SIZE, MOVES
from agentd.worlds.sim.blocks import AIR, BLOCKS, GROUND, ID, LIQUID, LOG, SOLID, TALL_GRASS
from agentd.worlds.sim.body import ATTACK, KEY_BITS, Bodies, Body, aim, move, turn
from agentd.worlds.sim.camera import SPRITE, Camera
from agentd.worlds.sim.drops import Rows
from agentd.worlds.sim.generation import Numbers
from agentd.worlds.sim.grid import Bytes, Grid, block_at, column
from agentd.worlds.sim.rays import FAR, PIXELS, Floats, point, ray, view_of
from agentd.worlds.sim.terrain import Map, Terrain
from agentd.worlds.survival import FRAME_SIZE, REACH

MOVE_TABLE = np.array([(m.pitch, m.yaw, sum(KEY_BITS[key] for key in m.keys), m.ticks) for m in MOVES], float)
NO_LOG = 24.0
"""The moves to a log when none is in view."""
CLOSE, REACHABLE = 2.5, 4.2
BLOCKS_PER_MOVE, DEGREES_PER_MOVE = 1.3, 25.0
AIM_MARGIN = 2.5
MOST_LOGS, FARTHEST_LOG = 16, 20

DEPTH_STEPS, MASK_STEPS = 60, 4
"""The maps are stored as bytes: this many to a unit of log(1 + depth), and to a chance of 1."""
FARTHEST_TARGET = 6.0
STEP_WITHIN, WALL_WITHIN, WALK = 1.4, 2.4, 4.7
STATION_WITHIN, STATION_PIXELS = 4, 6
CENTRE = FRAME_SIZE * (FRAME_SIZE + 1) // 2
TABLE, FURNACE = ID["crafting_table"], ID["furnace"]


def _place_among(table: tuple[str, ...], renamed: dict[str, str], otherwise: int) -> Numbers:
    """For each block, and last for a sprite: where `table` has its name, or else its kind."""
    places = {name: place for place, name in enumerate(table)}
    places |= {ours: places[theirs] for ours, theirs in renamed.items()}
    return np.array([*(places.get(b.name, places.get(b.kind, otherwise)) for b in BLOCKS), otherwise])


# Kernels get these as arguments, since their compiled code outlives a change to the model's tables.
_NOTHING = {"air": "nothing", "plant": "nothing"}
_TARGET_OF = _place_among(names.TARGETS, {"coal_ore": "coal", **_NOTHING}, names.TARGETS.index("other"))
_MASK_OF = _place_among(names.MASKS, {"coal_ore": "coal", "log": "trunk"}, -1)
_BEARINGS = np.array(BEARINGS)
_SCENE = np.dtype(
    [("target", "f4", len(names.TARGETS)), ("range", "f4"), *((flag, "f4") for flag in names.FLAGS)]
    + [(hazard, "f4", len(BEARINGS)) for hazard in names.HAZARDS]
)


def label(row: np.void, bodies: Bodies, terrain: Terrain, camera: Camera) -> None:
    """Fill in an example's labels, for the frame that the camera has just drawn."""
    grid, sight, scene = terrain.grid, (camera.seen, camera.depth), row["scene"]
    _label_maps(*sight, _MASK_OF, row["maps"])
    scene[:] = 0
    scene[_TARGET_OF[_label_scene(bodies, grid, terrain.cover, *sight, _BEARINGS, scene.view(_SCENE))]] = 1
    row["to_log"] = moves_to_log(bodies, grid, camera.field_of_view, *sight, MOVE_TABLE, row["after"])


@kernel
def make_move(bodies: Bodies, grid: Grid, row: Rows) -> None:
    turn(bodies[0], row[0], row[1])
    for _ in range(int(row[3])):
        move(bodies[0], grid, int(row[2]))


@kernel
def moves_to_log(
    bodies: Bodies, grid: Grid, field_of_view: float, seen: Bytes, depth: Floats, table: Rows, after: Floats
) -> float:
    """How many moves a log is away. `after` gets the same for where each move leads."""
    logs = _logs_in_view(bodies[0], grid, field_of_view, seen, depth)
    now = _moves_from(bodies[0], grid, logs)
    for number, row in enumerate(table):
        trial = bodies.copy()
        make_move(trial, grid, row)
        after[number] = _moves_from(trial[0], grid, logs)
        if int(row[2]) & ATTACK:
            after[number] = 0 if now == 1 else min(NO_LOG, now + 1.5)
    return now if now > 1 else 1 - max(0.0, 3 * bodies[0].dug - 2)


@kernel
def _logs_in_view(body: Body, grid: Grid, field_of_view: float, seen: Bytes, depth: Floats) -> Rows:
    """Those whose drop can be fetched: the middle of what shows of each, and where its drop lands."""
    view = view_of(body, field_of_view)
    sums = np.zeros((128, 7))
    count = 0
    for pixel in range(PIXELS):
        if seen[pixel] != SPRITE and LOG[seen[pixel]] and depth[pixel] < FARTHEST_LOG:
            x, y, z = point(view, ray(view, np.int32(pixel)), depth[pixel])
            x, y, z = float(x) + view[0][0], float(y) + view[0][1], float(z) + view[0][2]
            cell = math.floor(x), math.floor(y), math.floor(z)
            i = count - 1
            while i >= 0 and (sums[i, 4], sums[i, 5], sums[i, 6]) != cell:
                i -= 1
            if i < 0 and count < len(sums):
                i, count = count, count + 1
                sums[i, 4], sums[i, 5], sums[i, 6] = cell
            if i >= 0:
                for axis, value in enumerate((x, y, z, 1.0)):
                    sums[i, axis] += value
    logs = np.empty((MOST_LOGS, 4))
    kept = 0
    for _ in range(count):
        i = int(np.argmax(sums[:count, 3]))
        pixels, sums[i, 3] = sums[i, 3], 0
        landing = _landing(grid, int(sums[i, 4]), int(sums[i, 5]), int(sums[i, 6]))
        if landing and kept < MOST_LOGS:
            logs[kept] = sums[i, 0] / pixels, sums[i, 1] / pixels, sums[i, 2] / pixels, float(landing)
            kept += 1
    return logs[:kept]


@kernel
def _landing(grid: Grid, x: int, y: int, z: int) -> int:
    """The height at which this log's drop comes to rest, or 0 if that is high up in the tree."""
    while not SOLID[block_at(grid, x, y - 1, z)]:
        y -= 1
    return y if GROUND[block_at(grid, x, y - 1, z)] or GROUND[block_at(grid, x, y - 2, z)] else 0


@kernel
def _ready(body: Body, grid: Grid) -> bool:
    """The crosshair is on a near log whose drop can be fetched, and not just on its edge."""
    block, distance, (x, y, z), _ = aim(body, grid, REACHABLE)
    close = distance * math.cos(math.radians(body.pitch)) <= CLOSE
    if not (LOG[block] and close and 0 < _landing(grid, x, y, z) < body.y + 2.3):
        return False
    pitch, yaw, on_log = body.pitch, body.yaw, True
    for down, right in ((AIM_MARGIN, 0.0), (-AIM_MARGIN, 0.0), (0.0, AIM_MARGIN), (0.0, -AIM_MARGIN)):
        body.pitch, body.yaw = pitch + down, yaw + right
        on_log &= LOG[aim(body, grid, 2 * REACHABLE)[0]]
    body.pitch, body.yaw = pitch, yaw
    return on_log


@kernel
def _moves_from(body: Body, grid: Grid, logs: Rows) -> float:
    """1 if a strike would get a log from here."""
    if len(logs) and _ready(body, grid):
        return 1.0
    best = NO_LOG
    for log in logs:
        dx, dy, dz = log[0] - body.x, log[1] - body.y - body.eye, log[2] - body.z
        level = math.hypot(dx, dz)
        walk = max(0.0, level - CLOSE + 0.4) + max(0.0, abs(dy) - 3.5) + max(0.0, log[3] - body.y - 2)
        if 2 + walk / BLOCKS_PER_MOVE < best:
            pitch = math.atan2(-dy, level)
            sideways = ((math.degrees(math.atan2(-dx, dz)) - body.yaw + 180) % 360 - 180) * math.cos(pitch)
            angle = math.hypot(sideways, math.degrees(pitch) - body.pitch)
            best = min(best, 2 + walk / BLOCKS_PER_MOVE + angle / DEGREES_PER_MOVE)
    return best


@kernel
def _label_maps(seen: Bytes, depth: Floats, mask_of: Numbers, maps: Bytes) -> None:
    """Each mask counts its pixels in a 2 x 2 patch."""
    maps[:] = 0
    for row in range(MAP_SIZE):
        for across in range(MAP_SIZE):
            nearness = 0.0
            for corner in (0, 1, FRAME_SIZE, FRAME_SIZE + 1):
                pixel = 2 * (row * FRAME_SIZE + across) + corner
                nearness += 1 / (1 + min(FAR, depth[pixel]))
                if mask_of[seen[pixel]] >= 0:
                    maps[row, across, mask_of[seen[pixel]]] += 1
            maps[row, across, -1] = round(-math.log(nearness / 4) * DEPTH_STEPS)


@kernel
def _label_scene(
    bodies: Bodies, grid: Grid, cover: Map, seen: Bytes, depth: Floats, bearings: Rows, scenes: Any
) -> int:
    """Fills in all but the target, and gives the block that is within reach of the crosshair."""
    body, scene = bodies[0], scenes[0]
    block, distance, _, _ = aim(body, grid, FARTHEST_TARGET)
    scene.range = min(FARTHEST_TARGET, depth[CENTRE]) if block == TALL_GRASS else distance
    scene.swimming, scene.submerged = body.swimming, body.submerged
    scene.underground = cover[column(math.floor(body.x), math.floor(body.z))] & 255 > body.y + 1
    scene.crafting_table, scene.furnace = _near(TABLE, seen, depth), _near(FURNACE, seen, depth)
    for number, bearing in enumerate(bearings):
        _label_hazards(body, grid, math.radians(body.yaw + bearing), scene, number)
    return block if distance <= REACH else AIR


@inline
def _near(block: int, seen: Bytes, depth: Floats) -> bool:
    pixels = 0
    for pixel in range(len(seen)):
        pixels += (seen[pixel] == block) & (depth[pixel] < STATION_WITHIN)
    return pixels >= STATION_PIXELS


@kernel
def _label_hazards(body: Body, grid: Grid, yaw: float, scene: Any, bearing: int) -> None:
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
            scene.wall[bearing] = along <= WALL_WITHIN
            return
        if rises:
            y += 1
            scene.step[bearing] = max(scene.step[bearing], along <= STEP_WITHIN)
        while not SOLID[block_at(grid, x, y - 1, z)]:
            if LIQUID[block_at(grid, x, y - 1, z)]:
                scene.water[bearing] = 1
                return
            y -= 1
        # A runner clears a steep slope in one leap, so height is forgotten only slowly.
        lately = max(y, lately - 0.15)
        scene.cliff[bearing] = max(scene.cliff[bearing], min(1, (lately - y - 2) / 3))
