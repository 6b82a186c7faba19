"""The index of a log folder: one JSON line for each episode, kept when its log is long gone."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from agentd.base.home import home
from agentd.runtime.replay import records
from agentd.runtime.replay.scene import Scene

INDEX = "index.jsonl"


class Entry(msgspec.Struct, kw_only=True):
    version: int = 1
    started: str
    tree: str
    seed: int
    status: Literal["success", "failure", "incomplete"]
    reason: str
    ticks: int
    models: dict[str, str] = {}
    log: str | None = None
    """The file's name."""


def logs_folder() -> Path:
    return home() / "logs"


def entry_of(episode: records.Episode, scene: Scene, log: Path | None, why_incomplete: str) -> Entry:
    result = scene.result
    return Entry(
        started=episode.started,
        tree=scene.tree.tree.name if scene.tree else "",
        seed=episode.seed,
        status=result.status if result else "incomplete",
        reason=result.reason if result else why_incomplete,
        ticks=scene.now.tick,
        models=scene.now.models,
        log=log.name if log else None,
    )


def append_entry(folder: Path, entry: Entry) -> None:
    with (folder / INDEX).open("a+b") as file:
        # A full disk may have left half a line.
        size = file.tell()
        torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
        file.write(b"\n" * torn + records.encode(entry) + b"\n")


def read_index(folder: Path) -> Iterator[Entry]:
    decode = msgspec.json.Decoder(Entry).decode
    with suppress(FileNotFoundError), (folder / INDEX).open("rb") as file:
        for line in file:
            try:
                yield decode(line)
            except (msgspec.MsgspecError, UnicodeError):
                continue
