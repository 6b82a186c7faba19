"""The build in hand: what should stand on the site, how far it has got, and the one way to act on it."""

from collections import Counter
from collections.abc import Generator, Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from agentd.skills.agent import Agent
from agentd.skills.building.placement import Placement
from agentd.skills.registry import Failed
from agentd.worlds.blueprints.blueprint import Blueprint, material
from agentd.worlds.blueprints.fit import fit
from agentd.worlds.building.kernels import rules
from agentd.worlds.building.kernels.rules import NOWHERE, Cell, Grid
from agentd.worlds.building.verbs import VERBS, can_scaffold
from agentd.worlds.protocol import Action

Attempt: TypeAlias = Generator[Action, None, bool]
"""Actions that end in whether the site is then just as the rules foretold."""

_MAX_FLOPS = 25
"""Actions that fail to do as foretold, with no new best in between, before the build is given up."""


def lowest_first(cells: NDArray[np.bool_]) -> NDArray[np.intp]:
    """A row of x, y and z for each cell that is set."""
    return np.argwhere(cells.transpose(1, 0, 2))[:, [1, 0, 2]]


class Project:
    def __init__(self, agent: Agent, placement: Placement, scaffold: str) -> None:
        self.agent, self.site = agent, agent.site
        self.builder = "planner"
        """Who gets the credit for blocks placed now."""
        self.scaffold = fit(scaffold, agent.world).place or scaffold
        self._fits = placement.fits
        self._items = {material(each.place or self.scaffold) for each in self._fits} | {
            material(self.scaffold)
        }
        self._entries = np.zeros_like(self.site.grid)
        self._entries[placement.box] = placement.cells * placement.placeable
        self.wanted = self.site.palette.renumber(self._entries, [each.seen for each in self._fits])
        self.target = np.where(self._to_keep(placement, scaffold), self.site.grid, self.wanted)
        """The blueprint, and what the builder found on the site and should leave there."""
        self._blocks = int(np.count_nonzero(self.wanted))
        self._recount()
        self._first_tick, self._first_right, self._best = agent.tick, self._right, self._right
        self.surprises = 0
        """Goes up whenever the site changes in a way that `perform` did not foretell."""
        self._flops = 0
        self._expected = NOWHERE
        caveats = placement.caveats()
        self._results = agent.results
        self._results.update(placed_by_dqn=0, placed_by_planner=0, redone=0, missing={}, caveats=caveats)
        self._results["left_out"] = int(np.count_nonzero(placement.cells)) - self._blocks
        self._report()

    @property
    def done(self) -> bool:
        return self._right == self._blocks and not self._wrong

    def blueprint(self) -> Blueprint:
        return Blueprint.from_cells(self.target, self.site.palette.names)

    def block_for(self, cell: Cell) -> str:
        """The name to send for the block that belongs in `cell`."""
        entry = self._entries[cell]
        return (self._fits[entry].place or "") if entry else self.site.palette.names[self.target[cell]]

    def stock(self) -> Mapping[str, int] | None:
        """The materials and scaffolding in hand, or None if they are unlimited."""
        agent = self.agent
        if agent.task.inventory is None:
            return None
        held = agent.inventory if "inventory" in agent.obs else Counter(agent.task.inventory) - self._standing
        return {item: count for item, count in held.items() if item in self._items}

    def affordable(self, reclaim: bool) -> Grid:
        """The target without the highest blocks that the stock cannot cover."""
        goal = self.target.copy()
        for cells in self._unaffordable(reclaim).values():
            goal[tuple(cells.T)] = 0
        return goal

    def shortfall(self) -> dict[str, int]:
        """How many more of each item it would take to finish."""
        return {item: len(cells) for item, cells in self._unaffordable(reclaim=True).items() if len(cells)}

    def perform(self, verb: int, pitch: int | None = None, block: str | None = None) -> Attempt:
        """`place` uses the blueprint's block unless told otherwise."""
        site = self.site
        pose, cell, before = rules.apply(
            site.grid, site.pose, verb, pitch or 0, 1, self.agent.world.place_depth
        )
        if cell != NOWHERE:
            site.grid[cell] = before
        action: Action = {"build": VERBS[verb]}
        if verb == rules.PLACE or block:
            action["block"] = block or self.block_for(cell)
        if pitch is not None:
            action["pitch"] = pitch
        self._expected, surprises = cell, self.surprises
        yield action
        if site.pose != pose or (cell != NOWHERE and site.grid[cell] == before):
            self._flops, self.surprises = self._flops + 1, self.surprises + 1
            if self._flops > _MAX_FLOPS:
                raise Failed(
                    f"the world does not carry out {VERBS[verb]} as the rules say, at {site.pose[:3]}"
                )
        return self.surprises == surprises

    def follow(self) -> None:
        """Bring the figures up to date with a new observation."""
        site = self.site
        if site.changed is None:
            self._recount()
            self.surprises += 1
        # A cell may be listed twice, and then its first entry says what it held.
        for cell, before in {change[:3]: change[3] for change in reversed(site.changed or ())}.items():
            self._tally(cell, before, -1)
            self._tally(cell, int(site.grid[cell]), 1)
            if cell != self._expected:
                self.surprises += 1
            elif self.wanted[cell]:
                self._results[f"placed_by_{self.builder}"] += int(site.grid[cell] == self.wanted[cell])
                self._results["redone"] += int(before == self.wanted[cell])
        self._expected = NOWHERE
        if self._right > self._best:
            self._best, self._flops = self._right, 0
        self._report()

    def _unaffordable(self, reclaim: bool) -> dict[str, NDArray[np.intp]]:
        """By item, the cells left once the lowest are served. `reclaim` counts wrong blocks as stock."""
        grid, stock = self.site.grid, self.stock()
        if stock is None:
            return {}
        held = Counter(stock)
        if reclaim and can_scaffold(self.agent.world):
            held += self._count(grid[grid != self.target])
        cells = lowest_first((grid != self.wanted) & (self.wanted != 0))
        items = np.array([material(each.place or "") for each in self._fits])[self._entries[tuple(cells.T)]]
        return {item: cells[items == item][held[item] :] for item in np.unique(items).tolist()}

    def _to_keep(self, placement: Placement, scaffold: str) -> NDArray[np.bool_]:
        """What stands in a skipped cell, or clear of the blueprint's columns, unless it is scaffolding."""
        keep = np.ones(self.wanted.shape, np.bool_)
        along_x, _, along_z = placement.box
        keep[along_x.start : along_x.stop + 1, :, along_z.start : along_z.stop + 1] = False
        keep[placement.box] = (placement.cells != 0) & ~placement.placeable
        keep[self.site.grid == self.site.palette.number(fit(scaffold, self.agent.world).seen)] = False
        return keep

    def _tally(self, cell: Cell, block: int, sign: int) -> None:
        if not block:
            return
        self._standing[material(self.site.palette.names[block])] += sign
        if block == self.wanted[cell]:
            self._right += sign
            self._approximate += sign * (self._fits[self._entries[cell]].why is not None)
        elif block != self.target[cell]:
            self._wrong += sign

    def _recount(self) -> None:
        grid = self.site.grid
        right = (grid == self.wanted) & (grid != 0)
        self._right = int(np.count_nonzero(right))
        self._wrong = int(np.count_nonzero((grid != self.target) & (grid != 0)))
        self._approximate = int(np.array([bool(each.why) for each in self._fits])[self._entries[right]].sum())
        self._standing = self._count(grid[grid != 0])

    def _count(self, blocks: NDArray[np.uint16]) -> Counter[str]:
        counts: Counter[str] = Counter()
        for name, count in zip(self.site.palette.names[1:], np.bincount(blocks)[1:].tolist(), strict=False):
            counts[material(name)] += count
        return counts

    def _report(self) -> None:
        right, gained = self._right, self._right - self._first_right
        self._results.update(
            blocks=self._blocks,
            completeness=right / self._blocks,
            accuracy=right / (right + self._wrong) if self._wrong else 1.0,
            actions_per_block=round((self.agent.tick - self._first_tick) / max(gained, 1), 3),
            exact=right - self._approximate,
            approximate=self._approximate,
            wrong=self._wrong,
        )
