"""A teacher for chopping. It reads the simulator's state, but heads only for logs that the frame shows."""

import math

import numpy as np
from numpy.typing import NDArray

from agentd.base.jit import inline, kernel
from agentd.models.survival.moves import MOVES, STRIKE
from agentd.worlds.sim.blocks import FIRST_LEAVES, FIRST_LOG, SOLID
from agentd.worlds.sim.body import KEY_BITS, Bodies, Body, move, turn
from agentd.worlds.sim.grid import Grid, block_at
from agentd.worlds.sim.hands import aim
from agentd.worlds.sim.rays import PIXELS, Floats, point, ray, view_of
from agentd.worlds.sim.shading import Bytes

MOVE_TABLE = np.array([(m.pitch, m.yaw, sum(KEY_BITS[key] for key in m.keys), m.ticks) for m in MOVES], float)
NO_LOG = 24.0
"""The moves to a log when none is in view."""
CLOSE, REACHABLE = 2.5, 4.2
BLOCKS_PER_MOVE, DEGREES_PER_MOVE = 1.3, 25.0
AIM_MARGIN = 2.5
MOST_LOGS = 16

Rows = NDArray[np.float64]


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
    after[STRIKE] = 0 if now == 1 else min(NO_LOG, now + 1.5)
    return now if now > 1 else 1 - max(0.0, 3 * bodies[0].dug - 2)


@kernel
def _logs_in_view(body: Body, grid: Grid, field_of_view: float, seen: Bytes, depth: Floats) -> Rows:
    """Those whose drop can be fetched: the middle of what shows of each, and where its drop lands."""
    view = view_of(body, field_of_view)
    sums = np.zeros((128, 7))
    count = 0
    for pixel in range(PIXELS):
        if FIRST_LOG <= seen[pixel] < FIRST_LEAVES and depth[pixel] < 20:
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
                sums[i, 0], sums[i, 1], sums[i, 2], sums[i, 3] = (
                    sums[i, 0] + x,
                    sums[i, 1] + y,
                    sums[i, 2] + z,
                    sums[i, 3] + 1,
                )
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
    return 0 if block_at(grid, x, y - 1, z) >= FIRST_LOG and not _earth(grid, x, y - 2, z) else y


@inline
def _earth(grid: Grid, x: int, y: int, z: int) -> bool:
    block = block_at(grid, x, y, z)
    return bool(SOLID[block]) and block < FIRST_LOG


@kernel
def _ready(body: Body, grid: Grid) -> bool:
    """The crosshair is on a near log whose drop can be fetched, and not just on its edge."""
    block, distance, (x, y, z), _ = aim(body, grid, REACHABLE)
    close = distance * math.cos(math.radians(body.pitch)) <= CLOSE
    if not (FIRST_LOG <= block < FIRST_LEAVES and close and 0 < _landing(grid, x, y, z) < body.y + 2.3):
        return False
    pitch, yaw, on_log = body.pitch, body.yaw, True
    for down, right in ((AIM_MARGIN, 0.0), (-AIM_MARGIN, 0.0), (0.0, AIM_MARGIN), (0.0, -AIM_MARGIN)):
        body.pitch, body.yaw = pitch + down, yaw + right
        on_log &= FIRST_LOG <= aim(body, grid, 2 * REACHABLE)[0] < FIRST_LEAVES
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
