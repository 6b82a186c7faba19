"""The blueprint form that people type: a legend, and layers of rows from the ground up."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from agentd.base.errors import InputError
from agentd.base.located import Value
from agentd.base.typecheck import convert
from agentd.base.yamlfile import read_yaml
from agentd.worlds.blueprints.blueprint import AIR, MAX_PALETTE, Blueprint, block_state, checked_size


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
    text: str
    repeat: int


def read_layers(path: Path) -> Blueprint:
    document = read_yaml(path)
    if not isinstance(document.data, dict) or not document.data.keys() & {"layers", "legend"}:
        raise document.error("this is not a blueprint: a typed one has the keys `legend` and `layers`")
    legend = _legend(document.data.get("legend", document), convert(document, _Document).legend)
    listed = document.data["layers"]
    layers = [_layer(value) for value in listed.data] if isinstance(listed.data, list) else []
    try:
        height, length = sum(layer.repeat for layer in layers), max(_rows(layers), default=0)
        checked_size((1, height, length))
        width = max(len(row) for layer in layers for row in layer.text.split("\n"))
        grid = np.zeros(checked_size((width, height, length)), np.uint16)
    except InputError as error:
        raise listed.key_error(str(error)) from None
    numbers = np.full(0x110000, -1, np.int32)
    numbers[[ord(symbol) for symbol in legend]] = range(1, len(legend) + 1)
    y = 0
    for layer in layers:
        for z, row in enumerate(layer.text.split("\n")):
            grid[: len(row), y : y + layer.repeat, z] = _row(row, z, layer, numbers)[:, None]
        y += layer.repeat
    return Blueprint.from_cells(grid, [AIR, *legend.values()])


def _rows(layers: list[_Layer]) -> list[int]:
    return [layer.text.count("\n") + 1 for layer in layers]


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


def _layer(value: Value) -> _Layer:
    repeat = 1
    if isinstance(value.data, dict):
        repeat, value = convert(value, _Repeated).repeat, value.data["rows"]
    rows = [convert(row, str) for row in (value.data if isinstance(value.data, list) else [value])]
    return _Layer(value, "\n".join(row.rstrip() for row in "\n".join(rows).rstrip().split("\n")), repeat)


def _row(row: str, z: int, layer: _Layer, numbers: NDArray[np.int32]) -> NDArray[np.int32]:
    cells = numbers[np.frombuffer(row.encode("utf-32-le"), "<u4")]
    if cells.min(initial=0) < 0:
        x = int(cells.argmin())
        fix = (
            "use '.' for air, and start a layer of several rows with `|`"
            if row[x].isspace()
            else "add it there, in quotes if it is a sign such as '#'"
        )
        raise layer.source.error(
            f"row {z + 1}, column {x + 1} of this layer: {row[x]!r} is not in the legend; {fix}"
        )
    return cells
