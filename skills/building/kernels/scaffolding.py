"""A* search for a pose from which one cell can be filled or emptied, digging and pillaring on the way.

`ranks[x, z]` is a column's place in the order of finishing. Columns ranked `free` or higher may be stood
in at the end, dug through and pillared in, since their own turn will put them right.
"""

import heapq
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agentd.base.jit import inline, kernel
from agentd.skills.building.kernels.stacking import SAFE_DROP, Numbers
from agentd.worlds.building.kernels import rules
from agentd.worlds.building.kernels.rules import DX, DZ, NOWHERE, Cell, Cells, Grid, Pose, aimed

TUNNEL, DESCEND = -1, -2
"""Moves that are not single verbs: clear the way ahead and step into it, or break the block underfoot."""
_MOVES = (rules.LEFT, rules.RIGHT, *rules.STEPS, rules.FORWARD, rules.PILLAR, TUNNEL, DESCEND)

STRICT, BREAK_FROM_ANYWHERE, OUT_OF_TURN, REDO = range(4)
"""What a search may do. The last two pillar in reserved cells, and the last also breaks finished work."""
LANE = 3
"""So many columns in a line are built together, from one pillar at their end."""

# Costs, in actions, with the work that a move leaves for later.
_PILLAR = 3
_LEAVING_A_PILLAR = 4
_BREAKING_GOOD_WORK = 30
_HARD_FALL = 40
_TRESPASS = 30
_BARRED = 2**20

NO_PITCH = 999
_SPAN = int(np.abs(rules.SIGHTS).max())


def _steady_pitches() -> NDArray[np.int64]:
    """For each cell ahead and above, pitches that cross it and clear every edge by a degree or more."""
    table = np.full((_SPAN + 1, 2 * _SPAN + 1, 180), NO_PITCH)
    for cells, run in groupby(range(-90, 91), rules.crossed):
        pitches = list(run)
        for ahead, up in cells if len(pitches) >= 3 else ():
            # The block underfoot may be a pillar that the search has only imagined.
            if (0, -1) not in cells or (ahead, up) == (0, -1):
                row = table[ahead, up + _SPAN]
                row[row.argmax()] = pitches[len(pitches) // 2]
    return table[:, :, : (table != NO_PITCH).sum(axis=2).max()].copy()


_PITCHES = _steady_pitches()


class SearchGrid(NamedTuple):
    """A site, and what a search may do to it."""

    grid: Grid
    goal: Grid
    theirs: Cells
    """Blocks that are never broken."""
    reserved: Cells
    """Cells in which a pillar would become part of the build, and might shut in what is due before it."""
    licence: int
    ranks: Numbers
    seen: NDArray[np.bool_]
    """Working space, one flag for each pose."""


def lanes_of(size_x: int, size_z: int) -> NDArray[np.intp]:
    """For each column, a number that gives its lane's turn. The lanes snake to and fro towards +z."""
    x, z = np.indices((size_x, size_z))
    band = -((size_z - 2 - z) // LANE)  # The far row is a band of its own.
    return np.asarray(band * size_x + np.where(band % 2, x, size_x - 1 - x))


@kernel
def first_unfinished(area: SearchGrid, columns: Numbers, rank: int) -> int:
    for x, z in columns[rank:]:
        for y in range(area.grid.shape[1]):
            if area.grid[x, y, z] != area.goal[x, y, z]:
                return rank
        rank += 1
    return rank


@kernel
def next_job(area: SearchGrid, columns: Numbers, free: int) -> tuple[Cell, int, bool]:
    """The cell to work on in these columns, the verb, and whether any pose has it in sight.

    Blocks go in from the bottom up, on scaffolding if there is no face to place them against. What does
    not belong then comes out from the top down.
    """
    grid, goal = area.grid, area.goal
    for y in range(grid.shape[1]):
        for x, z in columns:
            cell = int(x), y, int(z)
            if goal[cell] and grid[cell] != goal[cell]:
                if grid[cell]:
                    return cell, rules.BREAK, len(_stands(area, cell, rules.BREAK, free)) > 0
                for level in range(y, rules.floor_under(grid, cell[0], y, cell[2]) - 1, -1):
                    if len(_stands(area, (cell[0], level, cell[2]), rules.USE, free)):
                        return (cell[0], level, cell[2]), rules.USE, True
                return cell, rules.USE, False
    for y in range(grid.shape[1] - 1, -1, -1):
        for x, z in columns:
            cell = int(x), y, int(z)
            if grid[cell] != goal[cell]:
                return cell, rules.BREAK, len(_stands(area, cell, rules.BREAK, free)) > 0
    return NOWHERE, rules.BREAK, False


@kernel
def soon_hidden(area: SearchGrid, columns: Numbers, free: int) -> Cell:
    """The highest block in these columns that must go, and would be out of sight once they are built."""
    grid, goal = area.grid, area.goal
    before = [grid[x, :, z].copy() for x, z in columns]
    for x, z in columns:
        grid[x, :, z] = goal[x, :, z]
    hidden = NOWHERE
    for index, (x, z) in enumerate(columns):
        for y in range(hidden[1] + 1, grid.shape[1]):
            if before[index][y] and not goal[x, y, z]:
                grid[x, y, z] = before[index][y]
                if not len(_stands(area, (int(x), y, int(z)), rules.BREAK, free)):
                    hidden = int(x), y, int(z)
                grid[x, y, z] = 0
    for index, (x, z) in enumerate(columns):
        grid[x, :, z] = before[index]
    return hidden


@kernel
def pitch_for(grid: Grid, pose: Pose, cell: Cell, verb: int) -> int:
    """A pitch at which `use` or `break` acts on `cell`."""
    x, y, z, facing = pose
    east, up, south = cell[0] - x, cell[1] - y, cell[2] - z
    ahead = east * DX[facing] + south * DZ[facing]
    if ahead == abs(east) + abs(south) and max(ahead, abs(up)) <= _SPAN:
        for pitch in _PITCHES[ahead, up + _SPAN]:
            if pitch != NO_PITCH and aimed(grid, pose, pitch, verb) == cell:
                return int(pitch)
    return NO_PITCH


@inline
def _may_stand(area: SearchGrid, x: int, z: int, verb: int, free: int) -> bool:
    return bool(area.ranks[x, z] >= free or (verb == rules.BREAK and STRICT < area.licence < REDO))


@kernel
def _stands(area: SearchGrid, cell: Cell, verb: int, free: int) -> list[Pose]:
    grid = area.grid
    stands = []
    for facing in range(4):
        for away in range(_SPAN + 1):
            x, z = cell[0] - away * DX[facing], cell[2] - away * DZ[facing]
            if rules.on_site(grid, x, z) and _may_stand(area, x, z, verb, free):
                for y in range(max(cell[1] - _SPAN, 0), min(cell[1] + _SPAN, grid.shape[1]) + 1):
                    digging = _clearing(area, (x, y, z))[0] + _clearing(area, (x, y + 1, z))[0]
                    if digging < _BARRED and pitch_for(grid, (x, y, z, facing), cell, verb) != NO_PITCH:
                        stands.append((x, y, z, facing))
    return stands


@kernel
def route(
    area: SearchGrid, start: Pose, cell: Cell, verb: int, free: int, spare: int, trespass: bool
) -> tuple[bool, list[tuple[int, Pose]]]:
    """Whether there is a way, and its moves, each with the pose that it should lead to.

    It pillars with at most `spare` blocks, and changes a column ranked below `free` only to `trespass`.
    The grid is taken not to change on the way, so the caller checks each move and searches again if need be.
    """
    grid, seen = area.grid, area.seen
    stands = _stands(area, cell, verb, free)
    nodes = [(start, -1, 0, 0, spare)]  # pose, parent, move, cost, spare blocks
    frontier = [(0, 0)]
    found = -1
    while len(stands) and frontier and found < 0:
        at = -heapq.heappop(frontier)[1]
        pose, _, _, cost, left = nodes[at]
        if seen[pose]:
            continue
        seen[pose] = True
        if _may_stand(area, pose[0], pose[2], verb, free) and pitch_for(grid, pose, cell, verb) != NO_PITCH:
            found = at
        for move in _MOVES:
            after, price, gain = _try(area, pose, move, free, _TRESPASS if trespass else _BARRED)
            if price < _BARRED and left + gain >= 0 and not seen[after]:
                heapq.heappush(frontier, (cost + price + _estimate(after, stands), -len(nodes)))
                nodes.append((after, at, move, cost + price, left + gain))
    for node in nodes:
        seen[node[0]] = False
    moves = []
    at = found
    while at > 0:
        moves.append((nodes[at][2], nodes[at][0]))
        at = nodes[at][1]
    return found >= 0, moves[::-1]


@inline
def _estimate(pose: Pose, stands: list[Pose]) -> int:
    """Too high where there are stairs, which keeps the search narrow where there are none."""
    best = _BARRED
    for x, y, z, facing in stands:
        climb = max(_PILLAR * (y - pose[1]), pose[1] - y)
        best = min(best, abs(x - pose[0]) + abs(z - pose[2]) + climb + (facing != pose[3]))
    return best


@inline
def _try(area: SearchGrid, pose: Pose, move: int, free: int, trespass: int) -> tuple[Pose, int, int]:
    """Where a move leads, its cost, and the spare blocks that it gains."""
    grid = area.grid
    x, y, z, facing = pose
    if move == rules.PILLAR:
        price, gain = _clearing(area, (x, y + 2, z))
        barred = y == grid.shape[1] or (area.reserved[x, y, z] and area.licence < OUT_OF_TURN)
        price += _PILLAR + trespass * (area.ranks[x, z] < free) + _BARRED * barred
        return (x, y + 1, z, facing), price, gain - 1
    if move == DESCEND:
        price, gain = _clearing(area, (x, y - 1, z))
        price += trespass * (area.ranks[x, z] < free) if price else _BARRED
        after = x, rules.floor_under(grid, x, max(y - 1, 0), z), z, facing
    elif move == TUNNEL:
        ahead_x, ahead_z = x + DX[facing], z + DZ[facing]
        low, high = _clearing(area, (ahead_x, y, ahead_z)), _clearing(area, (ahead_x, y + 1, ahead_z))
        price, gain = low[0] + high[0], low[1] + high[1]
        price += 1 + trespass * (area.ranks[ahead_x, ahead_z] < free) if price else _BARRED
        after = ahead_x, rules.floor_under(grid, ahead_x, y, ahead_z), ahead_z, facing
    else:
        after, price, gain = rules.moved(grid, pose, move), 1, 0
        no_climb = move == rules.FORWARD and (after[1] <= y or rules.solid(grid, x, y + 2, z))
        if no_climb or not rules.on_site(grid, after[0], after[2]):
            price = _BARRED
    if (after[0], after[2]) != (x, z) and y and area.grid[x, y - 1, z] != area.goal[x, y - 1, z]:
        price += _LEAVING_A_PILLAR
    return after, price + _HARD_FALL * (y - after[1] > SAFE_DROP), gain


@inline
def _clearing(area: SearchGrid, cell: Cell) -> tuple[int, int]:
    """The cost of having `cell` empty, and the spare blocks gained."""
    if not rules.inside(area.grid, cell) or not area.grid[cell]:
        return 0, 0
    if area.grid[cell] != area.goal[cell] and not area.theirs[cell]:
        return 1, 1
    return _BREAKING_GOOD_WORK if area.licence == REDO and not area.theirs[cell] else _BARRED, 0
