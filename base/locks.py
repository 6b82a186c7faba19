"""Keeps processes out of each other's way."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import Self

from agentd.base.errors import InputError


class Taken(InputError):
    """Another process holds that lock or listens there."""


class Lock:
    """On a folder, or on a file that is made if need be. The system frees it however this process ends.

    Raises `Taken`, unless it is told to `wait`.
    """

    _handle: int | None = None

    def __init__(self, path: Path, *, wait: bool = False) -> None:
        self.path = path
        self._handle = self._take(wait)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def mend(self) -> None:
        """Take it again if its file has been deleted."""
        if self._handle is not None and not is_same_file(self.path, os.fstat(self._handle)):
            deleted, self._handle = self._handle, self._take(wait=False)
            os.close(deleted)

    def close(self) -> None:
        if self._handle is not None:
            os.close(self._handle)
            self._handle = None

    __del__ = close

    def _take(self, wait: bool) -> int:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle = os.open(self.path, os.O_RDONLY if self.path.is_dir() else os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            os.close(handle)
            raise Taken(f"another process is using {str(self.path).removesuffix('.lock')}") from None
        return handle


def is_same_file(path: Path, known: os.stat_result | None) -> bool:
    """Whether `path` still names the file that it did."""
    with suppress(OSError):
        return known is not None and os.path.samestat(path.stat(), known)
    return False
