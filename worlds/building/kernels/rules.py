"""What each build verb does. The served world, batched training and the planners all call these.

A grid is uint16, indexed x, y up, z, with 0 for air. Solid ground lies under it and air all round it.
A pose is `(x, y, z, facing)`, of the agent's feet.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from agentd.base.jit import inline, kernel
from agentd.worlds.survival import EYE_HEIGHT, REACH

Grid: TypeAlias = NDArray[np.uint16]
Cells: TypeAlias = NDArray[np.bool_]
"""A flag for each cell of a grid."""
Cell: TypeAlias = tuple[int, int, int]
Pose: TypeAlias = tuple[int, int, int, int]

VERBS = (
    *("forward", "left", "right", "place"),
    *("step", "step_right", "step_back", "step_left", "use", "break", "pillar"),
)
"""Kernels know a verb by its number here. `look` and `select` move nothing, and so have none."""
FORWARD, LEFT, RIGHT, PLACE, STEP, STEP_RIGHT, STEP_BACK, STEP_LEFT, USE, BREAK, PILLAR = range(len(VERBS))
STEPS = (STEP, STEP_RIGHT, STEP_BACK, STEP_LEFT)
"""By the quarter turns between the agent's facing and the way that it goes."""
_QUARTER_TURNS = np.array([STEPS.index(verb) if verb in STEPS else 0 for verb in range(len(VERBS))])
_IS_MOVE = np.isin(range(len(VERBS)), (FORWARD, LEFT, RIGHT, *STEPS))
NOWHERE = (-1, -1, -1)
AHEAD = ((0, 1), (-1, 0), (0, -1), (1, 0))
"""The x and z of one cell ahead, for each facing."""
DX, DZ = np.array(AHEAD).T.copy()


def crossed(pitch: int) -> list[tuple[int, int]]:
    """The cells that the line of sight passes within reach, as (cells ahead, cells above the feet)."""
    run, rise = math.cos(math.radians(pitch)), -math.sin(math.radians(pitch))
    ahead, up = 0, 1
    cells = [(ahead, up)]
    while True:
        to_side = (ahead + 0.5) / run
        to_level = (up + (rise > 0) - EYE_HEIGHT) / rise if rise else math.inf
        if min(to_side, to_level) > REACH:
            return cells
        if to_side < to_level:
            ahead += 1
        else:
            up += 1 if rise > 0 else -1
        cells.append((ahead, up))


_SIGHTS = [crossed(pitch) for pitch in range(-90, 91)]
SIGHT_LENGTHS = np.array([len(cells) for cells in _SIGHTS])
SIGHTS = np.array([cells + [(0, 0)] * (SIGHT_LENGTHS.max() - len(cells)) for cells in _SIGHTS])
"""Indexed by pitch + 90, then by the step along the line."""


def grounded(present: Cells) -> Cells:
    """The cells with no gap between them and the ground."""
    return np.logical_and.accumulate(present, axis=1)


@inline
def on_site(grid: Grid, x: int, z: int) -> bool:
    return bool(0 <= x < grid.shape[0] and 0 <= z < grid.shape[2])


@inline
def inside(grid: Grid, cell: Cell) -> bool:
    x, y, z = cell
    return on_site(grid, x, z) and 0 <= y < grid.shape[1]


@inline
def solid(grid: Grid, x: int, y: int, z: int) -> bool:
    return y < 0 or (inside(grid, (x, y, z)) and grid[x, y, z] != 0)


@inline
def floor_under(grid: Grid, x: int, y: int, z: int) -> int:
    """The height at which something dropped from `y` comes to rest."""
    while not solid(grid, x, y - 1, z):
        y -= 1
    return y


@inline
def moved(grid: Grid, pose: Pose, verb: int) -> Pose:
    """The pose after a turn, `forward` or a step. It may be off the site."""
    x, y, z, facing = pose
    if verb == LEFT or verb == RIGHT:  # noqa: SIM109
        return x, y, z, (facing + (1 if verb == RIGHT else 3)) % 4
    way, feet = (facing + _QUARTER_TURNS[verb]) % 4, y + 1 if verb == FORWARD else y
    x, z = x + DX[way], z + DZ[way]
    if solid(grid, x, feet, z) or solid(grid, x, feet + 1, z):
        return pose
    return x, floor_under(grid, x, feet, z), z, facing


@inline
def dropped(grid: Grid, pose: Pose, depth: int) -> Cell:
    """The cell that `place` would fill."""
    x, y, z, facing = pose
    x, z = x + DX[facing], z + DZ[facing]
    level = floor_under(grid, x, y + 1, z)
    # As in Collabuilder, the depth is counted to the supporting block, or to the surface of bare ground.
    if level > y or y - max(level - 1, 0) > depth or not inside(grid, (x, level, z)):
        return NOWHERE
    return x, level, z


@inline
def along_sight(pose: Pose, pitch: int, step: int) -> Cell:
    x, y, z, facing = pose
    ahead, up = SIGHTS[pitch + 90, step, 0], SIGHTS[pitch + 90, step, 1]
    return x + ahead * DX[facing], y + up, z + ahead * DZ[facing]


@kernel
def aimed(grid: Grid, pose: Pose, pitch: int, verb: int) -> Cell:
    """The cell that `break` would empty or `use` would fill.

    The agent's own two cells count as air, so that a planner may ask about a pose that it has yet to dig.
    """
    before = NOWHERE
    for step in range(SIGHT_LENGTHS[pitch + 90]):
        x, y, z = cell = along_sight(pose, pitch, step)
        if x == pose[0] and z == pose[2] and 0 <= y - pose[1] <= 1:
            continue
        if solid(grid, x, y, z):
            cell = cell if verb == BREAK else before
            return cell if inside(grid, cell) else NOWHERE
        before = cell
    return NOWHERE


@kernel
def apply(grid: Grid, pose: Pose, verb: int, pitch: int, block: int, depth: int) -> tuple[Pose, Cell, int]:
    """Carry out a verb. Gives the new pose, the cell that changed or `NOWHERE`, and what that cell held."""
    x, y, z, facing = pose
    if _IS_MOVE[verb]:
        return moved(grid, pose, verb), NOWHERE, 0
    cell = NOWHERE
    if verb == PLACE:
        cell = dropped(grid, pose, depth)
    elif verb == USE or verb == BREAK:  # noqa: SIM109
        cell = aimed(grid, pose, pitch, verb)
    elif verb == PILLAR and inside(grid, (x, y, z)) and not solid(grid, x, y + 2, z):
        cell = x, y, z
        y += 1
    if cell == NOWHERE:
        return pose, cell, 0
    before = int(grid[cell])
    grid[cell] = 0 if verb == BREAK else block
    return (x, floor_under(grid, x, y, z), z, facing), cell, before
