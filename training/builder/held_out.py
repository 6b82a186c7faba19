"""The floor plans that results are measured on, and that training never sees."""

import hashlib
import json
from functools import cache
from importlib.resources import files
from itertools import count

import numpy as np

from agentd.worlds.building.generators import floor_plan
from agentd.worlds.building.kernels.rules import Grid
from agentd.worlds.building.verbs import DEFAULT_SIZE

FIRST_SEED = 1_500_000


def walls_digest(plan: Grid) -> str:
    """Equal for plans with the same walls, whatever their height and materials."""
    return hashlib.sha256(repr(plan.shape[::2]).encode() + (plan[:, 1] != 0).tobytes()).hexdigest()[:16]


def distinct_plans(
    number: int, first_seed: int, size: tuple[int, int, int] = DEFAULT_SIZE, materials: int = 1
) -> list[Grid]:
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
    return frozenset([*_published(), *map(walls_digest, distinct_plans(200, FIRST_SEED))])
