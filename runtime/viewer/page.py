"""The viewer's page: one HTML file with its style, its script and, for a log, the records."""

import base64
import gzip
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from msgspec.structs import asdict, replace
from numpy.typing import NDArray

from agentd.base.errors import InputError
from agentd.base.plain import to_json
from agentd.runtime.replay import records
from agentd.runtime.replay.reader import Log
from agentd.runtime.replay.records import TOPICS, with_topic
from agentd.runtime.replay.sites import cells_of, site_at
from agentd.trees.outline import outline
from agentd.worlds.blueprints.blueprint import Blueprint
from agentd.worlds.building.picture import block_colour

DEFAULT_TICKS = 20_000
MAX_TICKS = 100_000

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("dom", "episode", "tree", "decision", "site", "panels", "timeline", "live", "player")


def window_for_page(log: Log, first: int | None, last: int | None) -> tuple[int, int]:
    """Without both ends, a long log gives its last ticks, or the first from `first` on."""
    start, end = log.window(first, last)
    if first is None:
        start = max(start, end - DEFAULT_TICKS)
    elif last is None:
        end = min(end, start + DEFAULT_TICKS)
    if end - start > MAX_TICKS:
        raise InputError(f"a page holds up to {MAX_TICKS:,} ticks; move --from or --to")
    return start, end


def page_of(log: Log, first: int, last: int) -> bytes:
    lines = b"".join(map(lines_of, _records(log, first, last)))
    # As base64, nobody's text can be taken for markup.
    return page(base64.b64encode(gzip.compress(lines, 1)).decode())


def page(data: str = "") -> bytes:
    """Without data, the page asks the server that it came from."""
    script = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    parts = {"style": _asset("page.css"), "script": script, "digest": digest, "data": data}
    return Template(_asset("page.html")).substitute(parts).encode()


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text("utf-8")


def _records(log: Log, first: int, last: int) -> Iterator[records.Record]:
    if first > log.first:
        scene = log.scene_at(first - 1)
        yield from filter(None, (log.episode, scene.tree, replace(scene.now, tick=first)))
        yield from log.of_kind(records.Frame, first - records.FRAME_EVERY, first - 1)
        yield from site_at(log, first - 1).recap()
    yield from log.read(first, last)


def lines_of(record: records.Record) -> bytes:
    """The lines of JSON that the page reads."""
    shown: object = record
    blocks: Sequence[str] = ()
    match record:
        case records.Header():
            unlimited = record.task_world.gives_site and record.task.inventory is None
            shown = asdict(record) | {"unlimited_blocks": unlimited}
        case records.Tree(tree=tree):
            shown = {
                "tick": record.tick,
                "name": tree.name,
                "about": tree.about,
                "rows": outline(tree.nodes),
                "sources": [str(node.source) for node in tree.nodes],
                "types": [node.type for node in tree.nodes],
            }
        case records.Grid():
            shown, blocks = _grid(record.tick, cells_of(record), record.palette), record.palette
        case records.PlacedBlueprint():
            blueprint = Blueprint.from_data(record.blueprint)
            shown = _grid(record.tick, blueprint.grid, blueprint.palette)
        case records.Step():
            blocks = [name for *_, name in record.blocks]
    return (_colours(blocks) if blocks else b"") + _line(TOPICS[type(record)], shown)


def _grid(tick: int, grid: NDArray[np.uint16], palette: Sequence[str]) -> dict[str, Any]:
    """The cells as runs of one block, which the page unpacks without waiting."""
    cells = grid.ravel()
    starts = np.append(0, np.flatnonzero(cells[1:] != cells[:-1]) + 1)
    return {"tick": tick, "shape": grid.shape, "palette": palette, "starts": starts, "blocks": cells[starts]}


def _colours(blocks: Iterable[str]) -> bytes:
    return _line("colours", {"colours": [(name, block_colour(name)) for name in set(blocks)]})


def _line(topic: str, shown: object) -> bytes:
    return with_topic(topic, to_json(shown)) + b"\n"
