"""Reads NBT within limits.

nbtlib reads a truncated file as zeros, trusts declared lengths, and makes five objects for each
block of a structure file, so it only writes our files.
"""

import gzip
import re
import struct
import zlib
from collections import defaultdict
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from agentd.base.errors import InputError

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


def read_nbt(file: IO[bytes], *, zipped: bool) -> dict[str, Any]:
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
