"""A structure to build: a grid of block states."""

import base64
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from agentd.base.errors import InputError

AIR = "air"
MAX_CELLS = 2**25
MAX_PALETTE = 2**16
MAX_NAME_LENGTH = 500

_EMPTY = {AIR, "cave_air", "void_air", "structure_void"}
_STATE = re.compile(r"((?:[a-z0-9_.-]+:)?[a-z0-9_./-]*[a-z0-9_]) *(?:\[([a-z0-9_.=, -]*)\])?")
_PROPERTY = re.compile(r"[a-z0-9_]+=[a-z0-9_.-]+")


def block_state(text: str) -> str:
    """The one spelling of a block state: `Minecraft:Oak_Log[axis=y]` gives `oak_log[axis=y]`."""
    match = _STATE.fullmatch(text.strip().lower()) if len(text) <= MAX_NAME_LENGTH else None
    properties = sorted(filter(None, (match[2] or "").replace(" ", "").split(","))) if match else []
    if not match or not all(map(_PROPERTY.fullmatch, properties)):
        raise InputError(f"{text[:80]!r} is not a block name such as stone or oak_log[axis=y]")
    name = match[1].removeprefix("minecraft:")
    if name in _EMPTY:
        return AIR
    return f"{name}[{','.join(properties)}]" if properties else name


def material(state: str) -> str:
    """A block state without its properties: `oak_log[axis=y]` gives `oak_log`."""
    return state.partition("[")[0]


def properties(state: str) -> dict[str, str]:
    """`oak_log[axis=y]` gives `{"axis": "y"}`."""
    pairs = state.partition("[")[2].removesuffix("]")
    return dict(pair.split("=") for pair in pairs.split(",") if pair)


def checked_size(size: Iterable[int]) -> tuple[int, int, int]:
    """Refuse a declared size before any memory is spent on it."""
    sides = [int(side) for side in size]
    if len(sides) != 3:
        raise InputError(f"a blueprint has three axes (x, y, z), and this has {len(sides)}")
    x, y, z = sides
    if min(sides) < 1:
        raise InputError(f"the size {x} x {y} x {z} holds no cells")
    if math.prod(sides) > MAX_CELLS:
        raise InputError(f"the size {x} x {y} x {z} is past the limit of {MAX_CELLS:,} cells")
    return x, y, z


class _Data(msgspec.Struct):
    version: Literal[1]
    size: tuple[int, int, int]
    palette: list[str]
    cells: str


@dataclass(frozen=True, eq=False)
class Blueprint:
    """`grid[x, y, z]` indexes `palette`, with y up. Index 0 is air."""

    grid: NDArray[np.uint16]
    palette: tuple[str, ...]

    @classmethod
    def from_cells(cls, cells: NDArray[Any], names: Sequence[str] | Mapping[int, str]) -> Self:
        """From any numbering. The palette comes out sorted, with each state in use once and no other."""
        checked_size(cells.shape)
        named = names if isinstance(names, Mapping) else dict(enumerate(names))
        lowest, highest = int(cells.min()), int(cells.max())
        used = np.flatnonzero(_count(cells)).tolist() if 0 <= lowest <= highest < MAX_PALETTE else []
        for number in (lowest, highest, *used):
            if number not in named:
                raise InputError(f"a cell holds block number {number}, which the palette does not name")
        states = {number: block_state(named[number]) for number in used}
        palette = (AIR, *sorted(set(states.values()) - {AIR}))
        if not used or len(palette) > MAX_PALETTE:
            raise InputError(f"with air, the palette is past the limit of {MAX_PALETTE:,} entries")
        position = {state: index for index, state in enumerate(palette)}
        renumber = np.zeros(highest + 1, np.uint16)
        renumber[list(states)] = [position[state] for state in states.values()]
        return cls(np.ascontiguousarray(renumber[cells]), palette)

    @property
    def size(self) -> tuple[int, int, int]:
        x, y, z = self.grid.shape
        return x, y, z

    @property
    def blocks(self) -> int:
        return int(np.count_nonzero(self.grid))

    @property
    def states(self) -> dict[str, int]:
        """How many blocks there are of each state, commonest first."""
        counts = Counter(dict(zip(self.palette[1:], _count(self.grid)[1:].tolist(), strict=False)))
        return dict((+counts).most_common())

    @property
    def materials(self) -> dict[str, int]:
        """How many blocks there are of each kind, whatever their states, commonest first."""
        counts: Counter[str] = Counter()
        for state, count in self.states.items():
            counts[material(state)] += count
        return dict(counts.most_common())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Blueprint):
            return NotImplemented
        return self.palette == other.palette and np.array_equal(self.grid, other.grid)

    def to_data(self) -> dict[str, Any]:
        """Compact JSON values, for a tree that travels with its blueprint."""
        cells = base64.b64encode(zlib.compress(self.grid.astype("<u2").tobytes(), 3)).decode()
        return {"version": 1, "size": list(self.size), "palette": list(self.palette), "cells": cells}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        try:
            fields = msgspec.convert(data, _Data)
            size = checked_size(fields.size)
            cells = zlib.decompressobj().decompress(base64.b64decode(fields.cells), 2 * math.prod(size) + 2)
            return cls.from_cells(np.frombuffer(cells, "<u2").reshape(size), fields.palette)
        except (msgspec.ValidationError, ValueError, zlib.error) as error:
            raise InputError(f"the embedded blueprint is damaged: {error}") from error


def _count(cells: NDArray[Any]) -> NDArray[np.int64]:
    """`bincount` a piece at a time, since it copies its input to 64 bits."""
    flat = cells.ravel(order="K")
    counts = np.zeros(int(flat.max()) + 1, np.int64)
    for start in range(0, flat.size, 2**20):
        counts += np.bincount(flat[start : start + 2**20].astype(np.intp), minlength=counts.size)
    return counts
