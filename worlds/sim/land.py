"""The lie of the land: where each kind of area is, and how high its ground stands."""

from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agentd.worlds.sim.grid import HEIGHT, SEA_LEVEL, SIDE

Field = NDArray[np.float64]


class Area(IntEnum):
    PLAINS = 0
    DESERT = 1
    MOUNTAINS = 2
    FOREST = 3
    TAIGA = 4
    DARK_FOREST = 5


class Land(NamedTuple):
    """Each array has one entry per column."""

    height: NDArray[np.int64]
    """The y of the first cell above the ground."""
    area: NDArray[np.int64]
    soil: NDArray[np.int64]
    """How deep the soil is; 0 is bare rock."""


def wild_land(random: np.random.Generator, relief: float) -> Land:
    """All kinds of area, with lakes and cliffs."""
    # Woods gather at the wet end of one broad gradient and desert at the dry end, so many spawns see no tree.
    wetness = _rank(_noise(random, {2: 1.0, 4: 0.45, 8: 0.2, 32: 0.04}))
    mountain = np.clip((_rank(_noise(random, {3: 1.0, 8: 0.3})) - random.uniform(0.76, 0.92)) * 7, 0, 1)
    woods = _noise(random, {4: 1.0, 16: 0.2})
    area = np.full(SIDE * SIDE, Area.PLAINS)
    area[mountain > 0.3] = Area.MOUNTAINS
    area[wetness < random.uniform(0.3, 0.68)] = Area.DESERT
    wooded = (wetness > random.uniform(0.78, 0.9)) & (mountain < 0.8)
    area[wooded] = np.select([woods > 0.35, woods < -0.5], [Area.TAIGA, Area.DARK_FOREST], Area.FOREST)[
        wooded
    ]

    crags = _noise(random, {8: 1.0, 16: 0.6, 32: 0.3, 64: 0.08})
    height = _hills(random, relief) + mountain * (17 + 13 * crags)
    mesa = _noise(random, {6: 1.0, 16: 0.3, 64: 0.04})
    height += np.clip((mesa - 0.45) * 40, 0, 1) * np.clip(3 + 7 * _noise(random, {8: 1.0}), 0, 8)
    lake = np.clip((_noise(random, {6: 1.0, 16: 0.4, 32: 0.15}) - 0.4) * 3, 0, 1)
    height += (SEA_LEVEL - 7 - height) * lake
    soil = np.where((mountain > 0.5) & (crags > 0.1), 0, random.integers(3, 6, SIDE * SIDE))
    return Land(np.minimum(height, HEIGHT - 16).astype(np.int64), area, soil)


def forest_land(random: np.random.Generator, relief: float) -> Land:
    """Treechop's world: wooded hills and no water."""
    height = _hills(random, relief).clip(SEA_LEVEL + 2, HEIGHT - 16).astype(np.int64)
    return Land(height, np.full(SIDE * SIDE, Area.FOREST), random.integers(3, 6, SIDE * SIDE))


def _hills(random: np.random.Generator, relief: float) -> Field:
    roughness = np.clip(0.8 + _noise(random, {4: 1.0}), 0.25, 1.6)
    return SEA_LEVEL + relief * (5.5 + roughness * _noise(random, {6: 5.0, 12: 3.5, 24: 1.8, 64: 0.5}))


def _noise(random: np.random.Generator, octaves: dict[int, float]) -> Field:
    """Smooth noise that tiles. An octave is its number of bumps along a side, and its amplitude."""
    total = np.zeros((SIDE, SIDE))
    for bumps, amplitude in octaves.items():
        blend = _blend(bumps)
        total += blend @ random.uniform(-amplitude, amplitude, (bumps, bumps)) @ blend.T
    return total.ravel()


@cache
def _blend(bumps: int) -> Field:
    """How much each lattice point counts at each coordinate."""
    apart = np.abs(np.arange(SIDE)[:, None] * bumps / SIDE - np.arange(bumps))
    near = np.clip(1 - np.minimum(apart, bumps - apart), 0, 1)
    return np.asarray(near * near * (3 - 2 * near))


def _rank(field: Field) -> Field:
    """Spreads values evenly over 0 to 1, so that a threshold is a share of the world."""
    steps = np.linspace(0, 1, 17)
    return np.asarray(np.interp(field, np.quantile(field[::37], steps), steps))
