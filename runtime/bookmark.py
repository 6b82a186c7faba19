"""Which episode a daemon was playing, kept on disk so that it can pick it up after a restart."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec


class _Mark(msgspec.Struct):
    version: Literal[1]
    purpose: str
    episode: str


class Bookmark:
    """It counts only for a daemon with the same `purpose`. A disk that fails costs the bookmark alone."""

    def __init__(self, path: Path, purpose: Any) -> None:
        self._path = path
        self._purpose = msgspec.json.encode(purpose, order="sorted").decode()

    def read(self) -> str | None:
        with suppress(OSError, msgspec.DecodeError):
            mark = msgspec.json.decode(self._path.read_bytes(), type=_Mark)
            return mark.episode if mark.purpose == self._purpose else None
        return None

    def write(self, episode: str) -> None:
        with suppress(OSError):
            self._path.write_bytes(msgspec.json.encode(_Mark(1, self._purpose, episode)))

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()
