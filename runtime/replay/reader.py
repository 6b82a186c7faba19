"""Reads a replay log from any tick. A log that was cut off, or is still growing, reads like a whole one."""

import struct
from collections.abc import Collection, Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar, cast

import msgspec
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk
from mcap.stream_reader import get_chunk_data_stream
from mcap.writer import MCAP0_MAGIC
from zstandard import ZstdError, frame_content_size

from agentd.base.errors import InputError
from agentd.runtime.replay import records
from agentd.runtime.replay.records import SNAPSHOT_EVERY, TICK_NS, TOPICS, Record, RecordKind, Scene

R = TypeVar("R", bound=Record)

MAX_CHUNK_BYTES = 256 * 2**20
_RECORD = struct.Struct("<BQ")
_CHUNK = struct.Struct("<QQQ")
_MESSAGE = struct.Struct("<HIQQ")
_KINDS = {f"/{topic}": kind for kind, topic in TOPICS.items()}
_DECODERS = {kind: msgspec.json.Decoder(kind) for kind in TOPICS}
_FOR_A_SCENE = TOPICS.keys() - {records.Frame, records.Grid, records.PlacedBlueprint}


class _Span(NamedTuple):
    """One chunk: where it is in the file, and its ticks."""

    offset: int
    length: int
    first: int
    last: int


class _Versioned(msgspec.Struct):
    version: int


class Log:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._indexed_channels: set[int] = set()
        try:
            with path.open("rb") as file:
                if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
                    raise InputError(f"{path} is not an MCAP file; `agentd replay list` shows the logs")
                self._spans = list(self._find_spans(file, path.stat().st_size))
        except OSError as error:
            raise InputError(f"cannot read the log {path}: {error.strerror}") from None
        self._kinds: dict[int, RecordKind] = {}
        self._drop_damaged_end()
        self.episode = self._header()
        self.first = self.episode.tick
        self.last = max(span.last for span in self._spans)

    def messages(
        self, first: int = 0, last: int | None = None, kinds: Collection[RecordKind] = TOPICS.keys()
    ) -> Iterator[tuple[RecordKind, int, bytes]]:
        """The kind, tick and JSON of each record, in the order written."""
        last = self.last if last is None else last
        with self.path.open("rb") as file:
            for span in self._spans:
                if span.last >= first and span.first <= last:
                    for channel, tick, message in self._messages(self._chunk(file, span)):
                        kind = self._kinds.get(channel)
                        if kind is not None and kind in kinds and first <= tick <= last:
                            yield kind, tick, message

    def read(
        self, first: int = 0, last: int | None = None, kinds: Collection[RecordKind] = TOPICS.keys()
    ) -> Iterator[Record]:
        for kind, tick, message in self.messages(first, last, kinds):
            try:
                yield _DECODERS[kind].decode(message)
            except msgspec.MsgspecError as error:
                raise InputError(
                    f"{self.path}: a bad {TOPICS[kind]} record at tick {tick}: {error}"
                ) from None

    def of_kind(self, kind: type[R], first: int = 0, last: int | None = None) -> Iterator[R]:
        return cast(Iterator[R], self.read(first, last, (kind,)))

    def may_hold(self, kind: RecordKind) -> bool:
        """Told by the index after each chunk. A kill can cut off the last one, so that chunk is read."""
        indexed = {self._kinds.get(channel) for channel in self._indexed_channels}
        return not indexed or kind in indexed or any(self.messages(self._spans[-1].first, kinds=(kind,)))

    def scene_at(self, tick: int) -> Scene:
        """How things stood once `tick` was played."""
        start = tick - tick % SNAPSHOT_EVERY
        if start <= self.first or not next(self.messages(start, tick, (records.Snapshot,)), None):
            start = 0
        scene = Scene()
        for record in self.read(start, tick, _FOR_A_SCENE):
            scene.apply(record)
        if scene.tree is None:
            loaded = max(scene.now.tree_tick, self.first)
            trees = self.of_kind(records.Tree, loaded, loaded)
            scene.tree = next((tree for tree in trees if tree.number == scene.now.tree_number), None)
        return scene

    def window(self, first: int | None, last: int | None) -> tuple[int, int]:
        """The ticks that a user asked for, checked against those that the log has."""
        for tick in (first, last):
            if tick is not None and not self.first <= tick <= self.last:
                raise InputError(f"{self.path.name} has ticks {self.first} to {self.last}, not {tick}")
        first, last = self.first if first is None else first, self.last if last is None else last
        if first > last:
            raise InputError(f"--from {first} is after --to {last}")
        return first, last

    def _find_spans(self, file: BinaryIO, size: int) -> Iterator[_Span]:
        while len(header := file.read(_RECORD.size)) == _RECORD.size:
            opcode, length = _RECORD.unpack(header)
            offset = file.tell()
            if opcode in (0, Opcode.DATA_END) or offset + length > size:
                return
            if opcode == Opcode.CHUNK and length >= _CHUNK.size:
                start, end, inflated = _CHUNK.unpack(file.read(_CHUNK.size))
                if inflated > MAX_CHUNK_BYTES:
                    return
                yield _Span(offset, length, start // TICK_NS, end // TICK_NS)
            elif opcode == Opcode.MESSAGE_INDEX:
                self._indexed_channels.add(int.from_bytes(file.read(2), "little"))
            file.seek(offset + length)

    def _header(self) -> records.Header:
        opening = self._spans[0].first if self._spans else 0
        for _, _, message in self.messages(opening, opening, (records.Header,)):
            try:
                if (version := msgspec.json.decode(message, type=_Versioned).version) != records.VERSION:
                    raise InputError(
                        f"{self.path} is a log of version {version}; this agentd reads {records.VERSION}"
                    )
                return msgspec.json.decode(message, type=records.Header)
            except msgspec.MsgspecError:
                break
        raise InputError(
            f"{self.path} holds no agentd episode: it is another program's, or was cut off at its start"
        )

    def _drop_damaged_end(self) -> None:
        # After a power cut, the last blocks of a file can be zeros.
        with self.path.open("rb") as file:
            while self._spans:
                try:
                    self._chunk(file, self._spans[-1])
                    return
                except InputError:
                    self._spans.pop()

    def _chunk(self, file: BinaryIO, span: _Span) -> bytes:
        file.seek(span.offset)
        try:
            chunk = Chunk.read(ReadDataStream(BytesIO(file.read(span.length))))
            if chunk.compression != "zstd" or frame_content_size(chunk.data) > MAX_CHUNK_BYTES:
                raise ValueError("it is not a chunk of ours")
            stream, length = get_chunk_data_stream(chunk, validate_crc=True)
            return stream.read(length)
        except (ValueError, OverflowError, ZstdError, struct.error) as error:
            raise InputError(
                f"{self.path} is damaged from tick {span.first} to {span.last}: {error}"
            ) from None

    def _messages(self, chunk: bytes) -> Iterator[tuple[int, int, bytes]]:
        # mcap's own readers need the footer to seek, and take several times as long for each message.
        position = 0
        while position + _RECORD.size + _MESSAGE.size <= len(chunk):
            opcode, length = _RECORD.unpack_from(chunk, position)
            start = position + _RECORD.size
            position = start + length
            if opcode == Opcode.MESSAGE:
                channel, _, time, _ = _MESSAGE.unpack_from(chunk, start)
                yield channel, time // TICK_NS, chunk[start + _MESSAGE.size : position]
            elif opcode == Opcode.CHANNEL:
                declared = Channel.read(ReadDataStream(BytesIO(chunk[start:position])))
                if declared.topic in _KINDS:
                    self._kinds[declared.id] = _KINDS[declared.topic]
