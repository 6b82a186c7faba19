"""What every world offers, whether it runs in this process or behind a socket."""

from typing import Annotated, Any, Literal, Protocol, TypeAlias

import msgspec

from agentd.base.errors import AgentdError

VERSION = 1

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


class Capabilities(msgspec.Struct, frozen=True, kw_only=True):
    """A world's answer to `hello`."""

    version: int
    name: str
    tasks: list[str]
    observations: list[str]
    actions: list[str]
    build_verbs: list[str] = []
    place_depth: int = 4
    reset_timeout_s: float | None = None
    step_timeout_s: float | None = None
    task_lacks: dict[str, list[str]] = {}
    """By task, the observation and action keys that it lacks although the world has them."""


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
