"""Breadth-first search for building with the four basic verbs.

`turns` has the grid's shape. It is 0 where nothing is wanted, and elsewhere says when a block is due:
every block of one turn is laid before any of the next, unless it is out of reach.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agentd.base.jit import inline, kernel
from agentd.worlds.building.kernels import rules
from agentd.worlds.building.kernels.learning import Sites, pose_of
from agentd.worlds.building.kernels.rules import DX, DZ, NOWHERE, Grid, Pose

Numbers = NDArray[np.int32]
Verbs = NDArray[np.int8]

ANY = 2**30
MOVES = np.array([rules.FORWARD, rules.LEFT, rules.RIGHT], np.int8)
"""The verbs that the search tries. Of equally short paths it finds the one whose verbs come first here."""
SAFE_DROP = 3


class Search(NamedTuple):
    """Working space, kept between searches."""

    seen: NDArray[np.bool_]
    queue: Numbers
    """Rows of x, y, z, facing, the parent's row and the verb that led here."""


def search_space(size: tuple[int, ...], most_blocks: int) -> Search:
    seen = np.zeros((size[0], size[1] + 1, size[2], 4), np.bool_)
    places_to_stand = size[0] * size[2] + most_blocks + 1
    return Search(seen, np.empty((4 * places_to_stand, 6), np.int32))


@inline
def _pose_at(queue: Numbers, row: int) -> Pose:
    return int(queue[row, 0]), int(queue[row, 1]), int(queue[row, 2]), int(queue[row, 3])


@inline
def _enqueue(queue: Numbers, row: int, pose: Pose, parent: int, verb: int) -> None:
    queue[row, 0], queue[row, 1], queue[row, 2], queue[row, 3] = pose
    queue[row, 4], queue[row, 5] = parent, verb


@kernel
def _nearest(
    grid: Grid, start: Pose, depth: int, turns: Numbers, due: int, moves: Verbs, max_drop: int, search: Search
) -> int:
    """The queue's row for the nearest pose from which `place` lays a block that is due, or -1."""
    seen, queue = search
    _enqueue(queue, 0, start, -1, -1)
    seen[start] = True
    row, rows = 0, 1
    while row < rows:
        x, y, z, _ = pose = _pose_at(queue, row)
        cell = rules.dropped(grid, pose, depth)
        if cell != NOWHERE and 0 < turns[cell] <= due:
            break
        for verb in moves:
            after = rules.moved(grid, pose, verb)
            bumps_head = after[1] > y and rules.solid(grid, x, y + 2, z)
            if rules.on_site(grid, after[0], after[2]) and not (
                seen[after] or bumps_head or y - after[1] > max_drop
            ):
                seen[after] = True
                _enqueue(queue, rows, after, row, verb)
                rows += 1
        row += 1
    for visited in range(rows):
        seen[_pose_at(queue, visited)] = False
    return row if row < rows else -1


@kernel
def rehearse(
    grid: Grid, pose: Pose, depth: int, turns: Numbers, moves: Verbs, max_drop: int, search: Search
) -> tuple[Verbs, int]:
    """Build on `grid`, always taking the nearest block that is due. Gives the verbs, and the blocks left."""
    waiting = np.zeros(turns.max() + 2, np.int64)
    for turn, block in zip(turns.flat, grid.flat):  # noqa: B905
        waiting[turn] += turn > 0 and block == 0
    left = waiting.sum()
    verbs = np.empty(4 * left + 16, np.int8)
    used = due = 0
    while left and due < len(waiting):
        row = _nearest(grid, pose, depth, turns, due, moves, max_drop, search) if waiting[due] else -1
        if row < 0:
            due += 1
            continue
        pose, cell, _ = rules.apply(grid, _pose_at(search.queue, row), rules.PLACE, 0, 1, depth)
        waiting[turns[cell]] -= 1
        left -= 1
        verbs, used = _append_path(verbs, used, search.queue, row)
    return verbs[:used], left


@inline
def _append_path(verbs: Verbs, used: int, queue: Numbers, last: int) -> tuple[Verbs, int]:
    end, row = used + 1, last
    while row:
        end, row = end + 1, queue[row, 4]
    if end > len(verbs):
        verbs = np.concatenate((verbs, np.empty(end, np.int8)))
    verbs[end - 1], row = rules.PLACE, last
    for at in range(end - 2, used - 1, -1):
        verbs[at], row = queue[row, 5], queue[row, 4]
    return verbs, end


@kernel
def follow(grid: Grid, pose: Pose, depth: int, verbs: Verbs) -> Pose:
    for verb in verbs:
        pose, _, _ = rules.apply(grid, pose, int(verb), 0, 1, depth)
    return pose


@kernel
def number_parts(present: NDArray[np.bool_]) -> tuple[Numbers, Numbers]:
    """Number each layer's connected pieces from 1. A row for each gives its parent below and its girth."""
    parts = np.zeros(present.shape, np.int32)
    facts = np.zeros((present.sum() + 1, 2), np.int32)
    count = 0
    for y, first_x, first_z in np.argwhere(present.transpose(1, 0, 2)):
        if parts[first_x, y, first_z]:
            continue
        count += 1
        parts[first_x, y, first_z] = count
        cells = [(first_x, first_z)]
        far_x, low_z, high_z = first_x, first_z, first_z
        while cells:
            x, z = cells.pop()
            far_x, low_z, high_z = max(far_x, x), min(low_z, z), max(high_z, z)
            for way in range(4):
                beside = x + DX[way], y, z + DZ[way]
                if rules.inside(parts, beside) and present[beside] and not parts[beside]:  # type: ignore[arg-type]
                    parts[beside] = count
                    cells.append((beside[0], beside[2]))
        facts[count, 0] = parts[first_x, y - 1, first_z] if y else 0
        facts[count, 1] = far_x - first_x + high_z - low_z
    return parts, facts[: count + 1]


@kernel
def demonstrate(sites: Sites, depth: int, turns: Numbers, search: Search, actions: NDArray[np.int64]) -> None:
    """The first action towards each site's nearest block of the lowest unfinished layer, or -1."""
    for index in range(len(actions)):
        grid, pose, tops, goals = (
            sites.grids[index],
            pose_of(sites, index),
            sites.tops[index],
            sites.goals[index],
        )
        lowest = ANY
        for top, goal in zip(tops.flat, goals.flat):  # noqa: B905
            lowest = min(lowest, top if top < goal else ANY)
        row = _nearest(grid, pose, depth, turns[index], lowest + 1, MOVES, 1, search)
        if row == 0:
            actions[index] = rules.PLACE + sites.wanted[index][rules.dropped(grid, pose, depth)] - 1
            continue
        while row > 0 and search.queue[row, 4]:
            row = search.queue[row, 4]
        actions[index] = search.queue[row, 5] if row > 0 else -1
