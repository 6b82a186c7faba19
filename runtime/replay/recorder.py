"""The observer that writes replay logs. Whatever happens to the disk, the agent plays on."""

from pathlib import Path

import structlog

from agentd.runtime.events import EpisodeEnded, EpisodeStarted, Event
from agentd.runtime.replay import records
from agentd.runtime.replay.background import BackgroundObserver
from agentd.runtime.replay.folder import LogFolder, log_name
from agentd.runtime.replay.index import entry_of, logs_folder
from agentd.runtime.replay.transcriber import Transcriber
from agentd.runtime.replay.writer import LogWriter
from agentd.worlds.protocol import State

DEFAULT_BUDGET_BYTES = 2 * 2**30
MAX_FLUSHES = 20_000
"""MCAP's writer remembers each one, so after this many the episode goes on in a new file."""


class Recorder(BackgroundObserver):
    def __init__(self, name: str, budget_bytes: int = DEFAULT_BUDGET_BYTES) -> None:
        self.path: Path | None = None
        """The log of the current episode, or of the last one."""
        self._folder = LogFolder(logs_folder() / name, budget_bytes)
        self._largest_log = budget_bytes // 2
        self._transcriber: Transcriber | None = None
        self._writer: LogWriter | None = None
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
            self._transcriber = Transcriber(event)
            self._open([self._transcriber.episode])
        elif self._transcriber:
            try:
                self._write(self._transcriber, event)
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

    def _write(self, transcriber: Transcriber, event: Event | State) -> None:
        if self._writer and (snapshot := transcriber.snapshot_before(event)):
            if self._writer.size > self._largest_log or self._writer.flushes > MAX_FLUSHES:
                self._close_log()
                self._open(transcriber.recap(snapshot))
            else:
                self._writer.write(snapshot)
            self._folder.keep_to_budget(self._writer.path, self._writer.size)
        for record in transcriber.records_of(event):
            if self._writer:
                self._writer.write(record)

    def _open(self, opening: list[records.Record]) -> None:
        assert self._transcriber
        path = self._folder.path / log_name(self._transcriber.episode.seed)
        try:
            self._folder.claim(path)
            self._writer = LogWriter(path)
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
        if transcriber := self._transcriber:
            self._transcriber = None
            self._folder.index(entry_of(transcriber.episode, transcriber.scene, self.path, why_incomplete))
            self._close_log()
            if self.path:
                self._folder.keep_to_budget(self.path)
