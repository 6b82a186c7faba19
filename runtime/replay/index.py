"""The index of a log folder: one JSON line for each episode, in the order of writing.

`agentd replay list` and `latest` read it. It is also the record of which files are agentd's own.
The oldest lines whose logs are gone become totals.
"""

import os
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import TypeAlias

import msgspec

from agentd.base.errors import InputError, suggest
from agentd.base.files import home, write_durably
from agentd.base.plain import to_json
from agentd.runtime.replay import records
from agentd.runtime.replay.reader import Log
from agentd.runtime.replay.records import Scene

INDEX = "index.jsonl"
LOG_NAME = re.compile(r"\d{8}-\d{6}-\d{6}-seed-?\d+\.mcap")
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


class Mark(msgspec.Struct):
    """What the index needs to know of a log and cannot read in it."""

    order: int = 0
    earlier_logs: list[str] = []

    def fill_in(self, entry: Entry) -> Entry:
        return msgspec.structs.replace(entry, order=self.order, earlier_logs=self.earlier_logs)


class _Folded(msgspec.Struct, kw_only=True):
    """The first line of an index that has outgrown its limit."""

    version: int = 1
    earlier_episodes: Totals


def logs_folder() -> Path:
    return home("logs")


def entry_of(header: records.Header, scene: Scene, log: Path | None, why_incomplete: str) -> Entry:
    result = scene.result
    return Entry(
        started=header.started,
        tree=scene.tree.tree.name if scene.tree else "",
        seed=header.seed,
        status=result.status if result else "incomplete",
        reason=result.reason if result else why_incomplete,
        ticks=scene.now.tick,
        first_tick=header.tick,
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


def unfinished(folder: Path) -> Iterator[tuple[Path, Entry | None]]:
    """The mark of each log that is being written or whose writer was killed, with its entry so far."""
    for path in sorted(folder.glob("*.open")):
        if not LOG_NAME.fullmatch(f"{path.stem}.mcap"):
            continue
        try:
            mark = msgspec.json.decode(path.read_bytes() or b"{}", type=Mark)
        except (OSError, ValueError, msgspec.MsgspecError):  # It has just gone, or it is not ours.
            continue
        try:
            log = Log(path.with_suffix(".mcap"))
            entry = entry_of(log.episode, log.scene_at(log.last), log.path, "the log has no ending")
            yield path, mark.fill_in(entry)
        except InputError:
            yield path, None


_Place: TypeAlias = tuple[int, str, str]
"""Sorts the episodes of all daemons in the order of writing."""


class Listed(msgspec.Struct):
    name: str
    """The daemon's."""
    started: str
    tree: str
    seed: int
    status: str
    reason: str
    ticks: int
    log: Path | None
    """None once it has been deleted."""


class Listing(Totals, kw_only=True):
    """Its commonest `failures` come first."""

    latest: list[Listed] = []


def list_logs(name: str | None, last: int, failed_only: bool = False) -> Listing:
    listing = Listing()
    listed: list[tuple[_Place, Listed]] = []
    for folder in _folders(name):
        listing.add(earlier_episodes(folder))
        latest: deque[tuple[_Place, Entry]] = deque(maxlen=last)
        for place, entry in _in_order(folder):
            listing.count(entry)
            if not (failed_only and entry.status in ("success", "stopped")):
                latest.append((place, entry))
        listed += [(place, _listed(entry, folder)) for place, entry in latest]
    listing.failures = dict(Counter(listing.failures).most_common())
    listing.latest = [each for _, each in deque(sorted(listed, key=itemgetter(0)), maxlen=last)]
    return listing


def find_log(given: str) -> Path:
    """A path, the name of a file in a log folder, or `latest`."""
    if Path(given).exists():
        return Path(given)
    found = [each for folder in _folders(None) for each in _logs_called(given, folder)]
    if not found:
        what = f"there is no log in {logs_folder()} yet" if given == "latest" else f"no such log: {given}"
        raise InputError(f"{what}; `agentd replay list` shows the logs")
    return sorted(found, key=itemgetter(0))[-1][1]


def _logs_called(given: str, folder: Path) -> Iterator[tuple[_Place, Path]]:
    names = {log.name for log in folder.glob("*.mcap")}
    # Logs that the index does not know come before all that it does.
    for name in names:
        if LOG_NAME.fullmatch(name) if given == "latest" else name == given:
            yield (-1, "", name), folder / name
    if given == "latest":
        ours = ((place, entry.log) for place, entry in _in_order(folder) if entry.files)
        yield from deque(((place, folder / log) for place, log in ours if log and log in names), maxlen=1)


def _in_order(folder: Path) -> Iterator[tuple[_Place, Entry]]:
    """Where entries have no `order`, the clock decides between folders, but never within one."""
    place = 0, "", ""
    for entry in chain(read_index(folder), (entry for _, entry in unfinished(folder) if entry)):
        place = max(place, (entry.order, entry.started, entry.log or ""))
        yield place, entry


def _folders(name: str | None) -> list[Path]:
    folders = {folder.name: folder for folder in sorted(logs_folder().glob("*/"))}
    if name is not None and name not in folders:
        hint = suggest(name, folders) if folders else f"{logs_folder()} is empty"
        raise InputError(f"no daemon named {name!r} has logs; {hint}")
    return [folder for folder in folders.values() if name in (None, folder.name)]


def _listed(entry: Entry, folder: Path) -> Listed:
    log = folder / entry.log if entry.log and (folder / entry.log).exists() else None
    return Listed(
        folder.name, entry.started, entry.tree, entry.seed, entry.status, entry.reason, entry.ticks, log
    )
