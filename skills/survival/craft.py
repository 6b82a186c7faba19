"""Crafting, smelting and equipping. What each command does comes from the learned inventory model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from agentd.base.errors import InputError
from agentd.models.survival.names import STATIONS, Command
from agentd.skills.agent import Agent
from agentd.skills.registry import Attempt, Count, Failed, Item, Steps, Tool, condition, skill
from agentd.skills.survival.craft_plan import CraftPlanner, State, Target, planner_for, target_of
from agentd.skills.survival.digging import clear, hold, look, nearest_axis
from agentd.skills.survival.looking import LOOKING, MODELS, missing_keys, model_of, see
from agentd.skills.survival.sparing import survival_skill
from agentd.worlds.protocol import Capabilities, Task
from agentd.worlds.survival import COMMANDS, KEYS

INVENTORY_WAIT = 7
"""Ticks until a command that has shown no effect counts as failed."""
MOST_SURPRISES = 4
PLACING_PITCHES = (48.0, 20.0, -15.0)
STEEP_PITCH, UNDERFOOT_PITCH = 64.0, 86.0
FINDING_PITCH = 35.0
"""From here the game accepts a station underfoot, or one at the height of the head."""
TURNS = (0, 90, 270, 180)
ROOM = (1.35, 3.4)
"""The ranges between which a block placed at the crosshair is clear of the body, and in reach."""
NICHE_RANGE, JUMP_TICKS = 1.0, 4

WOODEN_TOOLS = ("wooden_axe", "wooden_pickaxe")
KINDLING = ("planks", "stick")
"""Fuels that can be made on the spot, the thriftiest first."""
PROPER_FUELS = ("coal", *KINDLING)

Pose: TypeAlias = tuple[float, float | None]
"""A yaw and a pitch."""


class StationMemory:
    """What the agent knows of its stations, and of commands whose effects have yet to show."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self._verbs = agent, agent.world.commands.keys() - {"equip"}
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
        if not self._verbs.isdisjoint(action):
            self.settled_at = self._agent.tick + INVENTORY_WAIT - 1
            if action.get("place") in STATIONS:
                self.remember(action["place"])
        if self.poses and self._has_moved():
            self.poses.clear()


class ToolSaver:
    """Keeps wooden tools out of the furnace, for one run of `craft`.

    The game burns the first fuel in slot order, which the agent cannot see. It has two levers: `equip` swaps
    the hand, which is the first slot, with a tool or with the first empty slot; and a new kind of item lands
    in an empty hand.
    """

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        swapped = {"air", *filter(agent.count, (*WOODEN_TOOLS, agent.equipped))}
        self._can_equip = "equipped" in agent.obs and swapped.issubset(agent.world.commands.get("equip", ()))
        self._first_held = agent.equipped
        self._has_swapped = False
        self._needs_kindling = False
        self._in_hand: str | None = None

    def stow_tools(self) -> Steps:
        """Move wooden tools to the first empty slot, which is behind the fuel unless an item ran out."""
        agent = self._agent
        tools = [tool for tool in WOODEN_TOOLS for _ in range(agent.count(tool))]
        if not tools or not self._can_equip:
            return
        self._needs_kindling = len(tools) > 1 or agent.equipped == "air" or not agent.count("coal")
        # Something must take the tool's place, or that would be the first empty slot. So only one can go.
        if agent.equipped != "air":
            if agent.equipped not in tools:
                yield {"equip": tools[0]}
            yield from self.empty_hand()

    def kindling(self) -> list[str]:
        """What to make now, any one of them, so that it lands in the hand and burns first."""
        if not self._needs_kindling or (self._in_hand and self._agent.count(self._in_hand)):
            return []
        return [item for item in KINDLING if not self._agent.count(item)]

    def empty_hand(self, to_hold: str | None = None) -> Steps:
        self._has_swapped, self._in_hand = True, to_hold
        yield {"equip": "air"}

    def lend_tool(self) -> Steps:
        """Take the first tool in hand again, to dig with."""
        if tool := self.tool_to_take_back:
            self._has_swapped, self._in_hand = False, None
            yield {"equip": tool}

    def put_tool_away(self) -> Steps:
        """After `lend_tool`, a wooden one must not stay in the hand."""
        if self._can_equip and self._first_held in WOODEN_TOOLS and not self._has_swapped:
            self._needs_kindling = True
            yield from self.empty_hand()

    def note(self, burned: Mapping[str, int]) -> None:
        """Put what burned in the log and the result."""
        if burned:
            self._agent.explain(burned=dict(burned))
            so_far = self._agent.results.setdefault("burned", {})
            so_far |= {item: so_far.get(item, 0) + count for item, count in burned.items()}
            self._needs_kindling |= self._can_equip and any(item not in PROPER_FUELS for item in burned)

    @property
    def tool_to_take_back(self) -> str | None:
        return self._first_held if self._has_swapped and self._agent.count(self._first_held) else None


def usable_commands(world: Capabilities) -> frozenset[Command]:
    """The world's commands that change the inventory, and that it has the means for."""
    verbs = [verb for verb in world.commands if verb != "equip" and not missing_keys(world, _keys_for(verb))]
    return frozenset((verb, item) for verb in verbs for item in world.commands[verb])


def stations_in_view(agent: Agent) -> dict[str, float]:
    return {} if missing_keys(agent.world, LOOKING) else see(agent).flags


def _keys_for(verb: str) -> tuple[str, ...]:
    """A station has to be placed and faced."""
    return (verb, "place", *LOOKING) if verb in ("place", "nearbyCraft", "nearbySmelt") else (verb,)


def _makers(commands: Mapping[str, Sequence[str]], item: str) -> list[str]:
    return [verb for verb, choices in commands.items() if item in choices and verb not in ("place", "equip")]


def _check_makers(world: Capabilities, task: Task, items: Item | dict[Item, Count]) -> Task:
    """Which keys it takes to make an item is for the world to say. Where it does not, they are MineRL's."""
    for item, _ in target_of(items):
        verbs = _makers(world.commands, item) or _makers(COMMANDS, item)
        if keys := ", ".join(min((missing_keys(world, _keys_for(verb)) for verb in verbs), default=())):
            where = f"the world {world.name!r} lacks in the task {task.name!r}"
            raise InputError(f"making {item} needs {keys}, which {where}")
    return task


def _usable(agent: Agent) -> frozenset[Command]:
    return usable_commands(agent.world)


def _planner_of(agent: Agent) -> CraftPlanner:
    return planner_for(model_of(agent), agent.memory(_usable))


@survival_skill(("inventory",), _check_makers)
def craft(agent: Agent, items: Item | dict[Item, Count]) -> Steps:
    """Make these items, and whatever they need first: `craft: wooden_pickaxe`, `craft: {stick: 8}`.

    Counts are totals to hold. It places a table or a furnace if one is needed, and leaves it there.
    """
    target = target_of(items)
    if not _is_held(agent, target):
        yield from agent.memory(StationMemory).settle()
        yield from _Crafting(agent, _to_plan_for(agent, target)).run()


@survival_skill(("inventory",), _check_makers)
def smelt(agent: Agent, items: Item | dict[Item, Count]) -> Steps:
    """Smelt until these are held: `smelt: {iron_ingot: 3}`. It spares wooden tools where the game lets it."""
    yield from craft(agent, items)


class _Crafting:
    def __init__(self, agent: Agent, target: Target) -> None:
        self._agent, self._target = agent, target
        self._stations, self._tool_saver = agent.memory(StationMemory), ToolSaver(agent)
        seen = [name for name in STATIONS if stations_in_view(agent).get(name, 0) > 0.5]
        self._views: dict[str, Pose] = dict.fromkeys(seen, (agent.yaw, agent.pitch)) | self._stations.poses
        """The stations at hand, and a way to face each."""

    def run(self) -> Steps:
        agent, surprises = self._agent, 0
        bill = _planner_of(agent).bill(self._state(), self._target)
        if bill.smelts and not bill.missing:
            yield from self._tool_saver.stow_tools()
        while not _is_held(agent, self._target):
            planner = _planner_of(agent)
            verb, item = command = _next_command(agent, planner, self._target, self._state())
            if verb == "nearbySmelt":
                yield from self._kindle()
            if verb == "place":
                yield from self._set_up(planner, item)
            elif not (yield from self._give(planner, command)):
                surprises += 1
                if surprises >= MOST_SURPRISES:
                    raise Failed(f"{verb} {item} did not do what the inventory model expected")
        if tool := self._tool_saver.tool_to_take_back:
            yield from equip(agent, Tool(tool))

    def _state(self) -> State:
        """It counts on stations that were left standing and, if nothing else will do, on any that may be."""
        lacking = {name for name in STATIONS if not self._agent.count(name)}
        likely = {*self._views, *lacking.intersection(self._stations.left_standing)}
        inventory, state_of = self._agent.inventory, _planner_of(self._agent).state_of
        state = state_of(inventory, dict.fromkeys(likely, 1))
        hoped = state_of(inventory, dict.fromkeys(likely | lacking & self._stations.conceivable, 1))
        return hoped if self._is_short(state) and not self._is_short(hoped) else state

    def _is_short(self, state: State) -> bool:
        return bool(_planner_of(self._agent).bill(state, self._target).missing)

    def _set_up(self, planner: CraftPlanner, station: str) -> Steps:
        poses = self._stations.poses
        others = dict(poses)  # Digging a niche does not move the agent away from them.
        if not (yield from _place(self._agent, planner, ("place", station), self._tool_saver)):
            raise Failed(f"could not place the {station}")
        self._views[station] = self._agent.yaw, self._agent.pitch
        poses |= others | {station: self._views[station]}

    def _give(self, planner: CraftPlanner, command: Command) -> Attempt:
        """A command that fails costs nothing but time, so it is also the way to find a station."""
        agent = self._agent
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
                self._stations.remember(station)
                if command[0] == "nearbySmelt":
                    self._tool_saver.note(_lost(before, agent, planner.changes(command)))
                return True
        self._stations.forget(station)
        self._stations.poses.pop(station, None)
        return False

    def _kindle(self) -> Steps:
        yield from self._tool_saver.put_tool_away()
        planner, state = _planner_of(self._agent), self._state()
        for item in self._tool_saver.kindling():
            command = ("craft", item)
            if (after := planner.after(state, command)) and not self._is_short(after):
                yield from self._tool_saver.empty_hand(to_hold=item)
                yield from _try(self._agent, planner, command)
                return


@condition(needs=("inventory",), models=MODELS)
def enough(agent: Agent, item: Item, to_make: Item | dict[Item, Count], spare: Count = 0) -> bool:
    """There is enough of a raw material, by the inventory model: `enough: {item: log, to_make: stick}`.

    `spare` asks for that many more, for fuel or mishaps.
    """
    target = _to_plan_for(agent, (*target_of(to_make), *target_of({item: spare})))
    planner = _planner_of(agent)
    missing = planner.bill(planner.state_of(agent.inventory, {}), target).missing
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
    stations = agent.memory(StationMemory)
    for action in ({verb: item}, *[{}] * (patience - 1)):
        yield action
        if (agent.count(item) - before) * direction > 0:
            stations.settled_at = 0
            return True
    return False


def _is_held(agent: Agent, target: Target) -> bool:
    return all(agent.count(item) >= count for item, count in target)


def _to_plan_for(agent: Agent, target: Target) -> Target:
    """An item that the model lacks is no obstacle if it is held already."""
    known = model_of(agent).inventory.names.items
    return tuple(
        (item, count) for item, count in target if item in known or agent.count(item) < max(count, 1)
    )


def _lost(before: Mapping[str, int], agent: Agent, predicted: Mapping[str, int]) -> dict[str, int]:
    """What has gone beyond the command's ingredients."""
    expected = Counter(before) + Counter({item: min(change, 0) for item, change in predicted.items()})
    return dict(expected - Counter(agent.inventory))


def _next_command(agent: Agent, planner: CraftPlanner, target: Target, state: State) -> Command:
    missing = planner.bill(state, target).missing
    plan = [] if missing else planner.plan(state, target)
    agent.explain(plan=[" ".join(command) for command in plan], missing=dict(missing))
    if plan:
        return plan[0]
    wanted = [item for item, count in target if agent.count(item) < count]
    if missing and not missing.keys() & wanted:
        raise Failed(f"not enough {' and '.join(missing)}")
    raise Failed(f"the inventory model knows no way to make {' and '.join(wanted)} from what is held")


def _try(agent: Agent, planner: CraftPlanner, command: Command) -> Attempt:
    """Send a command, and log the real change beside the predicted one."""
    verb, item = command
    before = dict(agent.inventory)
    worked = yield from send(agent, verb, item)
    names = sorted({*before, *agent.inventory})
    real = {name: change for name in names if (change := agent.count(name) - before.get(name, 0))}
    agent.explain(command=f"{verb} {item}", predicted_change=planner.changes(command), real_change=real)
    return worked


def _place(agent: Agent, planner: CraftPlanner, command: Command, tool_saver: ToolSaver) -> Attempt:
    """Try each way that looks roomy. Then dig a niche, for a shaft; then aim low, for a peak."""
    yaws = [nearest_axis(agent.yaw) + turn for turn in TURNS]
    for pitch in PLACING_PITCHES:
        for yaw in yaws:
            yield from look(agent, yaw, pitch)
            if ROOM[0] < see(agent).range < ROOM[1] and (yield from _try(agent, planner, command)):
                return True
    yield from tool_saver.lend_tool()
    for yaw in yaws:
        yield from look(agent, yaw, 0)
        if "attack" in agent.world.actions and see(agent).target not in ("crafting_table", "other"):
            yield from clear(agent, 0, NICHE_RANGE)
        if (yield from _try(agent, planner, command)):
            return True
    for yaw in yaws:
        yield from look(agent, yaw, STEEP_PITCH)
        if (yield from _try(agent, planner, command)):
            return True
    yield from look(agent, pitch=UNDERFOOT_PITCH)
    yield from hold("jump" if "jump" in agent.world.actions else "", JUMP_TICKS)
    return (yield from _try(agent, planner, command))
