"""How the skills that play by eye spare what the agent has built: they walk off its plot first."""

import math
from collections.abc import Callable
from contextlib import closing
from functools import partial, wraps
from itertools import count
from typing import Any

from agentd.skills.agent import Agent
from agentd.skills.registry import Attempt, F, Names, Steps, skill
from agentd.skills.survival.digging import tunnel_step
from agentd.skills.survival.head import Head
from agentd.skills.survival.looking import LOOKING, MODELS, MOVING, missing_keys, wrapped
from agentd.skills.survival.route import Route
from agentd.worlds.building.site import build_at_risk, covers, held_plot, plots_in
from agentd.worlds.building.verbs import MAX_PLOT_SIDE
from agentd.worlds.protocol import Action, Task

HEADROOM = 14
"""How far above its blueprint a plot may be cleared."""
LANDING_TICKS = 10
"""A claim needs firm footing, and a jump lasts about this long."""
DOORSTEPS, LEAVING_STRIDES = 2, 5
MOST_RETREATS = 3
"""The times that one skill may walk away from a build and start again."""
_HARMFUL = frozenset({"attack", "place"})


def survival_skill(needs: Names = MOVING, prepare: Callable[..., Task] | None = None) -> Callable[[F], F]:
    """Register a skill that plays by eye. Its turns are checked, and it spares builds."""

    def register(function: F) -> F:
        @wraps(function)
        def careful(agent: Agent, *arguments: Any, **named: Any) -> Steps:
            steps = _sparing(agent, partial(function, agent, *arguments, **named))
            yield from steps if missing_keys(agent.world, LOOKING) else agent.memory(Head).steady(steps)

        skill(needs=needs, models=MODELS, prepare=prepare)(careful)
        return function

    return register


def _sparing(agent: Agent, start: Callable[[], Steps]) -> Steps:
    """Where a blow or a block could harm a build, walk off and start the skill again.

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
    if covers(plots_in(agent.obs)[name]) and (yield from claim_again(agent, name)):
        yield from _step_outside(agent)
    route = agent.memory(Route)
    route.start_afresh(agent)
    if plot := plots_in(agent.obs).get(name):
        (x, _, z), (size_x, _, size_z) = plot["corner"], plot["size"]
        route.heading = yaw_to(agent, -x - size_x / 2 + 1, -z - size_z / 2 + 1)
    for _ in range(LEAVING_STRIDES):
        yield from route.stride(agent)


def claim_again(agent: Agent, name: str) -> Attempt:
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


def yaw_to(agent: Agent, east: float, south: float) -> float:
    """In the agent's own reckoning, which a claim's turns have put out of step with the world's."""
    return agent.yaw + float(wrapped(math.degrees(math.atan2(-east, south)) - agent.obs["yaw"]))
