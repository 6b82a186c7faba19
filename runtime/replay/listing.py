"""Sums up the indexes for `agentd replay list`, and finds a log from what a user types."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import TypeAlias

from agentd.base.errors import InputError, suggest
from agentd.runtime.replay.folder import LOG_NAME, unfinished
from agentd.runtime.replay.index import Entry, Totals, earlier_episodes, logs_folder, read_index

_Place: TypeAlias = tuple[int, str, str]
"""Sorts the episodes of all daemons in the order of writing."""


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
    """None once it has been deleted."""


@dataclass
class Listing:
    episodes: int
    successes: int
    stopped: int
    incomplete: int
    ticks: int
    failures: Counter[str]
    latest: list[Listed]


def list_logs(name: str | None, last: int, failed_only: bool = False) -> Listing:
    totals = Totals()
    listed: list[tuple[_Place, Listed]] = []
    for folder in _folders(name):
        totals.add(earlier_episodes(folder))
        latest: deque[tuple[_Place, Entry]] = deque(maxlen=last)
        for place, entry in _in_order(folder):
            totals.count(entry)
            if not (failed_only and entry.status in ("success", "stopped")):
                latest.append((place, entry))
        listed += [(place, _listed(entry, folder)) for place, entry in latest]
    return Listing(
        totals.episodes,
        totals.successes,
        totals.stopped,
        totals.incomplete,
        totals.ticks,
        Counter(dict(Counter(totals.failures).most_common())),
        [each for _, each in deque(sorted(listed, key=itemgetter(0)), maxlen=last)],
    )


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
