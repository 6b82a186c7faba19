"""Blueprints saved by numpy."""

import math
import tokenize
from collections.abc import Sequence
from typing import IO

import numpy as np
from numpy.lib import format as npy

from agentd.base.errors import InputError
from agentd.worlds.blueprints.blueprint import AIR, Blueprint, checked_size

MAX_BYTES = 2**28


def read_npy(file: IO[bytes], palette: Sequence[str] | None) -> Blueprint:
    """Numbers index `palette`, which is air and stone unless given. An array of names needs none."""
    try:
        first_version = npy.read_magic(file) == (1, 0)
        shape, fortran, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(
            file
        )
    except (ValueError, SyntaxError, TypeError, tokenize.TokenError) as error:
        raise InputError("the array's header is truncated or damaged") from error
    size = checked_size(shape)
    if dtype.kind not in "biufU" or not dtype.itemsize:
        raise InputError(f"the array holds {dtype.name}, and a blueprint needs whole numbers or block names")
    length = math.prod(size) * dtype.itemsize
    if length > MAX_BYTES:
        raise InputError(f"the array is past the limit of {MAX_BYTES >> 20} MiB")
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
