"""Tells the builder's own scaffolding and misplaced blocks, which it may remove, from anybody's work."""

from collections.abc import Container

import numpy as np

from agentd.skills.agent import Agent
from agentd.skills.building.kernels.scaffolding import LANE, lanes_of
from agentd.skills.building.kernels.stacking import StackPlanner, first_overhang
from agentd.skills.building.placement import Placement
from agentd.worlds.blueprints.blueprint import material
from agentd.worlds.building.kernels.rules import Cell, Cells, Grid, grounded, inside
from agentd.worlds.building.site import FURNITURE, MADE, held_plot

_NOTE = "scaffolding"


class ScaffoldLedger:
    """The blocks that the builder put where they will not stay. It is kept in the agent's notes."""

    def __init__(self, agent: Agent) -> None:
        self._site = agent.site
        by_site = agent.notes.setdefault(_NOTE, {})
        name = held_plot(agent.obs) or ""
        self.is_new = name not in by_site
        """Nothing is remembered of this site, so what the builder left there can only be recognised."""
        self._blocks: dict[str, str] = by_site.setdefault(name, {})

    def __len__(self) -> int:
        return len(self._blocks)

    def add(self, cell: Cell, block: str) -> None:
        self._blocks[_key(cell)] = block

    def discard(self, cell: Cell) -> bool:
        return self._blocks.pop(_key(cell), None) is not None

    def holds(self, cell: Cell) -> bool:
        """What stands in the cell is what the builder put there."""
        return self._blocks.get(_key(cell)) == self._site.palette.names[int(self._site.grid[cell])]

    def among(self, strays: Cells) -> Cells:
        """Those of these cells that still hold what the builder put there. The rest are forgotten."""
        own = np.zeros_like(strays)
        for key in list(self._blocks):
            x, y, z = map(int, key.split())
            if inside(self._site.grid, (x, y, z)) and strays[x, y, z] and self.holds((x, y, z)):
                own[x, y, z] = True
            else:
                del self._blocks[key]
        return own


class Ownership:
    """Which of the blocks that the blueprint does not have there must stay.

    `loans` are the materials that the builder scaffolds with. `own_plot` says that the site was claimed for
    this very placement, and so holds no other building.
    """

    def __init__(
        self, agent: Agent, placement: Placement, wanted: Grid, loans: set[str], own_plot: bool
    ) -> None:
        self.ledger = ScaffoldLedger(agent)
        self.may_clear = False
        self._site, self._world, self._wanted = agent.site, agent.world, wanted
        self._box, self._own_plot = placement.box, own_plot
        self._in_terrain = not agent.world.gives_site
        self._skipped, self._needed = np.zeros((2, *wanted.shape), np.bool_)
        self._skipped[self._box] = (placement.cells != 0) & ~placement.placeable
        self._needed[self._box] = ~self._skipped[self._box]
        if self.ledger.is_new:
            self._fill_ledger(loans)

    def theirs(self) -> Cells:
        strays = self._strays()
        removable = self.ledger.among(strays) | (self._terrain() & self._columns(0, 1) & ~self._skipped)
        return np.asarray(strays & ~removable & ~(self._needed & self.may_clear))

    def in_the_way(self, theirs: Cells) -> Cells:
        """A table that the agent set up in a room of its own hut may stay there."""
        furniture = self._of(FURNITURE) & (self._wanted == 0) & self._own_plot
        return np.asarray(theirs & self._needed & ~furniture)

    def _fill_ledger(self, loans: set[str]) -> None:
        grid, depth = self._site.grid, self._world.place_depth
        own = self._strays() & self._of(loans) & ~self._skipped & ~self._terrain() & self._world.can_scaffold
        if own.any() and not self._own_plot:
            own = _scaffolding_among(own, grid, self._wanted, self._columns(1, 1), depth)
        for x, y, z in np.argwhere(own).tolist():
            self.ledger.add((x, y, z), self._site.palette.names[grid[x, y, z]])

    def _strays(self) -> Cells:
        return np.asarray((self._site.grid != self._wanted) & (self._site.grid != 0))

    def _of(self, materials: Container[str]) -> Cells:
        return np.array([material(name) in materials for name in self._site.palette.names])[self._site.grid]

    def _terrain(self) -> Cells:
        """Only a plot in the survival world has any."""
        return ~self._of(MADE) & self._in_terrain

    def _columns(self, before: int, beyond: int) -> Cells:
        """The blueprint's columns, and so many rows on the two near and the two far sides."""
        x, _, z = (slice(max(part.start - before, 0), part.stop + beyond) for part in self._box)
        cells = np.zeros(self._wanted.shape, np.bool_)
        cells[x, :, z] = True
        return cells


def _scaffolding_among(suspects: Cells, grid: Grid, wanted: Grid, nearby: Cells, depth: int) -> Cells:
    """The suspects that stand just where and when the planner would have scaffolding for this blueprint.

    In doubt it takes a block for somebody's work.
    """
    pillars = suspects & ~_joined_to(suspects & ~nearby, suspects)
    hanging = pillars[:, 1:] & (grid[:, :-1] == 0)
    if not pillars.any() or np.count_nonzero(hanging.any(axis=1)) > LANE:
        return np.zeros_like(suspects)
    blocks, laid = wanted != 0, (wanted != 0) & (grid == wanted)
    stackable = grounded(blocks)
    if (top := first_overhang(blocks & ~stackable)) is not None:
        stackable[:, top:] = False
    stacked = StackPlanner(stackable, np.zeros_like(grid), (0, 0, 0, 0), depth).cells
    # Scaffolding goes up only once stacking is over, and then the lanes are finished one after another.
    lanes = lanes_of(grid.shape[0], grid.shape[2])
    later = lanes > lanes[(pillars | (blocks & ~laid)).any(axis=1)].min()
    in_order = not (stacked & ~laid).any() and not (laid & ~stackable).any(axis=1)[later].any()
    return pillars & bool(in_order and (blocks & ~stacked).any())


def _joined_to(seeds: Cells, cells: Cells) -> Cells:
    """The seeds, and the cells that touch them or touch those in turn."""
    while True:
        around = np.pad(seeds, 1)
        beside = [np.roll(around, way, axis)[1:-1, 1:-1, 1:-1] for axis in range(3) for way in (-1, 1)]
        grown = seeds | (cells & np.any(beside, axis=0))
        if np.array_equal(grown, seeds):
            return seeds
        seeds = grown


def _key(cell: Cell) -> str:
    return " ".join(map(str, cell))
