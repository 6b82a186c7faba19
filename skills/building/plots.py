"""Plots in the survival world: naming one, choosing its site, and walking back to it."""

import math
import re
import zlib
from collections.abc import Iterable, Mapping
from itertools import product

import numpy as np

from agentd.skills.agent import Agent
from agentd.skills.building.placement import Size
from agentd.skills.registry import Failed, Steps
from agentd.skills.survival.looking import MAYBE_SWIMMING, see
from agentd.skills.survival.route import STUCK, Route
from agentd.skills.survival.sparing import HEADROOM, claim_again, yaw_to
from agentd.worlds.blueprints import Blueprint
from agentd.worlds.building.site import MADE, ObservedSite, Plot, plots_in

DEPTH = 4
"""How far below the feet a site's ground may lie."""
_OUT_OF_REACH = np.s_[:-5, 6:, :-5]
"""The part of a site that is in reach neither from its ground nor from pillars in its free rows."""
_PILLAR_IN_THE_BUILD = 100
"""Clearing that part leaves blocks of the build in mid-air, so it counts as digging so many more."""
_UNFIT = ("water", "lava", "bedrock", *MADE)
WALK_TICKS = 300
"""Of walking back, before the tree gets a turn to free the agent."""


def plot_name(blueprint: Blueprint, number: int) -> str:
    """The name under which one of a blueprint's plots is claimed, and found again."""
    return f"{_fingerprint(blueprint)}-{blueprint.blocks}-{number}"


def unfinished_rival(blueprint: Blueprint, number: int, plots: Mapping[str, Plot]) -> bool:
    """Another blueprint was begun under this plot's number, and still lacks blocks."""
    for name, plot in plots.items():
        parts = re.fullmatch(rf"\w+-(\d+)-{number}", name)
        if parts and not is_plot_for(name, blueprint) and 0 < sum(plot["placed"].values()) < int(parts[1]):
            return True
    return False


def is_plot_for(name: str | None, blueprint: Blueprint) -> bool:
    return name is not None and name.startswith(f"{_fingerprint(blueprint)}-")


def _fingerprint(blueprint: Blueprint) -> str:
    digest = zlib.crc32(repr((blueprint.size, blueprint.palette)).encode())
    return f"{zlib.crc32(blueprint.grid.astype('<u2').tobytes(), digest):08x}"


def scouting_box(needed: Size) -> dict[str, list[int]]:
    """A box that holds every site of this size in which the agent would be standing."""
    x, y, z = needed
    return {"corner": [1 - x, -DEPTH - 1, 1 - z], "size": [2 * x - 1, DEPTH + 1 + y + HEADROOM, 2 * z - 1]}


def best_site(
    scouted: ObservedSite, needed: Size, most_digging: int, taken: Iterable[Plot]
) -> dict[str, list[int]] | None:
    """The box with the fewest blocks to clear, of those on solid, dry ground with open air above.

    It holds nothing that anybody made, and no part of a plot that is `taken`.
    """
    unfit = np.isin(scouted.palette.names, _UNFIT)[scouted.grid]
    feet = scouted.pose[:3]
    for plot in taken:
        low = np.add(feet, plot["corner"])
        unfit[tuple(map(slice, np.maximum(low - (0, 1, 0), 0), np.maximum(low + plot["size"], 0)))] = True
    solid = (scouted.grid != 0) & ~unfit
    best, least = None, most_digging + 1
    for x, z in product(range(needed[0]), range(needed[2])):
        columns = np.s_[x : x + needed[0], :, z : z + needed[2]]
        counts = solid[columns].sum(axis=(0, 2))
        floors = np.flatnonzero(counts[: feet[1]] == needed[0] * needed[2]) + 1
        if not len(floors):
            continue
        y = int(floors[-1])
        lowest_top = max(y + needed[1], feet[1] + 1)
        open_air = np.flatnonzero(counts[lowest_top:-1] + counts[lowest_top + 1 :] == 0)
        if not len(open_air):
            continue
        top = lowest_top + int(open_air[0])
        in_the_way = solid[columns][:, y:top]
        digging = in_the_way.sum() + _PILLAR_IN_THE_BUILD * in_the_way[_OUT_OF_REACH].any()
        if digging < least and not unfit[columns][:, y : top + 2].any():
            corner = [x - feet[0], y - feet[1], z - feet[2]]
            best, least = {"corner": corner, "size": [needed[0], top - y, needed[2]]}, digging
    return best


def go_back(agent: Agent, name: str) -> Steps:
    """Walk to a plot's free rows, and claim it again."""
    route, until = agent.memory(Route), agent.tick + WALK_TICKS
    while not (yield from claim_again(agent, name)):
        plot = plots_in(agent.obs).get(name)
        if plot is None or route.frustration >= STUCK or agent.tick >= until:
            raise Failed("has not got back onto the plot where the build was begun")
        (x, _, z), (size_x, _, size_z) = plot["corner"], plot["size"]
        far_x, far_z = x + size_x - 1, z + size_z - 1
        ways = (far_x, min(max(0, z), far_z)), (min(max(0, x), far_x), far_z)
        if agent.tick >= route.ignore_trees_until:
            route.lean_towards(agent, yaw_to(agent, *min(ways, key=lambda way: math.hypot(*way))), 1)
        yield from route.stride(agent, swimming=see(agent).flags["swimming"] > MAYBE_SWIMMING)
