"""Builds by search: with the basic verbs as far as they go, and then with scaffolding."""

from collections import Counter

import numpy as np

from agentd.skills.building.build import Build
from agentd.skills.building.kernels import scaffolding
from agentd.skills.building.kernels.scaffolding import DESCEND, NO_PITCH, STRICT, TUNNEL, SearchGrid
from agentd.skills.building.kernels.stacking import UNLIMITED, lowest_first
from agentd.skills.registry import Attempt, Failed, Steps
from agentd.worlds.blueprints.blueprint import material
from agentd.worlds.building.kernels import rules
from agentd.worlds.building.kernels.rules import AHEAD, PLACE, Cell, Pose

_MOST_STINTS = 100
"""Each stint rehearses all that is left, so on a large build stints grow longer, not more numerous."""
_MAX_TRIES = 40
"""At one cell, before it is left for the next pass."""


def build_by_search(build: Build, stint: int | None) -> Steps:
    """With a `stint`, stop after stacking that many blocks."""
    build.start_work("planner")
    if (yield from _stack(build, stint)):
        return
    if not build.done and build.agent.world.can_scaffold:
        yield from ScaffoldPlanner(build).run()
    if not build.done:
        raise Failed(_why_unfinished(build))


def _stack(build: Build, stint: int | None) -> Attempt:
    """True if it stopped because the stint was over."""
    site, laid = build.site, 0
    while True:
        planner = build.stackable.planner
        # Only a careful way leaves a site on which the DQN's moves can still be checked.
        verbs = (planner.careful if stint else planner.quick)(site.grid, site.pose).verbs
        enough = stint and max(stint, np.count_nonzero(planner.cells) // _MOST_STINTS)
        build.agent.explain(planned_actions=len(verbs))
        for verb in verbs.tolist():
            if not (yield from build.perform(verb)):
                break
            laid += verb == PLACE
            if enough and laid >= enough:
                return True
        else:
            return False


def _why_unfinished(build: Build) -> str:
    build.agent.results["missing"] = missing = build.shortfall()
    if missing:
        return "short of materials: " + ", ".join(f"{count} {item}" for item, count in missing.items())
    if obstruction := build.obstruction():
        return obstruction
    grid, names = build.site.grid, build.site.palette.names
    cell = tuple(lowest_first((grid != build.target) & ((grid != 0) | (build.wanted != 0)))[0].tolist())
    job = f"remove the {names[grid[cell]]}" if grid[cell] else f"place the {names[build.target[cell]]}"
    if not build.agent.world.can_scaffold:
        return f"this world's four verbs cannot {job} at {cell}"
    if build.stock() is not None:
        return f"short of scaffolding: it takes more spare blocks to {job} at {cell}"
    return f"found no way to {job} at {cell}"


class ScaffoldPlanner:
    """Builds anything at all: overhangs, closed rooms, floating parts and blocks that must go.

    Columns are finished in a fixed order that ends in an empty corner. The agent always works from columns
    that come later, where it may pillar up and dig as it likes, since their own turn will put them right. So
    it cannot be shut in, scaffolding cannot loop, and the grid alone says where a build has got to. It breaks
    finished work only where there is no other way, and other people's never.
    """

    def __init__(self, build: Build) -> None:
        self._build, self._site = build, build.site
        build.forget_stackable()
        size_x, size_y, size_z = build.target.shape
        x, z = np.indices((size_x, size_z)).reshape(2, -1)
        lane = scaffolding.lanes_of(size_x, size_z).ravel()
        order = np.lexsort((z, lane))
        self._columns = np.stack([x, z], axis=1)[order].astype(np.int32)
        self._lane_ends = np.searchsorted(lane[order], lane[order], side="right")
        self._ranks = order.argsort().reshape(size_x, size_z).astype(np.int32)
        self._seen = np.zeros((size_x, size_y + 1, size_z, 4), np.bool_)
        self._goal = build.target
        self._reserved = np.zeros_like(build.theirs)
        self._rank = 0
        self._licence = STRICT
        self._tries: Counter[Cell] = Counter()
        self._gave_up = False

    def run(self) -> Steps:
        """Pass over the site until it is as good as the materials allow."""
        fewest = None
        while True:
            self._goal = self._build.affordable(reclaim=True)
            errors = np.count_nonzero(self._goal != self._site.grid)
            if not errors or (self._gave_up and fewest is not None and errors >= fewest):
                return
            fewest, self._gave_up = errors, False
            if not (yield from self._pass()):
                fewest = None

    def clear(self) -> Steps:
        """Take away what may go, and build nothing."""
        self._build.start_work("planner")
        self._reserved = self._build.of_loans
        while True:
            self._goal = self._build.target * (self._build.target == self._site.grid)
            if (yield from self._pass()):
                return

    @property
    def _area(self) -> SearchGrid:
        grid, theirs = self._site.grid, self._build.theirs
        return SearchGrid(grid, self._goal, theirs, self._reserved, self._licence, self._ranks, self._seen)

    def _pass(self) -> Attempt:
        """False if it was cut short because somebody else's blocks came or went."""
        last, theirs = len(self._columns) - 1, self._build.theirs
        self._rank, crowded_lane, tidy_lane = 0, -1, -1
        self._tries.clear()
        while (rank := scaffolding.first_unfinished(self._area, self._columns, self._rank)) <= last:
            if self._build.theirs is not theirs:
                return False
            self._rank = rank
            end = lane_end = int(self._lane_ends[rank])
            if end == crowded_lane or end > last:
                end = rank + 1
            columns, free = self._columns[rank:end], min(end, last)
            if lane_end != tidy_lane:
                cell = scaffolding.soon_hidden(self._area, columns, free)
                if cell == rules.NOWHERE or not (yield from self._work_on(cell, rules.BREAK, free)):
                    tidy_lane = lane_end
                continue
            cell, verb, in_sight = scaffolding.next_job(self._area, columns, free)
            if verb == rules.BREAK and STRICT < self._licence < scaffolding.REDO:
                free = rank
            if in_sight and (yield from self._work_on(cell, verb, free)):
                self._licence = STRICT
            elif end > rank + 1:
                crowded_lane = end
            elif self._licence < scaffolding.REDO:
                self._licence += 1
            else:
                self._licence = STRICT
                self._give_up(cell, verb)
        return self._build.theirs is theirs

    def _give_up(self, cell: Cell, verb: int) -> None:
        x, y, z = cell
        self._gave_up = True
        goal, grid = self._goal[x, y:, z], self._site.grid[x, y:, z]
        if verb == rules.BREAK:
            goal[0] = grid[0]
        else:
            goal[goal != grid] = 0

    def _work_on(self, cell: Cell, verb: int, free: int) -> Attempt:
        """False if there is no way to do it. True does not promise that it is done."""
        site, build = self._site, self._build
        self._tries[cell] += 1
        if self._tries[cell] > _MAX_TRIES:
            return False
        block = build.block_for(cell) if verb == rules.USE and self._goal[cell] else None
        stock = build.stock()
        spare = UNLIMITED if stock is None else sum(stock.values()) - (verb == rules.USE)
        if spare < 0 or (block and stock is not None and not stock.get(material(block))):
            return False
        moves: list[tuple[int, Pose]] = []
        inside = self._ranks[site.pose[0], site.pose[2]] >= free
        if not inside or scaffolding.pitch_for(site.grid, site.pose, cell, verb) == NO_PITCH:
            found, moves = scaffolding.route(self._area, site.pose, cell, verb, free, spare, not inside)
            if not found:
                return False
            job = "break" if verb == rules.BREAK else f"place {block or 'scaffolding'}"
            build.agent.explain(job=job, cell=list(cell), planned_moves=len(moves))
        for move, pose in moves:
            if not (yield from self._move(move, block)) or site.pose != pose:
                return True
        yield from self._aim(cell, verb, (block or self._spare_block()) if verb == rules.USE else None)
        return True

    def _move(self, move: int, reserved: str | None) -> Attempt:
        x, y, z, facing = self._site.pose
        ahead_x, ahead_z = x + AHEAD[facing][0], z + AHEAD[facing][1]
        in_the_way = {
            TUNNEL: [(ahead_x, y + 1, ahead_z), (ahead_x, y, ahead_z)],
            DESCEND: [(x, y - 1, z)],
            rules.PILLAR: [(x, y + 2, z)],
        }
        for cell in in_the_way.get(move, ()):
            if rules.solid(self._site.grid, *cell) and not (yield from self._aim(cell, rules.BREAK)):
                return False
        if move == rules.PILLAR:
            block = self._spare_block(reserved)
            return block is not None and (yield from self._perform(move, block=block))
        verb = rules.STEP if move == TUNNEL else move
        return move == DESCEND or (yield from self._perform(verb))

    def _aim(self, cell: Cell, verb: int, block: str | None = None) -> Attempt:
        pitch = scaffolding.pitch_for(self._site.grid, self._site.pose, cell, verb)
        if pitch == NO_PITCH or self._build.theirs[cell] or (verb == rules.USE and block is None):
            return False
        return (yield from self._perform(verb, pitch, block))

    def _perform(self, verb: int, pitch: int | None = None, block: str | None = None) -> Attempt:
        foretold = yield from self._build.perform(verb, pitch, block)
        changed = self._site.changed
        ranks = [0] if changed is None else [int(self._ranks[x, z]) for x, _, z, _ in changed]
        self._rank = min([self._rank, *ranks])
        for x, y, z, _ in changed or ():
            if self._reserved[x, y, z] and self._site.grid[x, y, z] == self._build.wanted[x, y, z]:
                self._goal[x, y, z] = self._site.grid[x, y, z]  # A loan that lands in its place stays.
        return foretold

    def _spare_block(self, reserved: str | None = None) -> str | None:
        """Scaffolding, or else a loan of whatever is most plentiful, other than the last `reserved` block."""
        stock, scaffold = self._build.stock(), self._build.scaffold
        if stock is None:
            return scaffold
        counts = {item: count - (item == material(reserved or "")) for item, count in stock.items()}
        if counts.get(material(scaffold), 0) > 0:
            return scaffold
        item = max(counts, key=counts.__getitem__, default=None)
        return item if item and counts[item] > 0 else None
