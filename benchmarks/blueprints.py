"""Loading a 1,000,000-cell blueprint in each format, and refusing a file that inflates without end."""

import gzip
import struct
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from nbtlib import ByteArray, Compound, File, Int, List, LongArray, Short, String

from agentd.base.errors import InputError
from agentd.worlds.blueprints import Blueprint, load_blueprint, save_schem
from benchmarks.figure import Figure

SIDE = 100
KINDS = 256


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        figures = [
            Figure(f"Load 1,000,000 cells, {path.suffix}", _seconds(path), "s", at_most=1)
            for path in _write_files(Path(folder))
        ]
        bomb = Path(folder, "bomb.schem")
        bomb.write_bytes(gzip.compress(b"\x0a\0\0") + gzip.compress(bytes(2**24)) * 256)
        start = time.perf_counter()
        with suppress(InputError):
            load_blueprint(bomb)
        return [
            *figures,
            Figure("Refuse a file that inflates to 4 GiB", time.perf_counter() - start, "s", at_most=1),
        ]


def _seconds(path: Path) -> float:
    start = time.perf_counter()
    blueprint = load_blueprint(path)
    assert blueprint.size == (SIDE, SIDE, SIDE)
    return time.perf_counter() - start


def _write_files(folder: Path) -> Iterator[Path]:
    """Random blocks, which compress worst."""
    cells = np.random.default_rng(0).integers(0, KINDS, (SIDE, SIDE, SIDE), np.uint8)
    names = [f"block_{number}" for number in range(KINDS)]
    states = List[Compound]([Compound(Name=String(name)) for name in names])

    def nbt(name: str, **tags: Any) -> Path:
        File(tags, gzipped=True).save(folder / name)
        return folder / name

    save_schem(Blueprint.from_cells(cells, names), folder / "a.schem")
    yield folder / "a.schem"
    box = dict.fromkeys(("Width", "Height", "Length"), Short(SIDE))
    yield nbt(
        "a.schematic", **box, Blocks=ByteArray(cells.view("i1").ravel()), Data=ByteArray(cells.ravel() % 16)
    )
    corner, size = (Compound(dict.fromkeys("xyz", Int(value))) for value in (0, SIDE))
    packed = LongArray(cells.ravel().view("<i8"))
    region = Compound(Position=corner, Size=size, BlockStatePalette=states, BlockStates=packed)
    yield nbt("a.litematic", Regions=Compound(main=region))
    yield _with_blocks(nbt("a.nbt", size=List[Int]([SIDE] * 3), palette=states), cells)
    np.save(folder / "a.npy", cells % 2)
    yield folder / "a.npy"
    rows = np.where(cells % 2, "S", ".").view(f"U{SIDE}")[..., 0]
    layers = "".join("- |\n  " + "\n  ".join(layer) + "\n" for layer in rows)
    (folder / "a.yaml").write_text("legend: {S: stone}\nlayers:\n" + layers)
    yield folder / "a.yaml"


def _with_blocks(path: Path, cells: Any) -> Path:
    """nbtlib would take most of a minute to write a million compounds."""
    record = struct.Struct(">11s3i8six")
    blocks = b"".join(
        record.pack(b"\x09\0\x03pos\x03\0\0\0\x03", *cell, b"\x03\0\x05state", state)
        for cell, state in zip(np.ndindex(cells.shape), cells.ravel().tolist(), strict=True)
    )
    head = gzip.decompress(path.read_bytes())[:-1] + b"\x09\0\x06blocks\x0a" + struct.pack(">i", cells.size)
    path.write_bytes(gzip.compress(head + blocks + b"\0", 1))
    return path
