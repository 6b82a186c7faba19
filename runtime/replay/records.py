"""What a replay log holds, and what it adds up to. Each kind of record is JSON on a topic of its own."""

from typing import Any, TypeAlias

import msgspec

from agentd.runtime.events import Result
from agentd.trees.outline import NodeState, TreeStatus
from agentd.trees.spec import TreeSpec
from agentd.worlds.protocol import Action, Capabilities, Task

VERSION = 1
TICK_NS = 50_000_000
"""A message's log time is game time, so that other programs play a log at the game's speed."""
SNAPSHOT_EVERY = 2000
FRAME_EVERY = 4
"""Between decisions, a frame is still kept this often."""
KEPT_NOTES = 20


class Record(msgspec.Struct, kw_only=True, omit_defaults=True):
    tick: int


class Header(Record, kw_only=True):
    """A log's first record."""

    version: int
    agentd: str
    started: str
    seed: int
    task: Task
    world: Capabilities
    models: dict[str, str]
    has_observations: bool = False
    """Whether its steps have `observations`. Those of release 0.1.0 do not."""

    @property
    def task_world(self) -> Capabilities:
        """What the world declared for this episode's task."""
        return self.world.for_task(self.task.name)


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
    observations: dict[str, Any] = {}
    """All that have no other place in the log. A large one is summed up."""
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


class PlacedBlueprint(Record, kw_only=True):
    blueprint: dict[str, Any]


class Note(Record, kw_only=True):
    kind: str
    facts: dict[str, Any]


class End(Record, kw_only=True):
    result: Result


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
    Header: "episode",
    Tree: "tree",
    Step: "step",
    Statuses: "status",
    Decision: "decision",
    Frame: "frame",
    Grid: "grid",
    PlacedBlueprint: "blueprint",
    Note: "note",
    End: "end",
    Snapshot: "snapshot",
    Idle: "idle",
}


def with_topic(topic: str, message: bytes) -> bytes:
    """A message as it stands outside a log, in JSON Lines and in the viewer."""
    return b'{"topic":"%b",%b' % (topic.encode(), message[1:])


class Scene:
    """How things stand after the records that it has been given."""

    def __init__(self) -> None:
        self.now = Snapshot(tick=0)
        self.tree: Tree | None = None
        self.result: Result | None = None

    def apply(self, record: Record) -> None:
        now = self.now
        now.tick = record.tick
        match record:
            case Step():
                now.step = record
                for item in record.inventory:
                    now.reached.setdefault(item, record.tick)
            case Decision():
                now.decision = record
            case Statuses():
                for change in record.changes:
                    _change(now.nodes.setdefault(change.node, NodeState()), change, record.tick)
            case Note():
                now.notes = [*now.notes[1 - KEPT_NOTES :], record]
                now.note_counts[record.kind] = now.note_counts.get(record.kind, 0) + 1
                if record.kind == "model_swap" and {"name", "version"} <= record.facts.keys():
                    now.models[str(record.facts["name"])] = str(record.facts["version"])
            case Tree():
                self.tree, now.tree_number, now.tree_tick, now.nodes = record, record.number, record.tick, {}
            case Header():
                now.models = dict(record.models)
            case End():
                self.result = record.result
            case Snapshot():
                self.now = record

    def tree_status(self) -> TreeStatus:
        return TreeStatus(self.tree.tree.nodes if self.tree else [], self.now.nodes)


def _change(state: NodeState, change: Change, tick: int) -> None:
    if state.status == "running":
        state.ticks += tick - state.since
    state.status, state.reason, state.since = change.status, change.reason, tick
    state.successes += change.status == "success"
    state.failures += change.status == "failure"
    state.halts += change.status == "halted"
