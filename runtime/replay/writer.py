"""Writes records to one MCAP file."""

import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from mcap.writer import Writer

from agentd.base.plain import to_json
from agentd.runtime.replay.records import TICK_NS, TOPICS, Record, RecordKind
from agentd.runtime.replay.schemas import schema_name, schema_of

# Small chunks keep each pause of the writing thread short, and a seek cheap.
CHUNK_BYTES = 256 * 1024


class LogWriter:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.flushes = 0
        self._unflushed = False
        self._file = path.open("xb")
        self._writer = Writer(self._file, chunk_size=CHUNK_BYTES)
        self._writer.start(library="agentd")
        self._channels = {kind: self._channel(kind) for kind in TOPICS}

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

    def _channel(self, kind: RecordKind) -> int:
        schema = self._writer.register_schema(schema_name(kind), "jsonschema", _schema_text(kind))
        return self._writer.register_channel(f"/{TOPICS[kind]}", "json", schema)


@cache
def _schema_text(kind: RecordKind) -> bytes:
    return to_json(schema_of(kind))
