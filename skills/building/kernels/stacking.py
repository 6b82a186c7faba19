"""Plans, by breadth-first search, what the four basic verbs can build: columns that rise from the ground.

`stages` has the grid's shape. It is 0 where nothing is wanted, and elsewhere says when a block is due:
every block of one stage is laid before any of the next, unless it is out of reach.
"""

from collections.abc import Iterator
from itertools import permutations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agentd.base.errors import InputError
from agentd.base.jit import inline, kernel
from agentd.worlds.building.kernels import rules
from agentd.worlds.building.kernels.batch import MOVES, PLACE, Sites, pose_at
from agentd.worlds.building.kernels.rules import DX, DZ, NOWHERE, Cell, Cells, Grid, Pose, grounded

Numbers = NDArray[np.int32]
Verbs = NDArray[np.int8]

UNLIMITED = 2**30
SAFE_DROP = 3
_PARENT, _VERB = 4, 5
_BLOCKS_REHEARSED = 150_000
"""The effort spent on finding an order, and again on shortening the way, whatever the blueprint's size."""
_FEWEST_TRIES, _MOST_TRIES = 4, 300
_CELLS_PER_BLOCK = 100
"""So many cells of the site add as much to a rehearsal as one block."""
_TIE_BREAKS = [np.array(moves, np.int8) for moves in permutations(MOVES)]


class SearchSpace(NamedTuple):
    """Working space, kept between searches."""

    seen: NDArray[np.bool_]
    queue: Numbers
    """Rows of x, y, z, facing, the parent's row and the verb that led here."""


class Rehearsal(NamedTuple):
    """A way to build, as it was played on a copy of the site."""

    verbs: Verbs
    left: int
    """How many blocks it leaves out."""


def lowest_first(cells: Cells) -> NDArray[np.intp]:
    """A row of x, y and z for each cell that is set."""
    return np.argwhere(cells.transpose(1, 0, 2))[:, [1, 0, 2]]


def first_overhang(unstackable: Cells) -> int | None:
    """The layer from which scaffolding takes over. Walls above it would only be in its way."""
    layers = unstackable.any(axis=(0, 2))
    return max(int(layers.argmax()), 1) if layers.any() else None


def by_layer(wanted: Cells) -> Numbers:
    return (wanted * np.arange(1, wanted.shape[1] + 1, dtype=np.int32)[:, None]).astype(np.int32)


def _by_part(parts: Numbers, parents: Numbers, precedence: NDArray[np.generic]) -> Numbers:
    """Finish each tower before starting its neighbour, since the agent may not get back up."""
    children: list[list[int]] = [[] for _ in parents]
    for part in np.argsort(precedence[1:], kind="stable") + 1:
        children[parents[part]].append(part)
    stage_of = np.zeros(len(parents), np.int32)
    waiting, stage = [0], 1
    while waiting:
        part = waiting.pop()
        stage_of[part], stage_of[children[part]] = stage, stage + 1
        waiting += [child for child in reversed(children[part]) if children[child]]
        stage += 2
    stage_of[0] = 0
    return stage_of[parts]


class StackPlanner:
    """Holds an order in which a careful builder gets furthest with `wanted`, from the given start."""

    def __init__(self, wanted: Cells, grid: Grid, pose: Pose, place_depth: int) -> None:
        self._depth = place_depth
        self._search = search_space(grid.shape, int(np.count_nonzero(wanted | (grid != 0))))
        effort = int(np.count_nonzero(wanted)) + wanted.size // _CELLS_PER_BLOCK + 1
        self._tries = min(max(_BLOCKS_REHEARSED // effort, _FEWEST_TRIES), _MOST_TRIES)
        fewest = None
        for stages in self._orders(wanted):
            after = grid.copy()
            left = self._try(after, pose, stages).left
            if fewest is None or left < fewest:
                fewest, self._stages = left, stages * (after != 0)
            if not left:
                break
        self.cells = self._stages != 0
        """The wanted cells that this order gets to."""

    def careful(self, grid: Grid, pose: Pose) -> Rehearsal:
        """Keep to the order. What remains of this way after any of its verbs is again the careful way."""
        return self._try(grid.copy(), pose, self._stages)

    def careful_after(self, grid: Grid, pose: Pose, verb: int) -> Rehearsal:
        grid = grid.copy()
        pose = _play_out(grid, pose, self._depth, np.array([verb], np.int8))
        return self._try(grid, pose, self._stages)

    def quick(self, grid: Grid, pose: Pose) -> Rehearsal:
        """Shorten the careful way. At points along it, rehearse bolder ways to finish, and keep the best."""
        best = self.careful(grid, pose)
        grid, done = grid.copy(), []
        nearest_first = self.cells.astype(np.int32)
        low_columns_first = nearest_first * nearest_first.sum(axis=1, keepdims=True, dtype=np.int32)
        ways = list(product(_TIE_BREAKS, (low_columns_first, nearest_first)))[: self._tries]
        for points_left in range(self._tries // len(ways), 0, -1):
            bolder = [self._try(grid.copy(), pose, stages, moves, SAFE_DROP) for moves, stages in ways]
            best = min(best, *bolder, key=lambda way: (way.left, len(way.verbs)))
            settled, rest = np.split(best.verbs, [len(best.verbs) // points_left])
            pose, best = _play_out(grid, pose, self._depth, settled), Rehearsal(rest, best.left)
            done.append(settled)
        return Rehearsal(np.concatenate(done), best.left)

    def _try(
        self, grid: Grid, pose: Pose, stages: Numbers, moves: Verbs = MOVES, drop: int = UNLIMITED
    ) -> Rehearsal:
        return Rehearsal(*_rehearse(grid, pose, self._depth, stages, moves, drop, self._search))

    def _orders(self, wanted: Cells) -> Iterator[Numbers]:
        yield by_layer(wanted)
        parts, facts = _number_parts(wanted)
        parents, girths = facts.T
        yield _by_part(parts, parents, girths)  # What is enclosed goes before what encloses it.
        random = np.random.default_rng(0)
        for _ in range(self._tries // 4):
            yield _by_part(parts, parents, random.random(len(parents)))


def check_stackable(wanted: Cells, place_depth: int, origin: Cell) -> None:
    """Refuse what the basic verbs cannot build on an empty site. The message counts cells from `origin`."""

    def refuse(cells: Cells, why: str) -> None:
        if cells.any():
            cell = tuple((lowest_first(cells)[0] - origin).tolist())
            raise InputError(f"this world's four verbs cannot build the blueprint: the block at {cell} {why}")

    refuse(wanted & ~grounded(wanted), "has air beneath it, and blocks only stack from the ground up")
    tops = np.pad(wanted.sum(axis=1), 1, constant_values=-1)
    beside = np.max([tops[:-2, 1:-1], tops[2:, 1:-1], tops[1:-1, :-2], tops[1:-1, 2:]], axis=0)
    out_of_reach = np.arange(wanted.shape[1])[:, None] > beside[:, None]
    refuse(wanted & out_of_reach, "has no column beside it that is high enough to stand on")
    stacker = StackPlanner(wanted, np.zeros(wanted.shape, np.uint16), (0, 0, 0, 0), place_depth)
    refuse(wanted & ~stacker.cells, "was out of reach in every order that the planner tried")


def search_space(size: tuple[int, ...], most_blocks: int) -> SearchSpace:
    seen = np.zeros((size[0], size[1] + 1, size[2], 4), np.bool_)
    places_to_stand = size[0] * size[2] + most_blocks + 1
    return SearchSpace(seen, np.empty((4 * places_to_stand, 6), np.int32))


@inline
def _enqueue(queue: Numbers, row: int, pose: Pose, parent: int, verb: int) -> None:
    queue[row, 0], queue[row, 1], queue[row, 2], queue[row, 3] = pose
    queue[row, _PARENT], queue[row, _VERB] = parent, verb


@kernel
def _nearest(
    grid: Grid,
    start: Pose,
    depth: int,
    stages: Numbers,
    due: int,
    moves: Verbs,
    max_drop: int,
    search: SearchSpace,
) -> int:
    """The queue's row for the nearest pose from which `place` lays a block that is due, or -1.

    Of equally short paths it finds the one whose verbs come first in `moves`.
    """
    seen, queue = search
    _enqueue(queue, 0, start, -1, -1)
    seen[start] = True
    row, rows = 0, 1
    while row < rows:
        x, y, z, _ = pose = pose_at(queue, row)
        cell = rules.dropped(grid, pose, depth)
        if cell != NOWHERE and 0 < stages[cell] <= due:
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
        seen[pose_at(queue, visited)] = False
    return row if row < rows else -1


@kernel
def _rehearse(
    grid: Grid, pose: Pose, depth: int, stages: Numbers, moves: Verbs, max_drop: int, search: SearchSpace
) -> tuple[Verbs, int]:
    """Build on `grid`, always taking the nearest block that is due. Gives the verbs, and the blocks left."""
    waiting = np.zeros(stages.max() + 2, np.int64)
    for stage, block in zip(stages.flat, grid.flat):  # noqa: B905
        waiting[stage] += stage > 0 and block == 0
    left = waiting.sum()
    verbs: list[int] = []
    due = 0
    while left and due < len(waiting):
        row = _nearest(grid, pose, depth, stages, due, moves, max_drop, search) if waiting[due] else -1
        if row < 0:
            due += 1
            continue
        pose, cell, _ = rules.apply(grid, pose_at(search.queue, row), rules.PLACE, 0, 1, depth)
        waiting[stages[cell]] -= 1
        left -= 1
        planned = len(verbs)
        verbs.append(rules.PLACE)
        while row:
            verbs.insert(planned, search.queue[row, _VERB])
            row = search.queue[row, _PARENT]
    return np.array(verbs, np.int8), left


@kernel
def _play_out(grid: Grid, pose: Pose, depth: int, verbs: Verbs) -> Pose:
    for verb in verbs:
        pose, _, _ = rules.apply(grid, pose, int(verb), 0, 1, depth)
    return pose


@kernel
def _number_parts(present: Cells) -> tuple[Numbers, Numbers]:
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
def demonstrate(sites: Sites, depth: int, stages: Numbers, search: SearchSpace) -> NDArray[np.int64]:
    """The first action towards each site's nearest block of the lowest unfinished layer, or -1."""
    actions = np.empty(len(stages), np.int64)
    for index in range(len(actions)):
        grid, pose = sites.grids[index], pose_at(sites.poses, index)
        lowest = UNLIMITED
        for top, goal in zip(sites.tops[index].flat, sites.goals[index].flat):  # noqa: B905
            lowest = min(lowest, top if top < goal else UNLIMITED)
        row = _nearest(grid, pose, depth, stages[index], lowest + 1, MOVES, 1, search)
        if row == 0:
            actions[index] = PLACE + sites.wanted[index][rules.dropped(grid, pose, depth)] - 1
            continue
        while row > 0 and search.queue[row, _PARENT]:
            row = search.queue[row, _PARENT]
        actions[index] = (search.queue[row, _VERB] == MOVES).argmax() if row > 0 else -1
    return actions
