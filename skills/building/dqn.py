"""Builds by the Q-network: one decision a tick, from the window, the map and the mask."""

import numpy as np

from agentd.models.builder.model import BuilderModel
from agentd.skills.building.build import Build
from agentd.skills.registry import Attempt, Failed, Steps
from agentd.worlds.building.kernels import rules
from agentd.worlds.building.kernels.batch import ATTACK_PITCH, MOVES, PLACE, Rewards, SiteBatch
from agentd.worlds.building.kernels.rules import NOWHERE, Cell

MAX_GUARDED_BLOCKS = 4000
"""The guard rehearses the rest of the build again and again, so its cost grows as the square of this."""


def build_by_network(build: Build, guard: bool, epsilon: float, patience: int) -> Steps:
    build.start_work("dqn")
    while not build.done:
        if (yield from _Player(build, guard).play(epsilon, patience)) and not build.done:
            build.agent.results["missing"] = missing = build.shortfall()
            why = "short of materials" if missing else "what is left cannot be stacked from the ground"
            raise Failed(build.obstruction() or why)


class _Player:
    """Plays until the stackable part is built, the site springs a surprise or the model is swapped."""

    def __init__(self, build: Build, guard: bool) -> None:
        self._build, self._site, self._agent = build, build.site, build.agent
        self._model: BuilderModel = self._agent.model("builder")
        self._guard = guard
        part = build.stackable
        self._goal = part.goal
        self._planner = None
        self._way_out = np.zeros(0, np.int8)
        """Verbs that would finish the stackable part. An action that keeps to them needs no rehearsal."""
        if guard and np.count_nonzero(part.cells) <= MAX_GUARDED_BLOCKS:
            self._planner = part.planner
            self._goal = part.goal * part.planner.cells
        elif guard and not self._agent.world.can_scaffold:
            raise Failed(
                "the build is too large to check every move, and this world has no way out of a trap"
            )
        senses, self._depth = self._model.senses, self._agent.world.place_depth
        self._batch = SiteBatch(1, self._site.grid.shape, senses, Rewards(distance=0), self._depth)
        self._batch.load(0, self._goal, self._site.pose, self._site.grid)
        self._verbs = senses.spell_out().verbs

    def play(self, epsilon: float, patience: int) -> Attempt:
        """True when the stackable part is built."""
        left = int(np.count_nonzero((self._goal != 0) & (self._site.grid == 0)))
        fewest, idle = left, 0
        visited: set[tuple[rules.Pose, int]] = set()
        while left and self._agent.model("builder") is self._model:
            action = self._choose(epsilon)
            # Without chance, the same action from the same pose on the same site is a loop.
            if idle >= patience or (not epsilon and (self._site.pose, action) in visited):
                raise Failed("stalled")
            visited.add((self._site.pose, action))
            verb, block, cell = self._meaning(action)
            gain = self._gain(verb, block, cell)
            if self._guard:
                self._check(verb, gain)
            pitch = ATTACK_PITCH if verb == rules.BREAK else None
            if not (yield from self._build.perform(verb, pitch, block)):
                return False
            self._batch.step(np.array([action]))
            left, idle = left - gain, idle + 1
            if cell != NOWHERE:
                visited.clear()
            if left < fewest:
                fewest, idle = left, 0
        return not left

    def _choose(self, epsilon: float) -> int:
        self._batch.observe()
        allowed, random = self._batch.allowed[0], self._agent.random
        if "break" in self._verbs and "break" not in self._agent.world.build_verbs:
            allowed[self._verbs.index("break")] = False
        if epsilon and random.random() < epsilon:
            return int(random.choice(np.flatnonzero(allowed)))
        values = self._model.values(self._batch.observations[0])
        shown = zip(self._verbs, values.tolist(), allowed.tolist(), strict=True)
        self._agent.explain(q_values={label: round(value, 3) for label, value, legal in shown if legal})
        return int(np.where(allowed, values, -np.inf).argmax())

    def _meaning(self, action: int) -> tuple[int, str | None, Cell]:
        """The verb, its block, and the cell that it would change."""
        site, kind = self._site, action - PLACE + 1
        if action < PLACE:
            return int(MOVES[action]), None, NOWHERE
        if kind > self._model.senses.block_types:
            return rules.BREAK, None, rules.aimed(site.grid, site.pose, ATTACK_PITCH, rules.BREAK)
        cell = rules.dropped(site.grid, site.pose, self._depth)
        if cell != NOWHERE and self._batch.sites.wanted[0][cell] == kind:
            return rules.PLACE, self._build.block_for(cell), cell
        names = site.palette.names
        return rules.PLACE, names[kind] if kind < len(names) else self._build.scaffold, cell

    def _gain(self, verb: int, block: str | None, cell: Cell) -> int:
        """The change in the number of the stackable blocks that are in place."""
        if cell == NOWHERE or not self._goal[cell]:
            return 0
        if verb == rules.BREAK:
            return -int(self._site.grid[cell] == self._goal[cell])
        return int(block == self._build.block_for(cell))

    def _check(self, verb: int, gain: int) -> None:
        grid, (x, y, z, _) = self._site.grid, self._site.pose
        if verb == rules.BREAK:
            raise Failed("it was about to break a block")
        if verb == rules.PLACE and not gain:
            raise Failed("it was about to place a wrong block")
        pose = rules.moved(grid, self._site.pose, verb) if verb != rules.PLACE else self._site.pose
        if not rules.on_site(grid, pose[0], pose[2]) or (pose[1] > y and rules.solid(grid, x, y + 2, z)):
            raise Failed("it was about to leave the site or hit its head")
        if len(self._way_out) and self._way_out[0] == verb:
            self._way_out = self._way_out[1:]
        elif self._planner:
            rest = self._planner.careful_after(grid, self._site.pose, verb)
            if rest.left:
                raise Failed("it was about to make the rest unbuildable")
            self._way_out = rest.verbs
