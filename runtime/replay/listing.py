"""Sums up the indexes for `agentd replay list`, and finds a log from what a user types."""

from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from agentd.base.errors import InputError, suggest
from agentd.runtime.replay.folder import LOG_NAME, unfinished
from agentd.runtime.replay.index import Entry, logs_folder, read_index

MAX_REASONS = 1000


@dataclass
class Listed:
    name: str
    """The daemon's."""
    started: str
    tree: str
    seed: int
    status: str
    reason: str
    ticks: int
    log: Path | None
    """None once it has been rotated away."""


@dataclass
class Listing:
    episodes: int = 0
    successes: int = 0
    incomplete: int = 0
    ticks: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    latest: list[Listed] = field(default_factory=list)

    def count(self, entry: Entry) -> None:
        self.episodes += 1
        self.ticks += entry.ticks
        self.successes += entry.status == "success"
        self.incomplete += entry.status == "incomplete"
        if entry.status == "failure":
            has_room = entry.reason in self.failures or len(self.failures) < MAX_REASONS
            self.failures[entry.reason if has_room else "other reasons"] += 1


def list_logs(name: str | None, last: int, failed_only: bool = False) -> Listing:
    listing = Listing()
    for folder in _folders(name):
        latest: deque[Entry] = deque(maxlen=last)
        for entry in chain(read_index(folder), (entry for _, entry in unfinished(folder) if entry)):
            listing.count(entry)
            if not (failed_only and entry.status == "success"):
                latest.append(entry)
        listing.latest += [_listed(entry, folder) for entry in latest]
    listing.latest = list(deque(sorted(listing.latest, key=lambda each: each.started), maxlen=last))
    listing.failures = Counter(dict(listing.failures.most_common()))
    return listing


def find_log(given: str) -> Path:
    """A path, the name of a file in a log folder, or `latest`."""
    if Path(given).exists():
        return Path(given)
    logs = [log for folder in _folders(None) for log in folder.glob("*.mcap")]
    found = [
        log for log in logs if (LOG_NAME.fullmatch(log.name) if given == "latest" else log.name == given)
    ]
    if not found:
        what = f"there is no log in {logs_folder()} yet" if given == "latest" else f"no such log: {given}"
        raise InputError(f"{what}; `agentd replay list` shows the logs")
    return max(found, key=lambda log: log.name)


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
