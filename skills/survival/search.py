"""Finding a tree: covering ground, leaving water and getting free."""

from agentd.skills.agent import Agent
from agentd.skills.registry import Failed, Steps, condition
from agentd.skills.survival.digging import Attempt, hold, look, nearest_axis, stair_step, tunnel_step
from agentd.skills.survival.route import STUCK, TRAVEL_PITCH, Route, best_trees
from agentd.skills.survival.senses import TRUNK_NEAR, facing, see, survival_skill, wrapped

SURVEY_EVERY = 70
SURVEY_VIEWS = 4
EASE = {"nothing": 0, "leaves": 1, "soil": 2, "log": 3}


@survival_skill()
def search(agent: Agent) -> Steps:
    """Cover ground until a trunk is near, heading for any trees in view. Fails when it is stuck."""
    route = agent.memory(Route)
    while route.frustration < STUCK:
        if agent.tick >= route.ignore_trees_until:
            if see(agent).moves_to_log < TRUNK_NEAR:
                return
            if agent.tick - route.surveyed_at >= SURVEY_EVERY:
                if (yield from _survey(agent, route)):
                    return
            else:
                pull, yaw = best_trees(agent, see(agent))
                if pull:
                    route.heading += 0.5 * wrapped(yaw - route.heading)
        yield from route.stride(agent)
    raise Failed("stuck")


def _survey(agent: Agent, route: Route) -> Attempt:
    """Look all round, and head for the best trees. True if a trunk is near."""
    route.surveyed_at = agent.tick
    yield from hold("", 2)  # Sprinting widens the view, which shrinks far trees.
    sightings = []
    for _ in range(SURVEY_VIEWS):
        yield facing(agent, agent.yaw + 360 / SURVEY_VIEWS, TRAVEL_PITCH)
        percept = see(agent)
        agent.explain(**percept.summary)
        if percept.moves_to_log < TRUNK_NEAR:
            return True
        sightings.append(best_trees(agent, percept))
    pull, yaw = max(sightings)
    if pull:
        route.heading = yaw
    return False


@survival_skill()
def leave_water(agent: Agent) -> Steps:
    """Swim with the head up until there is land underfoot, trying another bank when one is too steep."""
    route = agent.memory(Route)
    while see(agent).flags["swimming"] > 0.3:
        pull, yaw = best_trees(agent, see(agent))
        if pull and agent.tick >= route.ignore_trees_until:
            route.heading += 0.3 * wrapped(yaw - route.heading)
        yield from route.stride(agent, swimming=True)
    yield from hold("forward jump", 4)


@condition()
def stuck(agent: Agent) -> bool:
    """Searching has met dead end after dead end."""
    return agent.memory(Route).frustration >= STUCK


@survival_skill()
def get_free(agent: Agent) -> Steps:
    """Cut through leaves, or cut stairs up through the softest wall."""
    route = agent.memory(Route)
    route.frustration = STUCK / 2
    walls = []
    for quarter in range(4):
        yaw = nearest_axis(route.heading) + 90 * quarter
        yield from look(agent, yaw, -10)
        percept = see(agent)
        walls.append((EASE.get(percept.target, 6) + agent.random.uniform(0, 3), yaw, percept.target))
    _, route.heading, target = min(walls)
    for _ in range(2):
        yield from (
            tunnel_step(agent, route.heading) if target == "leaves" else stair_step(agent, route.heading)
        )
