"""The index of a log folder: one JSON line for each episode, in the order of writing.

It is also the record of which files are agentd's own. The oldest lines whose logs are gone become totals.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from agentd.base.files import home, write_durably
from agentd.base.plain import to_json
from agentd.runtime.replay import records
from agentd.runtime.replay.scene import Scene

INDEX = "index.jsonl"
MAX_REASONS = 1000


class Entry(msgspec.Struct, kw_only=True):
    version: int = 1
    started: str
    tree: str
    seed: int
    status: str
    reason: str
    ticks: int
    first_tick: int = 0
    models: dict[str, str] = {}
    log: str | None = None
    """The file's name."""
    earlier_logs: list[str] = []
    """The files that a long episode filled before that one."""
    order: int = 0
    """Rises with each log that any daemon of this home begins, whatever the clock does."""
    deleted: bool = False
    """Its files are gone, so one that turns up under the same name is somebody's copy."""

    @property
    def files(self) -> list[str]:
        return [] if self.deleted or not self.log else [*self.earlier_logs, self.log]


class Totals(msgspec.Struct, kw_only=True):
    episodes: int = 0
    successes: int = 0
    stopped: int = 0
    incomplete: int = 0
    ticks: int = 0
    failures: dict[str, int] = {}
    """By reason."""

    def count(self, entry: Entry) -> None:
        self.episodes += 1
        self.ticks += entry.ticks - entry.first_tick
        if entry.status == "success":
            self.successes += 1
        elif entry.status == "stopped":
            self.stopped += 1
        elif entry.status == "failure":
            self._count_failures(entry.reason, 1)
        else:
            self.incomplete += 1

    def add(self, other: "Totals") -> None:
        self.episodes += other.episodes
        self.successes += other.successes
        self.stopped += other.stopped
        self.incomplete += other.incomplete
        self.ticks += other.ticks
        for reason, count in other.failures.items():
            self._count_failures(reason, count)

    def _count_failures(self, reason: str, count: int) -> None:
        if reason not in self.failures and len(self.failures) >= MAX_REASONS:
            reason = "other reasons"
        self.failures[reason] = self.failures.get(reason, 0) + count


class _Folded(msgspec.Struct, kw_only=True):
    """The first line of an index that has outgrown its limit."""

    version: int = 1
    earlier_episodes: Totals


def logs_folder() -> Path:
    return home("logs")


def entry_of(episode: records.Episode, scene: Scene, log: Path | None, why_incomplete: str) -> Entry:
    result = scene.result
    return Entry(
        started=episode.started,
        tree=scene.tree.tree.name if scene.tree else "",
        seed=episode.seed,
        status=result.status if result else "incomplete",
        reason=result.reason if result else why_incomplete,
        ticks=scene.now.tick,
        first_tick=episode.tick,
        models=scene.now.models,
        log=log.name if log else None,
    )


def append_entry(folder: Path, entry: Entry) -> int:
    """Gives the index's new size."""
    with (folder / INDEX).open("a+b") as file:
        # A full disk may have left half a line.
        size = file.tell()
        torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
        file.write(b"\n" * torn + to_json(entry) + b"\n")
        return file.tell()


def read_index(folder: Path) -> Iterator[Entry]:
    decode = msgspec.json.Decoder(Entry).decode
    with suppress(FileNotFoundError), (folder / INDEX).open("rb") as file:
        for line in file:
            try:
                yield decode(line)
            except (msgspec.MsgspecError, UnicodeError):
                continue


def earlier_episodes(folder: Path) -> Totals:
    """Those that no longer have lines of their own."""
    with suppress(FileNotFoundError, msgspec.MsgspecError, UnicodeError), (folder / INDEX).open("rb") as file:
        return msgspec.json.decode(file.readline(), type=_Folded).earlier_episodes
    return Totals()


def tidy_index(folder: Path, logs: Collection[str], limit_bytes: int) -> int:
    """Keep the lines of these `logs`, and of the others the latest `limit_bytes`. Gives the new size."""
    totals, lines = earlier_episodes(folder), []
    for entry in read_index(folder):
        entry.deleted = not any(name in logs for name in entry.files)
        lines.append((entry.deleted, to_json(entry) + b"\n"))
    excess = sum(len(line) for deleted, line in lines if deleted) - limit_bytes
    kept = []
    for deleted, line in lines:
        if deleted and excess > 0:
            excess -= len(line)
            totals.count(msgspec.json.decode(line, type=Entry))
        else:
            kept.append(line)
    head = to_json(_Folded(earlier_episodes=totals)) + b"\n" if totals.episodes else b""
    index = b"".join([head, *kept])
    write_durably(folder / INDEX, index)
    return len(index)
