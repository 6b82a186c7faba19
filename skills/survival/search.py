"""Finding a tree: covering ground, leaving water and getting free."""

import numpy as np

from agentd.models.survival.names import AHEAD, MAP_SIZE
from agentd.skills.agent import Agent
from agentd.skills.registry import Attempt, Failed, Steps, condition
from agentd.skills.survival import looking
from agentd.skills.survival.digging import check_grid, hold, look, nearest_axis, stair_step, tunnel_step
from agentd.skills.survival.looking import TRUNK_NEAR, WALKING, facing, see
from agentd.skills.survival.route import STUCK, TRAVEL_PITCH, Route
from agentd.skills.survival.sparing import survival_skill
from agentd.skills.survival.views import frame_of

SURVEY_EVERY, SURVEY_IN_CAVES_EVERY = 70, 16
SURVEY_VIEWS = 4
IN_CAVE, DAYLIGHT = 0.8, 110
"""A chance of being underground, and the brightness of a pixel that shows the way out."""
FAINTEST_LEAVES, FAINTEST_TRUNK, TRUNK_PULL, LEAST_PULL = 0.25, 0.3, 4, 0.35
DRY_LOOKS = 3

# Getting free takes the wall of least effort: its hardness, less for open sky above it, and some chance.
WALL_PITCH, WALL_RANGE = -20, 3.5
HARDNESS, HARDEST = {"leaves": 0, "soil": 1, "nothing": 2, "log": 3}, 4
ABOVE_WALL, OPEN_DEPTH, OPENNESS_WORTH, WHIM = np.s_[:10, 12:20], 10, 4, 1.5
MOST_STAIRS = 8


@survival_skill(WALKING)
def search(agent: Agent) -> Steps:
    """Cover ground until a trunk is near, heading for any trees in view. Fails when it is stuck."""
    route = agent.memory(Route)
    while route.frustration < STUCK:
        in_cave = see(agent).flags["underground"] > IN_CAVE
        if agent.tick >= route.ignore_trees_until:
            if see(agent).moves_to_log < TRUNK_NEAR:
                return
            if agent.tick - route.surveyed_at < (SURVEY_IN_CAVES_EVERY if in_cave else SURVEY_EVERY):
                _lean_towards_trees(agent, route)
            elif (yield from _survey(agent, route, in_cave)):
                return
        yield from route.stride(agent)
    raise Failed("stuck")


@survival_skill(WALKING)
def leave_water(agent: Agent) -> Steps:
    """Swim with the head up until there is land underfoot, trying another bank when one is too steep."""
    route = agent.memory(Route)
    dry_looks = 0
    # At the top of a bob beside the bank, a swimmer's view can pass for a walker's.
    while (
        dry_looks := 0 if see(agent).flags["swimming"] > looking.MAYBE_SWIMMING else dry_looks + 1
    ) < DRY_LOOKS:
        if route.frustration >= STUCK:
            route.start_afresh(agent)
        if agent.tick >= route.ignore_trees_until:
            _lean_towards_trees(agent, route)
        yield from route.stride(agent, swimming=True)


@condition()
def stuck(agent: Agent) -> bool:
    """Searching has met dead end after dead end."""
    return agent.memory(Route).frustration >= STUCK


@survival_skill((*WALKING, "left", "right", "attack"))
def get_free(agent: Agent) -> Steps:
    """Cut through leaves, or cut stairs up the softest, lowest wall. In the open, set off afresh."""
    route = agent.memory(Route)
    yield from check_grid(agent)
    walls = []
    for quarter in range(4):
        yield from look(agent, nearest_axis(route.heading) + 90 * quarter, WALL_PITCH)
        percept = see(agent)
        if percept.range < WALL_RANGE:
            open_above = float((percept.depth[ABOVE_WALL] > OPEN_DEPTH).mean())
            effort = HARDNESS.get(percept.target, HARDEST) - OPENNESS_WORTH * open_above
            walls.append((effort + agent.random.uniform(0, WHIM), agent.yaw, percept.target))
    route.start_afresh(agent)
    if len(walls) < 2:
        return
    _, route.heading, target = min(walls)
    for _ in range(MOST_STAIRS):
        yield from (tunnel_step if target == "leaves" else stair_step)(agent, route.heading)
        yield from look(agent, pitch=TRAVEL_PITCH)
        if see(agent).hazards["wall"][AHEAD] < 0.5:
            break


def _survey(agent: Agent, route: Route, in_cave: bool) -> Attempt:
    """Look all round, and head for the best trees, or out of a cave. True if a trunk is near."""
    route.surveyed_at = agent.tick
    yield from hold("", 2)  # Sprinting widens the view, which shrinks far trees.
    sightings = []
    for _ in range(SURVEY_VIEWS):
        yield facing(agent, agent.yaw + 360 / SURVEY_VIEWS, TRAVEL_PITCH)
        percept = see(agent)
        agent.explain(**percept.summary)
        if percept.moves_to_log < TRUNK_NEAR:
            return True
        sightings.append(_strongest(agent, _daylight(agent) if in_cave else _trees(agent)))
    pull, yaw = max(sightings)
    if pull:
        route.lean_towards(agent, yaw, 1)
    return False


def _lean_towards_trees(agent: Agent, route: Route) -> None:
    pull, yaw = _strongest(agent, _trees(agent))
    if pull:
        route.lean_towards(agent, yaw, 0.5)


def _trees(agent: Agent) -> np.ndarray:
    leaves, trunk = see(agent).mask("leaves"), see(agent).mask("trunk")
    return np.asarray(leaves * (leaves > FAINTEST_LEAVES) + TRUNK_PULL * trunk * (trunk > FAINTEST_TRUNK))


def _daylight(agent: Agent) -> np.ndarray:
    return np.asarray(frame_of(agent)[::2, ::2].max(2) > DAYLIGHT, float)


def _strongest(agent: Agent, shown: np.ndarray) -> tuple[float, float]:
    """How strongly a map of the view draws the agent (0 for not at all), and to which yaw."""
    columns = np.convolve(shown.sum(0), [0.5, 1, 0.5], "same")
    best = int(columns.argmax())
    if columns[best] < LEAST_PULL:
        return 0.0, agent.yaw
    right, _, ahead = looking.rays(agent)
    weights = shown * (abs(np.arange(MAP_SIZE) - best) <= 2)
    bearing = np.degrees(np.arctan2((right * weights).sum(), (ahead * weights).sum()))
    return float(columns[best]), agent.yaw + float(bearing)
