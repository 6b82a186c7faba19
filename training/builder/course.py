"""One lesson in progress: its sites, their episodes, and whether it is passed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agentd.skills.building.kernels import stacking
from agentd.skills.building.stacker import by_layer
from agentd.training.builder.held_out import is_held_out
from agentd.training.builder.settings import Lesson, Settings
from agentd.worlds.building.arena import SiteBatch
from agentd.worlds.building.generators import floor_plan, scattered
from agentd.worlds.building.kernels.learning import RUNNING
from agentd.worlds.building.kernels.rules import Grid


@dataclass(frozen=True)
class Episode:
    reward: float
    length: int
    completeness: float
    success: bool


class Group:
    """The sites of one size, each in an episode of its own."""

    def __init__(
        self,
        count: int,
        size: tuple[int, int, int],
        lesson: Lesson,
        settings: Settings,
        random: np.random.Generator,
    ) -> None:
        self.arena = SiteBatch(count, size, settings.senses, settings.rewards, settings.place_depth)
        self._size, self._lesson, self._random = size, lesson, random
        self._per_block = settings.rewards.correct
        self._turns = np.zeros((count, *size), np.int32)
        self._search = stacking.search_space(size, math.prod(size))
        self._earned = np.zeros(count)
        self._steps, self._idle = np.zeros((2, count), np.int64)
        for index in range(count):
            self._begin(index)
        self.arena.observe()

    def demonstrations(self) -> NDArray[np.int64]:
        actions = np.empty(len(self._steps), np.int64)
        stacking.demonstrate(
            self.arena.sites, self.arena.view.place_depth, self._turns, self._search, actions
        )
        return actions

    def step(self, actions: NDArray[np.int64]) -> None:
        errors = self.arena.sites.errors.copy()
        self.arena.step(actions)
        self.arena.observe()
        self._earned += self.arena.rewards
        self._steps += 1
        self._idle = np.where(self.arena.sites.errors < errors, 0, self._idle + 1)

    def renew(self) -> Iterator[Episode]:
        """Give the episodes that are over, and start others in their place."""
        lesson, sites = self._lesson, self.arena.sites
        too_long = (self._steps >= lesson.max_steps) | (self._idle >= lesson.patience)
        over = np.flatnonzero(too_long | (self.arena.outcomes != RUNNING)).tolist()
        for index in over:
            wanted = sites.wanted[index] != 0
            target = lesson.target + lesson.target_share * self._per_block * wanted.sum()
            built = (sites.grids[index] == sites.wanted[index])[wanted].mean()
            yield Episode(self._earned[index], self._steps[index], built, self._earned[index] >= target)
            self._begin(index)
        if over:
            self.arena.observe()

    def _begin(self, index: int) -> None:
        wanted = self._blueprint()
        x, z, facing = self._random.integers((*self._size[::2], 4)) * self._lesson.random_start
        self.arena.load(index, wanted, (x, 0, z, facing))
        self._turns[index] = by_layer(wanted != 0)
        self._earned[index] = self._steps[index] = self._idle[index] = 0

    def _blueprint(self) -> Grid:
        lesson = self._lesson
        if lesson.blueprints == "scattered":
            return scattered(self._random, self._size, lesson.blocks, lesson.materials)
        while True:
            plan = floor_plan(self._random, self._size, self._random.choice(lesson.layers), lesson.materials)
            if max(lesson.layers) == 1 or not is_held_out(plan):
                return plan


class Course:
    """All the sites of a lesson as one batch."""

    def __init__(self, lesson: Lesson, settings: Settings, random: np.random.Generator) -> None:
        self.lesson = lesson
        self.episodes = 0
        self.streak = 0
        self.passed = False
        self._epsilon = settings.learning.epsilon
        shares = np.array_split(np.arange(settings.learning.sites), len(lesson.sizes))
        self._groups = [
            (share, Group(len(share), size, lesson, settings, random))
            for share, size in zip(shares, lesson.sizes, strict=True)
            if len(share)
        ]
        self.arenas = [sites.arena for _, sites in self._groups]

    @property
    def epsilon(self) -> float:
        start, final = self._epsilon
        done = min(self.episodes / self.lesson.cap, 1)
        return float(start ** (1 - done) * final**done)

    @property
    def failed(self) -> bool:
        return not self.passed and self.lesson.successes is not None and self.episodes >= self.lesson.cap

    def gather(self, name: str) -> NDArray[Any]:
        """One of `SiteBatch`'s arrays, for all sites."""
        return np.concatenate([getattr(arena, name) for arena in self.arenas])

    def demonstrations(self) -> NDArray[np.int64]:
        return np.concatenate([sites.demonstrations() for _, sites in self._groups])

    def step(self, actions: NDArray[np.int64]) -> None:
        for share, sites in self._groups:
            sites.step(actions[share])

    def renew(self) -> list[Episode]:
        over = [episode for _, sites in self._groups for episode in sites.renew()]
        for episode in over:
            self.episodes += 1
            self.streak = self.streak + 1 if episode.success else 0
            self.passed |= self.streak == self.lesson.successes
        return over
