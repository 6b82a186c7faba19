"""A blueprint as it will stand in one world: moved, turned, and in blocks that the world has."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from agentd.base.errors import InputError
from agentd.worlds.blueprints.blueprint import Blueprint, block_state, checked_size, material, properties
from agentd.worlds.blueprints.fit import Fit, fit
from agentd.worlds.protocol import Capabilities

Size: TypeAlias = tuple[int, int, int]
Rotation: TypeAlias = Literal[0, 90, 180, 270]

_CLOCKWISE = ("north", "east", "south", "west")
_SKIPPED = "skipped"
_UNSUPPORTED = "it would fall, with nothing beneath it"


@dataclass(frozen=True)
class Placement:
    cells: NDArray[np.uint16]
    """The blueprint's own box, turned. It indexes `states` and `fits`."""
    origin: Size
    states: list[str]
    fits: list[Fit]
    unmatched: list[str]
    """The names in `substitute` and `skip` that the blueprint does not hold."""

    @property
    def box(self) -> tuple[slice, ...]:
        return tuple(
            slice(start, start + side) for start, side in zip(self.origin, self.cells.shape, strict=True)
        )

    @property
    def placeable(self) -> NDArray[np.bool_]:
        return np.array([False, *(each.place is not None for each in self.fits[1:])])[self.cells]

    def site_size(self, world: Capabilities) -> Size:
        """With scaffolding, the builder needs a free row beyond the blocks on the two far sides."""
        x, y, z = (part.stop for part in self.box)
        if world.can_scaffold:
            x, z = x + int(self.cells[-1].any()), z + int(self.cells[:, :, -1].any())
        return checked_size((x, y, z))

    def caveats(self) -> list[dict[str, str | int]]:
        """The blocks that cannot be counted as exact, by material and cause."""
        counts: Counter[tuple[str, str, bool]] = Counter()
        used, numbers = np.unique(self.cells[self.cells != 0], return_counts=True)
        for index, number in zip(used.tolist(), numbers.tolist(), strict=True):
            if why := self.fits[index].why:
                counts[material(self.states[index]), why, self.fits[index].place is None] += number
        return [
            {"block": block, "count": count, "counted_as": "left_out" if out else "approximate", "why": why}
            for (block, why, out), count in counts.most_common()
        ]


def place(
    blueprint: Blueprint,
    world: Capabilities,
    origin: Size = (0, 0, 0),
    rotate: Rotation = 0,
    substitute: Mapping[str, str] | None = None,
    skip: str | Sequence[str] | None = None,
) -> Placement:
    if not blueprint.blocks:
        raise InputError("the blueprint is empty: every cell from (0, 0, 0) on is air")
    unwanted = [skip] if isinstance(skip, str) else skip or ()
    states, fits = ["air"], [Fit("air", "air")]
    for state in blueprint.palette[1:]:
        others = [block_state(other) for name, other in (substitute or {}).items() if _names(name, state)]
        chosen = turned(others[0] if others else state, rotate // 90)
        skipped = chosen == "air" or any(_names(name, state) for name in unwanted)
        states.append(state if skipped else chosen)
        fits.append(Fit(None, state, _SKIPPED) if skipped else fit(chosen, world))
    given = [*(substitute or ()), *unwanted]
    unmatched = [name for name in given if not any(_names(name, state) for state in blueprint.palette[1:])]
    cells = np.rot90(blueprint.grid, rotate // 90, axes=(0, 2)).copy()
    placement = Placement(cells, origin, states, fits, unmatched)
    _leave_out_what_falls(placement)
    if not placement.placeable.any():
        first = placement.caveats()[0]
        raise InputError(
            f"nothing is left to build: {first['block']} is left out ({first['why']}), as is the rest"
        )
    return placement


def turned(state: str, quarters: int) -> str:
    """A block state after so many quarter turns, clockwise as seen from above."""
    if not quarters or not (before := properties(state)):
        return state
    compass = {way: _CLOCKWISE[(index + quarters) % 4] for index, way in enumerate(_CLOCKWISE)}
    after = {}
    for key, value in before.items():
        words = [compass.get(word, word) for word in value.split("_")]
        if key == "shape" and set(words) <= set(compass):
            words.sort(key=("north", "south", "east", "west").index)  # As rails are named.
        value = "_".join(words)
        if key == "axis" and quarters % 2:
            value = {"x": "z", "z": "x"}.get(value, value)
        if key == "rotation" and value.isdecimal():
            value = str((int(value) + 4 * quarters) % 16)
        after[compass.get(key, key)] = value
    return block_state(f"{material(state)}[{','.join(map('='.join, after.items()))}]")


def _names(name: str, state: str) -> bool:
    """A full state names itself. A material, in which `*` stands for anything, names all its states."""
    if "[" in name:
        return block_state(name) == state
    return fnmatchcase(material(state), name.strip().lower().removeprefix("minecraft:"))


def _leave_out_what_falls(placement: Placement) -> None:
    cells, fits = placement.cells, placement.fits
    falling = [index for index, each in enumerate(fits) if each.falls and each.place]
    if not falling:
        return
    fallen = np.arange(len(fits), dtype=np.uint16)
    for index in falling:
        fallen[index] = len(fits)
        placement.states.append(placement.states[index])
        fits.append(Fit(None, fits[index].seen, _UNSUPPORTED))
    bears = np.array([False, *(each.place is not None for each in fits[1:])])
    for y in range(cells.shape[1]):
        held = bears[cells[:, y - 1]] if y else placement.origin[1] == 0
        cells[:, y] = np.where(held, cells[:, y], fallen[cells[:, y]])
