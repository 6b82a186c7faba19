"""Plans for what the four basic verbs can build: columns that rise from the ground."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations, product
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from agentd.skills.building.kernels import stacking
from agentd.skills.building.kernels.stacking import ANY, MOVES, SAFE_DROP, Numbers, Verbs
from agentd.worlds.building.kernels.rules import Grid, Pose

Cells: TypeAlias = NDArray[np.bool_]

_BLOCKS_REHEARSED = 150_000
"""The effort spent on finding an order, and again on shortening a plan, whatever the blueprint's size."""
_TIE_BREAKS = [np.array(moves, np.int8) for moves in permutations(MOVES)]


@dataclass(frozen=True)
class Plan:
    verbs: Verbs
    left: int
    """How many blocks it leaves out."""


def grounded(present: Cells) -> Cells:
    return np.logical_and.accumulate(present, axis=1)


def first_overhang(unstackable: Cells) -> int | None:
    """The layer from which scaffolding takes over. Walls above it would only be in its way."""
    layers = unstackable.any(axis=(0, 2))
    return max(int(layers.argmax()), 1) if layers.any() else None


def by_layer(wanted: NDArray[np.bool_]) -> Numbers:
    return (wanted * np.arange(1, wanted.shape[1] + 1, dtype=np.int32)[:, None]).astype(np.int32)


def _by_part(parts: Numbers, parents: Numbers, precedence: NDArray[np.generic]) -> Numbers:
    """Finish each tower before starting its neighbour, since the agent may not get back up."""
    children: list[list[int]] = [[] for _ in parents]
    for part in np.argsort(precedence[1:], kind="stable") + 1:
        children[parents[part]].append(part)
    turn_of = np.zeros(len(parents), np.int32)
    waiting, turn = [0], 1
    while waiting:
        part = waiting.pop()
        turn_of[part], turn_of[children[part]] = turn, turn + 1
        waiting += [child for child in reversed(children[part]) if children[child]]
        turn += 2
    turn_of[0] = 0
    return turn_of[parts]


class Stacker:
    """Holds an order in which a careful builder gets furthest with `wanted`, from the given start."""

    def __init__(self, wanted: NDArray[np.bool_], grid: Grid, pose: Pose, place_depth: int) -> None:
        self._depth = place_depth
        self._search = stacking.search_space(grid.shape, int(np.count_nonzero(wanted | (grid != 0))))
        self._tries = int(
            np.clip(_BLOCKS_REHEARSED // (np.count_nonzero(wanted) + wanted.size // 100 + 1), 4, 300)
        )
        fewest = None
        for turns in self._orders(wanted):
            after = grid.copy()
            left = self._rehearse(after, pose, turns).left
            if fewest is None or left < fewest:
                fewest, self._turns = left, turns * (after != 0)
            if not left:
                break
        self.cells = self._turns != 0
        """The wanted cells that this order gets to."""

    def careful(self, grid: Grid, pose: Pose) -> Plan:
        """Keep to the order. What remains of such a plan after any of its verbs is again the careful plan."""
        return self._rehearse(grid.copy(), pose, self._turns)

    def careful_after(self, grid: Grid, pose: Pose, verb: int) -> Plan:
        grid = grid.copy()
        return self._rehearse(
            grid, stacking.follow(grid, pose, self._depth, np.array([verb], np.int8)), self._turns
        )

    def quick(self, grid: Grid, pose: Pose) -> Plan:
        """Shorten the careful plan. At points along it, rehearse bolder ways to finish, and keep the best."""
        best = self.careful(grid, pose)
        grid, done = grid.copy(), []
        nearest_first = self.cells.astype(np.int32)
        low_columns_first = nearest_first * nearest_first.sum(axis=1, keepdims=True, dtype=np.int32)
        ways = list(product(_TIE_BREAKS, (low_columns_first, nearest_first)))[: self._tries]
        for points_left in range(self._tries // len(ways), 0, -1):
            plans = [self._rehearse(grid.copy(), pose, turns, moves, SAFE_DROP) for moves, turns in ways]
            best = min(best, *plans, key=lambda plan: (plan.left, len(plan.verbs)))
            settled, rest = np.split(best.verbs, [len(best.verbs) // points_left])
            pose, best = stacking.follow(grid, pose, self._depth, settled), Plan(rest, best.left)
            done.append(settled)
        return Plan(np.concatenate(done), best.left)

    def _rehearse(
        self, grid: Grid, pose: Pose, turns: Numbers, moves: Verbs = MOVES, drop: int = ANY
    ) -> Plan:
        return Plan(*stacking.rehearse(grid, pose, self._depth, turns, moves, drop, self._search))

    def _orders(self, wanted: NDArray[np.bool_]) -> Iterator[Numbers]:
        yield by_layer(wanted)
        parts, facts = stacking.number_parts(wanted)
        parents, girths = facts.T
        yield _by_part(parts, parents, girths)  # What is enclosed goes before what encloses it.
        random = np.random.default_rng(0)
        for _ in range(self._tries // 4):
            yield _by_part(parts, parents, random.random(len(parents)))
