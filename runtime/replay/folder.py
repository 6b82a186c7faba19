"""One daemon's log folder: names, the marks on logs being written, and the disk budget."""

import fcntl
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from agentd.base.errors import InputError
from agentd.runtime.replay.index import Entry, append_entry, entry_of, read_index
from agentd.runtime.replay.reader import Log

# Only files that still have the name we gave them are ever deleted.
LOG_NAME = re.compile(r"\d{8}-\d{6}-\d{6}-seed-?\d+\.mcap")


def log_name(seed: int) -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-seed{seed}.mcap"


def unfinished(folder: Path) -> Iterator[tuple[Path, Entry | None]]:
    """The mark of each log that is being written or whose writer was killed, with its entry so far."""
    for mark in sorted(folder.glob("*.open")):
        try:
            log = Log(mark.with_suffix(".mcap"))
            yield mark, entry_of(log.episode, log.scene_at(log.last), log.path, "the log has no ending")
        except InputError:
            yield mark, None


class LogFolder:
    def __init__(self, path: Path, budget_bytes: int) -> None:
        self.path = path
        self._budget = budget_bytes
        self._bytes: int | None = None
        self._mark: BinaryIO | None = None
        self._unindexed: deque[Entry] = deque(maxlen=100_000)

    def claim(self, log: Path) -> None:
        """Mark a log as being written. The mark's lock dies with this process, and the mark does not."""
        self.path.mkdir(parents=True, exist_ok=True)
        self._mark = log.with_suffix(".open").open("wb")
        fcntl.flock(self._mark, fcntl.LOCK_EX)
        if self._bytes is None:
            self._index_orphans()
            self._prune(log)

    def release(self, log: Path) -> None:
        if self._mark:
            with suppress(OSError), self._mark:
                log.with_suffix(".open").unlink()
                self._bytes = (self._bytes or 0) + log.stat().st_size
        self._mark = None

    def index(self, entry: Entry) -> None:
        """On a full disk the line waits for the next episode's end."""
        self._unindexed.append(entry)
        with suppress(OSError):
            while self._unindexed:
                append_entry(self.path, self._unindexed[0])
                self._unindexed.popleft()

    def keep_to_budget(self, newest: Path, growing_bytes: int = 0) -> None:
        if (self._bytes or 0) + growing_bytes > self._budget:
            with suppress(OSError):
                self._prune(newest, growing_bytes)

    def _index_orphans(self) -> None:
        for mark, entry in unfinished(self.path):
            with suppress(BlockingIOError, FileNotFoundError), mark.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                mark.unlink()
                if entry:
                    self.index(entry)

    def _prune(self, newest: Path, growing_bytes: int = 0) -> None:
        """Delete successes and then the rest, oldest first, down to nine tenths, so that this is rare."""
        growing = {mark.stem for mark in self.path.glob("*.open")}
        logs = (log for log in self.path.glob("*.mcap") if LOG_NAME.fullmatch(log.name))
        sizes = {log.name: log.stat().st_size for log in logs if log.stem not in growing}
        self._bytes = sum(sizes.values())
        if self._bytes + growing_bytes <= self._budget:
            return
        successes = {
            each.log for each in read_index(self.path) if each.status == "success" and each.log in sizes
        }
        for name in sorted(sizes.keys() - {newest.name}, key=lambda name: (name not in successes, name)):
            if self._bytes + growing_bytes <= 0.9 * self._budget:
                return
            (self.path / name).unlink(missing_ok=True)
            self._bytes -= sizes[name]
