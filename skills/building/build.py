"""The build in hand: what should stand on the site, how far it has got, and the one way to act on it."""

import zlib
from collections import Counter
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from agentd.skills.agent import Agent
from agentd.skills.building.kernels.stacking import StackPlanner, first_overhang, lowest_first
from agentd.skills.building.ownership import Ownership
from agentd.skills.building.placement import Placement
from agentd.skills.registry import Attempt, Failed
from agentd.worlds.blueprints.blueprint import Blueprint, material
from agentd.worlds.blueprints.fit import fit
from agentd.worlds.building.kernels import rules
from agentd.worlds.building.kernels.rules import NOWHERE, VERBS, Cell, Grid
from agentd.worlds.building.site import FINISHED_PLOTS, held_plot
from agentd.worlds.protocol import Action

_REMOVED, _CLEARING = "blocks_removed", "clearing"
_MAX_MISPREDICTIONS = 25
"""Actions that fail to do as foretold, with no new best in between, before the build is given up."""


class StackablePart:
    """What the four basic verbs can do of a build, until its next surprise. The DQN and planner share it."""

    def __init__(self, build: "Build") -> None:
        self._site, self._world = build.site, build.agent.world
        self.surprises = build.surprises
        grid, goal = build.site.grid, build.affordable(reclaim=False)
        self.cells = rules.grounded((goal != 0) & ((grid == 0) | (grid == goal)))
        top = first_overhang((goal != 0) & ~self.cells & (build.wanted != 0))
        if top is not None and self._world.can_scaffold:
            laid = (grid != 0) & (build.wanted == grid)
            # Levelling may have left a block aloft before any wall was begun.
            scaffolding_began = laid[:, top:].any() and grid[:, 0][self.cells[:, 0]].all()
            self.cells[:, 0 if scaffolding_began else top :] = False
        self.goal: Grid = goal * self.cells

    @cached_property
    def planner(self) -> StackPlanner:
        return StackPlanner(self.cells, self._site.grid, self._site.pose, self._world.place_depth)


class Build:
    """Builders act only through `perform`, and `follow` must be called after every observation."""

    def __init__(
        self, agent: Agent, placement: Placement, scaffold: str, clear: bool, own_plot: bool
    ) -> None:
        self.agent, self.site = agent, agent.site
        self._builder = "planner"
        """Who gets the credit for blocks placed now."""
        self.scaffold = fit(scaffold, agent.world).place or scaffold
        self._fits = placement.fits
        self._fit_items = np.array(["", *(material(each.place or "") for each in self._fits[1:])])
        self._items = {material(self.scaffold), *filter(None, self._fit_items.tolist())}
        self._inexact = np.array([each.why is not None for each in self._fits])
        self._fit_numbers = np.zeros_like(self.site.grid)
        self._fit_numbers[placement.box] = placement.cells * placement.placeable
        self.wanted = self.site.palette.renumber(self._fit_numbers, [each.seen for each in self._fits])
        self.theirs = np.zeros(self.wanted.shape, np.bool_)
        """The blocks that the builder must leave where they are. It is replaced whenever they change."""
        self.target = self.wanted
        """The blueprint, with those blocks."""
        self._blocks = int(np.count_nonzero(self.wanted))
        self._results, self._plot = agent.results, held_plot(agent.obs) if own_plot else None
        loans = {material(self.scaffold)} if agent.task.inventory is None else self._items
        self.of_loans = np.isin(self._fit_items, list(loans))[self._fit_numbers]
        """The cells that want a material which also serves as scaffolding."""
        self._ownership = Ownership(agent, placement, self.wanted, loans, own_plot)
        self._ledger, self._digest = self._ownership.ledger, zlib.crc32((self.wanted != 0).tobytes())
        # What a reset put on the site is nobody's work, and clearing that was under way goes on.
        self._ownership.may_clear = clear or not agent.tick or agent.notes.get(_CLEARING) == self._digest
        self._recount()
        self._obstructed = bool(self.obstruction())
        self._ownership.may_clear |= not (self._obstructed or own_plot)
        self._first_tick, self._first_right, self._best = agent.tick, self._right, self._right
        self.surprises = 0
        """Goes up whenever the site changes in a way that `perform` did not foretell."""
        self._mispredictions = 0
        self._expected = NOWHERE
        self._stackable: StackablePart | None = None
        caveats = placement.caveats()
        self._results.update(placed_by_dqn=0, placed_by_planner=0, redone=0, missing={}, caveats=caveats)
        self._results["left_out"] = int(np.count_nonzero(placement.cells)) - self._blocks
        self._report()

    @property
    def done(self) -> bool:
        return self._right == self._blocks and not self._wrong

    @property
    def stackable(self) -> StackablePart:
        if self._stackable is None or self._stackable.surprises != self.surprises:
            self._stackable = StackablePart(self)
        return self._stackable

    def forget_stackable(self) -> None:
        self._stackable = None

    def allow_clearing(self) -> None:
        self._ownership.may_clear, self._obstructed = True, False
        self._recount()
        self._report()

    def obstruction(self) -> str | None:
        """Why the build cannot be finished without removing somebody's work, if that is so."""
        cells = lowest_first(self._ownership.in_the_way(self.theirs))
        if not len(cells):
            return None
        cell = tuple(cells[0].tolist())
        first = f"the {self.site.palette.names[self.site.grid[cell]]} at {cell}"
        blocks = f"{len(cells):,} standing blocks are" if len(cells) > 1 else "1 standing block is"
        return (
            f"{blocks} in the blueprint's way, starting with {first}; "
            "build elsewhere, or have the way cleared with --set clear=true"
        )

    def start_work(self, builder: str) -> None:
        """A site that was obstructed when it was surveyed is not touched."""
        if self._obstructed and (why := self.obstruction()):
            raise Failed(why)
        self._builder, self._obstructed = builder, False

    def blueprint(self) -> Blueprint:
        cells = np.where(self._ownership.in_the_way(self.theirs), self.wanted, self.target)
        return Blueprint.from_cells(cells, self.site.palette.names)

    def block_for(self, cell: Cell) -> str:
        """The name to send for the block that belongs in `cell`."""
        return self._fits[self._fit_numbers[cell]].place or ""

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
        """True if the site is then as foretold. `place` uses the blueprint's block unless told otherwise."""
        site = self.site
        if "pose" not in self.agent.obs:
            raise Failed("the agent has left the site")
        depth = self.agent.world.place_depth
        pose, cell, before = rules.apply(site.grid, site.pose, verb, pitch or 0, 1, depth)
        if cell != NOWHERE:
            site.grid[cell] = before
            if self.theirs[cell]:
                name = site.palette.names[before]
                raise Failed(f"it was about to break the {name} at {cell}, which must stay")
        action: Action = {"build": VERBS[verb]}
        if verb == rules.PLACE or block:
            action["block"] = block or self.block_for(cell)
            if cell != NOWHERE and action["block"] != self.block_for(cell):
                # Noted first, since the daemon may be killed before it hears the answer.
                self._ledger.add(cell, fit(action["block"], self.agent.world).seen)
        if pitch is not None:
            action["pitch"] = pitch
        self._expected, surprises = cell, self.surprises
        yield action
        if site.pose != pose or (cell != NOWHERE and site.grid[cell] == before):
            self._mispredictions, self.surprises = self._mispredictions + 1, self.surprises + 1
            if self._mispredictions > _MAX_MISPREDICTIONS:
                raise Failed(
                    f"the world does not carry out {VERBS[verb]} as the rules say, at {site.pose[:3]}"
                )
        return self.surprises == surprises

    def follow(self) -> None:
        """Bring the figures up to date with a new observation."""
        site = self.site
        surprised = site.changed is None
        # A cell may be listed twice, and then its first entry says what it held.
        for cell, before in {change[:3]: change[3] for change in reversed(site.changed or ())}.items():
            self._tally(cell, before, -1)
            self._tally(cell, int(site.grid[cell]), 1)
            now, wanted = site.grid[cell], self.wanted[cell]
            if cell != self._expected or (now not in (0, wanted) and not self._ledger.holds(cell)):
                surprised = True
            elif wanted and wanted in (now, before):
                self._ledger.discard(cell)
                self._results[f"placed_by_{self._builder}" if now == wanted else "redone"] += 1
            elif not now and not self._ledger.discard(cell):
                self.agent.notes[_REMOVED] = self.agent.notes.get(_REMOVED, 0) + 1
        if surprised:
            self._recount()
            self.surprises += 1
        self._expected = NOWHERE
        if self._right > self._best:
            self._best, self._mispredictions = self._right, 0
        self._report()

    def _unaffordable(self, reclaim: bool) -> dict[str, NDArray[np.intp]]:
        """By item, the cells left once the lowest are served. `reclaim` counts wrong blocks as stock."""
        grid, stock = self.site.grid, self.stock()
        if stock is None:
            return {}
        held = Counter(stock)
        if reclaim and self.agent.world.can_scaffold:
            held += self._count(grid[grid != self.target])
        cells = lowest_first((grid != self.wanted) & (self.wanted != 0) & ~self.theirs)
        items = self._fit_items[self._fit_numbers[tuple(cells.T)]]
        return {item: cells[items == item][held[item] :] for item in np.unique(items).tolist()}

    def _tally(self, cell: Cell, block: int, sign: int) -> None:
        if not block:
            return
        self._standing[material(self.site.palette.names[block])] += sign
        if block == self.wanted[cell]:
            self._right += sign
            self._approximate += sign * int(self._inexact[self._fit_numbers[cell]])
        else:
            self._wrong += sign

    def _recount(self) -> None:
        """Decide afresh what stays, and count everything."""
        grid, theirs = self.site.grid, self._ownership.theirs()
        target = np.where(theirs, grid, self.wanted)
        if not (np.array_equal(theirs, self.theirs) and np.array_equal(target, self.target)):
            self.theirs, self.target = theirs, target
        right = (grid == self.wanted) & (grid != 0)
        self._right = int(np.count_nonzero(right))
        self._wrong = int(np.count_nonzero((grid != target) & (grid != 0)))
        self._wrong += int(np.count_nonzero(self._ownership.in_the_way(theirs)))
        self._approximate = int(self._inexact[self._fit_numbers[right]].sum())
        self._standing = self._count(grid[grid != 0])
        self._results["left_standing"] = int(np.count_nonzero(theirs))

    def _count(self, blocks: NDArray[np.uint16]) -> Counter[str]:
        counts: Counter[str] = Counter()
        for name, count in zip(self.site.palette.names[1:], np.bincount(blocks)[1:].tolist(), strict=False):
            counts[material(name)] += count
        return counts

    def _report(self) -> None:
        if self._ownership.may_clear and self._wrong > len(self._ledger):
            self.agent.notes[_CLEARING] = self._digest
        else:
            self.agent.notes.pop(_CLEARING, None)
        if self.done and self._plot and self._plot not in self.agent.notes.get(FINISHED_PLOTS, ()):
            self.agent.notes.setdefault(FINISHED_PLOTS, []).append(self._plot)
        right, gained = self._right, self._right - self._first_right
        self._results.update(
            blocks=self._blocks,
            completeness=right / self._blocks,
            accuracy=right / (right + self._wrong) if self._wrong else 1.0,
            actions_per_block=round((self.agent.tick - self._first_tick) / max(gained, 1), 3),
            exact=right - self._approximate,
            approximate=self._approximate,
            wrong=self._wrong,
            removed=self.agent.notes.get(_REMOVED, 0),
        )
