"""Coming and going in the survival world, round the plots on which something has been built."""

import math

from agentd.skills.agent import Agent
from agentd.skills.building.nodes import NEEDS
from agentd.skills.building.siting import HEADROOM
from agentd.skills.registry import Failed, Steps, condition, skill
from agentd.skills.survival.digging import Attempt, tunnel_step
from agentd.skills.survival.looking import MODELS, MOVING, see, wrapped
from agentd.skills.survival.route import STUCK, Route
from agentd.worlds.building.claims import build_at_risk, claims_in, covers, held_claim
from agentd.worlds.building.verbs import MAX_PLOT_SIDE, VERBS
from agentd.worlds.protocol import Action

LANDING_TICKS = 10
"""A claim needs firm footing, and a jump lasts about this long."""
WALK_TICKS = 300
"""Of walking back, before the tree gets a turn to free the agent."""
DOORSTEPS, LEAVING_STRIDES = 2, 5


@condition(needs=("claims", "yaw"))
def clear_of_builds(agent: Agent) -> bool:
    """The agent neither stands in a build of its own nor is striking towards one."""
    if build_at_risk(agent.obs, bool(agent.last_action.get("attack"))):
        raise Failed("a build is within reach")
    return True


@skill(needs=(*NEEDS, *MOVING, "claims", "yaw"), models=MODELS)
def leave_build(agent: Agent) -> Steps:
    """Walk out of a build and away from it, breaking nothing. It fails if the agent is clear of builds."""
    name = build_at_risk(agent.obs, bool(agent.last_action.get("attack")))
    if name is None:
        raise Failed("no build is near")
    if covers(claims_in(agent.obs)[name]) and (yield from _claim_again(agent, name)):
        yield from _step_outside(agent)
    route = agent.memory(Route)
    route.start_afresh(agent)
    if claim := claims_in(agent.obs).get(name):
        (x, _, z), (size_x, _, size_z) = claim["corner"], claim["size"]
        route.heading = _yaw_to(agent, -x - size_x / 2 + 1, -z - size_z / 2 + 1)
    for _ in range(LEAVING_STRIDES):
        yield from route.stride(agent)


def go_back(agent: Agent, name: str) -> Steps:
    """Walk to a plot's free rows, and claim it again."""
    route, until = agent.memory(Route), agent.tick + WALK_TICKS
    while not (yield from _claim_again(agent, name)):
        claim = claims_in(agent.obs).get(name)
        if claim is None or route.frustration >= STUCK or agent.tick >= until:
            raise Failed("has not got back onto the plot where the build was begun")
        (x, _, z), (size_x, _, size_z) = claim["corner"], claim["size"]
        far_x, far_z = x + size_x - 1, z + size_z - 1
        ways = (far_x, min(max(0, z), far_z)), (min(max(0, x), far_x), far_z)
        if agent.tick >= route.ignore_trees_until:
            route.lean_towards(agent, _yaw_to(agent, *min(ways, key=lambda way: math.hypot(*way))), 1)
        yield from route.stride(agent, swimming=see(agent).flags["swimming"] > 0.2)


def _claim_again(agent: Agent, name: str) -> Attempt:
    """Once the agent has landed, try taller boxes, since something may have been put on top of the plot."""
    for higher in (*[0] * LANDING_TICKS, *range(1, HEADROOM + 1)):
        claim = claims_in(agent.obs).get(name)
        if claim is None or claim["held"] or not covers(claim, free_rows=True):
            break
        if not -MAX_PLOT_SIDE <= claim["corner"][1] <= 0:
            break
        x, y, z = claim["size"]
        size = [x, min(y + higher, 2 * MAX_PLOT_SIDE), z]
        yield {"build": "claim", "name": name, "corner": claim["corner"], "size": size}
    return held_claim(agent.obs) == name


def _step_outside(agent: Agent) -> Steps:
    """By the build verbs to the plot's free rows, or else to a doorway on its edge and on through it."""
    from agentd.worlds.building.kernels import rules

    grid = agent.site.grid
    poses, ways = [agent.site.pose], {agent.site.pose: list[Action]()}
    for pose in poses:
        for verb in (*range(rules.STEP, rules.STEP + 4), rules.FORWARD, rules.LEFT, rules.RIGHT):
            after = rules.moved(grid, pose, verb)
            if after not in ways and rules.on_site(grid, after[0], after[2]):
                ways[after] = [*ways[pose], {"build": VERBS[verb]}]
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
