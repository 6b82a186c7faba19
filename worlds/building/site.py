"""A building site as an observer knows it: the last full grid, with every change since."""

import numpy as np
from numpy.typing import NDArray

from agentd.worlds.protocol import Observation


class Palette:
    """Numbers block names as they turn up. 0 is air."""

    def __init__(self) -> None:
        self.names = ["air"]
        self._numbers = {"air": 0}

    def number(self, name: str) -> int:
        if name not in self._numbers:
            self._numbers[name] = len(self.names)
            self.names.append(name)
        return self._numbers[name]

    def renumber(self, grid: NDArray[np.uint16], names: list[str] | tuple[str, ...]) -> NDArray[np.uint16]:
        """A copy of a grid that indexes `names`, in this palette's numbers."""
        return np.ascontiguousarray(np.array([self.number(name) for name in names], np.uint16)[grid])


class ObservedSite:
    """A block keeps its number in `palette` for the whole episode, however the world numbers it."""

    def __init__(self) -> None:
        self.grid = np.zeros((0, 0, 0), np.uint16)
        self.palette = Palette()
        self.pose = (0, 0, 0, 0)
        self.changed: list[tuple[int, int, int, int]] | None = None
        """The x, y, z and earlier block of each cell that the last update changed. None after a full grid."""

    @property
    def known(self) -> bool:
        return self.grid.size > 0

    def update(self, obs: Observation) -> None:
        if "pose" not in obs:
            self.changed = []
            return
        x, y, z, facing = map(int, obs["pose"])
        self.pose = x, y, z, facing
        if "grid" in obs:
            self.grid = self.palette.renumber(obs["grid"], obs["palette"])
            self.changed = None
        elif self.known:
            self.changed = []
            for x, y, z, name in obs.get("changes", ()):
                self.changed.append((x, y, z, int(self.grid[x, y, z])))
                self.grid[x, y, z] = self.palette.number(name)
