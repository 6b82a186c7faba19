"""Plans for what the four basic verbs can build: columns that rise from the ground."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agentd.skills.building.kernels import stacking
from agentd.skills.building.kernels.stacking import Numbers, Verbs
from agentd.worlds.building.kernels.rules import PLACE, Grid, Pose

_BLOCKS_REHEARSED = 150_000
"""The effort spent on finding an order, and again on shortening a plan, whatever the blueprint's size."""
_CUTS = 12
_CAREFUL = np.zeros((0, len(stacking.MOVES)), np.int8)


@dataclass(frozen=True)
class Plan:
    verbs: Verbs
    left: int
    """How many blocks it leaves out."""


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
        self._search = stacking.search_space(grid.shape)
        self._random = np.random.default_rng(0)
        self._tries = int(np.clip(_BLOCKS_REHEARSED // (np.count_nonzero(wanted) + 1), 4, 300))
        fewest = None
        for turns in self._orders(wanted):
            after = grid.copy()
            _, left = stacking.rehearse(after, pose, place_depth, turns, _CAREFUL, self._search)
            if fewest is None or left < fewest:
                fewest, self._turns = left, turns * (after != 0)
            if not left:
                break
        self.cells = self._turns != 0
        """The wanted cells that this order gets to."""

    def careful(self, grid: Grid, pose: Pose) -> Plan:
        """Keep to the order. What remains of such a plan after any of its verbs is again the careful plan."""
        return self._rehearse(grid, pose, _CAREFUL)

    def finishes_after(self, grid: Grid, pose: Pose, verb: int) -> bool:
        grid = grid.copy()
        return not self.careful(
            grid, stacking.follow(grid, pose, self._depth, np.array([verb], np.int8))
        ).left

    def quick(self, grid: Grid, pose: Pose) -> Plan:
        """Shorten the careful plan: take the nearest blocks wherever a rehearsal shows that all ends well."""
        best = self.careful(grid, pose)
        grid, done = grid.copy(), np.zeros(0, np.int8)
        cuts = min(_CUTS, self._tries // 4)
        for cuts_left in range(cuts, 0, -1):
            for attempt in range(self._tries // cuts):
                blocks = np.count_nonzero(best.verbs == PLACE)
                hasty = blocks if attempt % 4 != 1 else self._random.integers(blocks + 1)
                tables = self._random.permuted(np.tile(stacking.MOVES, (hasty, 1)), axis=1)
                tables[:: 1 + attempt % 3] = tables[:1]
                plan = self._rehearse(grid, pose, tables)
                best = min(best, plan, key=lambda plan: (plan.left, len(plan.verbs)))
            settled, rest = np.split(best.verbs, [len(best.verbs) // cuts_left])
            pose = stacking.follow(grid, pose, self._depth, settled)
            done, best = np.concatenate([done, settled]), Plan(rest, best.left)
        return Plan(done, best.left)

    def _rehearse(self, grid: Grid, pose: Pose, hasty: Verbs) -> Plan:
        return Plan(*stacking.rehearse(grid.copy(), pose, self._depth, self._turns, hasty, self._search))

    def _orders(self, wanted: NDArray[np.bool_]) -> Iterator[Numbers]:
        yield by_layer(wanted)
        parts, facts = stacking.number_parts(wanted)
        parents, girths = facts.T
        yield _by_part(parts, parents, girths)  # What is enclosed goes before what encloses it.
        for _ in range(self._tries // 4):
            yield _by_part(parts, parents, self._random.random(len(parents)))
