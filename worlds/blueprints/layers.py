"""The blueprint form that people type: a legend, and layers of rows from the ground up."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np

from agentd.base.errors import InputError
from agentd.base.located import Value
from agentd.base.typecheck import convert
from agentd.base.yamlfile import read_yaml
from agentd.worlds.blueprints.blueprint import (
    AIR,
    MAX_CELLS,
    MAX_PALETTE,
    Blueprint,
    block_state,
    checked_size,
)


class _Document(msgspec.Struct):
    layers: list[Any]
    legend: dict[str, str]
    version: Literal[1] = 1
    name: str = ""
    about: str = ""


class _Repeated(msgspec.Struct):
    rows: Any
    repeat: Annotated[int, msgspec.Meta(ge=1)] = 1


class _Layer(NamedTuple):
    source: Value
    rows: list[str]
    repeat: int


def read_layers(path: Path) -> Blueprint:
    document = read_yaml(path)
    if not isinstance(document.data, dict) or not document.data.keys() & {"layers", "legend"}:
        raise document.error("this is not a blueprint: a typed one has the keys `legend` and `layers`")
    legend = _legend(document.data.get("legend", document), convert(document, _Document).legend)
    layers = list(_layers(document.data["layers"]))
    width = max((max(map(len, layer.rows)) for layer in layers), default=0)
    length = max((len(layer.rows) for layer in layers), default=0)
    try:
        grid = np.zeros(checked_size((width, sum(layer.repeat for layer in layers), length)), np.uint16)
    except InputError as error:
        raise document.data["layers"].key_error(str(error)) from None
    # By code point. numpy pads a short row with code point 0.
    numbers = np.full(sys.maxunicode + 1, -1, np.int32)
    numbers[[0, *map(ord, legend)]] = range(len(legend) + 1)
    y = 0
    for layer in layers:
        cells = numbers[np.array(layer.rows, f"U{width}").view(np.uint32).reshape(-1, width)]
        if cells.min() < 0:
            raise _unknown_symbol(layer, *divmod(int(cells.argmin()), width))
        grid[:, y : y + layer.repeat, : len(cells)] = cells.T[:, None, :]
        y += layer.repeat
    return Blueprint.from_cells(grid, [AIR, *legend.values()])


def _legend(source: Value, entries: dict[str, str]) -> dict[str, str]:
    if len(entries) >= MAX_PALETTE - 1:
        raise source.key_error(f"the legend is past the limit of {MAX_PALETTE - 2:,} entries")
    legend = {".": AIR}
    for symbol, value in source.data.items() if isinstance(source.data, dict) else ():
        if len(symbol) != 1:
            raise value.key_error(f"a legend's key is one character, not {symbol[:40]!r}; write `S: stone`")
        try:
            legend[symbol] = block_state(entries[symbol])
        except InputError as error:
            raise value.error(str(error)) from None
    return legend


def _layers(listed: Value) -> Iterator[_Layer]:
    characters = 0
    for value in listed.data if isinstance(listed.data, list) else ():
        repeat, source = 1, value
        if isinstance(value.data, dict):
            repeat, source = convert(value, _Repeated).repeat, value.data["rows"]
        texts = [convert(row, str) for row in (source.data if isinstance(source.data, list) else [source])]
        characters += sum(map(len, texts))
        if characters > MAX_CELLS:  # Only aliases can make a file this long.
            raise source.error(f"the layers are past the limit of {MAX_CELLS:,} cells")
        yield _Layer(source, [row.rstrip() for row in "\n".join(texts).rstrip().split("\n")], repeat)


def _unknown_symbol(layer: _Layer, z: int, x: int) -> InputError:
    symbol = layer.rows[z][x]
    fix = (
        "use '.' for air, and start a layer of several rows with `|`"
        if symbol.isspace()
        else "add it there, in quotes if it is a sign such as '#'"
    )
    return layer.source.error(
        f"row {z + 1}, column {x + 1} of this layer: {symbol!r} is not in the legend; {fix}"
    )
