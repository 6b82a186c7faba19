"""A ring of recent steps."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Steps(NamedTuple):
    """Observations are packed eight to a byte."""

    observations: NDArray[np.uint8]
    allowed: NDArray[np.bool_]
    actions: NDArray[np.int64]
    demonstrated: NDArray[np.int64]
    """-1 where the teacher has no answer."""
    rewards: NDArray[np.float32]
    terminal: NDArray[np.bool_]
    next_observations: NDArray[np.uint8]
    next_allowed: NDArray[np.bool_]


class Replay:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._added = 0
        self._columns: list[NDArray[Any]] = []

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, steps: Steps, keep: NDArray[np.bool_]) -> None:
        parts: list[NDArray[Any]] = [*map(np.asarray, steps)]
        if not self._columns:
            self._columns = [np.zeros((self._capacity, *part.shape[1:]), part.dtype) for part in parts]
        rows = (self._added + np.arange(np.count_nonzero(keep))) % self._capacity
        for column, part in zip(self._columns, parts, strict=True):
            column[rows] = part[keep]
        self._added += len(rows)

    def sample(self, count: int, random: np.random.Generator) -> Steps:
        rows = random.integers(len(self), size=count)
        return Steps(*(column[rows] for column in self._columns))
