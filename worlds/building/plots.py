"""Plots: the named boxes of terrain that the agent has claimed, as the observation `claims` shows them."""

import math
from itertools import product
from typing import TypedDict

import numpy as np

from agentd.worlds.protocol import Observation
from agentd.worlds.survival import REACH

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
