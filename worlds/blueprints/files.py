"""Opens a blueprint file, whose content tells its format, and saves one for WorldEdit."""

import gzip
import io
import math
import re
import tokenize
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from agentd.base.errors import InputError
from agentd.base.located import LocatedError
from agentd.worlds.blueprints.blueprint import AIR, Blueprint, checked_size
from agentd.worlds.blueprints.layers import read_layers
from agentd.worlds.blueprints.schematics import GZIP_MAGIC, read_schematic

_BARE_NBT = re.compile(rb"\x0a\x00")
_TYPED = re.compile(rb"l\0?a\0?y\0?e\0?r\0?s|l\0?e\0?g\0?e\0?n\0?d", re.IGNORECASE)  # Also in UTF-16.
_ZIP_MAGIC = b"PK\x03\x04"
_MAX_NPY_BYTES = 2**28
_LONGEST_SIDE = 0xFFFF
_DATA_VERSION = 3700  # Minecraft 1.20.4


def load_blueprint(path: Path | str, palette: Sequence[str] | None = None) -> Blueprint:
    """`palette` names the numbers in a `.npy` file. A fault is an `InputError` that names the file."""
    try:
        return _load(Path(path), palette)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror or error}") from error
    except LocatedError:
        raise
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _load(path: Path, palette: Sequence[str] | None) -> Blueprint:
    if path.exists() and not path.is_file():
        raise InputError("this is not a file")
    with path.open("rb") as file:
        start = file.read(2**16)
        file.seek(0)
        if not start:
            raise InputError("the file is empty")
        if npy.MAGIC_PREFIX.startswith(start[:6]):
            return _read_npy(file, palette)
        if palette:
            raise InputError("a palette is only for .npy files: this one names its own blocks")
        if GZIP_MAGIC.startswith(start[:2]) or _BARE_NBT.match(start):
            return read_schematic(file, zipped=not _BARE_NBT.match(start))
    if start.startswith(_ZIP_MAGIC):
        raise InputError("this is not a blueprint but a zip archive: unpack it first")
    if not _TYPED.search(start):
        raise InputError(
            "this is not a blueprint: expected .schem, .schematic, .litematic, .nbt, .npy, "
            "or YAML with `legend` and `layers`"
        )
    return read_layers(path)


def save_schem(blueprint: Blueprint, path: Path | str) -> None:
    try:
        Path(path).write_bytes(schem_of(blueprint))
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from error


def schem_of(blueprint: Blueprint) -> bytes:
    """A Sponge version 2 schematic, the version that most programs read."""
    from nbtlib import ByteArray, Compound, File, Int, IntArray, List, Short

    if max(blueprint.size) > _LONGEST_SIDE:
        raise InputError(f"a .schem file's sides end at {_LONGEST_SIDE:,} blocks")
    width, height, length = (Short.from_unsigned(side) for side in blueprint.size)
    names = [state if ":" in state else f"minecraft:{state}" for state in blueprint.palette]
    tags = {
        "Version": Int(2),
        "DataVersion": Int(_DATA_VERSION),
        "Width": width,
        "Height": height,
        "Length": length,
        "Offset": IntArray([0, 0, 0]),
        "PaletteMax": Int(len(names)),
        "Palette": Compound({name: Int(number) for number, name in enumerate(names)}),
        "BlockData": ByteArray(np.frombuffer(_varints(blueprint), np.int8)),
        "BlockEntities": List[Compound](),
    }
    nbt = io.BytesIO()
    File(tags, root_name="Schematic").write(nbt)
    return gzip.compress(nbt.getvalue(), 6, mtime=0)


def _varints(blueprint: Blueprint) -> bytes:
    numbers = np.arange(len(blueprint.palette))[:, None] >> np.array([0, 7, 14])
    codes = (numbers & 127 | (numbers > 127) << 7).astype(np.uint8)
    written = (numbers > 0) | np.array([True, False, False])
    cells = blueprint.grid.transpose(1, 2, 0).ravel()
    return bytes(codes[cells][written[cells]])


def _read_npy(file: IO[bytes], palette: Sequence[str] | None) -> Blueprint:
    """Numbers index `palette`, which is air and stone unless given. An array of names needs none."""
    try:
        is_first = npy.read_magic(file) == (1, 0)
        shape, fortran, dtype = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(file)
    except (ValueError, SyntaxError, TypeError, tokenize.TokenError) as error:
        raise InputError("the array's header is truncated or damaged") from error
    size = checked_size(shape)
    if dtype.kind not in "biufU" or not dtype.itemsize:
        raise InputError(f"the array holds {dtype.name}, and a blueprint needs whole numbers or block names")
    length = math.prod(size) * dtype.itemsize
    if length > _MAX_NPY_BYTES:
        raise InputError(f"the array is past the limit of {_MAX_NPY_BYTES >> 20} MiB")
    start = file.tell()
    if (present := file.seek(0, 2) - start) < length:
        raise InputError(f"the file is truncated: it holds {present:,} of the array's {length:,} bytes")
    file.seek(start)
    cells = np.frombuffer(file.read(length), dtype).reshape(size, order="F" if fortran else "C")
    if dtype.kind == "U":
        names = np.unique(cells)
        return Blueprint.from_cells(np.searchsorted(names, cells), [name or AIR for name in names.tolist()])
    if dtype.kind == "f" and not (np.isfinite(cells).all() and (cells == cells.round()).all()):
        raise InputError("the array holds fractions, and a blueprint needs whole numbers")
    palette = palette or (AIR, "stone")
    for number in (int(cells.min()), int(cells.max())):
        if not 0 <= number < len(palette):
            raise InputError(
                f"the array holds {number}, and the palette names only 0 to {len(palette) - 1}: "
                "give a palette with a block name for each number"
            )
    return Blueprint.from_cells(cells.astype(np.uint16), palette)
