"""The four NBT formats, read within limits: Sponge, MCEdit, Litematica and the game's own structures.

nbtlib reads a truncated file as zeros, trusts declared lengths, and makes five objects for each
block of a structure file, so it only writes our files.
"""

import gzip
import math
import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Mapping
from typing import IO, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from agentd.base.errors import InputError
from agentd.worlds.blueprints.blueprint import (
    AIR,
    MAX_CELLS,
    MAX_PALETTE,
    Blueprint,
    block_state,
    checked_size,
)
from agentd.worlds.blueprints.legacy import modern_state

T = TypeVar("T")
Tags = Mapping[str, Any]
Size = tuple[int, int, int]

MAX_BYTES = 100 * 2**20
MAX_TAGS = 1_000_000
MAX_DEPTH = 200
GZIP_MAGIC = b"\x1f\x8b"

_END, _STRING, _LIST, _COMPOUND = 0, 8, 9, 10
_NUMBERS = {kind: struct.Struct(">" + code) for kind, code in enumerate("bhiqfd", start=1)}
_ARRAYS = {7: "u1", 11: ">i4", 12: ">u8"}
_LENGTH = struct.Struct(">I")

_POS, _STATE = b"\x09\x00\x03pos\x03\x00\x00\x00\x03", b"\x03\x00\x05state"
_RECORD_BYTES = 36
# A structure's block without further data, in either key order, and where its x, y, z and state lie.
_RECORDS = {
    re.compile(b"(?:%s.{12}%s.{4}\x00){1,4096}" % (_POS, _STATE), re.DOTALL): (11, 15, 19, 31),
    re.compile(b"(?:%s.{4}%s.{12}\x00){1,4096}" % (_STATE, _POS), re.DOTALL): (23, 27, 31, 8),
}
# Decoding goes a piece at a time, so that its working arrays stay small.
_PIECE = 2**20


def read_schematic(file: IO[bytes], *, zipped: bool) -> Blueprint:
    """The tags tell the format, since one file extension covers several."""
    root = _read_nbt(file, zipped=zipped)
    tags = root["Schematic"] if isinstance(root.get("Schematic"), dict) else root
    if "Regions" in tags:
        return _litematic(tags)
    if "size" in tags and "blocks" in tags:
        return _structure(tags)
    if isinstance(tags.get("Blocks"), np.ndarray):
        return _mcedit(tags)
    if "Width" in tags:
        return _sponge(tags)
    found = ", ".join(repr(name[:30]) for name in list(tags)[:6]) or "none"
    raise InputError(f"this is NBT data but not a blueprint (its first tags: {found})")


def _sponge(tags: Tags) -> Blueprint:
    size = _box(tags)
    version = _tag(tags, "Version", int) if "Version" in tags else 1
    if version > 3:
        raise InputError(f"Sponge schematic version {version} is newer than the 1 to 3 that agentd reads")
    if version == 3 and "Blocks" not in tags:
        return Blueprint(np.zeros(size, np.uint16), (AIR,))
    blocks = _tag(tags, "Blocks", dict) if version == 3 else tags
    cells = _varints(_array(blocks, "Data" if version == 3 else "BlockData", "u1"), math.prod(size))
    palette = _tag(blocks, "Palette", dict)
    return Blueprint.from_cells(_grid(cells, size), {_tag(palette, name, int): name for name in palette})


def _varints(data: NDArray[np.uint8], count: int) -> NDArray[Any]:
    if len(data) == count and data.max() < 128:
        return data
    found = sum(np.count_nonzero(data[start : start + _PIECE] < 128) for start in range(0, len(data), _PIECE))
    if found != count or data[-1] >= 128:
        raise InputError(f"the block data holds {found:,} cells, and the size calls for {count:,}")
    cells = np.empty(count, np.uint16)
    start = done = 0
    while done < count:
        piece = data[start : start + _PIECE]
        ends = np.flatnonzero(piece < 128)
        lengths = np.diff(ends, prepend=-1)
        values = piece[ends].astype(np.uint32)
        for back in (1, 2):
            longer = np.flatnonzero(lengths > back)
            values[longer] = values[longer] << 7 | piece[ends[longer] - back] & 127
        if not len(ends) or lengths.max() > 3 or values.max() >= MAX_PALETTE:
            raise InputError(
                f"the block data names a block past the limit of {MAX_PALETTE:,} palette entries"
            )
        cells[done : done + len(ends)] = values
        start, done = start + ends[-1] + 1, done + len(ends)
    return cells


def _mcedit(tags: Tags) -> Blueprint:
    size = _box(tags)
    count = math.prod(size)
    if (edition := _tag(tags, "Materials", str) if "Materials" in tags else "Alpha") != "Alpha":
        raise InputError(f"the block numbers are for {edition[:30]!r}, not for Java Edition ('Alpha')")
    blocks, data = _array(tags, "Blocks", "u1", count), _array(tags, "Data", "u1", count)
    cells = blocks.astype(np.uint16)
    cells <<= 4
    cells |= data & 15
    if "AddBlocks" in tags:
        added = _array(tags, "AddBlocks", "u1", count // 2, exact=False)[: (count + 1) // 2]
        # The two programs disagree on which half of a byte is the even cell's.
        from_worldedit = any(name.startswith("WE") for name in tags)
        even, odd = (added & 15, added >> 4) if from_worldedit else (added >> 4, added & 15)
        cells[::2][: len(even)] |= even.astype(np.uint16) << 12
        cells[1::2] |= odd[: count // 2].astype(np.uint16) << 12
    used = np.zeros(MAX_PALETTE, bool)
    used[cells] = True
    names = {code: modern_state(code >> 4, code & 15) for code in np.flatnonzero(used).tolist()}
    return Blueprint.from_cells(_grid(cells, size), names)


def _litematic(tags: Tags) -> Blueprint:
    by_name = _tag(tags, "Regions", dict)
    regions = [_tag(by_name, name, dict) for name in by_name]
    if not regions:
        raise InputError("the file has no regions")
    signed = np.array([_vector(region, "Size") for region in regions], object)
    sizes = [checked_size(abs(sides)) for sides in signed]
    positions = np.array([_vector(region, "Position") for region in regions], object)
    corners = positions + np.minimum(signed + 1, 0)
    corners -= corners.min(axis=0)
    whole = checked_size((corners + abs(signed)).max(axis=0))
    if sum(map(math.prod, sizes)) > MAX_CELLS:
        raise InputError(f"the regions together are past the limit of {MAX_CELLS:,} cells")
    grid = np.zeros(whole, np.uint16)
    numbers = {AIR: 0}
    for region, size, (x, y, z) in zip(regions, sizes, corners, strict=True):
        names = _palette(_tag(region, "BlockStatePalette", list))
        renumber = [numbers.setdefault(name, len(numbers)) for name in names]
        if max(len(numbers), len(names)) > MAX_PALETTE:
            raise InputError(f"the palette is past the limit of {MAX_PALETTE:,} entries")
        packed = _unpack_bits(region, max(2, (len(names) - 1).bit_length()), math.prod(size))
        if packed.max() >= len(names):
            raise InputError(f"a cell holds block number {packed.max()}, which the palette does not name")
        cells = _grid(np.array(renumber, np.uint16)[packed], size)
        # Where regions overlap, one's air does not erase another's blocks.
        np.copyto(grid[x : x + size[0], y : y + size[1], z : z + size[2]], cells, where=cells > 0)
    return Blueprint.from_cells(grid, list(numbers))


def _unpack_bits(region: Tags, bits: int, count: int) -> NDArray[np.uint16]:
    longs = _array(region, "BlockStates", ">u8", math.ceil(count * bits / 64), exact=False)
    cells = np.empty(count, np.uint16)
    for start in range(0, count, _PIECE):
        length = min(_PIECE, count - start)
        words = longs[start * bits // 64 :][: _PIECE * bits // 64].astype("<u8")
        wide = np.zeros((length, 16), np.uint8)
        stream = np.unpackbits(words.view(np.uint8), count=length * bits, bitorder="little")
        wide[:, :bits] = stream.reshape(-1, bits)
        cells[start : start + length] = np.packbits(wide, bitorder="little").view("<u2")
    return cells


def _structure(tags: Tags) -> Blueprint:
    size = checked_size(_array(tags, "size", ">i4"))
    choices = _tag(tags, "palettes", list) if "palettes" in tags else []
    names = _palette(choices[0] if choices and isinstance(choices[0], list) else _tag(tags, "palette", list))
    if len(names) >= MAX_PALETTE:
        raise InputError(f"with air, the palette is past the limit of {MAX_PALETTE:,} entries")
    blocks = tags["blocks"]
    grid = np.full(size, len(names), np.uint16)
    if isinstance(blocks, np.ndarray) and blocks.ndim == 2:
        wrong = ((blocks < 0) | (blocks >= (*size, len(names)))).any(axis=1)
        if wrong.any():
            x, y, z, state = blocks[wrong.argmax()]
            raise InputError(f"the block at {x}, {y}, {z} (state {state}) is outside the size or the palette")
        grid[tuple(blocks.T[:3])] = blocks[:, 3]
    elif len(_tag(tags, "blocks", list)):
        raise InputError("the tag 'blocks' has the wrong type")
    return Blueprint.from_cells(grid, [*names, AIR])


def _palette(entries: list[Any]) -> list[str]:
    states = []
    for entry in entries:
        if not isinstance(entry, dict):
            raise InputError("a palette entry has the wrong type")
        properties = _tag(entry, "Properties", dict) if "Properties" in entry else {}
        pairs = ",".join(f"{key}={value}" for key, value in properties.items())
        states.append(block_state(_tag(entry, "Name", str) + (f"[{pairs}]" if pairs else "")))
    return states


def _box(tags: Tags) -> Size:
    sides = (_tag(tags, side, int) for side in ("Width", "Height", "Length"))
    # The sides are unsigned, in a signed tag.
    return checked_size(side & 0xFFFF if side < 0 else side for side in sides)


def _vector(tags: Tags, name: str) -> list[int]:
    return [_tag(_tag(tags, name, dict), axis, int) for axis in "xyz"]


def _grid(cells: NDArray[Any], size: Size) -> NDArray[Any]:
    x, y, z = size
    return cells.reshape(y, z, x).transpose(2, 0, 1)


def _array(
    tags: Tags, name: str, dtype: str, length: int | None = None, *, exact: bool = True
) -> NDArray[Any]:
    array = _tag(tags, name, np.ndarray)
    if array.dtype != np.dtype(dtype):
        raise InputError(f"the tag {name!r} has the wrong type")
    if length is not None and (len(array) < length or (exact and len(array) > length)):
        raise InputError(f"the tag {name!r} holds {len(array):,} entries, and the size calls for {length:,}")
    return array


def _tag(tags: Tags, name: str, kind: type[T]) -> T:
    if name not in tags:
        raise InputError(f"the tag {name!r} is missing")
    value = tags[name]
    if not isinstance(value, kind):
        raise InputError(f"the tag {name[:80]!r} has the wrong type")
    return value


def _read_nbt(file: IO[bytes], *, zipped: bool) -> dict[str, Any]:
    """The root compound as plain values.

    Arrays and lists of numbers become numpy arrays. A structure's `blocks` becomes an array with
    the columns x, y, z and state.
    """
    data = _inflate(gzip.GzipFile(fileobj=file) if zipped else file)
    if data[:1] != bytes([_COMPOUND]):
        raise InputError("this is not a blueprint: the compressed data is not NBT")
    try:
        return _Parser(data).root()
    except (IndexError, struct.error) as error:
        raise InputError("the file is truncated: its NBT data ends early") from error


def _inflate(stream: IO[bytes] | gzip.GzipFile) -> bytearray:
    data = bytearray()
    try:
        while piece := stream.read(2**18):
            data += piece
            if len(data) > MAX_BYTES:
                raise InputError(f"the file inflates past the limit of {MAX_BYTES >> 20} MiB")
    except EOFError as error:
        raise InputError("the file is truncated: its compressed data ends early") from error
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"the file's compressed data is damaged ({error})") from error
    return data


class _Parser:
    def __init__(self, data: bytearray) -> None:
        self._data = data
        self._at = 1
        self._tags = 0

    def root(self) -> dict[str, Any]:
        self._string()
        return self._compound(0)

    def _value(self, kind: int, depth: int) -> Any:
        if number := _NUMBERS.get(kind):
            self._at += number.size
            return number.unpack_from(self._data, self._at - number.size)[0]
        if kind == _STRING:
            return self._string()
        if kind in _ARRAYS:
            return self._array(_ARRAYS[kind], self._length())
        if depth > MAX_DEPTH:
            raise InputError(f"the NBT data nests past the limit of {MAX_DEPTH} levels")
        if kind == _COMPOUND:
            return self._compound(depth + 1)
        if kind == _LIST:
            return self._list(depth + 1)
        raise InputError(f"the NBT data is damaged: unknown tag type {kind} before byte {self._at}")

    def _compound(self, depth: int) -> dict[str, Any]:
        entries = {}
        while (kind := self._byte()) != _END:
            self._spend(1)
            name = self._string()
            if depth == 0 and name == "blocks" and kind == _LIST and self._data[self._at] == _COMPOUND:
                entries[name] = self._structure_blocks()
            else:
                entries[name] = self._value(kind, depth)
        return entries

    def _list(self, depth: int) -> Any:
        kind, length = self._byte(), self._length()
        if kind in _NUMBERS:
            return self._array(_NUMBERS[kind].format, length)
        self._spend(length)
        return [self._value(kind, depth) for _ in range(length)]

    def _structure_blocks(self) -> NDArray[np.int32]:
        self._at += 1
        left = self._length()
        runs: defaultdict[tuple[int, ...], list[tuple[int, int]]] = defaultdict(list)
        others = []
        while left:
            self._spend(1)
            for pattern, offsets in _RECORDS.items():
                if run := pattern.match(self._data, self._at, self._at + left * _RECORD_BYTES):
                    runs[offsets].append(run.span())
                    left -= (run.end() - self._at) // _RECORD_BYTES
                    self._at = run.end()
                    break
            else:
                others.append(self._block_with_data())
                left -= 1
        rows = [row for offsets, spans in runs.items() for row in self._columns(spans, offsets)]
        return np.concatenate([*rows, np.array(others, np.int32).reshape(-1, 4)], dtype=np.int32)

    def _block_with_data(self) -> tuple[int, int, int, int]:
        block = self._compound(1)
        try:
            x, y, z = map(int, block["pos"])
            return x, y, z, int(block["state"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError("an entry of `blocks` lacks its `pos` or its `state`") from error

    def _columns(self, spans: list[tuple[int, int]], offsets: tuple[int, ...]) -> list[NDArray[np.int32]]:
        columns = [offset + byte for offset in offsets for byte in range(4)]
        view = memoryview(self._data)
        batches = (
            b"".join(view[start:end] for start, end in spans[first : first + 64])
            for first in range(0, len(spans), 64)
        )
        return [
            np.frombuffer(batch, np.uint8).reshape(-1, _RECORD_BYTES).take(columns, axis=1).view(">i4")
            for batch in batches
        ]

    def _array(self, dtype: str, length: int) -> NDArray[Any]:
        self._spend(3)  # An array takes as much memory as four other tags.
        start = self._at
        self._at += length * np.dtype(dtype).itemsize
        if self._at > len(self._data):
            raise InputError(f"the file is truncated: an array of {length:,} entries ends early")
        return np.frombuffer(self._data, dtype, length, start)

    def _string(self) -> str:
        start = self._at + 2
        self._at = start + (self._data[start - 2] << 8 | self._data[start - 1])
        return self._data[start : self._at].decode(errors="replace")

    def _byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]

    def _length(self) -> int:
        self._at += 4
        return int(_LENGTH.unpack_from(self._data, self._at - 4)[0])

    def _spend(self, tags: int) -> None:
        self._tags += tags
        if self._tags > MAX_TAGS:
            raise InputError(f"the NBT data holds more than the limit of {MAX_TAGS:,} tags")
