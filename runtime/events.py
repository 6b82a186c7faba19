"""What the tick loop tells the replay log, the event stream and the viewer."""

from typing import Any, Literal, Protocol, TypeAlias

import msgspec

from agentd.worlds.protocol import Action, Capabilities, State

NoteKind: TypeAlias = Literal["command", "model_swap", "model_refused", "world_fault", "skill_error"]
EndStatus: TypeAlias = Literal["success", "failure", "stopped"]
"""`stopped` if a user ended the episode before the tree or the world did."""


class Result(msgspec.Struct, kw_only=True):
    status: EndStatus
    reason: str
    seed: int
    ticks: int
    inventory: dict[str, int]
    reached: dict[str, int] = {}
    """The tick at which each item was first held."""
    world_fault: bool = False
    details: dict[str, Any] = {}
    """What the skills added, such as a build's completeness."""
    log: str | None = None


class EpisodeStarted(msgspec.Struct, tag="episode_started", kw_only=True):
    state: State
    """At tick 0, unless the daemon picked up an unfinished episode."""
    world: Capabilities
    models: dict[str, str]


class TreeLoaded(msgspec.Struct, tag="tree_loaded", kw_only=True):
    """Follows `EpisodeStarted`, and every change of tree."""

    tick: int
    tree: dict[str, Any]
    """The resolved tree as plain data. Nodes are numbered depth first, from 0."""


class Ticked(msgspec.Struct, tag="ticked", kw_only=True):
    """The tree saw `state` and chose `action`, which is None on the episode's last tick."""

    state: State
    action: Action | None
    changes: list[tuple[int, str, str]]
    """The number, new status and reason of each node whose status changed."""
    decision: dict[str, Any]


class BlueprintShown(msgspec.Struct, tag="blueprint_shown", kw_only=True):
    """Comes before the tick on which a builder settled what goes where on the site."""

    tick: int
    blueprint: dict[str, Any]


class Noted(msgspec.Struct, tag="noted", kw_only=True):
    """Something that happened between ticks."""

    tick: int
    kind: NoteKind
    facts: dict[str, Any]


class EpisodeEnded(msgspec.Struct, tag="episode_ended"):
    result: Result


Event: TypeAlias = EpisodeStarted | TreeLoaded | Ticked | BlueprintShown | Noted | EpisodeEnded


class Observer(Protocol):
    def __call__(self, event: Event, /) -> None:
        """Called on the tick thread, so it must be quick and must not raise."""
