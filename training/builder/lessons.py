"""The sites that a lesson is played on, and the floor plans that are held out of every lesson."""

import hashlib
import json
import math
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from agentd.skills.building.kernels import stacking
from agentd.training.builder.settings import Lesson, Settings
from agentd.worlds.building.generators import floor_plan, scattered
from agentd.worlds.building.kernels.batch import RUNNING, SiteBatch
from agentd.worlds.building.kernels.rules import Cell, Grid
from agentd.worlds.building.verbs import DEFAULT_SIZE

FIRST_SEED, HELD_OUT_PLANS = 1_500_000, 200
"""Results are measured on these plans, which training never sees."""


def walls_digest(plan: Grid) -> str:
    """Equal for plans with the same walls, whatever their height and materials."""
    return hashlib.sha256(repr(plan.shape[::2]).encode() + (plan[:, 1] != 0).tobytes()).hexdigest()[:16]


def distinct_plans(number: int, first_seed: int, size: Cell = DEFAULT_SIZE, materials: int = 1) -> list[Grid]:
    """Plans of two and four layers in turn, whose walls differ from each other's and the published plans'."""
    plans: list[Grid] = []
    seen = set(_published())
    seeds = count(first_seed)
    while len(plans) < number:
        plan = floor_plan(np.random.default_rng(next(seeds)), size, 2 + 2 * (len(plans) % 2), materials)
        if walls_digest(plan) not in seen:
            seen.add(walls_digest(plan))
            plans.append(plan)
    return plans


def is_held_out(plan: Grid) -> bool:
    return walls_digest(plan) in _digests()


@cache
def _published() -> list[str]:
    """Of 40 plans drawn by Collabuilder's own generator."""
    return list(json.loads((files(__package__) / "held_out.json").read_text()))


@cache
def _digests() -> frozenset[str]:
    return frozenset([*_published(), *map(walls_digest, distinct_plans(HELD_OUT_PLANS, FIRST_SEED))])


class EpisodeScore(NamedTuple):
    reward: float
    length: int
    completeness: float
    success: bool


class _SitesOfOneSize:
    """Each is in an episode of its own."""

    def __init__(self, count: int, size: Cell, lesson: Lesson, settings: Settings, random: Generator) -> None:
        self.batch = SiteBatch(count, size, settings.senses, settings.rewards, settings.place_depth)
        self._size, self._lesson, self._random = size, lesson, random
        self._per_block, self._depth = settings.rewards.correct, settings.place_depth
        self._stages = np.zeros((count, *size), np.int32)
        self._search = stacking.search_space(size, math.prod(size))
        self._earned = np.zeros(count)
        self._steps, self._idle = np.zeros((2, count), np.int64)
        for index in range(count):
            self._begin(index)
        self.batch.observe()

    def demonstrations(self) -> NDArray[np.int64]:
        return stacking.demonstrate(self.batch.sites, self._depth, self._stages, self._search)

    def step(self, actions: NDArray[np.int64]) -> None:
        errors = self.batch.sites.errors.copy()
        self.batch.step(actions)
        self.batch.observe()
        self._earned += self.batch.rewards
        self._steps += 1
        self._idle = np.where(self.batch.sites.errors < errors, 0, self._idle + 1)

    def renew(self) -> Iterator[EpisodeScore]:
        """Give the episodes that are over, and start others in their place."""
        lesson, sites = self._lesson, self.batch.sites
        too_long = (self._steps >= lesson.max_steps) | (self._idle >= lesson.patience)
        over = np.flatnonzero(too_long | (self.batch.outcomes != RUNNING)).tolist()
        for index in over:
            wanted = sites.wanted[index] != 0
            target = lesson.target + lesson.target_share * self._per_block * wanted.sum()
            built = (sites.grids[index] == sites.wanted[index])[wanted].mean()
            yield EpisodeScore(self._earned[index], self._steps[index], built, self._earned[index] >= target)
            self._begin(index)
        if over:
            self.batch.observe()

    def _begin(self, index: int) -> None:
        wanted = self._blueprint()
        x, z, facing = self._random.integers((*self._size[::2], 4)) * self._lesson.random_start
        self.batch.load(index, wanted, (x, 0, z, facing))
        self._stages[index] = stacking.by_layer(wanted != 0)
        self._earned[index] = self._steps[index] = self._idle[index] = 0

    def _blueprint(self) -> Grid:
        lesson = self._lesson
        if lesson.blueprints == "scattered":
            return scattered(self._random, self._size, lesson.blocks, lesson.materials)
        while True:
            plan = floor_plan(self._random, self._size, self._random.choice(lesson.layers), lesson.materials)
            if max(lesson.layers) == 1 or not is_held_out(plan):
                return plan


class LessonInProgress:
    """All the sites of a lesson as one batch."""

    def __init__(self, lesson: Lesson, settings: Settings, random: Generator) -> None:
        self.lesson = lesson
        self.episodes = 0
        self.streak = 0
        self.passed = False
        self._epsilon = settings.learning.epsilon
        shares = np.array_split(np.arange(settings.learning.sites), len(lesson.sizes))
        self._groups = [
            (share, _SitesOfOneSize(len(share), size, lesson, settings, random))
            for share, size in zip(shares, lesson.sizes, strict=True)
            if len(share)
        ]
        self.batches = [sites.batch for _, sites in self._groups]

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
        return np.concatenate([getattr(batch, name) for batch in self.batches])

    def demonstrations(self) -> NDArray[np.int64]:
        return np.concatenate([sites.demonstrations() for _, sites in self._groups])

    def step(self, actions: NDArray[np.int64]) -> None:
        for share, sites in self._groups:
            sites.step(actions[share])

    def renew(self) -> list[EpisodeScore]:
        over = [episode for _, sites in self._groups for episode in sites.renew()]
        for episode in over:
            self.episodes += 1
            self.streak = self.streak + 1 if episode.success else 0
            self.passed |= self.streak == self.lesson.successes
        return over
