"""One daemon's log folder: names, the marks on logs being written, and the disk budget."""

import os
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

import structlog

from agentd.base.locks import Lock, Taken
from agentd.base.plain import to_json
from agentd.runtime.replay.index import Entry, Mark, append_entry, read_index, tidy_index, unfinished

PRUNE_TO = 0.9
"""Of the budget, so that pruning is rare."""
INDEX_SHARE = 0.01
MIN_INDEX_BYTES = 16 * 1024


def log_name(seed: int) -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-seed{seed}.mcap"


class LogFolder:
    """Deletes only the files that its index names."""

    def __init__(self, path: Path, budget_bytes: int) -> None:
        self.path = path
        self._budget = budget_bytes
        self._bytes: int | None = None
        self._index_limit = max(MIN_INDEX_BYTES, int(INDEX_SHARE * budget_bytes))
        self._tidy_index_bytes = 0
        self._mark = Mark()
        self._mark_lock: Lock | None = None
        self._episode_logs: list[str] = []
        self._unindexed: deque[Entry] = deque(maxlen=100_000)

    def claim(self, log: Path) -> None:
        """Mark a log as being written. The mark's lock dies with this process, and the mark does not."""
        self.path.mkdir(parents=True, exist_ok=True)
        self._mark = Mark(_next_order(self.path.parent), self._episode_logs)
        self._mark_lock = Lock(log.with_suffix(".open"), wait=True)
        with self._mark_lock.path.open("ab") as file:  # Once truncated, it would be slow to close.
            file.write(to_json(self._mark))
        self._episode_logs = [*self._episode_logs, log.name]
        if self._bytes is None:
            self._index_orphans()
            self._prune(log)

    def release(self, log: Path) -> None:
        if self._mark_lock:
            with suppress(OSError), self._mark_lock:
                log.with_suffix(".open").unlink()
                self._bytes = (self._bytes or 0) + log.stat().st_size
        self._mark_lock = None

    def index(self, entry: Entry) -> None:
        """Enter the episode whose logs were claimed since the last call."""
        self._episode_logs = []
        self._append(self._mark.fill_in(entry))

    def keep_to_budget(self, newest: Path, growing_bytes: int = 0) -> None:
        if (self._bytes or 0) + growing_bytes > self._budget:
            with suppress(OSError):
                self._prune(newest, growing_bytes)

    def _append(self, entry: Entry) -> None:
        """On a full disk the line waits for the next episode's end."""
        self._unindexed.append(entry)
        with suppress(OSError):
            while self._unindexed:
                size = append_entry(self.path, self._unindexed[0])
                self._unindexed.popleft()
            if size > self._tidy_index_bytes + self._index_limit:
                self._tidy_index_bytes = size  # Even if tidying fails, it is not tried after every episode.
                self._tidy_index()

    def _index_orphans(self) -> None:
        for mark, entry in unfinished(self.path):
            with suppress(Taken, FileNotFoundError), Lock(mark):
                mark.unlink()
                if entry:
                    self._append(entry)

    def _prune(self, newest: Path, growing_bytes: int = 0) -> None:
        """Delete successes and then the rest, oldest first."""
        indexed = chain(read_index(self.path), self._unindexed)
        succeeded = {name: entry.status == "success" for entry in indexed for name in entry.files}
        succeeded |= dict.fromkeys(self._episode_logs[:-1], False)
        files = {each.name: each for each in os.scandir(self.path) if each.is_file(follow_symlinks=False)}
        sizes = {name: files[name].stat().st_size for name in succeeded if name in files}
        self._bytes = before = sum(sizes.values())
        if before + growing_bytes <= self._budget:
            return
        deleted = 0
        for name in sorted(sizes, key=lambda name: not succeeded[name]):
            if name != newest.name and self._bytes + growing_bytes > PRUNE_TO * self._budget:
                (self.path / name).unlink(missing_ok=True)
                self._bytes -= sizes[name]
                deleted += 1
        if deleted:
            structlog.get_logger().info(
                "deleted old replay logs to keep to --log-budget-mb",
                logs=deleted,
                bytes=before - self._bytes,
                folder=str(self.path),
            )
            with suppress(OSError):
                self._tidy_index()

    def _tidy_index(self) -> None:
        logs = {log.name for log in self.path.iterdir()}
        self._tidy_index_bytes = tidy_index(self.path, logs, self._index_limit)


def _next_order(logs: Path) -> int:
    """The time in microseconds, unless that would be no later than the last one given out in this home."""
    with Lock(logs / ".order", wait=True) as lock, lock.path.open("r+b") as file:
        last = file.read()
        order = max(time.time_ns() // 1000, int(last) + 1 if last.isdigit() else 0)
        file.seek(0)
        file.write(b"%d" % order)
        file.truncate()
    return order
