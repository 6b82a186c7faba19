"""Plots in the survival world: choosing one, walking off it and back, and sparing what is built there."""

import math
import re
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from itertools import count, product

import numpy as np

from agentd.skills.agent import Agent
from agentd.skills.building.placement import Size
from agentd.skills.registry import Failed, Steps
from agentd.skills.survival.digging import Attempt, tunnel_step
from agentd.skills.survival.looking import MAYBE_SWIMMING, see, wrapped
from agentd.skills.survival.route import STUCK, Route
from agentd.worlds.blueprints import Blueprint
from agentd.worlds.building.site import MADE, ObservedSite, Plot, build_at_risk, covers, held_plot, plots_in
from agentd.worlds.building.verbs import MAX_PLOT_SIDE
from agentd.worlds.protocol import Action

DEPTH, HEADROOM = 4, 14
"""How far below the feet a site's ground may lie, and how far above the blueprint it may be cleared."""
_UNFIT = ("water", "lava", "bedrock", *MADE)
LANDING_TICKS = 10
"""A claim needs firm footing, and a jump lasts about this long."""
WALK_TICKS = 300
"""Of walking back, before the tree gets a turn to free the agent."""
DOORSTEPS, LEAVING_STRIDES = 2, 5
MOST_RETREATS = 3
"""The times that one skill may walk away from a build and start again."""
_HARMFUL = frozenset({"attack", "place"})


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
        if counts[y:top].sum() < least and not unfit[columns][:, y : top + 2].any():
            least = counts[y:top].sum()
            corner = [x - feet[0], y - feet[1], z - feet[2]]
            best = {"corner": corner, "size": [needed[0], top - y, needed[2]]}
    return best


def sparing_builds(agent: Agent, start: Callable[[], Steps]) -> Steps:
    """Run a survival skill. Where a blow or a block could harm a build, walk off and start the skill again.

    An agent that cannot get clear goes on without those blows and blocks.
    """
    for retreats in count():
        with closing(start()) as steps:
            for action in steps:
                name = None if _HARMFUL.isdisjoint(action) else build_at_risk(agent.obs, striking=True)
                if name and retreats < MOST_RETREATS and any(map(action.get, _HARMFUL)):
                    break
                yield {key: action[key] for key in action if key not in _HARMFUL} if name else action
            else:
                return
        yield from walk_off(agent, name)


def walk_off(agent: Agent, name: str) -> Steps:
    """Walk out of a build and away from it, breaking nothing."""
    if covers(plots_in(agent.obs)[name]) and (yield from _claim_again(agent, name)):
        yield from _step_outside(agent)
    route = agent.memory(Route)
    route.start_afresh(agent)
    if plot := plots_in(agent.obs).get(name):
        (x, _, z), (size_x, _, size_z) = plot["corner"], plot["size"]
        route.heading = _yaw_to(agent, -x - size_x / 2 + 1, -z - size_z / 2 + 1)
    for _ in range(LEAVING_STRIDES):
        yield from route.stride(agent)


def go_back(agent: Agent, name: str) -> Steps:
    """Walk to a plot's free rows, and claim it again."""
    route, until = agent.memory(Route), agent.tick + WALK_TICKS
    while not (yield from _claim_again(agent, name)):
        plot = plots_in(agent.obs).get(name)
        if plot is None or route.frustration >= STUCK or agent.tick >= until:
            raise Failed("has not got back onto the plot where the build was begun")
        (x, _, z), (size_x, _, size_z) = plot["corner"], plot["size"]
        far_x, far_z = x + size_x - 1, z + size_z - 1
        ways = (far_x, min(max(0, z), far_z)), (min(max(0, x), far_x), far_z)
        if agent.tick >= route.ignore_trees_until:
            route.lean_towards(agent, _yaw_to(agent, *min(ways, key=lambda way: math.hypot(*way))), 1)
        yield from route.stride(agent, swimming=see(agent).flags["swimming"] > MAYBE_SWIMMING)


def _claim_again(agent: Agent, name: str) -> Attempt:
    """Once the agent has landed, try taller boxes, since something may have been put on top of the plot."""
    for higher in (*[0] * LANDING_TICKS, *range(1, HEADROOM + 1)):
        plot = plots_in(agent.obs).get(name)
        if plot is None or plot["held"] or not covers(plot, free_rows=True):
            break
        if not -MAX_PLOT_SIDE <= plot["corner"][1] <= 0:
            break
        x, y, z = plot["size"]
        size = [x, min(y + higher, 2 * MAX_PLOT_SIDE), z]
        yield {"build": "claim", "name": name, "corner": plot["corner"], "size": size}
    return held_plot(agent.obs) == name


def _step_outside(agent: Agent) -> Steps:
    """By the build verbs to the plot's free rows, or else to a doorway on its edge and on through it."""
    from agentd.worlds.building.kernels import rules

    grid = agent.site.grid
    poses, ways = [agent.site.pose], {agent.site.pose: list[Action]()}
    for pose in poses:
        for verb in (*rules.STEPS, rules.FORWARD, rules.LEFT, rules.RIGHT):
            after = rules.moved(grid, pose, verb)
            if after not in ways and rules.on_site(grid, after[0], after[2]):
                ways[after] = [*ways[pose], {"build": rules.VERBS[verb]}]
                poses.append(after)
    free = [pose for pose in poses if pose[0] == grid.shape[0] - 1 or pose[2] == grid.shape[2] - 1]
    doorways = [pose for pose in poses if not rules.on_site(grid, *rules.moved(grid, pose, rules.STEP)[::2])]
    if free or doorways:
        yield from ways[(free or doorways)[0]]
    for _ in range(DOORSTEPS if doorways and not free else 0):
        yield from tunnel_step(agent, agent.yaw)


def _yaw_to(agent: Agent, east: float, south: float) -> float:
    """In the agent's own reckoning, which a claim's turns have put out of step with the world's."""
    return agent.yaw + float(wrapped(math.degrees(math.atan2(-east, south)) - agent.obs["yaw"]))
