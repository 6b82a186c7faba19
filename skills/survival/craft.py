"""Crafting, smelting and equipping. What each command does comes from the learned inventory model."""

from typing import Literal, TypeAlias

from agentd.models.survival.inventory import COMMANDS, PARTS, state_of
from agentd.models.survival.readouts import STATIONS
from agentd.skills.agent import Agent
from agentd.skills.registry import Count, Failed, Item, Steps, condition, skill
from agentd.skills.survival.craft_plan import CraftPlanner, Target, planner_for, target_of
from agentd.skills.survival.digging import Attempt, clear, hold, look, nearest_axis
from agentd.skills.survival.senses import MODELS, MOVING, model_of, see, survival_skill
from agentd.worlds.survival import ITEMS, KEYS

INVENTORY_WAIT = 7
"""Ticks until a command that has shown no effect counts as failed."""
MOST_SURPRISES = 4
PLACING_PITCHES = (48.0, 20.0, -15.0)
STEEP_PITCH, UNDERFOOT_PITCH = 64.0, 86.0
ROOM = (1.35, 3.4)
"""The ranges between which a block placed at the crosshair is clear of the body, and in reach."""

Tool: TypeAlias = Literal[
    "wooden_axe", "wooden_pickaxe", "stone_axe", "stone_pickaxe", "iron_axe", "iron_pickaxe"
]
Poses: TypeAlias = dict[str, tuple[float, float | None]]
"""The yaw and pitch at which each station at hand is in view."""


class Workshop:
    """The stations at hand. Walking or digging forgets them, and then they must be seen again."""

    def __init__(self, agent: Agent) -> None:
        self.poses: Poses = {}
        agent.follow(lambda: self._follow(agent))

    def _follow(self, agent: Agent) -> None:
        if self.poses and any(agent.last_action.get(key) for key in KEYS):
            self.poses.clear()


crafting_skill = survival_skill(needs=(*MOVING, "inventory", "craft", "nearbyCraft", "nearbySmelt", "place"))


@crafting_skill
def craft(agent: Agent, items: Item | dict[Item, Count]) -> Steps:
    """Make these items, and whatever they need first: `craft: wooden_pickaxe`, `craft: {stick: 8}`.

    Counts are totals to hold. It places a table or a furnace if one is needed, and leaves it there.
    """
    target = target_of(items)
    in_view = {name: (agent.yaw, agent.pitch) for name in STATIONS if see(agent).flags[name] > 0.5}
    poses = agent.memory(Workshop).poses
    poses.update(in_view | poses)
    surprises = 0
    while any(agent.count(PARTS[part]) < count for part, count in target):
        planner = planner_for(model_of(agent))
        command = _next_command(agent, planner, target, poses)
        verb, item = COMMANDS[command]
        stations = [name for name in poses if planner.needs_station(command, name)]
        if stations:
            yield from look(agent, *poses[stations[0]])
        if verb == "place":
            others = dict(poses)  # Digging a niche does not move the agent away from them.
            if not (yield from _place(agent, planner, command)):
                raise Failed(f"could not place the {item}")
            poses |= others | {item: (agent.yaw, agent.pitch)}
        elif not (yield from _try(agent, planner, command)):
            surprises += 1
            if surprises >= MOST_SURPRISES:
                raise Failed(f"{verb} {item} did not do what the inventory model expected")
            for name in stations:
                del poses[name]


@crafting_skill
def smelt(agent: Agent, items: Item | dict[Item, Count]) -> Steps:
    """Smelt until these are held: `smelt: {iron_ingot: 3}`. The inventory's first fuel burns."""
    yield from craft(agent, items)


@condition(needs=("inventory",), models=MODELS)
def enough(agent: Agent, item: Item, to_make: Item | dict[Item, Count], spare: Count = 0) -> bool:
    """There is enough of a raw material, by the inventory model: `enough: {item: log, to_make: stick}`.

    `spare` asks for that many more, for fuel or mishaps.
    """
    target = (*target_of(to_make), *target_of({item: spare}))
    missing = planner_for(model_of(agent)).bill(state_of(agent.inventory, {}), target).missing
    if item in missing:
        raise Failed(f"{missing[item]} more {item} needed")
    return True


@skill(needs=("inventory", "equipped", "equip"))
def equip(agent: Agent, tool: Tool) -> Steps:
    """Take a tool in hand."""
    for tick in range(2 * INVENTORY_WAIT):
        if agent.equipped == tool:
            return
        if not agent.count(tool):
            raise Failed(f"has no {tool}")
        yield {} if tick % INVENTORY_WAIT else {"equip": tool}
    raise Failed(f"could not equip the {tool}")


def send(agent: Agent, verb: str, item: str, patience: int = INVENTORY_WAIT) -> Attempt:
    """Give a command, and wait for its item's count to rise, or to fall if it is being placed."""
    before, direction = agent.count(item), -1 if verb == "place" else 1
    for action in ({verb: item}, *[{}] * (patience - 1)):
        yield action
        if (agent.count(item) - before) * direction > 0:
            return True
    return False


def _next_command(agent: Agent, planner: CraftPlanner, target: Target, poses: Poses) -> int:
    state = state_of(agent.inventory, dict.fromkeys(poses, 1))
    missing = planner.bill(state, target).missing
    plan = [] if missing else planner.plan(state, target)
    agent.explain(plan=[" ".join(COMMANDS[command]) for command in plan], missing=dict(missing))
    if plan:
        return plan[0]
    wanted = [PARTS[part] for part, count in target if state[part] < count]
    if missing and not missing.keys() & wanted:
        raise Failed(f"not enough {' and '.join(missing)}")
    raise Failed(f"the inventory model knows no way to make {' and '.join(wanted)} from what is held")


def _try(agent: Agent, planner: CraftPlanner, command: int) -> Attempt:
    """Send a command, and log the real change beside the predicted one."""
    verb, item = COMMANDS[command]
    predicted = {
        name: int(change) for name, change in zip(ITEMS, planner.effects[command], strict=False) if change
    }
    before = dict(agent.inventory)
    worked = yield from send(agent, verb, item)
    real = {name: change for name in ITEMS if (change := agent.count(name) - before.get(name, 0))}
    agent.explain(command=f"{verb} {item}", predicted_change=predicted, real_change=real)
    return worked


def _place(agent: Agent, planner: CraftPlanner, command: int) -> Attempt:
    """Try each way that looks roomy. Then dig a niche, for a shaft; then aim low, for a peak."""
    yaws = [nearest_axis(agent.yaw) + turn for turn in (0, 90, 270, 180)]
    for pitch in PLACING_PITCHES:
        for yaw in yaws:
            yield from look(agent, yaw, pitch)
            if ROOM[0] < see(agent).range < ROOM[1] and (yield from _try(agent, planner, command)):
                return True
    for yaw in yaws:
        yield from look(agent, yaw, 0)
        if see(agent).target not in ("crafting_table", "other"):
            yield from clear(agent, 0, 1.0)
        if (yield from _try(agent, planner, command)):
            return True
    for yaw in yaws:
        yield from look(agent, yaw, STEEP_PITCH)
        if (yield from _try(agent, planner, command)):
            return True
    yield from look(agent, pitch=UNDERFOOT_PITCH)
    yield from hold("jump", 4)
    return (yield from _try(agent, planner, command))
