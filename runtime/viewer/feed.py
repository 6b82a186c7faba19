"""Turns records into the lines of JSON that the page reads."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agentd.base.plain import to_json
from agentd.runtime.replay import records
from agentd.runtime.replay.records import TOPICS, with_topic
from agentd.runtime.replay.sites import cells_of
from agentd.trees.outline import outline
from agentd.worlds.blueprints.blueprint import Blueprint
from agentd.worlds.building.picture import block_colour


def lines_of(record: records.Record) -> bytes:
    shown: object = record
    blocks: Sequence[str] = ()
    match record:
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
        case records.Wanted():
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
