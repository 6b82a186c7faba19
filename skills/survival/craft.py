"""Crafting, smelting and equipping. What each command does comes from the learned inventory model."""

from collections.abc import Mapping
from typing import TypeAlias

from agentd.models.survival.inventory import COMMANDS, PARTS, state_of
from agentd.models.survival.readouts import STATIONS
from agentd.skills.agent import Agent
from agentd.skills.registry import Count, Failed, Item, Steps, Tool, condition, skill
from agentd.skills.survival.craft_fuel import Stoker
from agentd.skills.survival.craft_plan import CraftPlanner, State, Target, planner_for, target_of
from agentd.skills.survival.digging import Attempt, clear, hold, look, nearest_axis
from agentd.skills.survival.looking import MODELS, MOVING, model_of, see, survival_skill
from agentd.worlds.survival import ITEMS, KEYS

INVENTORY_WAIT = 7
"""Ticks until a command that has shown no effect counts as failed."""
MOST_SURPRISES = 4
PLACING_PITCHES = (48.0, 20.0, -15.0)
STEEP_PITCH, UNDERFOOT_PITCH = 64.0, 86.0
FINDING_PITCH = 35.0
"""From here the game accepts a station underfoot, or one at the height of the head."""
TURNS = (0, 90, 270, 180)
_VERBS = frozenset(verb for verb, _ in COMMANDS)
ROOM = (1.35, 3.4)
"""The ranges between which a block placed at the crosshair is clear of the body, and in reach."""

Pose: TypeAlias = tuple[float, float | None]
"""A yaw and a pitch."""


class Workshop:
    """What the agent knows of its stations, and of commands whose effects have yet to show."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self.poses: dict[str, Pose] = {}
        """Where the crosshair is on each station just placed. Walking or digging forgets them."""
        self.conceivable = set(STATIONS if agent.tick else ())
        """Those that may have been placed before anyone kept track."""
        self.settled_at = agent.tick + INVENTORY_WAIT - 1 if agent.tick and not self._has_moved() else 0
        if agent.pitch is None:
            agent.notes.setdefault("stations", list(STATIONS))
        agent.follow(self._follow)

    @property
    def left_standing(self) -> list[str]:
        """The stations that were placed, and that have been neither taken back nor looked for in vain."""
        return list(self._agent.notes.get("stations", ()))

    def remember(self, station: str) -> None:
        self._agent.notes["stations"] = sorted({*self.left_standing, station})

    def forget(self, station: str) -> None:
        self._agent.notes["stations"] = [each for each in self.left_standing if each != station]
        self.conceivable.discard(station)

    def settle(self) -> Steps:
        """Wait for the effect of any command that an interrupted skill gave, so as not to give it twice."""
        yield from hold("", self.settled_at - self._agent.tick)

    def _has_moved(self) -> bool:
        return any(map(self._agent.last_action.get, KEYS))

    def _follow(self) -> None:
        action = self._agent.last_action
        if not _VERBS.isdisjoint(action):
            self.settled_at = self._agent.tick + INVENTORY_WAIT - 1
            if action.get("place") in STATIONS:
                self.remember(action["place"])
        if self.poses and self._has_moved():
            self.poses.clear()


crafting_skill = survival_skill(needs=(*MOVING, "inventory", "craft", "nearbyCraft", "nearbySmelt", "place"))


@crafting_skill
def craft(agent: Agent, items: Item | dict[Item, Count]) -> Steps:
    """Make these items, and whatever they need first: `craft: wooden_pickaxe`, `craft: {stick: 8}`.

    Counts are totals to hold. It places a table or a furnace if one is needed, and leaves it there.
    """
    target = target_of(items)
    if not _is_held(agent, target):
        yield from agent.memory(Workshop).settle()
        yield from _Crafting(agent, target).run()


@crafting_skill
def smelt(agent: Agent, items: Item | dict[Item, Count]) -> Steps:
    """Smelt until these are held: `smelt: {iron_ingot: 3}`. It spares wooden tools where the game lets it."""
    yield from craft(agent, items)


class _Crafting:
    def __init__(self, agent: Agent, target: Target) -> None:
        self._agent, self._target = agent, target
        self._workshop, self._stoker = agent.memory(Workshop), Stoker(agent)
        seen = [name for name in STATIONS if see(agent).flags[name] > 0.5]
        self._views: dict[str, Pose] = dict.fromkeys(seen, (agent.yaw, agent.pitch)) | self._workshop.poses
        """The stations at hand, and a way to face each."""

    def run(self) -> Steps:
        agent, surprises = self._agent, 0
        bill = self._planner.bill(self._state(), self._target)
        if bill.smelts and not bill.missing:
            yield from self._stoker.stow_tools()
        while not _is_held(agent, self._target):
            command = _next_command(agent, self._planner, self._target, self._state())
            verb, item = COMMANDS[command]
            if verb == "nearbySmelt":
                yield from self._kindle()
            if verb == "place":
                yield from self._set_up(command, item)
            elif not (yield from self._give(command)):
                surprises += 1
                if surprises >= MOST_SURPRISES:
                    raise Failed(f"{verb} {item} did not do what the inventory model expected")
        if tool := self._stoker.tool_to_take_back:
            yield from equip(agent, Tool(tool))

    @property
    def _planner(self) -> CraftPlanner:
        return planner_for(model_of(self._agent))

    def _state(self) -> State:
        """It counts on stations that were left standing and, if nothing else will do, on any that may be."""
        lacking = {name for name in STATIONS if not self._agent.count(name)}
        likely = {*self._views, *lacking.intersection(self._workshop.left_standing)}
        state = state_of(self._agent.inventory, dict.fromkeys(likely, 1))
        hoped = state_of(
            self._agent.inventory, dict.fromkeys(likely | lacking & self._workshop.conceivable, 1)
        )
        return hoped if self._is_short(state) and not self._is_short(hoped) else state

    def _is_short(self, state: State) -> bool:
        return bool(self._planner.bill(state, self._target).missing)

    def _set_up(self, command: int, station: str) -> Steps:
        poses = self._workshop.poses
        others = dict(poses)  # Digging a niche does not move the agent away from them.
        if not (yield from _place(self._agent, self._planner, command, self._stoker)):
            raise Failed(f"could not place the {station}")
        self._views[station] = self._agent.yaw, self._agent.pitch
        poses |= others | {station: self._views[station]}

    def _give(self, command: int) -> Attempt:
        """A command that fails costs nothing but time, so it is also the way to find a station."""
        agent, planner = self._agent, self._planner
        station = next((name for name in STATIONS if planner.needs_station(command, name)), None)
        if station is None:
            return (yield from _try(agent, planner, command))
        known = [self._views.pop(station)] if station in self._views else []
        for yaw, pitch in (*known, *((agent.yaw + turn, None) for turn in TURNS)):
            # MineRL finds no station when the view is straight down.
            yield from look(agent, yaw, FINDING_PITCH if pitch is None else min(pitch, UNDERFOOT_PITCH))
            before = dict(agent.inventory)
            if (yield from _try(agent, planner, command)):
                self._views[station] = yaw, agent.pitch
                self._workshop.remember(station)
                if COMMANDS[command][0] == "nearbySmelt":
                    self._stoker.note(_lost(before, agent, planner.changes(command)))
                return True
        self._workshop.forget(station)
        self._workshop.poses.pop(station, None)
        return False

    def _kindle(self) -> Steps:
        yield from self._stoker.put_tool_away()
        planner, state = self._planner, self._state()
        for item in self._stoker.kindling():
            command = COMMANDS.index(("craft", item))
            if (after := planner.after(state, command)) and not self._is_short(after):
                yield from self._stoker.empty_hand(to_hold=item)
                yield from _try(self._agent, planner, command)
                return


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
    workshop = agent.memory(Workshop)
    for action in ({verb: item}, *[{}] * (patience - 1)):
        yield action
        if (agent.count(item) - before) * direction > 0:
            workshop.settled_at = 0
            return True
    return False


def _is_held(agent: Agent, target: Target) -> bool:
    return all(agent.count(PARTS[part]) >= count for part, count in target)


def _lost(before: Mapping[str, int], agent: Agent, predicted: Mapping[str, int]) -> dict[str, int]:
    """What has gone beyond the command's ingredients."""
    losses = {
        item: count + min(predicted.get(item, 0), 0) - agent.count(item) for item, count in before.items()
    }
    return {item: count for item, count in losses.items() if count > 0}


def _next_command(agent: Agent, planner: CraftPlanner, target: Target, state: State) -> int:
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
    before = dict(agent.inventory)
    worked = yield from send(agent, verb, item)
    real = {name: change for name in ITEMS if (change := agent.count(name) - before.get(name, 0))}
    agent.explain(command=f"{verb} {item}", predicted_change=planner.changes(command), real_change=real)
    return worked


def _place(agent: Agent, planner: CraftPlanner, command: int, stoker: Stoker) -> Attempt:
    """Try each way that looks roomy. Then dig a niche, for a shaft; then aim low, for a peak."""
    yaws = [nearest_axis(agent.yaw) + turn for turn in TURNS]
    for pitch in PLACING_PITCHES:
        for yaw in yaws:
            yield from look(agent, yaw, pitch)
            if ROOM[0] < see(agent).range < ROOM[1] and (yield from _try(agent, planner, command)):
                return True
    yield from stoker.lend_tool()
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
