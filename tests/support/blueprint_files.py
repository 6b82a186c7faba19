"""Writes blueprint files with nbtlib and plain loops, sharing nothing with the readers."""

import itertools

import nbtlib
import numpy as np
from nbtlib import ByteArray, Compound, Int, List, LongArray, Short, String


def save(path, tags, *, gzipped=True):
    nbtlib.File(tags, gzipped=gzipped).save(path)
    return path


def byte_array(values):
    return ByteArray(np.array(values, np.uint8).view(np.int8))


def in_file_order(grid):
    width, height, length = grid.shape
    return [int(grid[x, y, z]) for y in range(height) for z in range(length) for x in range(width)]


def box(size):
    return dict(zip(("Width", "Height", "Length"), map(Short.from_unsigned, size), strict=True))


def sponge(grid, names, version=2):
    data = []
    for number in in_file_order(grid):
        while number > 127:
            data.append(number & 127 | 128)
            number >>= 7
        data.append(number)
    palette = Compound({f"minecraft:{name}": Int(number) for number, name in enumerate(names)})
    head = {"Version": Int(version), **box(grid.shape)}
    if version == 3:
        return {"Schematic": Compound(head, Blocks=Compound(Palette=palette, Data=byte_array(data)))}
    return {**head, "Palette": palette, "BlockData": byte_array(data)}


def state_list(names):
    entries = []
    for state in names:
        name, _, pairs = state.rstrip("]").partition("[")
        entries.append(Compound(Name=String(f"minecraft:{name}")))
        if pairs:
            entries[-1]["Properties"] = Compound(
                {k: String(v) for k, v in (p.split("=") for p in pairs.split(","))}
            )
    return List[Compound](entries)


def vector(values):
    return Compound(zip("xyz", map(Int, values), strict=True))


def region(grid, names, position=(0, 0, 0), signs=(1, 1, 1)):
    bits = max(2, (len(names) - 1).bit_length())
    packed = sum(number << bits * index for index, number in enumerate(in_file_order(grid)))
    longs = np.frombuffer(packed.to_bytes(-(-grid.size * bits // 64) * 8, "little"), "<i8")
    return Compound(
        Position=vector(position),
        Size=vector(side * sign for side, sign in zip(grid.shape, signs, strict=True)),
        BlockStatePalette=state_list(names),
        BlockStates=LongArray(longs),
    )


def litematic(*regions):
    return {"Version": Int(6), "Regions": Compound({f"part {n}": part for n, part in enumerate(regions)})}


def structure(grid, names):
    """Blocks come in both key orders, and some carry data, as in the game's own files."""
    blocks = []
    for index, cell in enumerate(itertools.product(*map(range, grid.shape))):
        pairs = [("pos", List[Int](cell)), ("state", Int(grid[cell]))]
        extra = [("nbt", Compound(id=String("chest")))] if index % 7 == 3 else []
        blocks.append(Compound(extra + (pairs if index % 5 < 3 else pairs[::-1])))
    return {"size": List[Int](grid.shape), "blocks": List[Compound](blocks), "palette": state_list(names)}


def mcedit(size, numbers, data, **more):
    return {
        **box(size),
        "Materials": String("Alpha"),
        "Blocks": byte_array(numbers),
        "Data": byte_array(data),
        **more,
    }
