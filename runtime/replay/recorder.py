"""The observer that writes replay logs. Whatever happens to the disk, the agent plays on."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import structlog
from mcap.writer import Writer
from msgspec import inspect

from agentd.base.plain import to_json
from agentd.runtime.events import EpisodeEnded, EpisodeStarted, Event
from agentd.runtime.replay import records
from agentd.runtime.replay.folder import LogFolder, log_name
from agentd.runtime.replay.index import entry_of, logs_folder
from agentd.runtime.replay.observer import BackgroundObserver, RecordMaker, step_of
from agentd.runtime.replay.records import TICK_NS, TOPICS, Record, RecordKind
from agentd.worlds.protocol import Capabilities, State

DEFAULT_BUDGET_BYTES = 2 * 2**30
MAX_FLUSHES = 20_000
"""MCAP's writer remembers each one, so after this many the episode goes on in a new file."""
CHUNK_BYTES = 256 * 1024
"""Small chunks keep each pause of the writing thread short, and a seek cheap."""

Schema: TypeAlias = dict[str, Any]


class Recorder(BackgroundObserver):
    def __init__(self, name: str, budget_bytes: int = DEFAULT_BUDGET_BYTES) -> None:
        self.path: Path | None = None
        """The log of the current episode, or of the last one."""
        self._folder = LogFolder(logs_folder() / name, budget_bytes)
        self._largest_log = budget_bytes // 2
        self._maker: RecordMaker | None = None
        self._writer: _LogWriter | None = None
        self._open_keys: dict[str, Schema] = {}
        self._schemas: dict[RecordKind, bytes] = {}
        """Kept for as long as episodes have the same keys."""
        super().__init__("recorder")

    def __call__(self, event: Event, /) -> None:
        super().__call__(event)
        if isinstance(event, EpisodeStarted | EpisodeEnded):
            self.catch_up(timeout_s=1.0)

    def find_log(self) -> str | None:
        """The file that the latest event went to."""
        self.catch_up(timeout_s=1.0)
        return str(self.path) if self.path else None

    def handle(self, event: Event | State) -> None:
        if isinstance(event, EpisodeStarted):
            self._end("the episode was left for another")
            self.path = None
            self._maker = RecordMaker(event)
            keys = _open_keys(self._maker.header.task_world, step_of(event.state, None))
            if keys != self._open_keys:
                self._schemas = {kind: to_json(_schema(inspect.type_info(kind), "", keys)) for kind in TOPICS}
                self._open_keys = keys
            self._open([self._maker.header])
        elif self._maker:
            try:
                self._write(self._maker, event)
            finally:
                if isinstance(event, EpisodeEnded):
                    self._end("")

    def beat(self) -> None:
        if self._writer:
            self._writer.flush()

    def abandon(self, error: Exception) -> None:
        if self._writer or not self.path:
            structlog.get_logger().warning(
                "the replay log stops here", reason=repr(error), log=str(self.path)
            )
        self._close_log()

    def finish(self) -> None:
        self._end("the daemon was stopped")

    def _write(self, maker: RecordMaker, event: Event | State) -> None:
        if self._writer and (snapshot := maker.snapshot_before(event)):
            if self._writer.size > self._largest_log or self._writer.flushes > MAX_FLUSHES:
                self._close_log()
                self._open(maker.recap(snapshot))
            else:
                self._writer.write(snapshot)
            self._folder.keep_to_budget(self._writer.path, self._writer.size)
        for record in maker.records_of(event):
            if self._writer:
                self._writer.write(record)

    def _open(self, opening: list[records.Record]) -> None:
        assert self._maker
        path = self._folder.path / log_name(self._maker.header.seed)
        try:
            self._folder.claim(path)
            self._writer = _LogWriter(path, self._schemas)
        except OSError:
            self._folder.release(path)
            raise
        self.path = path
        for record in opening:
            self._writer.write(record)
        self._writer.flush()

    def _close_log(self) -> None:
        if writer := self._writer:
            self._writer = None
            writer.close()
            self._folder.release(writer.path)

    def _end(self, why_incomplete: str) -> None:
        if maker := self._maker:
            self._maker = None
            self._folder.index(entry_of(maker.header, maker.scene, self.path, why_incomplete))
            self._close_log()
            if self.path:
                self._folder.keep_to_budget(self.path)


class _LogWriter:
    """Writes records to one MCAP file."""

    def __init__(self, path: Path, schemas: dict[RecordKind, bytes]) -> None:
        self.path = path
        self.flushes = 0
        self._unflushed = False
        self._file = path.open("xb")
        self._writer = Writer(self._file, chunk_size=CHUNK_BYTES)
        self._writer.start(library="agentd")
        self._channels = {kind: self._channel(kind, schema) for kind, schema in schemas.items()}

    @property
    def size(self) -> int:
        return self._file.tell()

    def write(self, record: Record) -> None:
        self._unflushed = True
        self._writer.add_message(
            self._channels[type(record)], record.tick * TICK_NS, to_json(record), time.time_ns()
        )

    def flush(self) -> None:
        """Hand everything to the system, where it survives this process."""
        if self._unflushed:
            self._writer.flush()
            self._unflushed = False
            self.flushes += 1

    def close(self) -> None:
        """Add MCAP's own index. On a full disk the file just stays as a killed process would leave it."""
        with suppress(OSError), self._file:
            self._writer.finish()

    def _channel(self, kind: RecordKind, schema: bytes) -> int:
        name = _SCHEMA_NAMES.get(kind, f"agentd.{kind.__name__}")
        number = self._writer.register_schema(name, "jsonschema", schema)
        return self._writer.register_channel(f"/{TOPICS[kind]}", "json", number)


_SCALARS: dict[type, Schema] = {
    inspect.IntType: {"type": "integer"},
    inspect.FloatType: {"type": "number"},
    inspect.BoolType: {"type": "boolean"},
    inspect.StrType: {"type": "string"},
    inspect.LiteralType: {"type": "string"},
    inspect.BytesType: {"type": "string", "contentEncoding": "base64"},
}
_NUMBER: Schema = {"type": "number"}
_NUMBERS: Schema = {"type": "array", "items": _NUMBER}
_TEXT: Schema = {"type": "string"}
_BUILD_KEYS = {"build": _TEXT, "block": _TEXT, "name": _TEXT, "corner": _NUMBERS, "size": _NUMBERS}
_SCHEMA_NAMES: dict[RecordKind, str] = {
    records.Header: "agentd.Episode",
    records.PlacedBlueprint: "agentd.Wanted",
    records.Frame: "foxglove.CompressedImage",
}
"""Any other is named after its class."""


def _open_keys(world: Capabilities, first: records.Step) -> dict[str, Schema]:
    """For each field that is a mapping with the world's own keys, those that are worth offering to a plot."""
    kinds = {"camera": _NUMBERS, **(_BUILD_KEYS if "build" in world.actions else {})}
    kinds |= dict.fromkeys(world.commands, _TEXT)
    return {
        "inventory": {item: {"type": "integer"} for item in world.item_names or first.inventory},
        "action": {key: kinds.get(key, _NUMBER) for key in world.actions},
        "observations": {key: kind for key, value in first.observations.items() if (kind := _plotted(value))},
    }


def _plotted(value: Any) -> Schema | None:
    if isinstance(value, list):
        return _NUMBERS if value and all(_plotted(each) is _NUMBER for each in value) else None
    return _NUMBER if type(value) in (int, float) else None


def _schema(info: inspect.Type, name: str, open_keys: dict[str, Schema]) -> Schema | None:
    """In the form that Foxglove reads: no references, no unions. A field that needs them is left out."""
    match info:
        case inspect.StructType():
            fields = (field for field in info.fields if not _may_be_written_null(field, info))
            schemas = {field.name: _schema(field.type, field.name, open_keys) for field in fields}
            return {"type": "object", "properties": {key: each for key, each in schemas.items() if each}}
        case inspect.DictType():
            return {"type": "object", "properties": open_keys.get(name, {})}
        case inspect.UnionType():
            return _schema(info.types[0], name, open_keys)
        case inspect.ListType():
            items = _schema(info.item_type, name, open_keys)
            return items and {"type": "array", "items": items}
    return _SCALARS.get(type(info))


def _may_be_written_null(field: inspect.Field, owner: inspect.StructType) -> bool:
    optional = isinstance(field.type, inspect.UnionType) and field.type.includes_none
    return optional and not owner.cls.__struct_config__.omit_defaults
