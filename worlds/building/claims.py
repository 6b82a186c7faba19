"""The named plots that the `homestead` task keeps, as its observations show them."""

import math
from itertools import product
from typing import TypedDict

from agentd.worlds.protocol import Observation
from agentd.worlds.survival import REACH

FINISHED_PLOTS = "finished_plots"
"""The key of their names in the agent's notes."""
FURNITURE = ("crafting_table", "furnace", "torch")
MADE = ("planks", "cobblestone", *FURNITURE)
"""The blocks that no terrain holds until somebody places them."""
_BLOWS = list(product((half / 2 for half in range(1, int(2 * REACH) + 2)), (-25, 0, 25)))
"""The distances and angles at which a blow may land, given that the agent is anywhere in its cell."""


class Claim(TypedDict):
    corner: list[int]
    """Counted from the cell of the agent's feet."""
    size: list[int]
    held: bool
    """It is the building site now."""
    placed: dict[str, int]
    """How many of each item the build verbs had left standing there when it was last held."""


def claims_in(obs: Observation) -> dict[str, Claim]:
    claims: dict[str, Claim] = obs.get("claims", {})
    return claims


def held_claim(obs: Observation) -> str | None:
    return next((name for name, claim in claims_in(obs).items() if claim["held"]), None)


def covers(claim: Claim, east: int = 0, south: int = 0, *, free_rows: bool = False) -> bool:
    """The column so far from the agent's is in the plot. The rows on its two far sides hold no build."""
    (x, _, z), (size_x, _, size_z) = claim["corner"], claim["size"]
    return 0 <= east - x < size_x - (not free_rows) and 0 <= south - z < size_z - (not free_rows)


def build_at_risk(obs: Observation, striking: bool) -> str | None:
    """The name of a build that the agent stands in or on, or that a blow might hit."""
    for name, claim in claims_in(obs).items():
        if not claim["placed"] or not -claim["size"][1] - REACH < claim["corner"][1] < REACH + 2:
            continue
        for distance, turn in [(0, 0), *(_BLOWS if striking else ())]:
            yaw = math.radians(obs["yaw"] + turn)
            if covers(claim, round(-distance * math.sin(yaw)), round(distance * math.cos(yaw))):
                return name
    return None
