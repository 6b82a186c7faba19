"""What observations show of building: the site's grid and pose, and the named plots under `claims`."""

import math
from itertools import product
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from agentd.worlds.protocol import Observation
from agentd.worlds.survival import REACH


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


FINISHED_PLOTS = "finished_plots"
"""The key of their names in the agent's notes."""
FURNITURE = ("crafting_table", "furnace", "torch")
MADE = ("planks", "cobblestone", *FURNITURE)
"""The blocks that no terrain holds until somebody places them."""
_AIM_SPREAD = 25
_BLOWS = list(product(np.arange(0.5, REACH + 1, 0.5).tolist(), (-_AIM_SPREAD, 0, _AIM_SPREAD)))
"""The distances and angles at which a blow may land, given that the agent is anywhere in its cell."""


class Plot(TypedDict):
    corner: list[int]
    """Counted from the cell of the agent's feet."""
    size: list[int]
    held: bool
    """It is the building site now."""
    placed: dict[str, int]
    """How many of each item the build verbs had left standing there when it was last held."""


def plots_in(obs: Observation) -> dict[str, Plot]:
    plots: dict[str, Plot] = obs.get("claims", {})
    return plots


def held_plot(obs: Observation) -> str | None:
    return next((name for name, plot in plots_in(obs).items() if plot["held"]), None)


def covers(plot: Plot, east: int = 0, south: int = 0, *, free_rows: bool = False) -> bool:
    """The column so far from the agent's is in the plot. The rows on its two far sides hold no build."""
    (x, _, z), (size_x, _, size_z) = plot["corner"], plot["size"]
    return 0 <= east - x < size_x - (not free_rows) and 0 <= south - z < size_z - (not free_rows)


def build_at_risk(obs: Observation, striking: bool) -> str | None:
    """The name of a build that the agent stands in or on, or that a blow might hit."""
    for name, plot in plots_in(obs).items():
        if not plot["placed"] or not -plot["size"][1] - REACH < plot["corner"][1] < REACH + 2:
            continue
        for distance, turn in [(0, 0), *(_BLOWS if striking else ())]:
            yaw = math.radians(obs["yaw"] + turn)
            if covers(plot, round(-distance * math.sin(yaw)), round(distance * math.cos(yaw))):
                return name
    return None
