"""What a replay log holds. Each kind of record is a JSON message on a topic of its own."""

from typing import Any, TypeAlias

import msgspec

from agentd.runtime.events import Result
from agentd.trees.spec import TreeSpec
from agentd.worlds.protocol import Action, Capabilities, Task

VERSION = 1
TICK_NS = 50_000_000
"""A message's log time is game time, so that other programs play a log at the game's speed."""
SNAPSHOT_EVERY = 2000
FRAME_EVERY = 4
"""Between decisions, a frame is still kept this often."""


class Record(msgspec.Struct, kw_only=True, omit_defaults=True):
    tick: int


class Episode(Record, kw_only=True):
    version: int
    agentd: str
    started: str
    seed: int
    task: Task
    world: Capabilities
    models: dict[str, str]


class Tree(Record, kw_only=True):
    number: int
    """Counts the episode's trees from 1."""
    tree: TreeSpec


class Step(Record, kw_only=True):
    """What the world showed at this tick, and the action sent in answer."""

    action: Action | None = None
    inventory: dict[str, int] = {}
    equipped: str | None = None
    pose: list[int] | None = None
    blocks: list[tuple[int, int, int, str]] = []
    frame_crc: int | None = None
    reward: float | None = 0.0
    done: bool = False
    debug: dict[str, Any] | None = None


class Idle(Step, kw_only=True):
    """What the world showed while the agent had no answer yet, as in a pause. The `Step` may follow."""


class Change(msgspec.Struct):
    node: int
    status: str
    reason: str


class Statuses(Record, kw_only=True):
    changes: list[Change]


class Decision(Record, kw_only=True):
    facts: dict[str, Any]


class Time(msgspec.Struct):
    sec: int
    nsec: int


class Frame(Record, kw_only=True):
    """Laid out as foxglove.CompressedImage."""

    timestamp: Time
    frame_id: str
    format: str
    data: bytes


class Grid(Record, kw_only=True):
    shape: tuple[int, int, int]
    palette: list[str]
    cells: bytes
    """zlib of little-endian uint16, indexed x, y, z."""


class Wanted(Record, kw_only=True):
    """The blueprint, as placed in the world."""

    blueprint: dict[str, Any]


class Note(Record, kw_only=True):
    kind: str
    facts: dict[str, Any]


class End(Record, kw_only=True):
    result: Result


class NodeState(msgspec.Struct):
    status: str = "idle"
    reason: str = ""
    since: int = 0
    ticks: int = 0
    """How long it has run in all, the present run aside."""
    successes: int = 0
    failures: int = 0
    halts: int = 0


class Snapshot(Record, kw_only=True, omit_defaults=False):
    """What all the records before this tick add up to, so that a reader can start here."""

    tree_number: int = 0
    tree_tick: int = 0
    nodes: dict[int, NodeState] = {}
    models: dict[str, str] = {}
    reached: dict[str, int] = {}
    step: Step | None = None
    decision: Decision | None = None
    notes: list[Note] = []
    """The latest ones."""
    note_counts: dict[str, int] = {}


RecordKind: TypeAlias = type[Record]

TOPICS: dict[RecordKind, str] = {
    Episode: "episode",
    Tree: "tree",
    Step: "step",
    Statuses: "status",
    Decision: "decision",
    Frame: "frame",
    Grid: "grid",
    Wanted: "blueprint",
    Note: "note",
    End: "end",
    Snapshot: "snapshot",
    Idle: "idle",
}


def with_topic(topic: str, message: bytes) -> bytes:
    """A message as it stands outside a log, in JSON Lines and in the viewer."""
    return b'{"topic":"%b",%b' % (topic.encode(), message[1:])
