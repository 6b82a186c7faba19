"""What every world offers, whether it runs in this process or behind a socket."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Protocol, TypeAlias

import msgspec

from agentd.base.errors import AgentdError, suggest
from agentd.worlds import survival
from agentd.worlds.building import verbs

VERSION = 1
MAX_FRAME_SIDE = 4096
BUILD = "build"

Action: TypeAlias = dict[str, Any]
Observation: TypeAlias = dict[str, Any]
ErrorCode: TypeAlias = Literal["busy", "stale", "conflict", "lost", "bad_request", "unsupported"]
Positive: TypeAlias = Annotated[int, msgspec.Meta(ge=1)]


class WorldError(AgentdError):
    """A world refused a request."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class Task(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    max_ticks: Positive | None = None
    inventory: dict[str, Annotated[int, msgspec.Meta(ge=0)]] | None = None
    size: tuple[Positive, Positive, Positive] | None = None
    options: dict[str, Any] = {}
    """Settings that only some worlds know, such as the simulator's `look`."""


Side: TypeAlias = Annotated[int, msgspec.Meta(ge=1, le=MAX_FRAME_SIDE)]
Degrees: TypeAlias = Annotated[float, msgspec.Meta(gt=0, lt=180)]


class TaskDifferences(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Where one task differs from what its world declares."""

    observations: list[str] | None = None
    actions: list[str] | None = None
    items: list[str] | None = None
    commands: dict[str, list[str]] | None = None
    frame: tuple[Side, Side] | None = None
    field_of_view: Degrees | None = None
    revision: str | int | None = None
    build_verbs: list[str] | None = None


class Capabilities(msgspec.Struct, frozen=True, kw_only=True):
    """A world's answer to `hello`. Trees and skills get `for_task` of it."""

    version: int
    name: str
    tasks: list[str]
    observations: list[str]
    actions: list[str]
    items: list[str] | None = None
    """Without a list, see `item_names`."""
    commands: dict[str, list[str]] = {}
    """The choices of each action key that takes a name. One of MineRL's that is not here has MineRL's."""
    frame: tuple[Side, Side] = (survival.FRAME_SIZE, survival.FRAME_SIZE)
    """The height and width of `pov`."""
    field_of_view: Degrees = survival.FIELD_OF_VIEW
    """From the top of the frame to its bottom."""
    revision: str | int | None = None
    """It changes when the same seed and actions would give another episode."""
    build_verbs: list[str] = []
    place_depth: int = verbs.DEFAULT_PLACE_DEPTH
    blocks: Literal["all", "malmo"] = "all"
    """Which blocks a builder can place: any state of any block, or only what a Malmo mission can name."""
    reset_timeout_s: float | None = None
    step_timeout_s: float | None = None
    by_task: dict[str, TaskDifferences] = {}
    task_lacks: dict[str, list[str]] = {}
    """By task, the observation and action keys that it lacks although the world has them."""

    def for_task(self, task: str) -> "Capabilities":
        """What the world has in one task, with every default filled in."""
        differences = msgspec.structs.asdict(self._differences(task))
        own = {key: value for key, value in differences.items() if value is not None}
        world = msgspec.structs.replace(self, **own, by_task={}, task_lacks={})
        lacks = set(self.task_lacks.get(task, ()))
        # Release 0.1.0's simulator, whose claims had no name, left this unsaid. Its logs hold that hello.
        if task == BUILD and "name" not in self.actions and "actions" not in own:
            lacks.update(verbs.CLAIM_ACTIONS)
        # Neither a command nor the arguments of `build` need be listed as actions.
        unlisted = [key for key in self.commands if key not in self.actions and "actions" not in own]
        unlisted += own.get("commands", ())
        unlisted += verbs.ACTIONS if "build" in set(world.actions) - lacks else ()
        actions = [key for key in dict.fromkeys([*world.actions, *unlisted]) if key not in lacks]
        commands = {**survival.COMMANDS, **world.commands}
        return msgspec.structs.replace(
            world,
            observations=[key for key in world.observations if key not in lacks],
            actions=actions,
            commands={
                key: [choice for choice in choices if choice != "none"]
                for key, choices in commands.items()
                if key in actions
            },
        )

    def declared_choices(self, task: str) -> dict[str, frozenset[str]]:
        """Without MineRL's defaults, since a world that declares nothing may well take more than those."""
        own = self._differences(task).commands
        return {
            key: frozenset((*names, "none")) for key, names in (self.commands if own is None else own).items()
        }

    def _differences(self, task: str) -> TaskDifferences:
        return msgspec.convert(self.by_task.get(task, {}), TaskDifferences)

    @property
    def gives_site(self) -> bool:
        """A reset puts the agent on a building site. In a task with terrain, the agent claims one itself."""
        return "build" in self.actions and "corner" not in self.actions

    @property
    def can_scaffold(self) -> bool:
        return set(verbs.SCAFFOLDING_VERBS) <= set(self.build_verbs)

    @property
    def item_names(self) -> Sequence[str] | None:
        """What the inventory can hold. None on a building site that takes blocks of any name."""
        if self.items is None:
            return None if self.gives_site else survival.ITEMS
        return self.items


class State(msgspec.Struct, kw_only=True):
    """An episode at one tick. `debug` goes to the log and never to a skill."""

    seed: int
    task: Task
    tick: int
    obs: Observation
    reward: float = 0.0
    done: bool = False
    reason: str | None = None
    debug: dict[str, Any] | None = None


class World(Protocol):
    """A game that moves only when it is stepped. A refusal is a `WorldError`, and changes nothing."""

    def hello(self) -> Capabilities: ...

    def reset(self, seed: int, task: Task) -> State:
        """Start an episode. The state's `task` is the one applied, with its defaults filled in."""

    def observe(self) -> State:
        """The current state in full: a building world gives its whole grid."""

    def step(self, action: Action) -> State:
        """Apply `action` for one tick. An empty action waits."""

    def close(self) -> None: ...


def check_keys(action: Action, known: frozenset[str]) -> None:
    """Refuse an action with a key that its task does not have."""
    if not isinstance(action, (dict, Mapping)):
        raise WorldError("bad_request", f"an action is a dict of keys, not {type(action).__name__}")
    if not known.issuperset(action):
        key = next(f"{key!s:.40}" for key in action if key not in known)
        raise WorldError("unsupported", f"no action key '{key}'; {suggest(key, known)}")


def check_choices(action: Action, choices: Mapping[str, frozenset[str]]) -> None:
    for key in choices.keys() & action.keys():
        if isinstance(name := action[key], str) and name not in choices[key]:
            raise WorldError("unsupported", f"cannot {key} '{name:.40}'; {suggest(name[:40], choices[key])}")
